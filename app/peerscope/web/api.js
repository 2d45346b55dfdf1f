// HTTP access to the public API, with URLs relative to the page. No other module calls `fetch`.

const API_KEY_STORAGE_KEY = "peerscope.key";
const MAX_RETRIES = 3;
const MAX_RETRY_AFTER_SECONDS = 5;

/** An error response. `status` is 0 if the connection failed. */
export class ApiError extends Error {
  constructor(status, problem) {
    super(problem.detail ?? `The service answered with status ${status}.`);
    this.status = status;
    this.problem = problem;
  }
}

export const readApiKey = () =>
  sessionStorage.getItem(API_KEY_STORAGE_KEY) ?? localStorage.getItem(API_KEY_STORAGE_KEY) ?? "";

export const isApiKeyPersistent = () => API_KEY_STORAGE_KEY in localStorage;

export function storeApiKey(apiKey, persistent) {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(API_KEY_STORAGE_KEY);
  if (apiKey) (persistent ? localStorage : sessionStorage).setItem(API_KEY_STORAGE_KEY, apiKey);
}

/** Send a request, and retry it while the response has a short `Retry-After`. */
async function sendRequest(method, path, body, signal, extraHeaders) {
  const headers = { ...(body && { "Content-Type": "application/json" }), ...extraHeaders };
  // A 503 may follow a stored write. `randomUUID` is missing on a page served without TLS.
  if (method !== "GET") headers["Idempotency-Key"] = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const apiKey = readApiKey();
  if (apiKey) headers.Authorization = `Bearer ${apiKey}`;
  for (let attempt = 0; ; attempt++) {
    const response = await fetch(path, { method, headers, signal, body: JSON.stringify(body) }).catch(() => {
      signal?.throwIfAborted();
      throw new ApiError(0, { detail: "The service can't be reached. Check that it is running." });
    });
    if (response.ok) return response;
    const delaySeconds = Number(response.headers.get("Retry-After") ?? NaN);
    if (attempt === MAX_RETRIES || !(delaySeconds <= MAX_RETRY_AFTER_SECONDS)) {
      throw new ApiError(response.status, await response.json().catch(() => ({})));
    }
    await new Promise((resolve) => setTimeout(resolve, delaySeconds * 1000));
  }
}

export async function requestJson(method, path, body, signal, headers) {
  const response = await sendRequest(method, path, body, signal, headers);
  return response.status === 204 ? null : response.json();
}

export const getJson = (path, signal) => requestJson("GET", path, undefined, signal);

export const postJson = (path, body, signal) => requestJson("POST", path, body, signal);

export const fetchBlob = async (path, body) => (await sendRequest("POST", path, body)).blob();

/** A template tag that percent-encodes each interpolated value. */
export const encodeUrl = (strings, ...values) =>
  String.raw({ raw: strings }, ...values.map(encodeURIComponent));

let facetsPromise;

/** Fetch `/facets` once. A failure is not cached. */
export function loadFacets() {
  facetsPromise ??= getJson("facets").catch((error) => {
    facetsPromise = undefined;
    throw error;
  });
  return facetsPromise;
}
