// What is failing, and the state of each source, bot, machine and plugin.

import { get } from "./api.js";
import { h } from "./dom.js";
import { counted, prose, sentence, troubleNote, when } from "./words.js";

/** @typedef {import("./dom.js").Child} Child */

/** @type {import("./app.js").View} */
export async function healthPage(_, status) {
  const { version, startedAt, troubles, sources, bots, machines, plugins } = await get("/health");
  const content = [
    h("h1", {}, "Health"),
    h("p.meta", {}, `copilotd ${version}, started `, when(startedAt), "."),
    h(
      "div",
      { id: "troubles" },
      status.problems ? troubles.map(troubleNote) : h("p.note.good", {}, "Nothing is failing."),
    ),
    h(
      "div.halves",
      {},
      list("Sources", sources.map(source)),
      list("Machines", machines.map(machine)),
      list(
        "Bots",
        bots.map((/** @type {any} */ bot) => row(bot, "Connected")),
      ),
      list(
        "Plugins",
        plugins.map((/** @type {any} */ plugin) => row(plugin, "Loaded", h("p.meta", {}, sentence(plugin.origin)))),
      ),
    ),
  ];
  return { title: "Health", content };
}

/**
 * @param {string} title
 * @param {Child[]} rows
 * @returns {Child}
 */
function list(title, rows) {
  const props = { key: title, id: title.toLowerCase() };
  return rows.length > 0 && h("section", props, h("h2.section", {}, title), h("ul.card.rows", {}, rows));
}

/**
 * @param {{ name: string, problem?: string | null }} part
 * @param {string} ifWell
 * @param {Child[]} more
 * @returns {Child}
 */
function row({ name, problem }, ifWell, ...more) {
  const state = problem ? h("span.badge.bad", {}, "Failing") : h("span.badge.good", {}, ifWell);
  return h(
    "li.row",
    { key: name },
    h("strong", {}, name),
    state,
    problem && h("p", {}, prose(sentence(problem))),
    more,
  );
}

/**
 * @param {any} it
 * @returns {Child}
 */
function source(it) {
  const gauge = (/** @type {Child} */ words, /** @type {number} */ value, /** @type {number} */ max, isLow = false) => [
    h("p.meta", {}, words),
    h(isLow ? "progress.waiting" : "progress.accent", { value, max, "aria-hidden": "true" }),
  ];
  const polled = it.polledAt ? ["polled ", when(it.polledAt)] : "not all polled yet";
  const requests = `${it.requestsInLastMinute} of ${it.requestsPerMinute} requests in the last minute`;
  const quota = (/** @type {any} */ { pool, remaining, limit, resetsAt, inReserve }) =>
    gauge(
      [`Quota ${pool}: ${limit - remaining} of ${limit} used, refilled `, when(resetsAt)],
      limit - remaining,
      limit,
      inReserve,
    );
  return row(
    it,
    "Answering",
    h("p.meta", {}, counted(it.repositories, "repository", "repositories"), ", ", polled),
    it.requestsPerMinute && gauge(requests, it.requestsInLastMinute, it.requestsPerMinute, it.nearCap),
    it.quotas.map(quota),
  );
}

/**
 * @param {any} it
 * @returns {Child}
 */
function machine(it) {
  const load = `${it.runs} of ${counted(it.maxInstances, "agent")} at work · ${counted(it.sessions, "session")}`;
  const part = {
    name: it.isThisMachine ? `${it.name} (this one)` : it.name,
    problem: it.presence === "up" ? null : `it is ${it.presence}`,
  };
  return row(
    part,
    it.draining ? "Draining" : "Up",
    h("p.meta", {}, load, " · seen ", when(it.seenAt), ` · version ${it.version}`),
  );
}
