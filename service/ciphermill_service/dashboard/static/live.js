/** Throughput, latency and the state of the service, kept current. */

import { api } from "./api.js";
import { backendTable } from "./backends.js";
import { chart, timeAxis } from "./chart.js";
import { card, checkbox, heading, note, prose, select, tiles, warning } from "./dom.js";
import { digits, plural, rate, seconds } from "./format.js";
import { h } from "./patch.js";
import { tenantScope } from "./scope.js";
import { colour } from "./theme.js";
import { link } from "./visit.js";

/** @import * as Plotly from "plotly.js" */
/** @import { Schemas } from "ciphermill/models" */
/** @import { Drawing } from "./chart.js" */
/** @import { Scope } from "./scope.js" */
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
  const [span, paused] = [visit.query.window || "300", Boolean(visit.query.paused)];
  const scope = await tenantScope(visit);
  const [stats, { backends }] = await Promise.all([
    api("get /v1/stats", { query: { window_s: Number(span), all_tenants: scope.all } }),
    api("get /v1/backends"),
  ]);
  const content = [
    heading(
      "Live",
      select("window", "Window", WINDOWS, span, (window) => visit.go({ window })),
      scope.control,
      checkbox("paused", "Pause", paused, (on) => visit.go({ paused: on ? "yes" : null })),
    ),
    scope.caution,
    summary(stats, scope),
    advice(stats),
    h(
      "div",
      { className: "pair" },
      card("Jobs a second", chart("Jobs a second over time", throughputDrawing(stats))),
      card(
        "Latency, from acceptance to end",
        chart("p50, p95 and p99 over time, on a log scale", latencyDrawing(stats)),
      ),
    ),
    card("Backends", backendTable(backends, stats.by_backend)),
  ];
  // A long window changes slowly, and costs the ledger more to count.
  return { content, refreshMs: !paused && (stats.window_s <= 300 ? 2000 : 10_000) };
}

/** @param {Stats} stats @param {Scope} scope */
function summary({ total, queued, running, workers }, scope) {
  const since = total.start;
  /** @param {number} count @param {Record<string, string>} filter */
  const jobs = (count, filter) =>
    count ? h("a", { href: link("jobs", { ...filter, ...scope.query }) }, digits(count)) : "0";
  return tiles([
    ["Throughput", rate(total.jobs_per_s), `${plural(total.succeeded, "job")} succeeded`],
    ["p50", seconds(total.p50_s)],
    ["p95", seconds(total.p95_s)],
    ["p99", seconds(total.p99_s)],
    ["Queue depth", jobs(queued, { status: "queued" }), `${digits(running)} running`],
    ["Workers", digits(workers)],
    [
      "Failed",
      jobs(total.failed, { status: "failed", since }),
      `${digits(total.cancelled)} cancelled`,
    ],
    ["Fallbacks", jobs(total.fallbacks, { fell_back: "true", since }), "to another backend"],
  ]);
}

/** @param {Stats} stats */
function advice({ total, queued, running, workers }) {
  if (!workers) {
    const text = "No worker is running. Start one with `ciphermill worker`.";
    return warning(prose(text), "problem");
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
