/** The list of jobs, a page at a time. */

import { api } from "./api.js";
import { badge, button, checkbox, form, heading, note, select, table, toolbar } from "./dom.js";
import { moment, NONE, seconds } from "./format.js";
import { h } from "./patch.js";
import { tenantScope } from "./scope.js";
import { speedupText } from "./speedup.js";
import { link } from "./visit.js";

/** @import { Filters, Job } from "ciphermill/models" */
/** @import { Scope } from "./scope.js" */
/** @import { Page, Query, Visit } from "./visit.js" */

const PAGE_JOBS = 25;
const SPEEDUP = "A speedup is of the arithmetic alone, over the gmpy2 backend’s on 1 thread.";
/** @type {Job["status"][]} */
const STATUSES = ["queued", "running", "succeeded", "failed", "cancelled"];

/** @type {Page} */
export async function jobsPage(visit) {
  const { cursor, status, op, backend, batch_id, fell_back, since } = visit.query;
  const given = { status, op, backend, batch_id, fell_back, ended_since: since };
  const filters = /** @type {Filters<"/v1/jobs">} */ (given);
  const scope = await tenantScope(visit);
  const query = { ...filters, all_tenants: scope.all, cursor, limit: PAGE_JOBS, outputs: false };
  const [page, { backends, operations }] = await Promise.all([
    api("get /v1/jobs", { query }),
    api("get /v1/backends"),
  ]);

  /** @param {Query} changes */
  const narrow = (changes) => visit.go({ ...changes, cursor: null, newer: null });
  /** @param {string} name @param {string} label @param {string[]} values */
  const filter = (name, label, values) => {
    const choices = values.map((value) => /** @type {const} */ ([value, value]));
    const change = (/** @type {string} */ value) => narrow({ [name]: value });
    return select(name, label, [["", "Any"], ...choices], visit.query[name] ?? "", change);
  };
  const filtered = Object.values(given).some(Boolean);
  const list = page.items.length
    ? [jobTable(page.items, scope), note(SPEEDUP)]
    : [nothing(filtered)];
  const content = [
    heading("Jobs", finder(scope)),
    toolbar(
      filter("status", "Status", STATUSES),
      filter("op", "Operation", operations),
      filter("backend", "Backend", [...backends.map(({ name }) => name), "auto"]),
      checkbox("fell-back", "Fell back", Boolean(fell_back), (on) =>
        narrow({ fell_back: on ? "true" : null }),
      ),
      batch_id && checkbox("batch", `In ${batch_id}`, true, () => narrow({ batch_id: null })),
      since &&
        checkbox("since", `Ended since ${moment(since)}`, true, () => narrow({ since: null })),
      scope.control,
      button("refresh", "Refresh", () => visit.go()),
    ),
    scope.caution,
    h("div", { className: "card" }, ...list),
    (cursor || page.next) && pager(visit, page.next),
  ];
  return { content };
}

/** @param {Scope} scope */
function finder(scope) {
  const input = h("input", {
    id: "job-id",
    required: true,
    placeholder: "job_…",
    spellcheck: false,
  });
  return form("Job id", input, h("button", {}, "Open"), (id) => {
    location.hash = link("job", { id, ...scope.query });
  });
}

/** @param {Job[]} jobs @param {Scope} scope */
function jobTable(jobs, scope) {
  const speedup = (/** @type {Job} */ { metrics }) => (metrics && speedupText(metrics)) || NONE;
  /** @type {[string, (job: Job) => string]} */
  const tenant = ["Tenant", (job) => job.tenant];
  return table("Jobs", jobs, ({ id }) => id, [
    [
      "Operation",
      ({ id, op }) => h("a", { href: link("job", { id, ...scope.query }), title: id }, op),
    ],
    ["Status", ({ status }) => badge(status)],
    ["Total", ({ metrics }) => seconds(metrics?.total_s), "number"],
    ["Computing", ({ metrics }) => seconds(metrics?.compute_s), "number"],
    ["Speedup", speedup, "number"],
    ["Backend", ({ backend, metrics }) => backend + (metrics?.fallbacks[0] ? " (fell back)" : "")],
    ["Accepted", ({ created_at }) => moment(created_at)],
    ...(scope.all ? [tenant] : []),
    ["Id", ({ id }) => h("code", {}, id)],
  ]);
}

/** @param {boolean} filtered */
function nothing(filtered) {
  return filtered
    ? h("p", {}, "No job matches. ", h("a", { href: link("jobs") }, "Show all jobs"), ".")
    : h("p", {}, "There are no jobs yet. ", h("a", { href: link("start") }, "Send one"), ".");
}

/**
 * The service's cursors lead only to older jobs, so the address keeps those of the newer pages.
 * @param {Visit} visit
 * @param {string | null} next
 */
function pager(visit, next) {
  const trail = [visit.query.newer?.split(".") ?? [], visit.query.cursor || []].flat();
  /** @param {string} text @param {unknown} enabled @param {string[]} to */
  const turn = (text, enabled, to) => {
    const onclick = () => visit.go({ cursor: to.at(-1), newer: to.slice(0, -1).join(".") });
    return h(
      "button",
      { id: text.toLowerCase(), type: "button", disabled: !enabled, onclick },
      text,
    );
  };
  return toolbar(
    turn("Newest", trail.length, []),
    turn("Newer", trail.length, trail.slice(0, -1)),
    turn("Older", next, [...trail, next ?? ""]),
  );
}
