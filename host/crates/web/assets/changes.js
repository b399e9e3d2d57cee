// A session's commits and its diff. Lines are added only as they are asked for, so a huge diff costs no more than a
// small one.

import { get, pathOf } from "./api.js";
import { append, h, lazyDetails, update, widget } from "./dom.js";
import { highlight, syntaxOf } from "./highlight.js";
import { counted, sentence } from "./words.js";

/** @typedef {import("./dom.js").Child} Child */

const LINES_AT_ONCE = 500;
const FILES_AT_ONCE = 100;
const MAX_LINE_CHARS = 5000;
/** Files begin unfolded until this many lines are shown. */
const LINES_UNFOLDED = 600;
const RELOAD_MS = 10_000;

/**
 * @param {any} session
 * @returns {Child}
 */
export function foldedChanges(session) {
  return widget("folded", session, (element) => {
    const [place, details] = [h("div"), h("details.fold", {}, h("summary", {}, "Commits and changes"))];
    let latest = session;
    const show = () => details.open && update(place, changes(latest));
    details.ontoggle = show;
    append(details, place);
    append(element, details);
    return (input) => {
      latest = input;
      show();
    };
  });
}

/**
 * @param {any} session
 * @returns {Child}
 */
export function changes(session) {
  return widget("changes", session, (element) => {
    let [loadedFor, shown] = ["", ""];
    const [news, content] = [h("div"), h("div.changes", {}, h("p.meta", {}, "Reading the worktree…"))];
    append(element, [news, content]);
    return async (latest) => {
      const mayChange = latest.group === "working" || !shown;
      const version = `${latest.updatedAt} ${mayChange && Math.floor(Date.now() / RELOAD_MS)}`;
      if (version === loadedFor) return;
      loadedFor = version;
      const found = await get(`${pathOf(latest)}/changes`).catch((error) => {
        if (shown) loadedFor = error.status === 409 ? version : "";
        else content.replaceChildren(unavailable(error.message));
      });
      if (!found || shown === JSON.stringify(found)) return;
      const show = () => {
        shown = JSON.stringify(found);
        update(news);
        content.replaceChildren(h("div", {}, all(found)));
      };
      // A diff that is being read is not pulled away.
      if (!content.querySelector(".file")) return show();
      update(news, h("button.wide", { type: "button", onclick: show }, "Show the new changes"));
    };
  });
}

/**
 * @param {string} why
 * @returns {Child}
 */
function unavailable(why) {
  return h("p.meta", {}, `No changes can be shown: ${why}.`);
}

/**
 * @param {{ commits: any[], files: any[], untracked: string[], isCut: boolean }} found
 * @returns {Child}
 */
function all({ commits, files, untracked, isCut }) {
  if (!commits.length && !files.length && !untracked.length) return h("p.meta", {}, "Nothing has been changed so far.");
  const sum = (/** @type {string} */ name) => files.reduce((total, file) => total + file[name], 0);
  const commit = (/** @type {any} */ { id, subject, author }) =>
    h(
      "li",
      {},
      h("code", {}, id.slice(0, 7)),
      " ",
      h("bdi", {}, subject),
      h("span.meta", {}, " · ", h("bdi", {}, author)),
    );
  let room = LINES_UNFOLDED;
  const showFile = (/** @type {any} */ file) => {
    const label = [h("code", {}, h("bdi", {}, file.path)), balance(file.added, file.removed)];
    const details = lazyDetails("details.file", label, () => diff(file));
    const size = file.added + file.removed + 10;
    details.open = size <= room;
    if (details.open) room -= size;
    return details;
  };
  return [
    h("h3", {}, counted(commits.length, "commit")),
    h("ol.commits", {}, commits.map(commit)),
    h("h3", {}, counted(files.length, "changed file"), balance(sum("added"), sum("removed"))),
    isCut &&
      h(
        "p.note.waiting",
        {},
        "This is too large to show whole. ",
        h("code", {}, "copilotd session diff"),
        " has the rest.",
      ),
    inParts(files, FILES_AT_ONCE, "file", showFile),
    untracked.length > 0 && [
      h("h3", {}, counted(untracked.length, "file"), " that git does not track"),
      h(
        "ul.commits",
        {},
        untracked.map((name) => h("li", {}, h("code", {}, name))),
      ),
    ],
  ];
}

/**
 * @param {number} added
 * @param {number} removed
 * @returns {Child}
 */
function balance(added, removed) {
  return h("span.balance", {}, h("span.good", {}, `+${added}`), " ", h("span.bad", {}, `−${removed}`));
}

/**
 * @param {{ path: string, notes: string[], patch: string }} file
 * @returns {Child}
 */
function diff({ path, notes, patch }) {
  const syntax = syntaxOf(path);
  let [before, after] = [0, 0];
  const showLine = (/** @type {string} */ line) => {
    const hunk = line.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    if (hunk || line.startsWith("\\")) return h("div.line.hunk", {}, h("span.code", {}, line));
    const kind = { "+": "added", "-": "removed" }[line[0]] ?? "same";
    const numbers = { "data-before": kind !== "added" && before++, "data-after": kind !== "removed" && after++ };
    const rest =
      line.length > MAX_LINE_CHARS && h("em", {}, ` … ${counted(line.length - MAX_LINE_CHARS, "more character")}`);
    return h(
      `div.line.${kind}`,
      numbers,
      h("span.code", {}, line[0], highlight(line.slice(1, MAX_LINE_CHARS), syntax), rest),
    );
  };
  const remarks = notes.map((note) => sentence(note.replace(/ mode 100644$/, "")));
  return [
    notes.length > 0 && h("p.meta.notes", {}, remarks.join(" · ")),
    h("div.diff", {}, inParts(patch.split("\n").slice(0, -1), LINES_AT_ONCE, "line", showLine)),
  ];
}

/**
 * The first `size` items, and a button for the next.
 * @template T
 * @param {T[]} items
 * @param {number} size
 * @param {string} noun
 * @param {(item: T) => Child} show
 * @returns {Child}
 */
function inParts(items, size, noun, show) {
  const rest = items.slice(size);
  const onclick = (/** @type {any} */ event) => event.target.replaceWith(h("div", {}, inParts(rest, size, noun, show)));
  const more =
    rest.length > 0 && h("button.wide", { type: "button", onclick }, `Show more (${counted(rest.length, noun)} left)`);
  return [h("div.part", {}, items.slice(0, size).map(show)), more];
}
