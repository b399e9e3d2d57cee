// All sessions, with a search, filters and pages. The address has them all, so a bookmark keeps them.

import { get } from "./api.js";
import { h, outsideLink } from "./dom.js";
import { refreshSoon } from "./forms.js";
import { badge, chooser, chosen, counted, empty, here, pager, sessionRow, when } from "./words.js";

/** @typedef {import("./dom.js").Child} Child */

/** @type {[string, string][]} */
const FILTERS = [
  ["all", "All"],
  ["needsYou", "Needs you"],
  ["working", "Working"],
  ["queued", "Queued"],
  ["ended", "Ended"],
  ["merged", "Merged"],
  ["rejected", "Rejected"],
  ["failed", "Failed"],
  ["archive", "Archive"],
];
const OUTCOMES = ["merged", "rejected", "failed"];

/** @type {import("./app.js").View} */
export async function historyPage(parameters, status) {
  const [q, page, repo, rule] = ["q", "page", "repo", "rule"].map((name) => parameters.get(name));
  const show = chosen("show", FILTERS);
  const filter = show === "all" ? {} : { [OUTCOMES.includes(show) ? "outcome" : "group"]: show };
  const isArchive = show === "archive";
  const list = await (isArchive ? get("/outcomes", { q, page }) : get("/sessions", { q, page, repo, rule, ...filter }));
  const archive = h("a", { href: here({ show: "archive", page: null }) }, "archive");
  const scope = isArchive
    ? "The archive has what was merged or rejected in the last two years."
    : ["An ended session stays here until it is pruned. Older work is in the ", archive, "."];
  const field = h("input", {
    type: "search",
    name: "q",
    value: q,
    placeholder: "Search titles, numbers and people",
    "aria-label": "Search",
  });
  const content = [
    h("h1", {}, "History"),
    h(
      "form.filters",
      { role: "search", oninput: apply, onsubmit: apply },
      field,
      !isArchive && [
        select("repo", "All repositories", status.repos, repo),
        select("rule", "All rules", status.rules, rule),
      ],
    ),
    chooser("nav.chips", "Filter", "show", FILTERS),
    h("p.meta", { id: "found" }, counted(list.total, isArchive ? "result" : "session"), ". ", scope),
    list.total
      ? h("ul.card.rows", {}, list.items.map(isArchive ? outcomeRow : sessionRow))
      : empty("Nothing found", "Try other words or filters."),
    pager(list),
  ];
  return { title: "History", content };
}

/** @param {any} event */
function apply(event) {
  event.preventDefault();
  history.replaceState(null, "", here({ ...Object.fromEntries(new FormData(event.currentTarget)), page: null }));
  refreshSoon();
}

/**
 * @param {string} name
 * @param {string} all
 * @param {string[]} known
 * @param {string | null} current
 * @returns {Child}
 */
function select(name, all, known, current) {
  const values = [...new Set([...known, ...(current ? [current] : [])])];
  const options = values.map((value) => h("option", { key: value, value, selected: value === current }, value));
  const props = { key: name, name, "aria-label": all };
  return (values.length > 1 || current) && h("select", props, h("option", { value: "" }, all), options);
}

/**
 * @param {any} outcome
 * @returns {Child}
 */
function outcomeRow({ key, title, url, isMerged, endedAt, rounds }) {
  return h(
    "li.row",
    { key: `${key} ${endedAt}`, "data-item": true, tabindex: -1 },
    outsideLink("a.title", url, h("bdi", {}, title), " ↗") || h("strong", {}, h("bdi", {}, title)),
    badge(isMerged ? { label: "Merged", outcome: "merged" } : { label: "Rejected", outcome: "rejected" }),
    h("p.meta", {}, h("span.key", {}, key), " · ", when(endedAt), ` · ${counted(rounds, "round")} of changes`),
  );
}
