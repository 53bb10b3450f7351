/** The list of jobs, a page at a time. */

import { api } from "./api.js";
import { badge, button, checkbox, field, form, h, heading, select, table, toolbar } from "./dom.js";
import { amount, moment, seconds } from "./format.js";
import { link } from "./visit.js";

/** @import { Filters, Job } from "ciphermill/models" */
/** @import { Page, Visit } from "./visit.js" */

const PAGE_JOBS = 25;
/** @type {Job["status"][]} */
const STATUSES = ["queued", "running", "succeeded", "failed", "cancelled"];

/**
 * For each cursor seen, that of the page before: the service's lead only to older jobs.
 * @type {Map<string, string | null | undefined>}
 */
const newer = new Map();

/** @type {Page} */
export async function jobsPage(visit) {
  const { cursor, status, op, backend, batch_id, fell_back } = visit.query;
  const given = { status, op, backend, batch_id, fell_back };
  const filters = /** @type {Filters<"/v1/jobs">} */ (given);
  const [page, { backends, operations }] = await Promise.all([
    api("get /v1/jobs", { query: { ...filters, cursor, limit: PAGE_JOBS, outputs: false } }),
    api("get /v1/backends"),
  ]);
  if (page.next) newer.set(page.next, cursor);

  /** @param {string} name @param {string} label @param {string[]} values */
  const filter = (name, label, values) => {
    const choices = values.map((value) => /** @type {const} */ ([value, value]));
    const change = (/** @type {string} */ value) => visit.go({ [name]: value, cursor: null });
    return select(name, label, [["", "Any"], ...choices], visit.query[name] ?? "", change);
  };
  const filtered = Object.values(given).some(Boolean);
  return [
    heading("Jobs", finder()),
    toolbar(
      filter("status", "Status", STATUSES),
      filter("op", "Operation", operations),
      filter("backend", "Backend", [...backends.map(({ name }) => name), "auto"]),
      checkbox("fell-back", "Fell back", Boolean(fell_back), (on) =>
        visit.go({ fell_back: on ? "true" : null, cursor: null }),
      ),
      batch_id &&
        checkbox("batch", `In ${batch_id}`, true, () => visit.go({ batch_id: null, cursor: null })),
      button("refresh", "Refresh", () => visit.go()),
    ),
    h("div", { className: "card" }, page.items.length ? jobTable(page.items) : nothing(filtered)),
    ...(cursor || page.next ? [pager(visit, page.next)] : []),
  ];
}

function finder() {
  const input = h("input", {
    id: "job-id",
    required: true,
    placeholder: "job_…",
    spellcheck: false,
  });
  const open = () => {
    location.hash = link("job", { id: input.value.trim() });
  };
  return form(open, field("Job id", input), h("button", {}, "Open"));
}

/** @param {Job[]} jobs */
function jobTable(jobs) {
  return table("Jobs", jobs, [
    ["Operation", ({ id, op }) => h("a", { href: link("job", { id }), title: id }, op)],
    ["Status", ({ status }) => badge(status)],
    ["Total", ({ metrics }) => seconds(metrics?.total_s), "number"],
    ["Computing", ({ metrics }) => seconds(metrics?.compute_s), "number"],
    ["Speedup", ({ metrics }) => amount(metrics?.speedup, "×"), "number"],
    ["Backend", ({ backend, metrics }) => backend + (metrics?.fallbacks[0] ? " (fell back)" : "")],
    ["Accepted", ({ created_at }) => moment(created_at)],
    ["Id", ({ id }) => h("code", {}, id)],
  ]);
}

/** @param {boolean} filtered */
function nothing(filtered) {
  return filtered
    ? h("p", {}, "No job matches. ", h("a", { href: link("jobs") }, "Show all jobs"), ".")
    : h("p", {}, "There are no jobs yet. ", h("a", { href: link("start") }, "Send one"), ".");
}

/** @param {Visit} visit @param {string | null} next */
function pager(visit, next) {
  const { cursor } = visit.query;
  /** @param {string} text @param {unknown} enabled @param {string | null} [to] */
  const turn = (text, enabled, to) => {
    const control = button(text.toLowerCase(), text, () => visit.go({ cursor: to }));
    return Object.assign(control, { disabled: !enabled });
  };
  return toolbar(
    turn("Newest", cursor),
    turn("Newer", cursor && newer.has(cursor), newer.get(cursor ?? "")),
    turn("Older", next, next),
  );
}
