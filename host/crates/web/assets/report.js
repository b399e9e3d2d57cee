// The figures of `copilotd report` and `copilotd usage`, as charts.

import { get } from "./api.js";
import { h } from "./dom.js";
import { chooser, chosen, dollars, duration, MEASURES, short } from "./words.js";

/** @typedef {import("./dom.js").Child} Child */

const DAY_MS = 86_400_000;
/** @type {[string, string][]} */
const PERIODS = [
  ["30", "30 days"],
  ["90", "90 days"],
  ["365", "A year"],
];

/** @type {(share: number | null) => string} */
const percent = (share) => (share == null ? "–" : `${Math.round(share * 100)}%`);

/** @type {import("./app.js").View} */
export async function reportPage() {
  const [days, measure] = [Number(chosen("days", PERIODS)), chosen("measure", Object.entries(MEASURES))];
  const [report, usage] = await Promise.all([get("/report", { days }), get("/usage", { days })]);
  const dates = Array.from({ length: days }, (_, day) =>
    new Date(Date.parse(usage.since) + day * DAY_MS).toISOString().slice(0, 10),
  );
  const endedOn = (/** @type {any[]} */ all) =>
    dates.map((date) => all.filter((it) => it.endedAt.startsWith(date)).length);
  const used = dates.map((date) => usage.byDay.find((/** @type {any} */ row) => row.day === date)?.[measure] ?? 0);
  const limit = usage.dailyLimits.find((/** @type {any} */ it) => !it.rule && it.measure === measure)?.limit;
  const { total } = report;
  const tiles = [
    ["Merged", `${total.merged} of ${total.merged + total.rejected}`],
    ["Merged at first review", percent(total.shareMergedAtFirstReview)],
    ["Rounds of changes", total.meanRounds == null ? "–" : short(total.meanRounds)],
    ["Median time to merge", total.medianSecondsToMerge == null ? "–" : duration(total.medianSecondsToMerge)],
    ["Cost per merge", dollars(total.dollarsPerMerge)],
  ];
  const outcomes = [
    { name: "Merged", tone: "merged", amounts: endedOn(report.merged) },
    { name: "Rejected", tone: "quiet", amounts: endedOn(report.rejected) },
  ];
  const today = `Today: ${short(used[days - 1])}${limit == null ? "" : ` of a budget of ${short(limit)}`}. Days are in UTC.`;
  const content = [
    h("div.heading", {}, h("h1", {}, "Report"), chooser("nav.chips", "Period", "days", PERIODS)),
    h(
      "dl.tiles",
      {},
      tiles.map(([name, value]) => h("div.card", {}, h("dt", {}, name), h("dd", {}, value))),
    ),
    h(
      "div.halves",
      {},
      h(
        "section",
        { id: "outcomes" },
        h("h2.section", {}, "Work that was reviewed"),
        h("div.card", {}, chart(dates, outcomes)),
      ),
      h(
        "section",
        { id: "usage" },
        h("h2.section", {}, "Usage"),
        h(
          "div.card",
          {},
          chart(dates, [{ name: MEASURES[measure], tone: "accent", amounts: used }], limit),
          h("p.meta", {}, today),
          chooser("nav.chips", "Measure", "measure", Object.entries(MEASURES)),
        ),
      ),
    ),
    total.merged + total.rejected > 0 &&
      h(
        "div.thirds",
        {},
        shares("By rule", report.byRule),
        shares("By agent", report.byAgent),
        shares("By model", report.byModel),
      ),
  ];
  return { title: "Report", content };
}

/**
 * A stacked bar for each day. A budget far above the bars is left out, since it would flatten them.
 * @param {string[]} dates
 * @param {{ name: string, tone: string, amounts: number[] }[]} series
 * @param {number} [limit]
 * @returns {Child}
 */
function chart(dates, series, limit) {
  const sum = (/** @type {number} */ day, count = series.length) =>
    series.slice(0, count).reduce((total, { amounts }) => total + amounts[day], 0);
  const highest = Math.max(...dates.map((_, day) => sum(day)));
  const budget = limit != null && limit <= highest * 3 ? limit : null;
  const top = Math.max(highest, budget ?? 0) || 1;
  const y = (/** @type {number} */ amount) => 100 - (amount / top) * 100;
  const bars = series.map(({ name, tone, amounts }, layer) =>
    amounts.map((amount, day) => {
      const props = { x: day + 0.12, width: 0.76, y: y(sum(day, layer + 1)), height: 100 - y(amount) };
      return (
        amount > 0 && h(`rect.${tone}`, props, h("title", {}, `${dates[day]}: ${short(amount)} ${name.toLowerCase()}`))
      );
    }),
  );
  const totals = series.map(
    ({ name, amounts }) => `${name}: ${short(amounts.reduce((total, amount) => total + amount))}`,
  );
  const props = {
    viewBox: `0 0 ${dates.length} 100`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": totals.join(", "),
  };
  const legend = series.map(({ tone }, layer) => h("span", {}, h(`span.swatch.${tone}`), totals[layer]));
  return h(
    "figure.chart",
    {},
    h("figcaption.meta", {}, legend, budget != null && h("span.waiting", {}, "- - Daily budget")),
    h("div.scale.meta", {}, h("span", {}, short(top)), h("span", {}, 0)),
    h("svg", props, bars, budget != null && h("line.limit", { x1: 0, x2: dates.length, y1: y(budget), y2: y(budget) })),
    h("div.dates.meta", {}, h("span", {}, dates[0]), h("span", {}, "Today")),
  );
}

/**
 * @param {string} title
 * @param {Record<string, any>} groups
 * @returns {Child}
 */
function shares(title, groups) {
  const row = (/** @type {[string, any]} */ [name, it]) => {
    const more = [
      `${percent(it.shareMergedAtFirstReview)} at first review`,
      it.medianSecondsToMerge != null && `${duration(it.medianSecondsToMerge)} to merge`,
      it.dollarsPerMerge != null && `${dollars(it.dollarsPerMerge)} each`,
    ];
    return h(
      "li.row",
      { key: name },
      h("strong", {}, name),
      h("span", {}, `${it.merged} of ${it.merged + it.rejected} merged`),
      h("progress.merged", { value: it.shareMerged, "aria-label": `Share merged: ${name}` }),
      h("p.meta", {}, more.filter(Boolean).join(" · ")),
    );
  };
  return h(
    "section",
    { key: title },
    h("h2.section", {}, title),
    h("ul.card.rows", {}, Object.entries(groups).map(row)),
  );
}
