/** The tables of a run. */

import { badge, card, facts, note, prose, table, warning } from "./dom.js";
import { caseTitle } from "./figures.js";
import { amount, digits, NONE, percent, plural } from "./format.js";
import { h } from "./patch.js";

/** @import { Schemas } from "ciphermill/models" */
/** @import { Figure, Group } from "./figures.js" */
/** @typedef {Schemas["Report"]} Report */

/** @param {Report} report */
export function machine({ host }) {
  const memory = amount(host.memory_bytes, "bytes");
  return `${host.processor}, ${plural(host.cores, "core")}, ${memory}, ${host.system}`;
}

/** @param {Schemas["Comparison"]} compared */
export function comparison({ cautions, changes }) {
  if (!changes.length) return card("Comparison", note("These two runs have no figure in common."));
  return card(
    "Comparison",
    ...cautions.map((text) => warning(text)),
    table("Comparison", changes, (row) => caseTitle(row) + row.figure.subject, [
      ["Case", caseTitle],
      ["Of", ({ figure }) => figure.subject, "pinned"],
      ["Basis", ({ figure }) => figure.basis],
      ["The other run", ({ other }) => amount(other.median, other.unit), "number"],
      ["This run", ({ figure }) => amount(figure.median, figure.unit), "number"],
      ["Change", changeCell, "number"],
    ]),
    note("A change is marked better or worse only if the two runs’ quartiles do not overlap."),
  );
}

/** @param {Schemas["Change"]} row */
function changeCell({ change, outcome }) {
  if (change === null) return NONE;
  const text = `${change > 0 ? "+" : change < 0 ? "−" : ""}${percent(Math.abs(change))}`;
  return outcome ? badge(`${text}, ${outcome}`, outcome === "better" ? "good" : "bad") : text;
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
      table("Targets", rows, ({ title, text }) => title + text, [
        ["Case", ({ title }) => title],
        ["Target", ({ text }) => text],
        ["Goal", ({ bound, goal, unit }) => `${bound} ${amount(goal, unit)}`, "number"],
        ["Found", ({ found }) => found || NONE, "number"],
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

/** @param {Schemas["Published"][]} published */
export function papers(published) {
  const cited = [...Map.groupBy(published, ({ source }) => source)].map(([source, rows]) => {
    const designs = new Set(
      rows.map(({ operation, figure }) => `${figure.contender} (${operation})`),
    );
    return /** @type {const} */ ([[...designs].join(", "), source]);
  });
  return cited.length > 0 && card("Papers", facts(cited));
}

/** @param {Group[]} groups */
export function allFigures(groups) {
  /** @param {Figure} figure */
  const quartiles = ({ low, high, unit }) =>
    low < high ? `${amount(low, unit)} to ${amount(high, unit)}` : NONE;
  const rows = groups.flatMap((group) =>
    group.rows.map((row) => ({ ...row, title: caseTitle(group) })),
  );
  return disclosure(
    "All figures",
    table("All figures", rows, ({ title, figure }) => title + figure.subject, [
      ["Case", ({ title }) => title],
      ["Of", ({ figure }) => figure.subject, "pinned"],
      ["Basis", ({ figure }) => figure.basis],
      ["Median", ({ figure }) => amount(figure.median, figure.unit), "number"],
      ["Quartiles", ({ figure }) => quartiles(figure), "number"],
      ["Samples", ({ figure, source }) => (source ? NONE : digits(figure.samples)), "number"],
      ["Result", ({ figure }) => (figure.checked ? "checked" : NONE)],
      ["Ratio", ({ ratio }) => ratio?.text ?? NONE, "prose"],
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
  return h("details", { className: "card", key: title }, h("summary", {}, title), content);
}
