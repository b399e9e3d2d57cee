// Chooses the view by the address, and keeps it and the header up to date.

import { forgetShown } from "./actions.js";
import { ApiError, follow, get, logIn, post } from "./api.js";
import { h, update } from "./dom.js";
import { button } from "./forms.js";
import { healthPage } from "./health.js";
import { historyPage } from "./history.js";
import { inbox } from "./inbox.js";
import { focusAwaited, noteFocus, onKey, showShortcuts } from "./keys.js";
import { reportPage } from "./report.js";
import { sessionPage } from "./session.js";
import { counted, empty, prose, sentence } from "./words.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {(parameters: URLSearchParams, status: any) => Promise<{ title: string, content: Child }>} View */

/** A hidden tab follows no events, but its title has a count. */
const HIDDEN_REFRESH_MS = 30_000;
/** @type {[string, string, View][]} */
const VIEWS = [
  ["/", "Inbox", inbox],
  ["/history", "History", historyPage],
  ["/report", "Report", reportPage],
  ["/health", "Health", healthPage],
];
const [header, main] = ["top", "main"].map((id) => document.getElementById(id) ?? h("div"));

/** @type {any} */
let status;
/** @type {string | undefined} Why the page is out of date. */
let outage;
/** @type {string | undefined} */
let loginRefusal;
let [isRefreshing, isStale, shownPath] = [false, false, ""];

async function refresh() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isStale) {
    isStale = false;
    await show().catch(onFailure);
  }
  isRefreshing = false;
}

async function show() {
  const [address, path] = [location.href, location.pathname.replace(/(.)\/+$/, "$1")];
  const view =
    VIEWS.find(([known]) => known === path)?.[2] ?? (/^\/sessions\/[^/]+$/.test(path) ? sessionPage : noView);
  status = await get("/status");
  if (shownPath !== path) forgetShown();
  const { title, content } = await view(new URLSearchParams(location.search), status).catch((error) => {
    if (![400, 404].includes(error.status)) throw error;
    return {
      title: "Not found",
      content: [h("h1", {}, "Not found"), empty("There is nothing here", prose(sentence(error.message)))],
    };
  });
  if (location.href !== address) return;
  outage = undefined;
  showHeader();
  document.title = `${status.counts.needsYou ? `(${status.counts.needsYou}) ` : ""}${title} · copilotd`;
  const restoreFocus = shownPath === path && noteFocus();
  update(main, h("div", { key: path }, content));
  if (restoreFocus) restoreFocus();
  if (shownPath && shownPath !== path) main.focus({ preventScroll: true });
  shownPath = path;
  focusAwaited();
}

/** @type {View} */
async function noView() {
  throw new ApiError(404, "The dashboard has no such page.");
}

/** @param {unknown} error */
function onFailure(error) {
  if (error instanceof ApiError && error.status === 401) {
    [status, outage, document.title] = [undefined, undefined, "Locked · copilotd"];
    const advice =
      loginRefusal ?? "Run `copilotd dashboard` in a terminal. It opens this page with a link that works once.";
    update(main, h("div", { key: "locked" }, h("h1", {}, "This dashboard is locked"), h("p", {}, prose(advice))));
  } else {
    outage = error instanceof ApiError && error.status ? sentence(error.message) : "The daemon does not answer.";
    document.title = "Offline · copilotd";
    if (!(error instanceof ApiError)) console.error(error);
  }
  showHeader();
}

function showHeader() {
  document.body.dataset.offline = outage ? "true" : "";
  const counts = { "/": status?.counts.needsYou, "/health": status?.problems };
  const links = VIEWS.map(([path, name]) => {
    const count = Reflect.get(counts, path);
    const props = { key: path, href: path, "aria-current": path === location.pathname && "page" };
    return h("a", props, name, count > 0 && h(path === "/" ? "span.count" : "span.count.bad", {}, count));
  });
  const pause = status?.isPaused
    ? button("button.primary", "Resume", () => post("/resume").then(() => "New runs start again."))
    : button("button", "Pause", () => post("/pause").then(() => "Paused."));
  const help = h("button.help", { type: "button", onclick: showShortcuts, "aria-label": "Keyboard shortcuts" }, "?");
  const brand = h("a.brand", { href: "/" }, h("img", { src: "/assets/icon.svg", alt: "" }), "copilotd");
  const bar = h("div.bar", {}, brand, status && [h("nav", { "aria-label": "Views" }, links), help, pause]);
  update(header, bar, h("div", { id: "banners", role: "status" }, banners()));
}

/** @returns {Child} */
function banners() {
  if (outage)
    return h("p.banner.alarm", { id: "offline" }, `${outage} This page is out of date. What you have typed is kept.`);
  const failing =
    status?.problems > 0 && location.pathname !== "/health" && counted(status.problems, "thing is", "things are");
  return [
    status?.isPaused &&
      h("p.banner.waiting", { key: "paused", id: "paused" }, "New runs are paused. Those under way carry on."),
    status?.spentBudgets.map((/** @type {string} */ text) => h("p.banner.waiting", { key: text }, text)),
    failing && h("p.banner.bad", {}, h("a", { href: "/health" }, `${failing} failing`)),
  ];
}

/** @param {MouseEvent} event */
function onClick(event) {
  const link = /** @type {Element} */ (event.target).closest("a");
  const isPlain = !event.button && !event.ctrlKey && !event.metaKey && !event.shiftKey && !event.altKey;
  if (!link?.getAttribute("href")?.startsWith("/") || !isPlain) return;
  event.preventDefault();
  history.pushState(null, "", link.href);
  if (!link.hasAttribute("data-stay")) scrollTo(0, 0);
  refresh();
}

async function start() {
  loginRefusal = await logIn();
  refresh();
}

addEventListener("click", onClick);
addEventListener("keydown", onKey);
addEventListener("hashchange", start);
for (const name of ["popstate", "stale", "visibilitychange"]) addEventListener(name, refresh);
setInterval(() => document.hidden && refresh(), HIDDEN_REFRESH_MS);
await start();
follow(refresh, onFailure);
