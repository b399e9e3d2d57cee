// A run's transcript. Entries are only ever added, so that what you have selected or unfolded stays.

import { get, pathOf } from "./api.js";
import { append, h, widget } from "./dom.js";
import { markdown } from "./markdown.js";
import { counted } from "./words.js";

/** @typedef {import("./dom.js").Child} Child */

/** As in the API. */
const ENTRIES_PER_PAGE = 300;

/**
 * @param {any} session
 * @param {number} run
 * @returns {Child}
 */
export function transcript(session, run) {
  return widget(`transcript ${run}`, null, (element) => {
    const read = (/** @type {number | undefined} */ from) => get(`${pathOf(session)}/transcript`, { run, from });
    const [entries, earlier, none] = [h("div"), h("button.wide", { type: "button", hidden: true }), h("p.meta")];
    const log = h("div.card.log", { role: "log", "aria-label": `Run ${run}`, tabindex: 0 }, earlier, entries, none);
    /** @type {{ first: number, end: number } | undefined} */
    let shown;
    let [isBusy, isFinished, wantsEarlier] = [false, false, false];
    const exclusively = async (/** @type {() => Promise<void>} */ work) => {
      if (isBusy) return;
      isBusy = true;
      // The page's banner tells of an outage, and the next update tries again.
      await work().catch(() => {});
      while (wantsEarlier) {
        wantsEarlier = false;
        await showEarlier().catch(() => {});
      }
      isBusy = false;
      earlier.hidden = !shown?.first;
      earlier.textContent = `Show earlier (${counted(shown?.first ?? 0, "entry", "entries")} left)`;
    };
    const showEarlier = async () => {
      if (!shown?.first) return;
      const from = Math.max(0, shown.first - ENTRIES_PER_PAGE);
      const page = await read(from);
      const [part, distance] = [h("div"), log.scrollHeight - log.scrollTop];
      add(part, page.entries.slice(0, shown.first - from));
      log.insertBefore(part, earlier.nextSibling);
      log.scrollTop = log.scrollHeight - distance;
      shown.first = from;
    };
    const showNew = async () => {
      while (!isFinished) {
        const page = await read(shown?.end);
        const isFollowing = log.scrollHeight - log.scrollTop - log.clientHeight < 40 && !hasSelection(log);
        add(entries, page.entries);
        shown = { first: shown?.first ?? page.from, end: page.from + page.entries.length };
        none.textContent = page.total ? "" : absence(session);
        if (isFollowing) log.scrollTop = log.scrollHeight;
        if (shown.end >= page.total) {
          isFinished = page.isFinished;
          return;
        }
      }
    };
    earlier.onclick = () => {
      wantsEarlier = true;
      exclusively(showNew);
    };
    append(element, log);
    return () => exclusively(showNew);
  });
}

/**
 * @param {any} session
 * @returns {string}
 */
function absence({ machine }) {
  const elsewhere = machine
    ? ` A run's transcript is only on the machine that ran it, and this session is on ${machine}.`
    : "";
  return `There is no output of this run.${elsewhere}`;
}

/**
 * @param {HTMLElement} element
 * @returns {boolean}
 */
function hasSelection(element) {
  const selection = getSelection();
  return selection?.isCollapsed === false && element.contains(selection.anchorNode);
}

/**
 * @param {HTMLElement} parent
 * @param {any[]} entries
 */
function add(parent, entries) {
  const folded = (/** @type {string} */ kind, /** @type {string} */ name, /** @type {string} */ text) => {
    const summary = h("summary", {}, h("strong", {}, name), " ", h("span.preview", {}, text.slice(0, 200)));
    return h(`details.entry.${kind}`, {}, summary, h("pre", {}, text));
  };
  for (const { kind, tool, text, markdown: parsed } of entries) {
    const last = parent.lastElementChild;
    // Among several calls at once, nothing says which one a result is of.
    const isOnlyCall =
      last?.matches(".call:not(.answered)") && !last.previousElementSibling?.matches(".call:not(.answered)");
    if (kind === "toolResult" && last && isOnlyCall) {
      last.classList.add("answered");
      append(last, h("pre.result", {}, text));
    } else if (kind === "toolResult") append(parent, folded("result", "Result", text));
    else if (kind === "toolCall") append(parent, folded("call", tool, text));
    else if (kind === "prompt") append(parent, folded("prompt", "Prompt", text));
    else if (kind === "message") append(parent, h("div.entry.message", {}, markdown(parsed)));
    else append(parent, h(kind === "error" ? "pre.entry.note.bad" : "pre.output", {}, text || " "));
  }
}
