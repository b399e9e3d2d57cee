// What a session needs from a person, and the buttons and forms that give it.

import { pathOf, post } from "./api.js";
import { h, outsideLink } from "./dom.js";
import { button, composer, hasDraft, refreshSoon } from "./forms.js";
import { markdown } from "./markdown.js";

/** @typedef {import("./dom.js").Child} Child */

const START_OVER = "Start again with a new conversation? Work that is not pushed is saved first.";
const UNSENT = "Approve it as it is? What you have typed is not sent with it.";
const TAKE_OVER = "Stop the agent, so that you can work in its worktree yourself? You can hand it back later.";
const END = "End this session? Work that is not pushed is saved, and the worktree is removed.";

/** By session, the text that is up for approval as it was first shown, so that no edit slips in before the click. */
const firstShown = new Map();
/** What you have answered yourself, by its `approval.shown`. Its next version is no surprise. */
const answered = new Set();

/** For when another view is opened. */
export function forgetShown() {
  firstShown.clear();
}

/**
 * @param {any} session
 * @param {string} action
 * @param {string} done
 * @param {object} [body]
 * @returns {() => Promise<string>}
 */
function asking(session, action, done, body) {
  return async () => {
    const { isQueued } = await post(`${pathOf(session)}/${action}`, body);
    if (session.approval) answered.add(session.approval.shown);
    return isQueued ? "The daemon is busy, and does this when it gets to it." : `Session ${session.key} ${done}`;
  };
}

/**
 * @param {any} session
 * @returns {Child}
 */
export function messageForm(session) {
  const [label, verb] = Reflect.get(
    {
      answer: ["Your answer", "Answer"],
      proposal: ["What should be different?", "Amend"],
      review: ["What should change?", "Ask for changes"],
      repair: ["Tell the agent how to fix it", "Send"],
    },
    session.need,
  ) ?? ["Write to the agent", "Send"];
  const looks = { draft: session.id, label, verb, isPrimary: session.need === "answer" };
  return !session.outcome && composer(looks, (text) => asking(session, "say", "has your message.", { text })());
}

/**
 * What a person must read to decide.
 * @param {any} session
 * @returns {Child}
 */
export function context(session) {
  const { approval, context } = asFirstShown(session);
  const hasChanged = approval?.shown !== session.approval?.shown;
  const showNew = () => {
    firstShown.delete(session.id);
    refreshSoon();
  };
  return [
    hasChanged &&
      h(
        "p.note.waiting",
        {},
        "This has changed since you opened it. ",
        h("button", { onclick: showNew }, "Show the new text"),
      ),
    context && h("div.quote", {}, markdown(context)),
    approval?.title != null &&
      h(
        "div.quote.exact",
        {},
        h("p.meta", {}, `Written by ${approval.author ?? "a deleted account"}. The agent gets exactly this text.`),
        h("strong", {}, h("bdi", {}, approval.title)),
        h("pre", {}, approval.body),
        approval.head && h("p.meta", {}, "The fork's commit is ", h("code", {}, approval.head), "."),
      ),
    !session.outcome && session.refused.map((/** @type {any} */ refused) => refusal(session, refused)),
  ];
}

/**
 * @param {any} session
 * @returns {any}
 */
function asFirstShown(session) {
  if (!session.approval) return session;
  const first = firstShown.get(session.id);
  if (!first || answered.has(first.approval.shown)) firstShown.set(session.id, session);
  return firstShown.get(session.id);
}

/**
 * @param {any} session
 * @param {{ host: string, route: string | null }} refused
 * @returns {Child}
 */
function refusal(session, { host, route }) {
  const what = route ? `${route} on ${host}` : host;
  const allow = async () => {
    await asking(session, "allow", "", { host, route })();
    const text = `The sandbox lets you reach ${what} from your next run on. Try again.`;
    return asking(session, "say", `may now reach ${what}.`, { text })();
  };
  const risk = route
    ? `Send your model's key with every agent's requests to ${route}?`
    : `Let all agents reach ${host}? They can send anything that they can read there.`;
  const question = `${risk} This agent is then told to try again.`;
  const words = h("span", {}, "The sandbox kept the agent from ", h("code", {}, what), ". ");
  return h("p.note.quiet", { key: what }, words, button("button", "Allow", allow, question));
}

/**
 * The buttons for what the session needs.
 * @param {any} session
 * @returns {Child}
 */
export function decisions(session) {
  const approve = asking(session, "approve", "is approved.", { shown: asFirstShown(session).approval?.shown });
  const reset = asking(session, "reset", "starts again.");
  const end = (/** @type {string} */ label) => button("button", label, asking(session, "complete", "has ended."), END);
  switch (session.need) {
    case "approval":
      return [
        button("button.primary", "Approve", approve, `Give ${session.key} to an agent, as it is shown?`),
        end("Decline"),
      ];
    case "proposal":
      return button("button.primary", "Approve", approve, () => hasDraft(session.id) && UNSENT);
    case "retry":
      return [
        button("button.primary", "Retry", reset),
        button("button", "Dismiss", asking(session, "dismiss", "is dismissed.")),
      ];
    case "reset":
      return [button("button.primary", "Start over", reset, START_OVER), end("End")];
    case "release":
      return button("button.primary", "Hand back", asking(session, "release", "is the agent's again."));
    case "permission":
      return outsideLink("a.button.primary", session.remoteUrl, "Join the run ↗") || attachHint(session);
    case "review":
    case "repair":
      return outsideLink("a.button.primary", session.pullRequestUrl, "Open the pull request ↗") || mergeHint(session);
    default:
      return null;
  }
}

/**
 * @param {any} session
 * @returns {Child}
 */
function mergeHint({ branch, pullRequest }) {
  return (
    branch && !pullRequest && h("p.meta.hint", {}, "To accept it, merge ", h("code", {}, branch), " in your clone.")
  );
}

/**
 * @param {any} session
 * @returns {Child}
 */
function attachHint(session) {
  return h("span.meta", {}, "Join it with ", h("code", {}, `copilotd session attach ${session.key}`));
}

/**
 * The buttons that any session has, apart from those among its `decisions`.
 * @param {any} session
 * @returns {Child}
 */
export function controls(session) {
  const lacks = (/** @type {string[]} */ ...needs) => !needs.includes(session.need);
  const hold = asking(session, "hold", "is yours once its agent has stopped.");
  return [
    !session.outcome && lacks("release") && button("button", "Take over", hold, TAKE_OVER),
    lacks("retry", "reset", "release") &&
      button("button", "Start over", asking(session, "reset", "starts again."), START_OVER),
    !session.outcome &&
      lacks("approval", "reset") &&
      button("button", "End", asking(session, "complete", "has ended."), END),
  ];
}
