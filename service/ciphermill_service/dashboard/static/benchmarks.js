/** Benchmark runs: start one, see one, compare two, export. */

import { api, download, gone } from "./api.js";
import { button, form, heading, note, options, select, toolbar, warning } from "./dom.js";
import { gather, gatherPapers } from "./figures.js";
import { duration, moment, plural } from "./format.js";
import { latencyCharts } from "./latency.js";
import { h } from "./patch.js";
import { allFigures, comparison, gaps, machine, papers, targets, versions } from "./report.js";

/** @import { Schemas } from "ciphermill/models" */
/** @import { Page, Visit } from "./visit.js" */
/** @typedef {Schemas["Benchmark"]} Run */
/** @typedef {Schemas["BenchmarkSummary"]} Summary */
/** @typedef {Schemas["BenchmarkCatalog"]} Catalog */

const REFRESH_MS = { running: 1500, idle: 5000 };
const LISTED_RUNS = 200;

/** Null if there is no such run. @param {string | null | undefined} run_id */
async function fetchRun(run_id) {
  return run_id ? api("get /v1/benchmarks/{run_id}", { path: { run_id } }).catch(gone) : null;
}

/** @type {Page} */
export async function benchmarksPage(visit) {
  const { run: wanted, against } = visit.query;
  const [catalog, { items: runs }, named, second] = await Promise.all([
    api("get /v1/benchmarks/catalog"),
    api("get /v1/benchmarks", { query: { limit: LISTED_RUNS } }),
    fetchRun(wanted),
    fetchRun(against),
  ]);
  const run = named ?? (await fetchRun(runs[0]?.id));
  const other = second?.id === run?.id ? null : second;
  const goingId = runs.find(({ status }) => status === "running")?.id;
  const going = goingId === run?.id ? run : await fetchRun(goingId);
  const running = going?.status === "running";
  const content = [
    heading("Benchmarks", ...(running ? progress(visit, going, catalog) : starter(visit, catalog))),
    wanted && !named && warning("The run that this address names is no longer stored."),
    against && !second && warning("The run to compare with is no longer stored."),
    run && chooser(visit, run, other, runs, catalog.can_start),
    h("div", {}, ...(run ? results(run, await compare(run, other)) : noRun(catalog))),
  ];
  return { content, refreshMs: running ? REFRESH_MS.running : REFRESH_MS.idle };
}

/** The page shows the export's own comparison. @param {Run} run @param {Run | null} other */
async function compare(run, other) {
  if (!other) return null;
  if (!run.report || !other.report) return { against: other.id, cautions: [], changes: [] };
  const call = { path: { run_id: run.id }, query: { against: other.id } };
  return (await api("get /v1/benchmarks/{run_id}/export", call).catch(gone))?.comparison;
}

/** @param {Catalog} catalog */
function noRun({ published }) {
  const groups = gatherPapers(published);
  return [
    h("p", {}, "No run is stored yet. Start one to see this machine beside the papers’ figures."),
    ...latencyCharts(groups),
    papers(published),
    allFigures(groups),
  ];
}

/** @param {Run} run @param {Schemas["Comparison"] | null | undefined} compared */
function results({ report, status, unfinished }, compared) {
  const end =
    status !== "running" && warning(unfinished, status === "failed" ? "problem" : "caution");
  if (!report?.cases.length) {
    const text = status === "running" ? "Figures appear as each case ends." : "It has no figures.";
    return [end, note(text)];
  }
  const groups = gather(report, compared?.changes ?? []);
  return [
    end,
    ...report.cautions.map((text) => warning(text)),
    note(`Median time of one operation, with its quartiles, on a log scale. ${machine(report)}.`),
    ...latencyCharts(groups),
    compared && comparison(compared),
    targets(report),
    gaps(report),
    papers(report.published),
    allFigures(groups),
    versions(report),
  ];
}

