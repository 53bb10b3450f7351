/** Builds elements. Strings only ever become text nodes, so nothing that is shown is markup. */

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties, ...children) {
  const element = document.createElement(tag);
  element.append(...present(children));
  return Object.assign(element, properties);
}

/** @param {Child[]} children */
function present(children) {
  return /** @type {(Node | string)[]} */ (children.filter(Boolean));
}

/**
 * Replaces the children, and gives the focus to the successor of the element that had it.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function replace(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement?.id;
  parent.replaceChildren(...present(children));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/**
 * As `replace`, but what would look the same is left alone, with its selection and scroll.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function refresh(parent, ...children) {
  const next = parent.cloneNode();
  /** @type {Element} */ (next).append(...present(children));
  if (!next.isEqualNode(parent)) replace(parent, ...next.childNodes);
}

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
  return h("section", { className: "card" }, h("h2", {}, title), ...children);
}

/** @param {Child[]} children */
export function note(...children) {
  return h("p", { className: "note" }, ...children);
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
  const options = choices.map(([value, text]) => h("option", { value }, text));
  const input = h("select", { id, value: chosen }, ...options);
  input.onchange = () => change(input.value);
  return field(label, input);
}

/** @param {string} label @param {HTMLElement} input */
export function field(label, input) {
  return h("div", { className: "field" }, h("label", { htmlFor: input.id }, label), input);
}

/** @param {string} id @param {string} label @param {boolean} checked @param {(checked: boolean) => void} change */
export function checkbox(id, label, checked, change) {
  const input = h("input", { id, type: "checkbox", checked });
  input.onchange = () => change(input.checked);
  return h("label", { className: "check" }, input, label);
}

/** @param {() => void} submit @param {Child[]} children */
export function form(submit, ...children) {
  const element = h("form", { className: "toolbar" }, ...children);
  element.onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return element;
}

/** @param {[label: string, value: Child, detail?: Child][]} figures */
export function tiles(figures) {
  const items = figures.map(([label, value, detail]) =>
    h("div", {}, h("dt", {}, label), h("dd", {}, value), detail && h("dd", {}, detail)),
  );
  return h("dl", { className: "tiles" }, ...items);
}

/** @param {(readonly [name: string, value: Child])[]} pairs Those with no value are left out. */
export function facts(pairs) {
  const items = pairs.flatMap(([name, value]) =>
    value ? [h("dt", {}, name), h("dd", {}, value)] : [],
  );
  return h("dl", { className: "facts" }, ...items);
}

/**
 * Where the page is narrow it scrolls sideways, by keyboard too.
 * @template Row
 * @param {string} label
 * @param {Row[]} rows
 * @param {[header: string, cell: (row: Row) => Child, className?: string][]} columns
 */
export function table(label, rows, columns) {
  const headers = columns.map(([header, , className = ""]) => h("th", { className }, header));
  const body = rows.map((row) =>
    h("tr", {}, ...columns.map(([, cell, className = ""]) => h("td", { className }, cell(row)))),
  );
  const id = `table-${label.toLowerCase().replace(/\W+/g, "-")}`;
  return h(
    "div",
    { id, className: "scroll", role: "region", ariaLabel: label, tabIndex: 0 },
    h("table", {}, h("thead", {}, h("tr", {}, ...headers)), h("tbody", {}, ...body)),
  );
}
