// Builds elements, and brings those on the page up to date. Text only ever becomes a text node.

/** @typedef {Node | string | number | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, any>} Props */

const SVG_TAGS = ["svg", "rect", "line", "title"];

/** @type {WeakMap<Node, Props>} */
const propsOf = new WeakMap();
/** @type {WeakMap<Node, (input: any) => unknown>} */
const updaters = new WeakMap();

/**
 * Makes an element from a selector such as `a.button`. The prop `key` names it among its siblings, and `onclick` and the
 * like are handlers.
 * @param {string} selector
 * @param {Props} props
 * @param {Children} children
 * @returns {any}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" ").trim());
  for (const [name, value] of Object.entries(props)) {
    if (name.startsWith("on")) Reflect.set(element, name, value);
    else if (name !== "key" && name !== "widget" && value !== false && value != null) {
      element.setAttribute(name, value === true ? "" : value);
    }
  }
  propsOf.set(element, props);
  append(element, children);
  return element;
}

/**
 * @param {Element} parent
 * @param {Child} child
 */
export function append(parent, child) {
  if (Array.isArray(child)) for (const one of child) append(parent, one);
  else if (child instanceof Node) parent.append(child);
  else if (child || child === 0) parent.append(String(child));
}

/**
 * An element that looks after its own content. `mount` runs once, and what it returns runs with `input` at each update.
 * @template T
 * @param {string} key
 * @param {T} input
 * @param {(element: HTMLElement) => (input: T) => unknown} mount
 * @returns {HTMLElement}
 */
export function widget(key, input, mount) {
  return h("div", { key, "data-widget": true, widget: { mount, input } });
}

/**
 * Changes only what differs, so that focus, selection, scrolling and typed text stay.
 * @param {Element} parent
 * @param {Children} children
 */
export function update(parent, ...children) {
  morphChildren(parent, h("div", {}, children));
  for (const element of parent.querySelectorAll("[data-widget]")) {
    const { mount, input } = propsOf.get(element)?.widget ?? {};
    if (!updaters.has(element)) updaters.set(element, mount(element));
    updaters.get(element)?.(input);
  }
}

/**
 * @param {Node} shown
 * @param {Node} fresh
 */
function morphChildren(shown, fresh) {
  const nameOf = (/** @type {any} */ node) =>
    `${node.nodeName} ${propsOf.get(node)?.key ?? `.${node.getAttribute?.("class") ?? ""}`}`;
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const node of [...shown.childNodes].reverse()) {
    const alike = unused.get(nameOf(node)) ?? [];
    alike.push(node);
    unused.set(nameOf(node), alike);
  }
  const pairs = [...fresh.childNodes].map((node) => [unused.get(nameOf(node))?.pop() ?? node, node]);
  for (const node of [...unused.values()].flat()) node.remove();
  let next = shown.firstChild;
  for (const [kept, node] of pairs) {
    if (kept === next) next = next.nextSibling;
    else shown.insertBefore(kept, next);
    if (kept !== node) morph(kept, node);
  }
}

/**
 * @param {Node} shown
 * @param {Node} fresh
 */
function morph(shown, fresh) {
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  const props = propsOf.get(fresh) ?? {};
  for (const name of Object.keys({ ...propsOf.get(shown), ...props })) {
    if (name.startsWith("on")) Reflect.set(shown, name, props[name] ?? null);
  }
  propsOf.set(shown, props);
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // The reader decides what is unfolded, and `perform` what is busy.
    if (["open", "aria-busy"].includes(name) || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  if (shown instanceof HTMLInputElement && shown !== document.activeElement) shown.value = props.value ?? "";
  if (!props.widget && !(shown instanceof HTMLTextAreaElement)) morphChildren(shown, fresh);
}

/**
 * A link that leaves the dashboard. A plugin supplies such addresses, and any other scheme could run a script.
 * @param {string} selector
 * @param {string | null | undefined} url
 * @param {Children} children
 * @returns {Child}
 */
export function outsideLink(selector, url, ...children) {
  return /^https?:\/\//.test(url ?? "") && h(selector, { href: url, target: "_blank", rel: "noreferrer" }, children);
}

/**
 * A section that is filled only once it is unfolded.
 * @param {string} selector
 * @param {Child} summary
 * @param {() => Child} content
 * @returns {HTMLDetailsElement}
 */
export function lazyDetails(selector, summary, content) {
  const details = h(selector, {}, h("summary", {}, summary));
  details.addEventListener("toggle", () => append(details, content()), { once: true });
  return details;
}
