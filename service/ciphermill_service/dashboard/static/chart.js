/** Charts, drawn by Plotly. It is large, so it loads with the first chart and no page waits for it. */

import { note } from "./dom.js";
import { seconds } from "./format.js";
import { h } from "./patch.js";
import { colour, theme } from "./theme.js";

/** @import * as Plotly from "plotly.js" */
/** @typedef {(width: number) => { data: Plotly.Data[], layout: Partial<Plotly.Layout> }} Drawing */

const RETRY_MS = 3000;
const NARROW_PX = 380;
const CONFIG = {
  displayModeBar: false,
  doubleClick: /** @type {const} */ (false),
  showTips: false,
};

/** @type {Promise<typeof Plotly> | undefined} */
let loading;

function plotly() {
  loading ??= new Promise((resolve, reject) => {
    const onload = () => resolve(Reflect.get(window, "Plotly"));
    const onerror = () => {
      loading = undefined;
      script.remove();
      reject(new Error("Plotly did not load"));
    };
    const script = h("script", { src: "dashboard/plotly.js", onload, onerror });
    document.head.append(script);
  });
  return loading;
}

/** @param {string} summary What it shows, for those who cannot see it. @param {Drawing} drawing */
export function chart(summary, drawing) {
  return h("ciphermill-chart", { role: "img", ariaLabel: summary, drawing });
}

/** Draws itself while it is on the page, and again when its figures, width or theme change. */
export class Chart extends HTMLElement {
  /** @type {Drawing} */
  #drawing = () => ({ data: [], layout: {} });
  /** @type {typeof Plotly | undefined} */
  #library;
  #width = 0;
  #drawn = "";
  #retry = 0;
  #plot = h("div", {});
  #redraw = () => void this.#draw();
  #observer = new ResizeObserver(() => this.clientWidth !== this.#width && this.#redraw());

  /** @param {Drawing} drawing */
  set drawing(drawing) {
    this.#drawing = drawing;
    this.#redraw();
  }

