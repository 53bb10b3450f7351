/** The parts that pages are made of. */

import { h } from "./patch.js";

/** @import { Child } from "./patch.js" */

/** @param {string} title @param {Child[]} controls */
export function heading(title, ...controls) {
  return h("div", { className: "heading" }, h("h1", { tabIndex: -1 }, title), toolbar(...controls));
}

/** @param {Child[]} controls */
export function toolbar(...controls) {
  return h("div", { className: "toolbar" }, ...controls);
}

/** @param {string} title @param {Child[]} children */
export function card(title, ...children) {
  return h("section", { className: "card", key: title }, h("h2", {}, title), ...children);
}

/** @param {Child[]} children */
export function note(...children) {
  return h("p", { className: "note" }, ...children);
}

/** @param {Child} text @param {"caution" | "problem"} kind */
export function warning(text, kind = "caution") {
  return text ? h("p", { className: kind }, text) : null;
}

/** The service puts commands between backticks. @param {string} text */
export function prose(text) {
  const pieces = text.split(/`([^`]+)`/);
  return h("span", {}, ...pieces.map((piece, index) => (index % 2 ? h("code", {}, piece) : piece)));
}

/** @param {string} text @param {string} kind */
export function badge(text, kind = text) {
  return h("span", { className: `badge ${kind}` }, text);
}

/** @param {string} id @param {string} text @param {() => void} onclick */
export function button(id, text, onclick, className = "") {
  return h("button", { id, type: "button", className, onclick }, text);
}

/**
 * @param {string} id
 * @param {string} label
 * @param {(readonly [value: string, text: string])[]} choices
 * @param {string} chosen
 * @param {(value: string) => void} change
 */
export function select(id, label, choices, chosen, change) {
  // An address may hold a value that is not on offer.
  const offered = choices.some(([value]) => value === chosen);
  const all = offered ? choices : [...choices, /** @type {const} */ ([chosen, chosen])];
  const onchange = (/** @type {Event} */ event) => change(inputOf(event).value);
  return field(label, h("select", { id, value: chosen, onchange }, ...options(all)));
}

/** @param {(readonly [value: string, text: string])[]} choices */
export function options(choices) {
  return choices.map(([value, text]) => h("option", { value, key: value }, text));
}

/** @param {Event} event */
function inputOf(event) {
  return /** @type {HTMLInputElement} */ (event.currentTarget);
}

/** @param {string} label @param {HTMLElement} input */
export function field(label, input) {
  return h(
    "div",
    { className: "field", key: input.id },
    h("label", { htmlFor: input.id }, label),
    input,
  );
}

/** @param {string} id @param {string} label @param {boolean} checked @param {(checked: boolean) => void} change */
export function checkbox(id, label, checked, change) {
  const onchange = (/** @type {Event} */ event) => change(inputOf(event).checked);
  const input = h("input", { id, type: "checkbox", checked, onchange });
  return h("label", { className: "check", key: id }, input, label);
}

/**
 * A form of one field, whose value is the reader's until it is sent.
 * @param {string} label
 * @param {HTMLElement} input
 * @param {HTMLButtonElement} sender
 * @param {(value: string) => void} submit
 */
export function form(label, input, sender, submit) {
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    submit(/** @type {HTMLInputElement} */ (document.getElementById(input.id)).value.trim());
  };
  return h("form", { className: "toolbar", onsubmit }, field(label, input), sender);
}

/** @param {[label: string, value: Child, detail?: Child][]} figures Those with no value are left out. */
export function tiles(figures) {
  const items = figures.map(
    ([label, value, detail]) =>
      value &&
      h(
        "div",
        { key: label },
        h("dt", {}, label),
        h("dd", {}, value),
        detail && h("dd", {}, detail),
      ),
  );
  return h("dl", { className: "tiles" }, ...items);
}

/** @param {(readonly [name: string, value: Child])[]} pairs Those with no value are left out. */
export function facts(pairs) {
  const items = pairs.flatMap(([name, value]) =>
    value ? [h("dt", { key: name }, name), h("dd", { key: name }, value)] : [],
  );
  return h("dl", { className: "facts" }, ...items);
}

/**
 * Where the page is narrow it scrolls sideways, by keyboard too. The first column stays in
 * sight, as does a second whose class is `pinned`.
 * @template Row
 * @param {string} label
 * @param {Row[]} rows
 * @param {(row: Row) => string} key What tells a row from the others.
 * @param {[header: string, cell: (row: Row) => Child, className?: string][]} columns
 */
export function table(label, rows, key, columns) {
  const headers = columns.map(([header, , className = ""]) => h("th", { className }, header));
  /** @param {Row} row */
  const cells = (row) =>
    columns.map(([, cell, className = ""], index) =>
      index === 0 || className === "pinned"
        ? h("th", { className, scope: "row" }, cell(row))
        : h("td", { className }, cell(row)),
    );
  const body = rows.map((row) => h("tr", { key: key(row) }, ...cells(row)));
  const id = `table-${label.toLowerCase().replace(/\W+/g, "-")}`;
  return h(
    "div",
    { id, className: "scroll", role: "region", ariaLabel: label, tabIndex: 0 },
    h("table", {}, h("thead", {}, h("tr", {}, ...headers)), h("tbody", {}, ...body)),
  );
}
