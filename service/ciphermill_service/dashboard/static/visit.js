/** A stay at one address. The address holds all of a page's state, so any can be linked to. */

/** @import { Child } from "./patch.js" */
/**
 * What a page shows now. With `refreshMs`, the page is asked again after that pause.
 * @typedef {{ content: Child[], refreshMs?: number | false }} View
 */
/** @typedef {(visit: Visit) => Promise<View>} Page */
/** @typedef {Record<string, string | null | undefined>} Query */

/** @param {string} path @param {Query} query Empty values are left out. */
export function link(path, query = {}) {
  const given = /** @type {string[][]} */ (Object.entries(query).filter(([, value]) => value));
  return `#/${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

export class Visit {
  #report;

  /** @param {string} hash @param {(error: unknown) => void} report Shows that an action failed. */
  constructor(hash, report) {
    const [path = "", ...query] = hash.replace(/^#\/?/, "").split("?");
    this.path = path;
    /** @type {Query} */
    this.query = Object.fromEntries(new URLSearchParams(query.join("?")));
    this.#report = report;
  }

  /**
   * Changes the address's query, or shows the page afresh. The address may have changed since this
   * visit began: a change made meanwhile is kept, and a reader who has left is not brought back.
   * @param {Query} changes
   */
  go(changes = {}) {
    const before = location.hash;
    const { path, query } = new Visit(before, this.#report);
    if (path !== this.path) return;
    location.hash = link(path, { ...query, ...changes });
    if (location.hash === before) dispatchEvent(new Event("hashchange"));
  }

  /**
   * A handler whose failure is shown.
   * @template {unknown[]} Arguments
   * @param {(...given: Arguments) => Promise<unknown>} work
   */
  action(work) {
    return (/** @type {Arguments} */ ...given) => {
      work(...given).catch(this.#report);
    };
  }
}
