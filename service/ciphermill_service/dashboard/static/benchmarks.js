/** Benchmark runs: start one, see one, compare two, export. */

import { api, download } from "./api.js";
import { button, h, heading, note, replace, select, toolbar } from "./dom.js";
import { gather, gatherPapers } from "./figures.js";
import { moment, plural } from "./format.js";
import { latencyCharts } from "./latency.js";
import { allFigures, busyWarning, comparison, gaps, machine, targets, versions } from "./report.js";

/** @import { Schemas } from "ciphermill/models" */
/** @import { Page, Visit } from "./visit.js" */
/** @typedef {Schemas["Benchmark"]} Run */
/** @typedef {Schemas["BenchmarkSummary"]} Summary */
/** @typedef {Schemas["BenchmarkCatalog"]} Catalog */

const POLL_MS = 1500;
const LISTED_RUNS = 200;

/** @param {string} run_id */
const fetchRun = (run_id) => api("get /v1/benchmarks/{run_id}", { path: { run_id } });

/** @type {Page} */
export async function benchmarksPage(visit) {
  const [catalog, { items: runs }] = await Promise.all([
    api("get /v1/benchmarks/catalog"),
    api("get /v1/benchmarks", { query: { limit: LISTED_RUNS } }),
  ]);
  const [run, other] = await Promise.all(
    [visit.query.run ?? runs[0]?.id, visit.query.against].map((id) => (id ? fetchRun(id) : null)),
  );
  const going = runs.find(({ status }) => status === "running");
  const body = h("div", {}, ...(run ? results(run, other, catalog) : noRun(catalog)));
  /** @param {Run} grown */
  const showMore = (grown) => {
    if (grown.id === run?.id) replace(body, ...results(grown, other, catalog));
  };
  const control = going ? progress(visit, going, catalog, showMore) : starter(visit, catalog);
  const choices = run ? [chooser(visit, run, other, runs, catalog.can_start)] : [];
  return [heading("Benchmarks", ...control), ...choices, body];
}

/** @param {Catalog} catalog */
function noRun({ published }) {
  const groups = gatherPapers(published);
  return [
    h("p", {}, "No run is stored yet. Start one to see this machine beside the papers’ figures."),
    ...latencyCharts(groups),
    allFigures(groups),
  ];
}

/** @param {Run} run @param {Run | null | undefined} other @param {Catalog} catalog */
function results({ report, error, status }, other, { published }) {
  const failure = error && h("p", { className: "problem" }, `This run failed: ${error}`);
  if (!report?.cases.length) {
    const text = status === "running" ? "Figures appear as each case ends." : "It has no figures.";
    return [failure, note(text)];
  }
  const groups = gather(report.cases, published, other?.report?.cases ?? []);
  return [
    failure,
    busyWarning(report),
    note(`Median time of one operation, with its quartiles, on a log scale. ${machine(report)}.`),
    ...latencyCharts(groups),
    other && comparison(groups, report, other.report ?? { ...report, cases: [] }),
    targets(report),
    gaps(report),
    allFigures(groups),
    versions(report),
  ];
}

/** @param {Visit} visit @param {Catalog} catalog */
function starter(visit, { cases, can_start }) {
  if (!can_start) return [note("Starting a run needs an operator’s API key.")];
  /** @param {string} name @param {unknown[]} members @param {Schemas["Options"]} options */
  const choice = (name, members, options) => ({ name, count: members.length, options });
  const defaults = cases.filter((each) => each.default);
  const choices = [
    choice("Default", defaults, {}),
    ...[...Map.groupBy(cases, ({ operation }) => operation)].map(([operation, members]) =>
      choice(operation, members, { operations: [operation] }),
    ),
    choice("Everything", cases, { all: true }),
  ];
  let chosen = "Default";
  const start = visit.action(async () => {
    const json = choices.find(({ name }) => name === chosen)?.options;
    visit.go({ run: (await api("post /v1/benchmarks", { json })).id });
  });
  /** @type {[string, string][]} */
  const texts = choices.map(({ name, count }) => [name, `${name} (${plural(count, "case")})`]);
  return [
    select("cases", "Cases", texts, chosen, (name) => {
      chosen = name;
    }),
    button("start", "Start a run", start, "primary"),
  ];
}

/** @param {Visit} visit @param {Summary} going @param {Catalog} catalog @param {(run: Run) => void} grew */
function progress(visit, going, { can_start }, grew) {
  const bar = h("progress", { max: going.cases_total, ariaLabel: "Progress of the run" });
  const text = h("span", { role: "status" });
  /** @param {Summary} run */
  const show = ({ cases_done, cases_total }) => {
    bar.value = cases_done;
    text.textContent = `Running: ${cases_done} of ${plural(cases_total, "case")} done`;
  };
  show(going);
  visit.poll(POLL_MS, async () => {
    const run = await fetchRun(going.id);
    if (visit.over) return;
    if (run.status !== "running") return visit.go();
    if (run.cases_done === bar.value) return;
    show(run);
    grew(run);
  });
  const cancel = visit.action(async () => {
    await api("post /v1/benchmarks/{run_id}/cancel", { path: { run_id: going.id } });
    visit.go();
  });
  return [h("div", { className: "field" }, text, bar), can_start && button("stop", "Stop", cancel)];
}

/**
 * @param {Visit} visit
 * @param {Run} run
 * @param {Run | null | undefined} other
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
    const call = { path, query: { format } };
    const save = () => download(`${run.id}.${format}`, "get /v1/benchmarks/{run_id}/export", call);
    return button(format, `Export ${format.toUpperCase()}`, visit.action(save));
  };
  const remove = visit.action(async () => {
    if (!confirm(`Delete the run of ${moment(run.created_at)}?`)) return;
    await api("delete /v1/benchmarks/{run_id}", { path });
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
function runTitle({ created_at, status, cases_done }) {
  const extent = status === "running" ? status : plural(cases_done, "case");
  const end = status === "failed" || status === "cancelled" ? `, ${status}` : "";
  return `${moment(created_at)} · ${extent}${end}`;
}
