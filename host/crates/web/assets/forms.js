// Buttons and text fields that send something once, keep a draft, and say what came of it.

import { h, update } from "./dom.js";
import { prose, sentence } from "./words.js";

/** @typedef {import("./dom.js").Child} Child */

const DRAFTS = "copilotd.draft.";
const TOAST_MS = 5000;

let toastTimer = 0;
/** The drafts that are on their way. */
const sending = new Set();

/**
 * A problem stays until it is closed.
 * @param {string} text
 * @param {boolean} isProblem
 */
export function toast(text, isProblem = false) {
  const place = document.getElementById("toast") ?? h("div");
  const close = () => update(place);
  const closer = isProblem && h("button", { type: "button", onclick: close }, "Close");
  update(place, h(isProblem ? "p.problem" : "p", { tabindex: -1 }, h("span", {}, prose(sentence(text))), closer));
  clearTimeout(toastTimer);
  if (!isProblem) toastTimer = window.setTimeout(close, TOAST_MS);
}

/** Asks for the page to be brought up to date. */
export function refreshSoon() {
  dispatchEvent(new Event("stale"));
}

/**
 * Does `work` once at a time, and says what came of it.
 * @param {any} control
 * @param {() => Promise<string>} work
 */
async function perform(control, work) {
  if (control.ariaBusy) return;
  if (document.body.dataset.offline) return toast("The daemon does not answer, so nothing was sent.", true);
  control.ariaBusy = "true";
  await work().then(toast, (error) => toast(error.message, true));
  control.ariaBusy = null;
  refreshSoon();
}

/**
 * @param {string} selector
 * @param {string} label
 * @param {() => Promise<string>} work
 * @param {string | (() => string | false)} [question]
 * @returns {Child}
 */
export function button(selector, label, work, question) {
  // The second click of a double click may land on the item that has moved up.
  const onclick = (/** @type {MouseEvent} */ event) => {
    const asked = typeof question === "function" ? question() : question;
    if (event.detail <= 1 && (!asked || confirm(asked))) perform(event.currentTarget, work);
  };
  return h(selector, { key: label, type: "button", onclick }, label);
}

/**
 * A text field whose draft is stored as it is typed, and dropped only once it has been sent.
 * @param {{ draft: string, label: string, verb: string, isPrimary?: boolean, more?: Child }} looks
 * @param {(text: string, form: HTMLFormElement) => Promise<string>} send
 * @returns {Child}
 */
export function composer({ draft, label, verb, isPrimary, more }, send) {
  const key = DRAFTS + draft;
  const store = (/** @type {string} */ text) => (text ? localStorage.setItem(key, text) : localStorage.removeItem(key));
  const onsubmit = (/** @type {any} */ event) => {
    event.preventDefault();
    const [form, text] = [event.currentTarget, event.currentTarget.elements.text.value];
    if (sending.has(key)) return;
    perform(form, async () => {
      sending.add(key);
      const outcome = await send(text, form).finally(() => sending.delete(key));
      // By now the draft may be in another view's field.
      for (const field of document.querySelectorAll("textarea")) {
        if (field.dataset.draft === key && field.value === text) field.value = "";
      }
      if (localStorage.getItem(key) === text) store("");
      if (form.contains(document.activeElement)) form.closest("[data-item]")?.focus({ preventScroll: true });
      return outcome;
    });
  };
  const oninput = (/** @type {any} */ event) => store(event.target.value);
  const props = {
    name: "text",
    rows: 1,
    required: true,
    placeholder: label,
    "aria-label": label,
    "data-draft": key,
    oninput,
  };
  const field = Object.assign(h("textarea", props), { value: localStorage.getItem(key) ?? "" });
  return h("form.composer", { key, onsubmit }, field, more, h(isPrimary ? "button.primary" : "button", {}, verb));
}

/**
 * @param {string} draft
 * @returns {boolean}
 */
export function hasDraft(draft) {
  return Boolean(localStorage.getItem(DRAFTS + draft)?.trim());
}
