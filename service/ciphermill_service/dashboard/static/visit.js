/** One showing of one page. The address holds all of a page's state, so any can be linked to. */

/** @typedef {(visit: Visit) => Promise<Node[]>} Page */
/** @typedef {Record<string, string | null | undefined>} Query */

/** @param {string} path @param {Query} query Empty values are left out. */
export function link(path, query = {}) {
  const given = /** @type {string[][]} */ (Object.entries(query).filter(([, value]) => value));
  return `#/${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

export class Visit {
  over = false;
  #report;

  /** @param {string} hash @param {(error: unknown) => void} report Given null once all is well. */
  constructor(hash, report) {
    const [path = "", ...query] = hash.replace(/^#\/?/, "").split("?");
    this.path = path;
    /** @type {Query} */
    this.query = Object.fromEntries(new URLSearchParams(query.join("?")));
    this.#report = report;
  }

  /** Goes to this page with these changes to its query, or shows it afresh. @param {Query} changes */
  go(changes = {}) {
    const before = location.hash;
    location.hash = link(this.path, { ...this.query, ...changes });
    if (location.hash === before) dispatchEvent(new Event("hashchange"));
  }

  /** A handler whose failure is shown. @param {() => Promise<unknown>} work */
  action(work) {
    return () => {
      work().catch(this.#report);
    };
  }

  /**
   * Repeats the work, with this pause between, until it returns false or the visit is over.
   * @param {number} pauseMs
   * @param {() => Promise<unknown>} work
   */
  poll(pauseMs, work) {
    let failed = false;
    const step = async () => {
      if (this.over) return;
      let result;
      try {
        if (!document.hidden) {
          result = await work();
          if (failed && !this.over) this.#report(null);
          failed = false;
        }
      } catch (error) {
        failed = true;
        if (!this.over) this.#report(error);
      }
      if (result !== false) setTimeout(step, pauseMs);
    };
    setTimeout(step, pauseMs);
  }
}
