// Talks to the daemon. The key is in this origin's storage, which no other port can read.

const KEY = "copilotd.key";
/** The daemon sends a heartbeat every two seconds. */
const SILENCE_MS = 6000;
const READ_TIMEOUT_MS = 30_000;
const RECONNECT_MS = 1000;

export class ApiError extends Error {
  /**
   * @param {number} status 0 if the daemon did not answer.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @returns {never} */
function noAnswer() {
  throw new ApiError(0, "The daemon does not answer.");
}

/**
 * @param {string} path
 * @param {RequestInit} options
 * @returns {Promise<Response>}
 */
async function request(path, options) {
  const headers = { authorization: `Bearer ${localStorage.getItem(KEY)}`, "content-type": "application/json" };
  const response = await fetch(`/api/v1${path}`, { ...options, headers }).catch(noAnswer);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `The answer was ${response.status}.` }));
  throw new ApiError(response.status, error);
}

/**
 * Leaves out what is empty.
 * @param {string} path
 * @param {Record<string, unknown>} query
 * @returns {string}
 */
export function withQuery(path, query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : path;
}

/**
 * @param {{ id: string }} session
 * @returns {string} Its path, in the API and on the page.
 */
export function pathOf(session) {
  return `/sessions/${encodeURIComponent(session.id)}`;
}

/**
 * @param {string} path
 * @param {Record<string, unknown>} query
 * @returns {Promise<any>}
 */
export async function get(path, query = {}) {
  return (await request(withQuery(path, query), { signal: AbortSignal.timeout(READ_TIMEOUT_MS) }))
    .json()
    .catch(noAnswer);
}

/**
 * This has no timeout: a daemon that hangs may still carry the request out, and a second try would then repeat it.
 * @param {string} path
 * @param {object} body
 * @returns {Promise<any>}
 */
export async function post(path, body = {}) {
  return (await request(path, { method: "POST", body: JSON.stringify(body) })).json().catch(noAnswer);
}

/**
 * Trades the code in the address, if there is one, for a key.
 * @returns {Promise<string | undefined>} Why that was refused.
 */
export async function logIn() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (!code) return;
  history.replaceState(null, "", location.pathname + location.search);
  return post("/login", { code }).then(
    ({ key }) => void localStorage.setItem(KEY, key),
    (error) => error.message,
  );
}

/**
 * Follows the daemon's events for good. A hidden tab lets go, since a browser has few connections to one server.
 * @param {() => void} onEvent
 * @param {(error: ApiError) => void} onLoss
 */
export async function follow(onEvent, onLoss) {
  for (;;) {
    if (!document.hidden) await readEvents(onEvent).catch(onLoss);
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}

/** @param {() => void} onEvent */
async function readEvents(onEvent) {
  const stop = new AbortController();
  let timer = setTimeout(() => stop.abort(), SILENCE_MS);
  try {
    const reader = (await request("/events", { signal: stop.signal })).body?.getReader();
    while (reader && !document.hidden && !(await reader.read().catch(noAnswer)).done) {
      clearTimeout(timer);
      timer = setTimeout(() => stop.abort(), SILENCE_MS);
      onEvent();
    }
  } finally {
    clearTimeout(timer);
    stop.abort();
  }
}
