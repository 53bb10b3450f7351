/** The charts of a run: one for each operation, with a row for each time, on a log scale. */

import { chart, halved, labelledRows, literal, timeAxis } from "./chart.js";
import { card } from "./dom.js";
import { caseTitle } from "./figures.js";
import { amount, seconds } from "./format.js";
import { h } from "./patch.js";
import { colour } from "./theme.js";

/** @import * as Plotly from "plotly.js" */
/** @import { Drawing } from "./chart.js" */
/** @import { Figure, Group, Row } from "./figures.js" */
/** @typedef {Row & { y: number }} Placed */

const NARROW_PX = 460;
const RATIO =
  "as long as native on one thread, or else as the case’s first row. A row has one thread " +
  "unless it names more, and “All figures” says what each includes.";

/** @type {Record<Figure["basis"], { symbol: string, dash: Plotly.Dash, meaning: string }>} */
const BASES = {
  measured: { symbol: "circle", dash: "solid", meaning: "on this host" },
  scaled: { symbol: "circle-open", dash: "solid", meaning: "from a measured part" },
  simulated: { symbol: "diamond", dash: "dot", meaning: "in Verilator" },
  projected: { symbol: "diamond-open", dash: "dot", meaning: "from its cycles" },
  published: { symbol: "square-open", dash: "dash", meaning: "in a paper" },
};
const TONES = new Map([
  ["native", "native"],
  ["service", "native"],
  ["Local", "native"],
  ["Client", "native"],
  ["fpga", "fpga"],
  ["fpga-sim", "fpga"],
  ["gmpy2", "gmpy2"],
  ["SEAL", "seal"],
]);

/** @param {Group[]} groups */
export function latencyCharts(groups) {
  const timed = groups
    .map((group) => ({ ...group, rows: group.rows.filter(isDrawn) }))
    .filter(({ rows }) => rows.length);
  const cards = [...Map.groupBy(timed, ({ operation }) => operation)].map(([operation, cases]) => {
    const summary = `Times of ${operation} on a log scale. “All figures” below lists them.`;
    return card(operation, chart(summary, drawing(cases)));
  });
  return [legend(timed.flatMap(({ rows }) => rows)), h("div", { className: "charts" }, ...cards)];
}

/** The simulator's own time is not drawn: it would read as the design's. @param {Row} row */
function isDrawn({ figure }) {
  return figure.unit === "s" && figure.basis !== "simulated" && figure.median > 0;
}

/** @param {Row[]} rows */
function legend(rows) {
  /** @param {string} mark @param {string} name @param {string} meaning */
  const entry = (mark, name, meaning) =>
    h("li", {}, h("span", { className: `mark ${mark}` }), h("b", {}, name), ` ${meaning}`);
  const bases = Object.entries(BASES)
    .filter(([basis]) => rows.some(({ figure }) => figure.basis === basis))
    .map(([basis, { symbol, meaning }]) => entry(symbol, basis, meaning));
  return h(
    "ul",
    { className: "legend", ariaLabel: "Legend" },
    ...bases,
    rows.some(({ before }) => before) && entry("tick", "the other run", ""),
    rows.some(({ ratio }) => ratio) && h("li", {}, h("b", {}, "n×"), ` ${RATIO}`),
  );
}

/** @param {Group[]} groups @returns {Drawing} */
function drawing(groups) {
  // Each case takes a line for its title, then one for each row.
  const lines = groups.flatMap((group) => [group, ...group.rows]);
  const rows = lines.flatMap((line, y) => ("figure" in line ? [{ ...line, y }] : []));
  const times = rows.flatMap(({ figure, before }) => [
    figure.low,
    figure.high,
    before?.median ?? 0,
  ]);
  return (width) => {
    const narrow = width < NARROW_PX;
    const axis = timeAxis(times, Math.floor((width - (narrow ? 150 : 270)) / 52));
    const origin = 10 ** axis.range?.[0];
    const labels = lines.map((line) => ("figure" in line ? rowLabels(line, narrow) : ["", ""]));
    const kinds = Map.groupBy(rows, ({ figure }) => `${figure.basis} ${tone(figure)}`);
    return {
      data: [...[...kinds.values()].flatMap((kind) => traces(kind, origin)), otherRun(rows)],
      layout: {
        // Plotly drops a hover label that is taller than the chart.
        height: Math.max(120, lines.length * (narrow ? 36 : 21) + 28),
        margin: { l: 64, r: 64, t: 0, b: 28, pad: 6 },
        hovermode: "closest",
        xaxis: { ...axis, tickangle: 0 },
        ...labelledRows(
          labels.map(([left = ""]) => left),
          labels.map(([, right = ""]) => right),
        ),
        annotations: lines.flatMap((line, y) => ("rows" in line ? [title(line, y, narrow)] : [])),
      },
    };
  };
}