/** @param {Visit} visit @param {Catalog} catalog */
function starter(visit, { cases, can_start }) {
  if (!can_start) return [note("Starting a run needs an operator’s API key.")];
  /** @param {string} name @param {unknown[]} members @param {Schemas["Options"]} json */
  const choice = (name, members, json) => ({ name, count: members.length, json });
  const defaults = cases.filter((each) => each.default);
  const choices = [
    choice("Default", defaults, {}),
    ...[...Map.groupBy(cases, ({ operation }) => operation)].map(([operation, members]) =>
      choice(operation, members, { operations: [operation] }),
    ),
    choice("Everything", cases, { all: true }),
  ];
  const start = visit.action(async (/** @type {string} */ chosen) => {
    const json = choices.find(({ name }) => name === chosen)?.json;
    visit.go({ run: (await api("post /v1/benchmarks", { json })).id });
  });
  const texts = options(
    choices.map(({ name, count }) => [name, `${name} (${plural(count, "case")})`]),
  );
  const sender = h("button", { className: "primary" }, "Start a run");
  return [form("Cases", h("select", { id: "cases" }, ...texts), sender, start)];
}

/** @param {Visit} visit @param {Run} going @param {Catalog} catalog */
function progress(visit, { id, cases_done, cases_total, elapsed_s, report }, { can_start }) {
  const cancel = visit.action(async () => {
    await api("post /v1/benchmarks/{run_id}/cancel", { path: { run_id: id } });
    visit.go();
  });
  const done = `${cases_done} of ${plural(cases_total, "case")} done`;
  return [
    h(
      "div",
      { className: "field" },
      // The time is outside the status, which a screen reader speaks at each change.
      h("span", { role: "status" }, `Running: ${report?.current_case ?? "starting"} · ${done}`),
      h("span", { role: "timer" }, `${duration(elapsed_s)} so far`),
      h("progress", { max: cases_total, value: cases_done, ariaLabel: "Progress of the run" }),
    ),
    can_start && button("stop", "Stop", cancel),
  ];
}

/**
 * @param {Visit} visit
 * @param {Run} run
 * @param {Run | null} other
 * @param {Summary[]} runs
 * @param {boolean} operator
 */
function chooser(visit, run, other, runs, operator) {
  const path = { run_id: run.id };
  // A link may name a run that is older than those listed.
  const listed = new Map([...runs, run, other ?? run].map((each) => [each.id, runTitle(each)]));
  const rest = [...listed].filter(([id]) => id !== run.id);
  /** @param {"csv" | "json"} format */
  const exporter = (format) => {
    const call = { path, query: { format, against: other?.report && other.id } };
    const save = () => download(`${run.id}.${format}`, "get /v1/benchmarks/{run_id}/export", call);
    return run.report && button(format, `Export ${format.toUpperCase()}`, visit.action(save));
  };
  const remove = visit.action(async () => {
    if (!confirm(`Delete the run of ${moment(run.created_at)}?`)) return;
    await api("delete /v1/benchmarks/{run_id}", { path }).catch(gone);
    visit.go({ run: null, against: null });
  });
  return toolbar(
    select("run", "Run", [...listed], run.id, (id) =>
      visit.go({ run: id, against: id === other?.id ? run.id : other?.id }),
    ),
    rest.length > 0 &&
      select("against", "Compare with", [["", "Nothing"], ...rest], other?.id ?? "", (against) =>
        visit.go({ run: run.id, against }),
      ),
    exporter("csv"),
    exporter("json"),
    operator && button("delete", "Delete", remove),
  );
}

/** @param {Summary} run */
function runTitle({ created_at, status, cases_done, options: asked }) {
  const filters = [asked.suites, asked.operations, asked.sizes].flatMap((names) => names ?? []);
  const what = filters.join(", ") || (asked.all ? "Everything" : "Default");
  const extent = status === "running" ? status : plural(cases_done, "case");
  const end = status === "failed" || status === "cancelled" ? `, ${status}` : "";
  return `${moment(created_at)} · ${what} · ${extent}${end}`;
}
