/** The figures of a benchmark run, gathered by case with the papers' and another run's. */

/** @import { Schemas } from "ciphermill/models" */
/** @typedef {Schemas["Figure"]} Figure */
/** @typedef {{ operation: string, size: string, variant: string }} CaseName */
/**
 * @typedef {object} Row
 * @property {Figure} figure
 * @property {Schemas["Ratio"]} [ratio]
 * @property {Figure} [before] The same figure in the other run.
 * @property {string} [source] The paper.
 */
/** @typedef {CaseName & { rows: Row[] }} Group */

/** @param {CaseName} name */
export function caseTitle({ operation, size, variant }) {
  return [operation, size, variant].filter(Boolean).join(", ");
}

/** @param {Schemas["Report"]} report @param {Schemas["Change"][]} changes @returns {Group[]} */
export function gather({ cases, published }, changes) {
  const [papers, compared] = [Map.groupBy(published, caseTitle), Map.groupBy(changes, caseTitle)];
  return cases.map(({ figures, ratios, ...name }) => {
    const title = caseTitle(name);
    const rows = figures.map((figure) => ({
      figure,
      ratio: ratios.find(({ subject }) => subject === figure.subject),
      before: compared.get(title)?.find(({ other }) => other.subject === figure.subject)?.other,
    }));
    return { ...name, rows: [...rows, ...(papers.get(title) ?? [])] };
  });
}

/** The papers' figures alone. @param {Schemas["Published"][]} published @returns {Group[]} */
export function gatherPapers(published) {
  const papers = [...Map.groupBy(published, caseTitle).values()];
  return papers.map((rows) => {
    const { operation, size, variant } = /** @type {CaseName} */ (rows[0]);
    return { operation, size, variant, rows };
  });
}
