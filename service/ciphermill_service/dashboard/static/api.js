/** Calls to the service. Paths are relative, so that the dashboard works under a proxy's prefix. */

/** @import { Schemas } from "ciphermill/models" */
/** @import { Arguments, Reply, Route } from "ciphermill/routes" */

const KEY = "ciphermill-api-key";
const TIMEOUT_MS = 20_000;

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer. @param {string} detail */
  constructor(status, detail) {
    super(detail.charAt(0).toUpperCase() + detail.slice(1));
    this.status = status;
    /** Whether the fault is the service's or the network's, and not the request's. */
    this.transient = status === 0 || status === 408 || status === 429 || status >= 500;
  }
}

/** The key lasts as long as the tab. */
export const apiKey = {
  /** Whether the service refused the last key that was tried. */
  refused: false,
  get: () => sessionStorage.getItem(KEY),
  /** @param {string} key */
  set(key) {
    sessionStorage.setItem(KEY, key);
    apiKey.refused = false;
  },
  forget: () => sessionStorage.removeItem(KEY),
  refuse() {
    apiKey.refused ||= apiKey.get() !== null;
    apiKey.forget();
  },
};

/**
 * @template {Route} R
 * @param {R} route
 * @param {Arguments<R>} [call]
 * @returns {Promise<Reply<R>>}
 */
export async function api(route, call) {
  const response = await send(route, call);
  return (response.status === 204 ? response.text() : response.json()).catch(unanswered);
}

/** For `catch`: null if what was asked for does not exist. @param {unknown} error */
export function gone(error) {
  if (error instanceof ApiError && error.status === 404) return null;
  throw error;
}

/** No reply came, or only a part of one, or a proxy's own page. @returns {never} */
function unanswered() {
  throw new ApiError(0, "the service does not answer");
}

/**
 * Saves the reply as a file. A plain link could not carry the API key.
 * @template {Route} R
 * @param {string} name
 * @param {R} route
 * @param {Arguments<R>} call
 */
export async function download(name, route, call) {
  const href = URL.createObjectURL(await (await send(route, call)).blob().catch(unanswered));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/**
 * @param {Route} route
 * @param {{ path?: Record<string, string>, query?: object, json?: unknown }} call
 */
async function send(route, { path = {}, query = {}, json } = {}) {
  const [method = "", template = ""] = route.split(" ");
  const filled = template.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(path[name] ?? ""));
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  const key = apiKey.get();
  const response = await fetch(`.${filled}?${new URLSearchParams(given)}`, {
    method: method.toUpperCase(),
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: JSON.stringify(json),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(unanswered);
  if (response.ok) return response;
  /** @type {Partial<Schemas["Problem"]>} */
  const { field, detail } = await response.json().catch(() => ({}));
  const cause = detail ?? `the service answered ${response.status}`;
  throw new ApiError(response.status, field ? `in “${field}”: ${cause}` : cause);
}
