// The Approvals view.
//
// A click must land on the call that the person has read. So a new call joins at the end, and one that is over keeps
// its place and its size until the person clears it. A card that has just appeared or moved takes no answer for a moment.
import { get, post } from "./api.js";
import { el, put } from "./dom.js";
import { clock, timeLeft } from "./format.js";
import { code, visible } from "./json.js";
import { empty, heading, pill } from "./parts.js";
import { poll } from "./poll.js";

const STEADY_MS = 600;

const fact = (name, value) => el("div", {}, el("dt", {}, name), el("dd", {}, value));

function approvalCard({ id, tool_id, args, caller, calls_made, created, expires }, onOver) {
  const approve = el("button.primary", { type: "button", onclick: () => answer("approve") }, "Approve");
  const deny = el("button.danger", { type: "button", onclick: () => answer("deny") }, "Deny");
  const status = el("p.status", { role: "status", tabindex: -1 });
  const left = el("span.left");
  const node = el("article.card.approval", { "aria-label": `Call to ${visible(tool_id)}` },
    el("header", {}, el("h2.mono", {}, visible(tool_id)), left),
    el("div.body", {},
      el("dl.facts", {},
        fact("Caller", visible(caller)),
        fact("Asked at", clock(created)),
        fact("ID", el("code", {}, id)),
        calls_made.length > 0 && fact("Calls made before it", el("code", {}, calls_made.map(visible).join(", ")))),
      code(args)),
    el("footer", {}, approve, deny, status));
  let sending = false;
  let steadying;
  let over = false;

  const gate = () => (approve.ariaDisabled = deny.ariaDisabled = sending || steadying ? "true" : null);

  function steady() {
    clearTimeout(steadying);
    steadying = setTimeout(() => {
      steadying = undefined;
      gate();
    }, STEADY_MS);
    gate();
  }

  function end(tone, word, text) {
    over = true;
    put(status, pill(tone, word), text && el("span.muted", {}, text));
    // The focus stays on this card, or a second press of Enter could answer another.
    if (node.contains(document.activeElement)) status.focus({ preventScroll: true });
    approve.hidden = deny.hidden = true;
    node.classList.add("over");
    onOver();
  }

  async function answer(verb) {
    if (sending || steadying || over) return;
    sending = true;
    gate();
    try {
      await post(`approvals/${encodeURIComponent(id)}/${verb}`);
      if (verb === "approve") end("good", "Approved", "It runs when its caller asks again.");
      else end("bad", "Denied");
    } catch (error) {
      if (error.status === 409) end("plain", "Too late", error.message);
      else put(status, el("span.problem", { title: error.message }, error.message));
    }
    sending = false;
    gate();
  }

  steady();
  return {
    node,
    steady,
    isOver: () => over,
    /** Takes in whether the server still lists the call. */
    update(listed) {
      if (over || sending) return;
      if (listed) put(left, `expires in ${timeLeft(expires)}`);
      else end("plain", new Date(expires) <= Date.now() ? "Expired" : "Answered elsewhere");
    },
  };
}

export function approvalsView(signedIn, onCount) {
  const list = el("div.stack");
  const none = empty("approvals", "Nothing waits", "When a rule holds a call back, it appears here for you to approve or deny.");
  const clearButton = el("button", { type: "button", onclick: clearByHand }, "Clear answered");
  const node = el("section.page", {}, heading("Approvals", "Calls that wait until a person agrees.", clearButton), none, list);
  const cards = new Set();
  let listed = new Map();

  function tidy() {
    none.hidden = cards.size > 0;
    clearButton.disabled = ![...cards].some((card) => card.isOver());
  }

  function clear() {
    for (const card of cards) {
      card.steady();
      if (!card.isOver()) continue;
      card.node.remove();
      cards.delete(card);
    }
    tidy();
  }

  function clearByHand() {
    node.querySelector("h1").focus();
    clear();
  }

  function add(approval) {
    const card = approvalCard(approval, tidy);
    cards.add(card);
    list.append(card.node);
    return card;
  }

  function use({ approvals }) {
    listed = new Map(approvals.map((approval) => {
      // Were an ID to come back with another call, that call would get a card of its own.
      const key = JSON.stringify([approval.id, approval.tool_id, approval.args]);
      return [key, listed.get(key) ?? add(approval)];
    }));
    const waiting = new Set(listed.values());
    for (const card of cards) card.update(waiting.has(card));
    onCount(approvals.length);
    if (node.hidden) clear();
    else tidy();
  }

  none.hidden = clearButton.disabled = true;
  poll({ signal: signedIn, every: 1000, read: () => get("approvals"), use });
  return { title: "Approvals", node, show: () => cards.size > 0 && clear() };
}
