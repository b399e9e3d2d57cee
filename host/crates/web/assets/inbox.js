// The first view: what needs you, each with its context and its action, beside what is under way.

import { context, decisions, messageForm } from "./actions.js";
import { get, post } from "./api.js";
import { foldedChanges } from "./changes.js";
import { h, outsideLink } from "./dom.js";
import { composer } from "./forms.js";
import { badge, empty, pager, prose, sessionRow, titleLink, when } from "./words.js";

/** @typedef {import("./dom.js").Child} Child */

const ITEMS_PER_PAGE = 20;
const ROWS_ASIDE = 6;
/** A draft must not come back with another repository. */
const TARGET = "copilotd.taskTarget";

/** @type {import("./app.js").View} */
export async function inbox(parameters, status) {
  const [waiting, working, queued] = await Promise.all([
    get("/sessions", { group: "needsYou", perPage: ITEMS_PER_PAGE, page: parameters.get("page") }),
    get("/sessions", { group: "working", perPage: ROWS_ASIDE }),
    get("/sessions", { group: "queued", perPage: ROWS_ASIDE }),
  ]);
  const items = h(
    "section",
    { id: "needs-you", "aria-labelledby": "inbox-title" },
    h("h1", { id: "inbox-title" }, "Needs you ", h("span.count", {}, waiting.total)),
    waiting.total ? waiting.items.map(item) : empty("Nothing needs you", "Questions, plans and reviews appear here."),
    pager(waiting),
  );
  const aside = h(
    "aside",
    { "aria-label": "Other work" },
    taskForm(status.taskTargets),
    group("working", "Working", working, "No agent is at work."),
    group("queued", "Queued", queued, "Nothing is waiting to start."),
  );
  return { title: "Inbox", content: h("div.columns", {}, items, aside) };
}

/**
 * @param {any} session
 * @returns {Child}
 */
function item(session) {
  const { need } = session;
  const key = outsideLink("a.key", session.url, session.key) || h("span.key", {}, session.key);
  return h(
    "article.card.item",
    { key: session.id, "data-item": true, tabindex: -1 },
    h("div.heading", {}, h("h2", {}, titleLink(session)), badge(session)),
    h("p.meta", {}, key, " · ", when(session.updatedAt)),
    need !== "answer" || !session.context ? h("p", {}, prose(session.summary)) : null,
    need === "release" && session.worktree && h("p.meta", {}, "Its worktree is ", h("code", {}, session.worktree)),
    context(session),
    ["review", "repair"].includes(need) && foldedChanges(session),
    h(
      "div.actions",
      {},
      decisions(session),
      ["answer", "proposal", "review", "repair"].includes(need) && messageForm(session),
    ),
  );
}

/**
 * @param {string} name
 * @param {string} title
 * @param {any} list
 * @param {string} ifNone
 * @returns {Child}
 */
function group(name, title, { total, items }, ifNone) {
  return h(
    "section",
    { key: name, id: name },
    h("h2.section", {}, `${title} `, h("span.count", {}, total)),
    total ? h("ul.card.rows", {}, items.map(sessionRow)) : h("p.meta", {}, ifNone),
    total > items.length && h("p.more", {}, h("a", { href: `/history?show=${name}` }, `Show all ${total}`)),
  );
}

/**
 * @param {{ repo: string, rule: string }[]} targets
 * @returns {Child}
 */
function taskForm(targets) {
  const options = targets.map(({ repo, rule }) => {
    const isAmbiguous = targets.some((other) => other.repo === repo && other.rule !== rule);
    const value = JSON.stringify({ repo, rule });
    return h(
      "option",
      { key: value, value, selected: value === localStorage.getItem(TARGET) },
      repo,
      isAmbiguous && ` (${rule})`,
    );
  });
  const onchange = (/** @type {any} */ event) => localStorage.setItem(TARGET, event.target.value);
  const more = h("select", { name: "target", onchange, "aria-label": "Repository" }, options);
  const form = composer(
    { draft: "task", label: "What should an agent do?", verb: "Start", more },
    async (text, form) => {
      const { key } = await post("/tasks", { text, ...JSON.parse(String(new FormData(form).get("target"))) });
      return `Opened ${key}.`;
    },
  );
  return targets.length > 0 && h("section", { key: "task", id: "new-task" }, h("h2.section", {}, "New task"), form);
}
