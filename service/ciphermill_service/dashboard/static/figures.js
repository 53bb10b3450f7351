/** The times of a benchmark run, gathered by case with the papers' and another run's. */

/** @import { Schemas } from "ciphermill/models" */
/** @typedef {Schemas["Figure"]} Figure */
/** @typedef {{ operation: string, size: string, variant: string }} CaseName */
/**
 * @typedef {object} Row
 * @property {Figure} figure
 * @property {number} [ratio] Its time over native's, where both were timed on this host.
 * @property {Figure} [before] The same figure in the other run.
 * @property {string} [source] The paper.
 */
/** @typedef {CaseName & { rows: Row[] }} Group */

/** @type {Figure["basis"][]} */
const TIMED_HERE = ["measured", "scaled"];

/** @param {CaseName} name */
export function caseTitle({ operation, size, variant }) {
  return [operation, size, variant].filter(Boolean).join(", ");
}

/** @param {Figure} figure */
export function contender({ contender: name, threads }) {
  return threads && threads > 1 ? `${name}, ${threads} threads` : name;
}

/** @param {Figure} figure */
export function subject(figure) {
  return contender(figure) + (figure.quantity === "time" ? "" : `: ${figure.quantity}`);
}

/**
 * @param {(CaseName & { figures: Figure[] })[]} cases
 * @param {Schemas["Published"][]} published
 * @param {Schemas["CaseResult"][]} otherCases
 * @returns {Group[]}
 */
export function gather(cases, published, otherCases) {
  const papers = Map.groupBy(published, caseTitle);
  const others = new Map(otherCases.map((each) => [caseTitle(each), each.figures]));
  return cases.map(({ figures, ...name }) => {
    const [native] = figures.filter((each) => each.contender === "native" && isHostTime(each));
    const earlier = others.get(caseTitle(name)) ?? [];
    const rows = figures.map((figure) => ({
      figure,
      ratio:
        native && figure !== native && isHostTime(figure)
          ? figure.median / native.median
          : undefined,
      before: earlier.find(
        (each) => subject(each) === subject(figure) && each.basis === figure.basis,
      ),
    }));
    return { ...name, rows: [...rows, ...(papers.get(caseTitle(name)) ?? [])] };
  });
}

/** The papers' figures alone. @param {Schemas["Published"][]} published @returns {Group[]} */
export function gatherPapers(published) {
  const names = new Map(published.map((each) => [caseTitle(each), each]));
  const cases = [...names.values()].map(({ operation, size, variant }) => ({
    operation,
    size,
    variant,
    figures: [],
  }));
  return gather(cases, published, []);
}

/** @param {Figure} figure */
function isHostTime({ quantity, basis }) {
  return quantity === "time" && TIMED_HERE.includes(basis);
}
