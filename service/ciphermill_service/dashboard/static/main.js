/** Shows the page that the address names. */

import { ApiError, api, apiKey } from "./api.js";
import { benchmarksPage } from "./benchmarks.js";
import { button, h, heading, replace } from "./dom.js";
import { jobPage } from "./job.js";
import { jobsPage } from "./jobs.js";
import { livePage } from "./live.js";
import { signIn } from "./sign-in.js";
import { startPage } from "./start.js";
import { setUpTheme } from "./theme.js";
import { link, Visit } from "./visit.js";

/** @import { Page } from "./visit.js" */

/** @type {Map<string, Page>} */
const PAGES = new Map([
  ["benchmarks", benchmarksPage],
  ["live", livePage],
  ["jobs", jobsPage],
  ["job", jobPage],
  ["start", startPage],
]);

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const [main, banner, signOut] = [byId("main"), byId("alert"), byId("sign-out")];

/** @type {Visit | undefined} */
let current;
/** @type {string | undefined} */
let shownPath;

async function show() {
  if (current) current.over = true;
  const visit = new Visit(location.hash, report);
  current = visit;
  main.ariaBusy = "true";
  try {
    const page = PAGES.get(visit.path);
    const content = page ? await page(visit) : link(await firstPage());
    if (visit.over) return;
    if (typeof content === "string") location.replace(content);
    else present(visit.path, content);
  } catch (error) {
    if (visit.over) return;
    if (isUnauthorized(error)) return report(error);
    const retry = button("retry", "Try again", () => visit.go());
    present(visit.path, [heading("This page cannot be shown"), h("p", {}, sentence(error)), retry]);
  }
}

/** The page that has something to show. */
async function firstPage() {
  const [runs, jobs] = await Promise.all([
    api("get /v1/benchmarks", { query: { limit: 1 } }),
    api("get /v1/jobs", { query: { limit: 1, outputs: false } }),
  ]);
  return runs.items.length ? "benchmarks" : jobs.items.length ? "live" : "start";
}

/** @param {string} path @param {Node[]} content */
function present(path, content) {
  replace(main, ...content);
  main.ariaBusy = null;
  banner.textContent = "";
  signOut.hidden = !apiKey.get();
  const title = main.querySelector("h1");
  document.title = `${title?.textContent} · Ciphermill`;
  for (const anchor of document.querySelectorAll("nav a")) {
    const here = anchor.getAttribute("href") === link(path === "job" ? "jobs" : path);
    anchor.ariaCurrent = here ? "page" : null;
  }
  // As a browser does for a new document, but only once the reader has moved from the first.
  const moved = shownPath !== undefined && shownPath !== path;
  if (moved) scrollTo(0, 0);
  if (moved || (shownPath && document.activeElement === document.body)) {
    title?.focus({ preventScroll: true });
  }
  shownPath = path;
}

/** @param {unknown} error */
function report(error) {
  if (!isUnauthorized(error)) {
    const text = error ? sentence(error) : "";
    if (banner.textContent !== text) banner.textContent = text;
    return;
  }
  if (current) current.over = true;
  const refused = apiKey.get() !== null;
  apiKey.forget();
  present("sign-in", signIn(refused, show));
  main.querySelector("input")?.focus();
}

/** @param {unknown} error */
function isUnauthorized(error) {
  return error instanceof ApiError && error.status === 401;
}

/** @param {unknown} error */
function sentence(error) {
  if (!(error instanceof ApiError)) reportError(error);
  return `${error instanceof Error ? error.message : error}.`;
}

setUpTheme(/** @type {HTMLSelectElement} */ (byId("theme")));
signOut.onclick = () => {
  apiKey.forget();
  void show();
};
addEventListener("hashchange", show);
await show();