  connectedCallback() {
    this.#observer.observe(this);
    theme.addEventListener("change", this.#redraw);
  }

  disconnectedCallback() {
    this.#observer.disconnect();
    theme.removeEventListener("change", this.#redraw);
    this.#library?.purge(this.#plot);
    this.#width = 0;
    this.#drawn = "";
  }

  async #draw() {
    if (!this.clientWidth) return;
    this.#width = this.clientWidth;
    if (!this.#library) {
      this.style.minHeight = `${this.#drawing(this.#width).layout.height}px`;
      this.#library = await plotly().catch(() => undefined);
    }
    if (!this.#library) {
      clearTimeout(this.#retry);
      this.#retry = setTimeout(this.#redraw, RETRY_MS);
      return this.replaceChildren(note("The chart library has not loaded yet."));
    }
    if (!this.isConnected) return;
    const { data, layout: plain } = this.#drawing(this.#width);
    const layout = themed(plain, this.#width);
    const figure = JSON.stringify([data, layout]);
    if (figure === this.#drawn) return;
    this.#drawn = figure;
    this.style.minHeight = `${layout.height}px`;
    if (!this.#plot.isConnected) this.replaceChildren(this.#plot);
    await this.#library.react(this.#plot, data, layout, CONFIG);
  }
}

customElements.define("ciphermill-chart", Chart);

/** @param {Partial<Plotly.Layout>} layout @param {number} width @returns {Partial<Plotly.Layout>} */
function themed(layout, width) {
  const family = getComputedStyle(document.body).fontFamily;
  const axis = { fixedrange: true, zeroline: false, gridcolor: colour("line") };
  const hover = { family, color: colour("text") };
  return {
    width,
    font: { family, size: 12, color: colour("muted") },
    hoverlabel: { font: hover, bgcolor: colour("card"), bordercolor: colour("muted") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
    dragmode: false,
    // While this stays the same, a series that the reader has hidden stays hidden.
    uirevision: "kept",
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
  };
}

/** Plotly reads tags and entities in its text. @param {string} text */
export function literal(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** A long name on two lines, broken at the space nearest its middle. @param {string} name */
export function halved(name) {
  const offCentre = (/** @type {number} */ at) => Math.abs(at - name.length / 2);
  const spaces = [...name.matchAll(/ /g)].map(({ index }) => index);
  const [at] = spaces.sort((a, b) => offCentre(a) - offCentre(b));
  return at && name.length > 11 ? `${name.slice(0, at)}<br>${name.slice(at + 1)}` : name;
}

/**
 * A log axis that holds these times, with at most so many ticks.
 * @param {number[]} times
 * @param {number} mostTicks
 * @returns {Partial<Plotly.LayoutAxis>}
 */
export function timeAxis(times, mostTicks) {
  const exponents = times.filter((time) => time > 0).map(Math.log10);
  if (!exponents.length) exponents.push(-2.5, -0.5);
  const low = Math.floor(Math.min(...exponents) - 0.05);
  const high = Math.max(low + 1, ...exponents) + 0.2;
  const step = Math.ceil((high - low) / Math.max(2, mostTicks));
  const count = Math.floor((high - low) / step) + 1;
  const powers = Array.from({ length: count }, (_, index) => 10 ** (low + index * step));
  const multiples = 3 * (high - low) <= mostTicks ? [1, 2, 5] : [1];
  const tickvals = powers.flatMap((power) => multiples.map((multiple) => multiple * power));
  return { type: "log", range: [low, high], tickvals, ticktext: tickvals.map(seconds) };
}

/**
 * A bar for each part, with its figure beside it.
 * @param {{ name: string, value: number, text: string, tone: string, start?: number, hatched?: boolean }[]} parts
 */
export function barChart(parts) {
  const summary = parts.map(({ name, text }) => `${name}: ${text}`).join("; ");
  const rows = parts.map((_, index) => index);
  const end = Math.max(...parts.map(({ start = 0, value }) => start + value));
  return chart(summary, (width) => ({
    data: [
      {
        type: "bar",
        orientation: "h",
        y: rows,
        // Even the least part is wide enough to be seen.
        x: parts.map(({ value }) => Math.max(value, end / 300)),
        ...{ base: parts.map(({ start = 0 }) => start) },
        marker: {
          color: parts.map(({ tone }) => colour(tone)),
          pattern: { shape: parts.map(({ hatched }) => (hatched ? "/" : "")), solidity: 0.6 },
        },
        hoverinfo: "skip",
      },
      // Plotly draws an axis only if a trace is on it.
      { yaxis: "y2" },
    ],
    layout: {
      height: (width < NARROW_PX ? 40 : 32) * parts.length + 4,
      margin: { l: 0, r: 0, t: 2, b: 2, pad: 8 },
      bargap: 0.4,
      xaxis: { visible: false, range: [0, end * 1.005] },
      // On a phone, a label takes two lines.
      ...labelledRows(
        parts.map(({ name }) => (width < NARROW_PX ? halved(literal(name)) : literal(name))),
        parts.map(({ text }) => literal(text).replace(" · ", width < NARROW_PX ? "<br>" : " · ")),
      ),
    },
  }));
}

/**
 * Axes for rows at y = 0, 1, … from the top, each with a label on either side.
 * @param {string[]} left
 * @param {string[]} right
 * @returns {Partial<Plotly.Layout>}
 */
export function labelledRows(left, right) {
  const axis = {
    range: [left.length - 0.5, -0.5],
    tickvals: left.map((_, index) => index),
    tickfont: { color: colour("text") },
    showgrid: false,
    zeroline: false,
    fixedrange: true,
    automargin: true,
  };
  return {
    yaxis: { ...axis, ticktext: left },
    yaxis2: { ...axis, ticktext: right, overlaying: "y", side: "right", tickmode: "array" },
  };
}
