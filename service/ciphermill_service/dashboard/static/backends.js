/** The table of backends. */

import { badge, prose, table } from "./dom.js";
import { digits, seconds } from "./format.js";

/** @import { Backend, Schemas } from "ciphermill/models" */
/** @typedef {[string, (backend: Backend) => string, string]} Column */

/** @param {Backend[]} backends @param {Schemas["Stats"]["by_backend"]} [periods] */
export function backendTable(backends, periods) {
  /** @type {Column[]} */
  const load = periods
    ? [
        ["Workers", ({ workers }) => digits(workers), "number"],
        ["Jobs", ({ name }) => digits(periods[name]?.succeeded ?? 0), "number"],
        ["p50", ({ name }) => seconds(periods[name]?.p50_s), "number"],
        ["p95", ({ name }) => seconds(periods[name]?.p95_s), "number"],
        ["p99", ({ name }) => seconds(periods[name]?.p99_s), "number"],
      ]
    : [];
  return table("Backends", backends, ({ name }) => name, [
    ["Backend", ({ name }) => name],
    ["State", ({ available }) => (available ? badge("available", "good") : badge("unavailable"))],
    ...load,
    ["Details", ({ reason, description }) => prose(reason ?? description ?? ""), "prose"],
  ]);
}
