"""A mock OpenAI-compatible server on loopback, which answers by comparing descriptions for equality."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class MockLanguageModel(ThreadingHTTPServer):
    """Sends the (status, text) pairs in `scripted_replies` first, and records all `requests`."""

    def __init__(self, dataset):
        super().__init__(("127.0.0.1", 0), CompletionHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.companies = dataset.companies.select("name", "description").rows()
        self.scripted_replies, self.requests = [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception_info):
        self.shutdown()
        self.server_close()

    def generate_answer(self, question):
        target, *candidates = [line.rpartition(": ")[2] for line in question.splitlines()]
        if candidates:
            return str(int(candidates[-1] == target))
        names = [name for name, description in self.companies if description == target]
        return "\n".join(f"{rank}. {name}" for rank, name in enumerate(names, 1))


class CompletionHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server = self.server
        server.requests.append({"path": self.path, "key": self.headers["Authorization"], **request})
        if server.scripted_replies:
            status, text = server.scripted_replies.pop(0)
        else:
            status, text = 200, server.generate_answer(request["messages"][-1]["content"])
        self.send_response(status)
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": text}}]}).encode())

    def log_message(self, *args):
        pass