/** @param {Row} row @param {boolean} narrow */
function rowLabels({ figure, ratio }, narrow) {
  const clock = /^time at (.+)/.exec(figure.quantity)?.[1];
  const name = literal(clock ? `${figure.contender}, ${clock}` : figure.subject);
  const remarks = [ratio && amount(ratio.value, "×"), figure.basis !== "measured" && figure.basis];
  const remark = remarks.filter(Boolean).join(" ");
  const muted = `${narrow ? "<br>" : "  "}<span style="color:${colour("muted")}">${remark}</span>`;
  return [narrow ? halved(name) : name, seconds(figure.median) + (remark && muted)];
}

/** @param {Group} group @param {number} y @param {boolean} narrow @returns {Partial<Plotly.Annotations>} */
function title(group, y, narrow) {
  return {
    text: `<b>${literal(caseTitle({ ...group, operation: "" }))}</b>`,
    y: y + 0.05,
    x: narrow ? 0.5 : 0,
    xref: "paper",
    xanchor: narrow ? "center" : "left",
    xshift: -3,
    showarrow: false,
    bgcolor: colour("card"),
    font: { color: colour("text") },
  };
}

/** @param {Figure} figure */
function tone({ contender: name, basis }) {
  return (basis !== "published" && TONES.get(name)) || "other";
}

/**
 * A stem and a mark for each row. All have one basis and one colour.
 * @param {Placed[]} rows
 * @param {number} origin
 * @returns {Plotly.Data[]}
 */
function traces(rows, origin) {
  const figures = rows.map(({ figure }) => figure);
  const first = /** @type {Figure} */ (figures[0]);
  const [{ symbol, dash }, color] = [BASES[first.basis], colour(tone(first))];
  const stems = {
    x: figures.flatMap(({ median }) => [origin, median, null]),
    y: rows.flatMap(({ y }) => [y, y, null]),
  };
  return [
    {
      ...stems,
      mode: "lines",
      line: { color, dash, width: 1.5 },
      opacity: 0.55,
      hoverinfo: "skip",
    },
    {
      name: first.basis,
      mode: "markers",
      x: figures.map(({ median }) => median),
      y: rows.map(({ y }) => y),
      // Plotly's own open symbols would let the stem and the quartiles show through.
      marker: {
        symbol: symbol.replace("-open", ""),
        color: symbol.endsWith("-open") ? colour("card") : color,
        size: 9,
        line: { color, width: 1.5 },
      },
      error_x: {
        type: "data",
        array: figures.map(({ high, median }) => high - median),
        arrayminus: figures.map(({ low, median }) => median - low),
        color,
        thickness: 4,
        width: 0,
      },
      hoverinfo: "text",
      hovertext: rows.map(described),
    },
  ];
}

/** @param {Row} row */
function described({ figure, ratio }) {
  const quartiles =
    figure.samples > 1 && `quartiles ${seconds(figure.low)} to ${seconds(figure.high)}`;
  const lines = [
    figure.subject,
    `${seconds(figure.median)}, ${figure.basis}`,
    quartiles,
    ratio?.text,
  ];
  return [...lines, ...(figure.note?.split("; ") ?? [])]
    .flatMap((line) => (line ? [literal(line)] : []))
    .join("<br>");
}

/** @param {Placed[]} rows @returns {Plotly.Data} */
function otherRun(rows) {
  return {
    name: "the other run",
    mode: "markers",
    x: rows.map(({ before }) => before?.median ?? null),
    y: rows.map(({ y }) => y),
    // Plotly draws an axis only if a trace is on it, so this one is here even when it is empty.
    yaxis: "y2",
    marker: { symbol: "line-ns-open", size: 13, color: colour("text"), line: { width: 2 } },
    hoverinfo: "text",
    hovertext: rows.map(({ before }) => `${seconds(before?.median)} in the other run`),
  };
}
