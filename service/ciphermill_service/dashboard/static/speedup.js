/** A job's speedup over gmpy2, where it means something. */

import { barChart } from "./chart.js";
import { card, note } from "./dom.js";
import { amount, plural, seconds } from "./format.js";

/** @import { Metrics } from "ciphermill/models" */

/** Not of gmpy2 over itself, nor of the simulator's own time. @param {Metrics} metrics */
export function hasSpeedup({ backend }) {
  return backend !== "gmpy2" && backend !== "fpga-sim";
}

/** @param {Metrics} metrics */
export function speedupText(metrics) {
  const { speedup, threads } = metrics;
  const shown = hasSpeedup(metrics) && speedup !== null;
  return shown && `${amount(speedup, "×")} on ${plural(threads, "thread")}`;
}

/** @param {Metrics} metrics */
export function againstBaseline(metrics) {
  const { backend, threads, compute_s, baseline_s, projected_s, clock_mhz } = metrics;
  const title = "Against gmpy2";
  if (backend === "gmpy2") return null;
  if (baseline_s === null) {
    return card(title, note("A worker times gmpy2 on this kind of work when it is next idle."));
  }
  /** @param {string} name @param {number} value @param {string} remark @param {string} tone */
  const bar = (name, value, remark, tone) => {
    const text = `${seconds(value)} · ${remark}`;
    return { name, value, text, tone, hatched: remark === "projected" };
  };
  return card(
    title,
    barChart([
      projected_s === null
        ? bar(backend, compute_s, plural(threads, "thread"), backend)
        : bar(`At ${clock_mhz} MHz`, projected_s, "projected", backend),
      bar("Baseline", baseline_s, "1 thread", "gmpy2"),
    ]),
    note(
      "Both are the arithmetic alone, without queueing, parsing or storing. The baseline is ",
      "Ciphermill’s reference backend, in Python on GMP, summed from its best time for each ",
      "operation on the same host. It is not SEAL’s time.",
    ),
  );
}
