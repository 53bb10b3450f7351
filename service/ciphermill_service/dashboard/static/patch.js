/**
 * Builds elements, and changes those on the page to match newly built ones. What stays the same is
 * not touched, so it keeps its focus, selection and scroll, and a click that has begun on it.
 *
 * A newly built element is usually thrown away after the patch. So a handler finds its element
 * through the event, and never keeps one from the time when it was built.
 */

/** @typedef {Node | string | false | null | undefined} Child */

/** The reader changes these, so they are checked against the element and not its last build. */
const EDITED = new Set(["value", "checked"]);

/** @type {WeakMap<Node, Record<string, unknown>>} */
const propertiesOf = new WeakMap();

/**
 * Strings only ever become text nodes, so nothing that is shown is markup. A `key` tells an
 * element from its siblings of the same tag and class, as an `id` does.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> & { key?: string }} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties, ...children) {
  const element = document.createElement(tag);
  element.append(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
  propertiesOf.set(element, properties);
  return Object.assign(element, properties);
}

/** Gives the parent these children, reusing those that it has. @param {Node} parent @param {Node[]} wanted */
export function patch(parent, wanted) {
  const spare = Map.groupBy([...parent.childNodes], identity);
  const pairs = wanted.map((built) => ({ built, shown: spare.get(identity(built))?.shift() }));
  for (const unwanted of [...spare.values()].flat()) unwanted.remove();
  let next = parent.firstChild;
  for (const { built, shown } of pairs) {
    if (shown === next) next = next.nextSibling;
    else parent.insertBefore(shown ?? built, next);
    if (shown) update(shown, built);
  }
}

/** Nodes that set the same properties can stand in for each other. @param {Node} node */
function identity(node) {
  const properties = propertiesOf.get(node) ?? {};
  const { key, id, className } = properties;
  return JSON.stringify([node.nodeName, key, id, className, Object.keys(properties)]);
}

/** @param {Node} shown @param {Node} built */
function update(shown, built) {
  if (shown.nodeValue !== built.nodeValue) shown.nodeValue = built.nodeValue;
  // A custom element, such as a chart, draws its own children.
  if (!shown.nodeName.includes("-")) patch(shown, [...built.childNodes]);
  const [before, now] = [propertiesOf.get(shown), propertiesOf.get(built) ?? {}];
  for (const [name, value] of Object.entries(now)) {
    const current = EDITED.has(name) ? Reflect.get(shown, name) : before?.[name];
    if (value !== current) Reflect.set(shown, name, value);
  }
  propertiesOf.set(shown, now);
}
