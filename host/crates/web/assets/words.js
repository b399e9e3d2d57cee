// Numbers, times and small pieces that all views share.

import { pathOf, withQuery } from "./api.js";
import { h } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */

/** @type {[number, Intl.RelativeTimeFormatUnit][]} */
const UNITS = [
  [86_400, "day"],
  [3600, "hour"],
  [60, "minute"],
];
const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "short" });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
/** @type {Record<string, string>} */
export const MEASURES = {
  runs: "Runs",
  minutes: "Minutes",
  tokens: "Tokens",
  premiumRequests: "Premium requests",
  aiCredits: "AI credits",
};

/** @type {(amount: number) => string} */
export const short = (amount) => COMPACT.format(amount);
/** @type {(count: number, noun: string, plural?: string) => string} */
export const counted = (count, noun, plural = `${noun}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
/** @type {(text: string) => string} */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * @param {number} seconds
 * @returns {string}
 */
export function duration(seconds) {
  const [size, unit] = UNITS.find(([size]) => seconds >= size) ?? [1, "second"];
  return counted(Math.round(seconds / size), unit);
}

/**
 * @param {string} time
 * @returns {Child}
 */
export function when(time) {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const [size, unit] = UNITS.find(([size]) => Math.abs(seconds) >= size) ?? [];
  const words = size && unit ? RELATIVE.format(Math.trunc(seconds / size), unit) : "just now";
  return h("time", { datetime: time, title: new Date(time).toLocaleString() }, words);
}

/**
 * The daemon's messages have commands and names between backticks.
 * @param {string} text
 * @returns {Child}
 */
export function prose(text) {
  const parts = text.split("`");
  return parts.length % 2 ? parts.map((part, position) => (position % 2 ? h("code", {}, part) : part)) : text;
}

/**
 * @param {any} session
 * @returns {Child}
 */
export function badge({ label, need, group, outcome }) {
  const byNeed = { retry: "bad", repair: "bad", reset: "bad", review: "accent" };
  const byEnd = { merged: "merged", failed: "bad" };
  const tone = need
    ? (Reflect.get(byNeed, need) ?? "waiting")
    : group === "working"
      ? "good"
      : Reflect.get(byEnd, outcome);
  return h(`span.badge.${tone ?? "quiet"}`, { key: "badge" }, label);
}

/**
 * @param {any} session
 * @returns {Child}
 */
export function titleLink(session) {
  return h("a.title", { href: pathOf(session) }, h("bdi", {}, session.title.trim() || session.key));
}

/**
 * @param {any} session
 * @returns {Child}
 */
export function sessionRow(session) {
  return h(
    "li.row",
    { key: session.id, "data-item": true, tabindex: -1 },
    titleLink(session),
    badge(session),
    h("p.meta", {}, h("span.key", {}, session.key), " · ", when(session.updatedAt)),
    h("p.clamped", {}, prose(session.summary)),
  );
}

/**
 * @param {Record<string, unknown>} changes
 * @returns {string} The present address, with these parameters changed.
 */
export function here(changes) {
  return withQuery(location.pathname, { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes });
}

/**
 * @param {{ page: number, pages: number }} list
 * @returns {Child}
 */
export function pager({ page, pages }) {
  const link = (/** @type {number} */ to, /** @type {string} */ rel, /** @type {string} */ text) =>
    to >= 1 && to <= pages
      ? h("a.button", { key: rel, rel, href: here({ page: to > 1 ? to : null }) }, text)
      : h("span");
  const position = h("span.meta", {}, `Page ${page} of ${pages}`);
  return (
    pages > 1 &&
    h(
      "nav.pager",
      { "aria-label": "Pages" },
      link(page - 1, "prev", "Previous"),
      position,
      link(page + 1, "next", "Next"),
    )
  );
}

/**
 * Links that set one parameter of the address. The first choice is the default.
 * @param {string} selector
 * @param {string} label
 * @param {string} name
 * @param {[string, string][]} choices Each value, and its words.
 * @returns {Child}
 */
export function chooser(selector, label, name, choices) {
  const links = choices.map(([value, words], position) => {
    const href = here({ [name]: position ? value : null, page: null });
    return h(
      "a",
      { key: value, href, "data-stay": true, "aria-current": value === chosen(name, choices) && "true" },
      words,
    );
  });
  return h(selector, { "aria-label": label }, links);
}

/**
 * @param {string} name
 * @param {[string, string][]} choices
 * @returns {string}
 */
export function chosen(name, choices) {
  const value = new URLSearchParams(location.search).get(name);
  return (choices.find(([known]) => known === value) ?? choices[0])[0];
}

/**
 * @param {string} title
 * @param {Child} text
 * @returns {Child}
 */
export function empty(title, text) {
  return h("div.card.empty", {}, h("strong", {}, title), h("p.meta", {}, text));
}

/**
 * @param {any} trouble
 * @returns {Child}
 */
export function troubleNote({ about, message, since }) {
  const began = h("span.meta.began", {}, "Began ", when(since));
  return h("p.note.bad", { key: about }, h("strong", {}, prose(sentence(about))), ": ", prose(message), began);
}

/**
 * @param {number | null} amount
 * @returns {string}
 */
export function dollars(amount) {
  return amount == null ? "–" : `$${amount.toFixed(2)}`;
}
