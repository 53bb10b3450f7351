/** The tables of a run. */

import { badge, card, facts, h, note, prose, table } from "./dom.js";
import { caseTitle, subject } from "./figures.js";
import { amount, digits, NONE, percent, plural } from "./format.js";

/** @import { Schemas } from "ciphermill/models" */
/** @import { Figure, Group } from "./figures.js" */
/** @typedef {Schemas["Report"]} Report */

/** @param {Report} report */
export function machine({ host }) {
  const memory = amount(host.memory_bytes, "bytes");
  return `${host.processor}, ${plural(host.cores, "core")}, ${memory}, ${host.system}`;
}

/** @param {Report} report */
export function busyWarning({ host }) {
  const load = `a load of ${digits(host.load)} on ${plural(host.cores, "core")}`;
  const text = `The machine was busy, with ${load}, so these times and ratios may be far off.`;
  return host.load >= host.cores && h("p", { className: "caution" }, text);
}

/** @param {Group[]} groups */
function flattened(groups) {
  return groups.flatMap((group) => group.rows.map((row) => ({ ...row, title: caseTitle(group) })));
}

/** @param {Group[]} groups @param {Report} report @param {Report} other */
export function comparison(groups, report, other) {
  const rows = flattened(groups).flatMap(({ before, ...row }) =>
    before ? [{ ...row, before }] : [],
  );
  if (!rows.length) return card("Comparison", note("These two runs have no figure in common."));
  return card(
    "Comparison",
    machine(other) !== machine(report) &&
      h("p", { className: "caution" }, `The other run was on another machine: ${machine(other)}.`),
    table("Comparison", rows, [
      ["Case", ({ title }) => title],
      ["Of", ({ figure }) => subject(figure)],
      ["Basis", ({ figure }) => figure.basis],
      ["The other run", ({ before }) => amount(before.median, before.unit), "number"],
      ["This run", ({ figure }) => amount(figure.median, figure.unit), "number"],
      ["Change", ({ figure, before }) => change(figure, before), "number"],
    ]),
    note("A change is marked better or worse only if the two runs’ quartiles do not overlap."),
  );
}

/** @param {Figure} now @param {Figure} before */
function change(now, before) {
  if (before.median <= 0) return NONE;
  const share = now.median / before.median - 1;
  const text = `${share > 0 ? "+" : share < 0 ? "−" : ""}${percent(Math.abs(share))}`;
  const repeated = now.unit === "cycles" || Math.min(now.samples, before.samples) > 1;
  if (!repeated || (now.low <= before.high && before.low <= now.high)) return text;
  const better = share > 0 === (now.unit === "jobs/s");
  return badge(`${text}, ${better ? "better" : "worse"}`, better ? "good" : "bad");
}

/** @param {Report} report */
export function targets({ cases }) {
  const rows = cases.flatMap((each) =>
    each.targets.map((row) => ({ ...row, title: caseTitle(each) })),
  );
  /** @param {boolean | null} met */
  const outcome = (met) =>
    met === null ? badge("not measured", "") : met ? badge("met", "good") : badge("missed", "bad");
  return (
    rows.length > 0 &&
    card(
      "Targets",
      table("Targets", rows, [
        ["Case", ({ title }) => title],
        ["Target", ({ text }) => text],
        ["Goal", ({ bound, goal, unit }) => `${bound} ${amount(goal, unit)}`, "number"],
        ["Found", ({ value, unit }) => amount(value, unit), "number"],
        ["Outcome", ({ met }) => outcome(met)],
      ]),
    )
  );
}

/** @param {Report} report */
export function gaps({ cases, missing }) {
  const failures = cases.map((each) => /** @type {const} */ ([caseTitle(each), each.error]));
  const causes = [...failures, ...Object.entries(missing)].filter(([, cause]) => cause);
  return (
    causes.length > 0 &&
    card("What could not run", facts(causes.map(([name, cause]) => [name, prose(`${cause}`)])))
  );
}

/** @param {Group[]} groups */
export function allFigures(groups) {
  /** @param {Figure} figure */
  const quartiles = ({ low, high, unit, samples }) =>
    samples > 1 ? `${amount(low, unit)} to ${amount(high, unit)}` : NONE;
  return disclosure(
    "All figures",
    table("All figures", flattened(groups), [
      ["Case", ({ title }) => title],
      ["Of", ({ figure }) => subject(figure)],
      ["Basis", ({ figure }) => figure.basis],
      ["Median", ({ figure }) => amount(figure.median, figure.unit), "number"],
      ["Quartiles", ({ figure }) => quartiles(figure), "number"],
      ["Samples", ({ figure, source }) => (source ? NONE : digits(figure.samples)), "number"],
      ["Result", ({ figure }) => (figure.checked ? "checked" : NONE)],
      ["Note", ({ figure, source }) => [figure.note, source].filter(Boolean).join(". "), "prose"],
    ]),
  );
}

/** @param {Report} report */
export function versions(report) {
  const load = /** @type {const} */ (["Load before the run", digits(report.host.load)]);
  return disclosure("Versions and load", facts([...Object.entries(report.versions), load]));
}

/** @param {string} title @param {Node} content */
function disclosure(title, content) {
  const id = title.toLowerCase().replaceAll(" ", "-");
  const open = document.getElementById(id)?.parentElement?.hasAttribute("open") ?? false;
  return h("details", { className: "card", open }, h("summary", { id }, title), content);
}
