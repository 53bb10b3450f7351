/**
 * Keeps the page that the address names up to date. A page that could not be shown is asked for
 * again, so every error goes once its cause has.
 */

import { ApiError, api, apiKey } from "./api.js";
import { benchmarksPage } from "./benchmarks.js";
import { button, heading, toolbar } from "./dom.js";
import { jobPage } from "./job.js";
import { jobsPage } from "./jobs.js";
import { livePage } from "./live.js";
import { h, patch } from "./patch.js";
import { signIn } from "./sign-in.js";
import { startPage } from "./start.js";
import { setUpTheme } from "./theme.js";
import { link, Visit } from "./visit.js";

/** @import { Child } from "./patch.js" */
/** @import { Page } from "./visit.js" */

const RETRY_MS = 2000;
const SLOW_MS = 4000;
/** How long a failed action's message stays, so that it can be read. */
const MESSAGE_MS = 6000;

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

/** @type {Visit} */
let visit;
/** The address whose own content is on the screen, and not an error or the sign-in. */
let shownAddress = "";
let shownPath = "";
/** Counts the refreshes, so that only the latest has its say. */
let latest = 0;
let timer = 0;
/** What the banner says: of the latest refresh, or else of the latest action. */
const alerts = { refresh: "", action: "" };
let actionTimer = 0;

function arrive() {
  visit = new Visit(location.hash, actionFailed);
  main.ariaBusy = "true";
  announce({ action: "" });
  void refresh();
}

async function refresh() {
  const [turn, address] = [++latest, location.hash];
  clearTimeout(timer);
  const slow = () => announce({ refresh: alerts.refresh || "The service is slow to answer." });
  timer = setTimeout(slow, SLOW_MS);
  const page = PAGES.get(visit.path) ?? firstPage;
  try {
    const { content, refreshMs } = await page(visit);
    if (turn !== latest) return;
    if (content.length) present(visit.path, content);
    shownAddress = address;
    refreshAfter(refreshMs);
  } catch (error) {
    if (turn !== latest) return;
    refreshAfter(error instanceof ApiError && RETRY_MS);
    const worthKeeping = shownAddress === address || (shownPath === "sign-in" && !apiKey.get());
    if (error instanceof ApiError && error.transient && worthKeeping)
      announce({ refresh: sentence(error) });
    else presentFailure(error);
    main.ariaBusy = null;
  }
}

/** A tab that is out of sight asks for nothing. @param {number | false | undefined} pauseMs */
function refreshAfter(pauseMs) {
  clearTimeout(timer);
  if (!pauseMs) return;
  timer = setTimeout(() => (document.hidden ? refreshAfter(pauseMs) : refresh()), pauseMs);
}

/** Leads on to the page that has something to show. @type {Page} */
async function firstPage(asked) {
  const [runs, jobs] = await Promise.all([
    api("get /v1/benchmarks", { query: { limit: 1 } }),
    api("get /v1/jobs", { query: { limit: 1, outputs: false } }),
  ]);
  const path = runs.items.length ? "benchmarks" : jobs.items.length ? "live" : "start";
  if (asked === visit) location.replace(link(path));
  return { content: [] };
}

/** @param {unknown} error */
function presentFailure(error) {
  shownAddress = "";
  if (error instanceof ApiError && error.status === 401) {
    apiKey.refuse();
    const first = shownPath !== "sign-in";
    present("sign-in", signIn(arrive));
    if (first) main.querySelector("input")?.focus();
    return;
  }
  const home = link(visit.path === "job" ? "jobs" : visit.path);
  const choices = Object.keys(visit.query).length > 0;
  present(visit.path, [
    heading("This page cannot be shown"),
    h("p", {}, sentence(error)),
    toolbar(button("retry", "Try again", arrive), choices && h("a", { href: home }, "Start over")),
  ]);
}

/** @param {string} path @param {Child[]} content */
function present(path, content) {
  const hadFocus = main.contains(document.activeElement);
  patch(main, [h("div", { key: path }, ...content)]);
  main.ariaBusy = null;
  announce({ refresh: "" });
  signOut.hidden = !apiKey.get();
  const title = main.querySelector("h1");
  document.title = `${title?.textContent} · Ciphermill`;
  for (const anchor of document.querySelectorAll("nav a")) {
    const here = anchor.getAttribute("href") === link(path === "job" ? "jobs" : path);
    anchor.ariaCurrent = here ? "page" : null;
  }
  // As a browser does for a new document, but only once the reader has moved from the first.
  const moved = shownPath && shownPath !== path;
  if (moved) scrollTo(0, 0);
  if (moved || (hadFocus && !main.contains(document.activeElement))) {
    title?.focus({ preventScroll: true });
  }
  shownPath = path;
}

/** The refresh finds out whether the cause lasts, or the page was out of date. @param {unknown} error */
function actionFailed(error) {
  announce({ action: sentence(error) });
  clearTimeout(actionTimer);
  actionTimer = setTimeout(() => announce({ action: "" }), MESSAGE_MS);
  void refresh();
}

/** @param {Partial<typeof alerts>} change */
function announce(change) {
  Object.assign(alerts, change);
  patch(banner, alerts.refresh || alerts.action ? [new Text(alerts.refresh || alerts.action)] : []);
}

/** @param {unknown} error */
function sentence(error) {
  if (!(error instanceof ApiError)) reportError(error);
  return `${error instanceof Error ? error.message : error}.`;
}

setUpTheme(/** @type {HTMLSelectElement} */ (byId("theme")));
signOut.onclick = () => {
  apiKey.forget();
  shownAddress = "";
  arrive();
};
addEventListener("hashchange", arrive);
arrive();
