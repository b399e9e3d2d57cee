// Fetches the page again, and changes only what differs, so that focus, selection and scrolling stay.
"use strict";

const INTERVAL_MS = 1500;

function morph(shown, fresh) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.hasAttribute("data-still")) return;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const ids = new Set([...fresh.children].map((child) => child.id));
  [...shown.children].filter((child) => child.id && !ids.has(child.id)).forEach((child) => child.remove());
  let next = shown.firstChild;
  for (const child of [...fresh.childNodes]) {
    if (next?.nodeName === child.nodeName && next.id === child.id) {
      morph(next, child);
      next = next.nextSibling;
    } else {
      shown.insertBefore(child, next);
    }
  }
  while (next) {
    const stale = next;
    next = next.nextSibling;
    stale.remove();
  }
}

const logs = () => [...document.querySelectorAll("[data-follow]")];
const isAtEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < 40;
const toEnd = (log) => log.scrollTo(0, log.scrollHeight);

async function refresh() {
  const response = await fetch(location.href).catch(() => {
    throw new Error("The daemon does not answer. If it was restarted, run copilotd dashboard again.");
  });
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  const fresh = new DOMParser().parseFromString(text, "text/html");
  const [focused, following] = [document.activeElement?.id, logs().filter(isAtEnd)];
  document.title = fresh.title;
  morph(document.body, fresh.body);
  following.forEach(toEnd);
  if (focused && document.activeElement?.id !== focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

async function keepLive() {
  if (!document.hidden) {
    const problem = await refresh().then(() => "", (error) => `This page is out of date. ${error.message}`);
    const banner = document.getElementById("offline");
    if (banner.textContent !== problem) banner.textContent = problem;
  }
  setTimeout(keepLive, INTERVAL_MS);
}

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.ask;
  if (question && !confirm(question)) event.preventDefault();
});
logs().forEach(toEnd);
setTimeout(keepLive, INTERVAL_MS);
