// Colours comments, strings, numbers and keywords. It looks at one line at a time, as a diff has only parts of a file.

import { h } from "./dom.js";

const KEYWORDS =
  "and as async await break case catch class const continue def default defer do elif else end enum export extends " +
  "false False fi final fn for from func function if impl import in interface is let loop match mod module mut new nil " +
  "None not null or package private protected pub public raise return self static struct switch then this throw trait " +
  "true True try type use using var void where while with yield";
/** A longer line is generated code, which would only slow the page down. */
const MAX_LINE = 1000;
const KINDS = ["comment", "string", "number", "keyword"];

const SYNTAXES = [
  { names: "rs rust", comment: "//.*|/\\*.*?(?:\\*/|$)", quotes: '"' },
  {
    names:
      "c cc cjs cpp cs css dart go h hpp java javascript js json jsonc jsx kt mjs php scala swift ts tsx typescript zig",
    comment: "//.*|/\\*.*?(?:\\*/|$)",
    quotes: "\"'`",
  },
  {
    names: "bash dockerfile ex makefile nix pl py python r rb ruby sh shell toml yaml yml",
    comment: "#.*",
    quotes: "\"'",
  },
  { names: "hs lua sql", comment: "--.*", quotes: "\"'" },
  { names: "html svelte svg vue xml", comment: "<!--.*?(?:-->|$)", quotes: '"' },
].map(({ names, comment, quotes }) => {
  const strings = [...quotes].map((quote) => `${quote}(?:[^${quote}\\\\\\n]|\\\\.)*${quote}`).join("|");
  const pattern = `(${comment})|(${strings})|(\\b\\d[\\w.]*)|(\\b(?:${KEYWORDS.replaceAll(" ", "|")})\\b)`;
  return { names: names.split(" "), pattern: new RegExp(pattern, "g") };
});

/**
 * @param {string} name A file's path, or a language.
 * @returns {RegExp | undefined}
 */
export function syntaxOf(name) {
  const ending = name.toLowerCase().split(/[./]/).pop() ?? "";
  return SYNTAXES.find(({ names }) => names.includes(ending))?.pattern;
}

/**
 * @param {string} text
 * @param {RegExp | undefined} syntax
 * @returns {import("./dom.js").Child}
 */
export function highlight(text, syntax) {
  if (!syntax) return text;
  return text.split(/(?<=\n)/).map((line) => {
    const parts = [];
    let done = 0;
    for (const found of line.length > MAX_LINE ? [] : line.matchAll(syntax)) {
      const kind = KINDS[found.slice(1).findIndex(Boolean)];
      parts.push(line.slice(done, found.index), h(`span.${kind}`, {}, found[0]));
      done = (found.index ?? 0) + found[0].length;
    }
    return [parts, line.slice(done)];
  });
}
