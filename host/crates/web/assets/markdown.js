// Shows the daemon's Markdown, which comes as a list of elements and texts.

import { append, h, outsideLink } from "./dom.js";
import { highlight, syntaxOf } from "./highlight.js";

/**
 * @param {{ parts: (string | { tag: string, value?: string } | null)[] }} markdown
 * @returns {HTMLElement}
 */
export function markdown({ parts }) {
  const open = [h("div.markdown")];
  for (const part of parts) {
    const parent = open[open.length - 1];
    if (part === null) open.pop();
    else if (typeof part === "string") append(parent, highlight(part, syntaxOf(parent.dataset.language ?? "")));
    else open.push(parent.appendChild(element(part)));
  }
  return open[0];
}

/**
 * @param {{ tag: string, value?: string }} start
 * @returns {any}
 */
function element({ tag, value }) {
  if (tag === "a") return outsideLink("a", value) || h("span");
  return h(tag, { start: tag === "ol" && value, "data-language": tag === "pre" && value });
}
