/** One job: where its time went, its speedup, and the overlay's cycles. */

import { api } from "./api.js";
import { barChart } from "./chart.js";
import { badge, button, card, facts, heading, note, tiles, warning } from "./dom.js";
import { amount, digits, moment, percent, plural, seconds } from "./format.js";
import { h } from "./patch.js";
import { tenantScope } from "./scope.js";
import { againstBaseline, hasSpeedup } from "./speedup.js";
import { link } from "./visit.js";

/** @import { Job, Metrics } from "ciphermill/models" */
/** @import { Scope } from "./scope.js" */
/** @import { Page } from "./visit.js" */

const REFRESH_MS = 1500;
const LISTED_OBJECTS = 12;

/** @type {Page} */
export async function jobPage(visit) {
  const path = { job_id: visit.query.id || "none" };
  const scope = await tenantScope(visit);
  const job = await api("get /v1/jobs/{job_id}", { path, query: { all_tenants: scope.all } });
  const mayCancel = !job.ended_at && job.tenant === scope.tenant;
  const cancel = visit.action(async () => {
    await api("post /v1/jobs/{job_id}/cancel", { path });
    visit.go();
  });
  const { metrics, error } = job;
  const problems = [
    ...(error ? [`${error.field ? `${error.field}: ` : ""}${error.detail} (${error.code})`] : []),
    ...job.warnings.map(({ detail }) => `Warning: ${detail}`),
    ...(metrics?.fallbacks ?? []).map(({ backend, reason }) => `Passed over ${backend}: ${reason}`),
  ];
  const content = [
    heading(job.op, badge(job.status), mayCancel && button("cancel", "Cancel the job", cancel)),
    ...problems.map((text) => warning(text, error ? "problem" : "caution")),
    job.status === "running" && h("progress", { value: job.progress, ariaLabel: "Progress" }),
    metrics && headline(metrics),
    h(
      "div",
      { className: "pair" },
      metrics && phases(metrics),
      metrics && againstBaseline(metrics),
      metrics && cycles(metrics),
      details(job, scope),
    ),
  ];
  const mayChange = !job.ended_at || (metrics?.baseline_s === null && metrics.backend !== "gmpy2");
  return { content, refreshMs: mayChange && REFRESH_MS };
}

/** @param {Metrics} metrics */
function headline(metrics) {
  const threads = plural(metrics.threads, "thread");
  const simulation = metrics.backend === "fpga-sim" && "the simulator’s own time";
  const summed = metrics.parts > 1 && `summed over ${metrics.parts} parts`;
  const speedup = hasSpeedup(metrics) && amount(metrics.speedup, "×");
  return tiles([
    ["Total", seconds(metrics.total_s), "from acceptance to end"],
    ["Computing", seconds(metrics.compute_s), simulation || summed],
    ["Speedup", speedup, `on ${threads}, over gmpy2 on 1`],
    ["Backend", metrics.backend, threads],
  ]);
}

/** @param {Metrics} metrics */
function phases(metrics) {
  const { queue_s, load_s, compute_s, store_s, total_s, ran_with, backend } = metrics;
  const known = queue_s + load_s + compute_s + store_s;
  // Parts that ran side by side add up to more than the total.
  const whole = Math.max(total_s, known);
  const steps = /** @type {const} */ ([
    ["Queued", queue_s, "other"],
    ["Loading", load_s, "other"],
    [backend === "fpga-sim" ? "Simulating" : "Computing", compute_s, backend],
    ["Storing", store_s, "other"],
    ["The rest", whole - known, "other"],
  ]);
  let end = 0;
  const parts = steps.map(([name, value, tone]) => {
    end += value;
    const text = `${seconds(value)} · ${percent(value / whole)}`;
    return { name, value, tone, text, start: end - value };
  });
  const others =
    ran_with > 1 ? `the shares of ${plural(ran_with - 1, "job")} run with it, and ` : "";
  return card(
    "Where its time went",
    barChart(parts),
    note(
      `Loading includes any start of a backend. The rest is ${others}the hand-over between processes.`,
    ),
    metrics.parts > 1 &&
      note(`Workers shared it in ${metrics.parts} parts. These times are sums over the parts.`),
  );
}

/** @param {Metrics} metrics */
function cycles({ backend, cycles: total, memory_wait_cycles: waiting, clock_mhz, projected_s }) {
  if (!total || waiting === null) return null;
  const simulated = backend === "fpga-sim";
  /** @param {string} name @param {number} value @param {string} tone @param {number} start */
  const bar = (name, value, tone, start) => {
    const text = `${digits(value)} · ${percent(value / total)}`;
    return { name, value, tone, text, start, hatched: simulated };
  };
  const clock = simulated ? `: ${seconds(projected_s)} projected at` : " at";
  return card(
    `The overlay’s cycles, ${simulated ? "simulated" : "measured"}`,
    barChart([
      bar("Computing", total - waiting, backend, 0),
      bar("Waiting for memory", waiting, "other", total - waiting),
    ]),
    note(`${plural(total, "cycle")}${clock} ${clock_mhz} MHz.`),
  );
}

/** @param {Job} job @param {Scope} scope */
function details(job, scope) {
  const { id, batch_id, metrics, output_count } = job;
  const budget = metrics?.noise_budget_bits;
  const precision = metrics?.precision_bits;
  const headroom = metrics?.headroom_bits;
  const batch = link("jobs", { batch_id, ...scope.query });
  const coming = !job.ended_at && output_count > 0 && `${digits(output_count)} to come`;
  return card(
    "Details",
    facts([
      ["Id", h("code", {}, id)],
      ["Tenant", scope.all && job.tenant],
      ["Batch", batch_id && h("a", { href: batch }, batch_id)],
      ["Backend", !metrics && job.backend],
      ["Accepted", moment(job.created_at)],
      ["Started", job.started_at && moment(job.started_at)],
      ["Ended", job.ended_at && moment(job.ended_at)],
      ["Expires", job.expires_at && moment(job.expires_at)],
      ["Attempts", digits(job.attempts)],
      ["Inputs", job.inputs !== null && job.inputs.length > 0 && objects(job.inputs)],
      ["Outputs", coming || objects(job.outputs)],
      ["Noise budget", typeof budget === "number" && `${plural(budget, "bit")}, estimated`],
      ["Precision", typeof precision === "number" && `${plural(precision, "bit")}, estimated`],
      ["Largest value", typeof headroom === "number" && `Below 2^${headroom}, or it wraps round`],
    ]),
  );
}

/** @param {string[]} ids */
function objects(ids) {
  if (!ids.length) return "None stored";
  const rest = ids.length - LISTED_OBJECTS;
  const items = ids.slice(0, LISTED_OBJECTS).map((id) => h("div", {}, h("code", {}, id)));
  return h("div", {}, ...items, rest > 0 && `and ${digits(rest)} more`);
}
