/** One job: where its time went, its speedup, and the overlay's cycles. */

import { api } from "./api.js";
import { barChart } from "./chart.js";
import { badge, button, card, facts, h, heading, note, replace, tiles } from "./dom.js";
import { amount, digits, moment, percent, plural, seconds } from "./format.js";
import { link } from "./visit.js";

/** @import { Job, Metrics } from "ciphermill/models" */
/** @import { Page } from "./visit.js" */

const POLL_MS = 1500;

/** @type {Page} */
export async function jobPage(visit) {
  const call = { path: { job_id: visit.query.id || "none" } };
  const body = h("div", {});
  let shown = "";
  /** Returns whether the job may yet change. @param {Job} job */
  const show = (job) => {
    if (JSON.stringify(job) !== shown) replace(body, ...sections(job, cancel));
    shown = JSON.stringify(job);
    return !job.ended_at || job.metrics?.speedup === null;
  };
  const cancel = visit.action(async () => show(await api("post /v1/jobs/{job_id}/cancel", call)));
  const update = async () => show(await api("get /v1/jobs/{job_id}", call));
  if (await update()) visit.poll(POLL_MS, update);
  return [body];
}

/** @param {Job} job @param {() => void} cancel */
function sections(job, cancel) {
  const { metrics, error } = job;
  const problems = [
    ...(error ? [`${error.field ? `${error.field}: ` : ""}${error.detail} (${error.code})`] : []),
    ...job.warnings.map(({ detail }) => `Warning: ${detail}`),
    ...(metrics?.fallbacks ?? []).map(({ backend, reason }) => `Passed over ${backend}: ${reason}`),
  ];
  return [
    heading(job.op, badge(job.status), !job.ended_at && button("cancel", "Cancel the job", cancel)),
    ...problems.map((text) => h("p", { className: error ? "problem" : "caution" }, text)),
    job.status === "running" && h("progress", { value: job.progress, ariaLabel: "Progress" }),
    metrics && headline(metrics),
    h(
      "div",
      { className: "pair" },
      metrics && phases(metrics),
      metrics && speedup(metrics),
      metrics && cycles(metrics),
      details(job),
    ),
  ];
}

/** @param {Metrics} metrics */
function headline(metrics) {
  const simulation = metrics.backend === "fpga-sim" && "of the simulation itself";
  return tiles([
    ["Total", seconds(metrics.total_s), "from acceptance to end"],
    ["Computing", seconds(metrics.compute_s), simulation],
    ["Speedup", amount(metrics.speedup, "×"), simulation || "over gmpy2 on that host"],
    ["Backend", metrics.backend, plural(metrics.threads, "thread")],
  ]);
}

/** @param {Metrics} metrics */
function phases({ queue_s, load_s, compute_s, store_s, total_s, ran_with, backend }) {
  const rest = Math.max(0, total_s - queue_s - load_s - compute_s - store_s);
  const steps = /** @type {const} */ ([
    ["Queued", queue_s, "other"],
    ["Loading", load_s, "other"],
    ["Computing", compute_s, backend],
    ["Storing", store_s, "other"],
    ["The rest", rest, "other"],
  ]);
  let end = 0;
  const parts = steps.map(([name, value, tone]) => {
    end += value;
    const text = `${seconds(value)} · ${percent(value / total_s)}`;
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
  );
}

/** @param {Metrics} metrics */
function speedup({ backend, compute_s, baseline_s, projected_s, clock_mhz }) {
  const title = "Against gmpy2";
  if (baseline_s === null) {
    return card(title, note("A worker times gmpy2 on this kind of work when it is next idle."));
  }
  // Beside the simulator's own time, the other two would be too small to see.
  const ours =
    projected_s === null
      ? { name: backend, value: compute_s, text: seconds(compute_s) }
      : {
          name: `At ${clock_mhz} MHz`,
          value: projected_s,
          text: `${seconds(projected_s)} · projected`,
        };
  return card(
    title,
    barChart([
      { ...ours, tone: backend, hatched: projected_s !== null },
      { name: "Baseline", value: baseline_s, text: seconds(baseline_s), tone: "gmpy2" },
    ]),
    note("Computing alone. The baseline is summed from gmpy2’s times on the same host."),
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

/** @param {Job} job */
function details({ id, batch_id, backend, metrics, attempts, output_count, ...times }) {
  const budget = metrics?.noise_budget_bits;
  return card(
    "Details",
    facts([
      ["Id", h("code", {}, id)],
      ["Batch", batch_id && h("a", { id: "batch", href: link("jobs", { batch_id }) }, batch_id)],
      ["Backend", !metrics && backend],
      ["Accepted", moment(times.created_at)],
      ["Started", times.started_at && moment(times.started_at)],
      ["Ended", times.ended_at && moment(times.ended_at)],
      ["Expires", times.expires_at && moment(times.expires_at)],
      ["Attempts", digits(attempts)],
      ["Outputs", digits(output_count)],
      ["Noise budget", typeof budget === "number" && `${plural(budget, "bit")}, estimated`],
    ]),
  );
}
