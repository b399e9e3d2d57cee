// Keyboard shortcuts. None of them approves or ends anything.

import { h, update } from "./dom.js";
import { toast } from "./forms.js";

/** @type {(selector: string) => any} */
const find = (selector) => document.querySelector(selector);
/** @type {() => any} */
const currentItem = () => document.activeElement?.closest("[data-item]");

/** @type {string | undefined} */
let awaited;

/** @type {[string, string, () => unknown][]} */
const SHORTCUTS = [
  ["j", "Next item", () => move(1)],
  ["k", "Previous item", () => move(-1)],
  ["o", "Open the item", () => currentItem()?.querySelector("a.title")?.click()],
  ["r", "Write to the agent", () => (currentItem() ?? find(".panel"))?.querySelector("textarea")?.focus()],
  ["n", "New task", () => goTo("/", "#new-task textarea")],
  ["/", "Search", () => goTo("/history", "input[type=search]")],
  ["1", "Inbox", () => goTo("/")],
  ["2", "History", () => goTo("/history")],
  ["3", "Report", () => goTo("/report")],
  ["4", "Health", () => goTo("/health")],
  ["?", "These shortcuts", showShortcuts],
];

/** @param {number} step */
function move(step) {
  const items = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-item]")]);
  const next = items[currentItem() ? items.indexOf(currentItem()) + step : 0];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
}

/**
 * @param {string} path
 * @param {string} [field] What gets the focus, once the view is there.
 */
function goTo(path, field) {
  awaited = field;
  if (location.pathname !== path) find(`#top nav a[href="${path}"]`)?.click();
  else focusAwaited();
}

/** For after each update of the page. */
export function focusAwaited() {
  if (awaited) find(awaited)?.focus();
  awaited = undefined;
}

/**
 * An update can take away the item that has the focus.
 * @returns {() => void} For after the update.
 */
export function noteFocus() {
  const [focused, items] = [document.activeElement, () => [...document.querySelectorAll("[data-item]")]];
  const position = items().indexOf(currentItem());
  return () => {
    if (focused?.isConnected) return;
    if (focused instanceof HTMLTextAreaElement && focused.value.trim()) {
      toast(`That session has moved on, so this was not sent: ${focused.value}`, true);
      // Or the rest of the sentence would be taken for shortcuts.
      find("#toast p").focus();
    } else if (position >= 0) {
      /** @type {any} */ (items()[position] ?? items().at(-1))?.focus({ preventScroll: true });
    }
  };
}

export function showShortcuts() {
  const all = [...SHORTCUTS, ["Ctrl+Enter", "Send what you have written"], ["Esc", "Leave the text field"]];
  const rows = all.map(([key, words]) => h("div", {}, h("dt", {}, h("kbd", {}, key)), h("dd", {}, words)));
  const dialog = find("#shortcuts");
  update(
    dialog,
    h("h2", {}, "Keyboard shortcuts"),
    h("dl", {}, rows),
    h("button", { onclick: () => dialog.close() }, "Close"),
  );
  dialog.showModal();
}

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const target = /** @type {any} */ (event.target);
  const isModified = event.ctrlKey || event.metaKey;
  if (target.matches("input, textarea, select")) {
    if (event.key === "Enter" && isModified) target.form?.requestSubmit();
    if (event.key === "Escape") (currentItem() ?? find("#main")).focus({ preventScroll: true });
    return;
  }
  if (event.key === "Escape" && target.closest("#toast")) update(find("#toast"));
  const shortcut = SHORTCUTS.find(([key]) => key === event.key);
  if (!shortcut || isModified || event.altKey || find("dialog[open]") || target.closest("#toast")) return;
  event.preventDefault();
  shortcut[2]();
}
