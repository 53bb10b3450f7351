/** Throughput, latency and the state of the service, kept current. */

import { api } from "./api.js";
import { backendTable } from "./backends.js";
import { Chart, timeAxis } from "./chart.js";
import { card, checkbox, h, heading, note, prose, refresh, select, tiles } from "./dom.js";
import { digits, plural, rate, seconds } from "./format.js";
import { colour } from "./theme.js";
import { link } from "./visit.js";

/** @import * as Plotly from "plotly.js" */
/** @import { Schemas } from "ciphermill/models" */
/** @import { Drawing } from "./chart.js" */
/** @import { Page } from "./visit.js" */
/** @typedef {Schemas["Stats"]} Stats */

/** @type {[string, string][]} */
const WINDOWS = [
  ["300", "Last 5 minutes"],
  ["3600", "Last hour"],
  ["86400", "Last 24 hours"],
  ["604800", "Last 7 days"],
  ["2592000", "Last 30 days"],
];
const PERCENTILES = /** @type {const} */ ([
  ["p50", "p50_s", "native", "solid"],
  ["p95", "p95_s", "fpga", "dash"],
  ["p99", "p99_s", "gmpy2", "dot"],
]);

/** @type {Page} */
export async function livePage(visit) {
  const { window: span = "300", tenants, paused } = visit.query;
  const query = { window_s: Number(span), all_tenants: tenants === "all" };
  const [figures, backendList] = [h("div", {}), h("div", {})];
  const [throughput, latency] = [new Chart(), new Chart()];

  const update = async () => {
    const [stats, { backends }] = await Promise.all([
      api("get /v1/stats", { query }),
      api("get /v1/backends"),
    ]);
    refresh(figures, summary(stats), advice(stats));
    refresh(backendList, backendTable(backends, stats.by_backend));
    throughput.show("Jobs a second over time", throughputDrawing(stats));
    latency.show("p50, p95 and p99 over time, on a log scale", latencyDrawing(stats));
  };
  const [{ operator }] = await Promise.all([api("get /v1/usage"), update()]);
  // A long window changes slowly, and costs the ledger more to count.
  if (!paused) visit.poll(query.window_s <= 300 ? 2000 : 10_000, update);

  return [
    heading(
      "Live",
      select("window", "Window", WINDOWS, span ?? "", (window) => visit.go({ window })),
      operator &&
        checkbox("tenants", "All tenants", query.all_tenants, (on) =>
          visit.go({ tenants: on ? "all" : null }),
        ),
      checkbox("paused", "Pause", Boolean(paused), (on) => visit.go({ paused: on ? "yes" : null })),
    ),
    figures,
    h(
      "div",
      { className: "pair" },
      card("Jobs a second", throughput),
      card("Latency, from acceptance to end", latency),
    ),
    card("Backends", backendList),
  ];
}

/** @param {Stats} stats */
function summary({ total, queued, running, workers }) {
  /** @param {string} id @param {number} count @param {Record<string, string>} filter */
  const jobs = (id, count, filter) =>
    count ? h("a", { id, href: link("jobs", filter) }, digits(count)) : "0";
  return tiles([
    ["Throughput", rate(total.jobs_per_s), `${plural(total.succeeded, "job")} succeeded`],
    ["p50", seconds(total.p50_s)],
    ["p95", seconds(total.p95_s)],
    ["p99", seconds(total.p99_s)],
    ["Queue depth", jobs("queued", queued, { status: "queued" }), `${digits(running)} running`],
    ["Workers", digits(workers)],
    [
      "Failed",
      jobs("failed", total.failed, { status: "failed" }),
      `${digits(total.cancelled)} cancelled`,
    ],
    ["Fallbacks", jobs("fallbacks", total.fallbacks, { fell_back: "true" }), "to another backend"],
  ]);
}

/** @param {Stats} stats */
function advice({ total, queued, running, workers }) {
  if (!workers) {
    const text = "No worker is running. Start one with `ciphermill worker`.";
    return h("p", { className: "problem" }, prose(text));
  }
  const idle = total.succeeded + total.failed + total.cancelled + queued + running === 0;
  const start = h("a", { id: "send", href: link("start") }, "Send one");
  return idle && note("No job has ended in this window. ", start, ".");
}

/** @param {Stats} stats @returns {Drawing} */
function throughputDrawing(stats) {
  const { series, step_s } = stats;
  // The last step is in progress, and the service knows how long it has run.
  const rates = {
    succeeded: series.map((step) => step.jobs_per_s),
    failed: series.map((step) => step.failed / step_s),
  };
  const idle = !Object.values(rates).flat().some(Boolean);
  return (width) => ({
    data: Object.entries(rates).map(([name, y]) => ({
      type: "bar",
      name,
      x: starts(stats),
      y,
      marker: { color: colour(name === "failed" ? "bad" : "native") },
      hovertemplate: "%{y:.3~r}",
    })),
    layout: {
      ...overTime(stats, width),
      barmode: "stack",
      yaxis: { rangemode: "tozero", tickformat: ",~r", ...(idle && { range: [0, 1] }) },
    },
  });
}

/** @param {Stats} stats @returns {Drawing} */
function latencyDrawing(stats) {
  const times = stats.series.flatMap((step) => [step.p50_s ?? 0, step.p99_s ?? 0]);
  return (width) => ({
    data: PERCENTILES.map(([name, field, tone, dash], index) => ({
      type: "scatter",
      mode: "lines+markers",
      name,
      x: starts(stats),
      y: stats.series.map((step) => step[field]),
      text: stats.series.map((step) => seconds(step[field])),
      line: { color: colour(tone), width: 1.5, dash },
      // Where they coincide, each shows around the next.
      marker: { size: 6.5 - 2 * index },
      hovertemplate: "%{text}",
    })),
    layout: { ...overTime(stats, width), yaxis: timeAxis(times, 7) },
  });
}

/** Plotly shows a `Date` in the reader's time zone. @param {Stats} stats */
function starts({ series }) {
  return series.map((step) => new Date(step.start));
}

/** @param {Stats} stats @param {number} width @returns {Partial<Plotly.Layout>} */
function overTime({ series, step_s, window_s }, width) {
  const first = Date.parse(series[0]?.start ?? "") - 500 * step_s;
  return {
    height: 240,
    margin: { l: 56, r: 8, t: 28, b: 26, pad: 4 },
    hovermode: "x unified",
    showlegend: true,
    legend: { orientation: "h", traceorder: "normal", x: 0, y: 1, yanchor: "bottom" },
    xaxis: {
      type: "date",
      range: [new Date(first), new Date(first + 1000 * window_s)],
      tickformat: window_s > 86_400 ? "%-d %b" : "%H:%M",
      hoverformat: "%-d %b, %H:%M:%S",
      nticks: Math.min(6, Math.floor(width / 70)),
      showgrid: false,
    },
  };
}
