/** Calls to the service. Paths are relative, so that the dashboard works under a proxy's prefix. */

/** @import { Schemas } from "ciphermill/models" */
/** @import { Arguments, Reply, Route } from "ciphermill/routes" */

const KEY = "ciphermill-api-key";
const TIMEOUT_MS = 60_000;

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer. @param {string} detail */
  constructor(status, detail) {
    super(detail.charAt(0).toUpperCase() + detail.slice(1));
    this.status = status;
  }
}

/** The key lasts as long as the tab. */
export const apiKey = {
  get: () => sessionStorage.getItem(KEY),
  set: (/** @type {string} */ key) => sessionStorage.setItem(KEY, key),
  forget: () => sessionStorage.removeItem(KEY),
};

/**
 * @template {Route} R
 * @param {R} route
 * @param {Arguments<R>} [call]
 * @returns {Promise<Reply<R>>}
 */
export async function api(route, call) {
  const text = await (await send(route, call)).text();
  return text && JSON.parse(text);
}

/**
 * Saves the reply as a file. A plain link could not carry the API key.
 * @template {Route} R
 * @param {string} name
 * @param {R} route
 * @param {Arguments<R>} call
 */
export async function download(name, route, call) {
  const href = URL.createObjectURL(await (await send(route, call)).blob());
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
  }).catch(() => {
    throw new ApiError(0, "the service does not answer");
  });
  if (response.ok) return response;
  /** @type {Partial<Schemas["Problem"]>} */
  const { field, detail } = await response.json().catch(() => ({}));
  const cause = detail ?? `the service answered ${response.status}`;
  throw new ApiError(response.status, field ? `in “${field}”: ${cause}` : cause);
}
