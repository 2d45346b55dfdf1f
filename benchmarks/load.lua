-- wrk script: sends the lines of a file round-robin. A line is a path, then a tab and a body for a POST.
local requests, index = {}, 0

function init(args)
  for line in io.lines(args[1]) do
    local path, body = line:match("([^\t]*)\t?(.*)")
    requests[#requests + 1] = body == "" and wrk.format("GET", path) or wrk.format("POST", path, {}, body)
  end
end

function request()
  index = index % #requests + 1
  return requests[index]
end

function done(summary, latency)
  local errors = summary.errors
  local error_count = errors.status + errors.read + errors.write + errors.timeout
  print(summary.requests, summary.duration, latency:percentile(99), error_count)
end
