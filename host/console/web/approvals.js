// The Approvals view.
//
// A click must land on the call that the person has read. So a new call joins at the end, and one that is over keeps
// its place and its size until the person clears it. A card that has just appeared or moved takes no answer for a
// moment, which is its cooldown.
import { get, post } from "./api.js";
import { el, setChildren } from "./dom.js";
import { formatTime, formatTimeLeft } from "./format.js";
import { escapeInvisible, jsonBlock } from "./json.js";
import { definition, emptyState, pageHeading, pill } from "./parts.js";
import { poll } from "./poll.js";

const COOLDOWN_MS = 600;
const POLL_INTERVAL_MS = 1000;
const CONFLICT = 409;

function factList({ id, caller, calls_made, created }) {
  const earlierCalls = calls_made.map(escapeInvisible);
  return el("dl.facts", {},
    definition("Caller", escapeInvisible(caller)),
    definition("Asked at", formatTime(created)),
    definition("ID", el("code", {}, id)),
    earlierCalls.length > 0 && definition("Calls made before it", el("code", {}, earlierCalls.join(", "))));
}

/** One call that waits for an answer. */
class ApprovalCard {
  node;
  /** Whether the call has been answered or has expired. */
  isOver = false;

  #approval;
  #onOver;
  #isSending = false;
  #cooldownTimer;
  #approveButton = el("button.primary", { type: "button", onclick: () => this.#answer("approve") }, "Approve");
  #denyButton = el("button.danger", { type: "button", onclick: () => this.#answer("deny") }, "Deny");
  #status = el("p.status", { role: "status", tabindex: -1 });
  #timeLeft = el("span.left");

  constructor(approval, onOver) {
    this.#approval = approval;
    this.#onOver = onOver;
    const toolId = escapeInvisible(approval.tool_id);
    this.node = el("article.card.approval", { "aria-label": `Call to ${toolId}` },
      el("header", {}, el("h2.mono", {}, toolId), this.#timeLeft),
      el("div.body", {}, factList(approval), jsonBlock(approval.args)),
      el("footer", {}, this.#approveButton, this.#denyButton, this.#status));
    this.startCooldown();
  }

  startCooldown() {
    clearTimeout(this.#cooldownTimer);
    this.#cooldownTimer = setTimeout(() => {
      this.#cooldownTimer = undefined;
      this.#updateButtons();
    }, COOLDOWN_MS);
    this.#updateButtons();
  }

  /** Takes in whether the server still lists the call. */
  update({ isListed }) {
    if (this.isOver || this.#isSending) return;
    const { expires } = this.#approval;
    if (isListed) {
      setChildren(this.#timeLeft, `expires in ${formatTimeLeft(expires)}`);
    } else if (new Date(expires) <= Date.now()) {
      this.#end("plain", "Expired");
    } else {
      this.#end("plain", "Answered elsewhere");
    }
  }

  #isBlocked() {
    return this.#isSending || this.#cooldownTimer !== undefined;
  }

  #updateButtons() {
    const ariaDisabled = this.#isBlocked() ? "true" : null;
    this.#approveButton.ariaDisabled = ariaDisabled;
    this.#denyButton.ariaDisabled = ariaDisabled;
  }

  #end(tone, label, explanation) {
    this.isOver = true;
    setChildren(this.#status, pill(tone, label), explanation && el("span.muted", {}, explanation));
    // The focus stays on this card, or a second press of Enter could answer another.
    if (this.node.contains(document.activeElement)) this.#status.focus({ preventScroll: true });
    this.#approveButton.hidden = true;
    this.#denyButton.hidden = true;
    this.node.classList.add("over");
    this.#onOver();
  }

  /** `decision` is `approve` or `deny`. */
  async #answer(decision) {
    if (this.#isBlocked() || this.isOver) return;
    this.#isSending = true;
    this.#updateButtons();
    try {
      await post(`approvals/${encodeURIComponent(this.#approval.id)}/${decision}`);
      if (decision === "approve") {
        this.#end("good", "Approved", "It runs when its caller asks again.");
      } else {
        this.#end("bad", "Denied");
      }
    } catch (error) {
      if (error.status === CONFLICT) {
        this.#end("plain", "Too late", error.message);
      } else {
        setChildren(this.#status, el("span.problem", { title: error.message }, error.message));
      }
    }
    this.#isSending = false;
    this.#updateButtons();
  }
}

export class ApprovalsView {
  title = "Approvals";
  node;

  #onCount;
  /** Every card on the page, with those that are over. */
  #cards = new Set();
  /** The cards of the calls that the server listed last, by a key made of each call. */
  #listedCards = new Map();
  #list = el("div.stack");
  #clearButton = el("button", { type: "button", onclick: () => this.#onClearClick() }, "Clear answered");
  #emptyState = emptyState(
    "approvals",
    "Nothing waits",
    "When a rule holds a call back, it appears here for you to approve or deny.",
  );

  /** The view polls until `sessionSignal` aborts, even while hidden, and tells `onCount` how many calls wait. */
  constructor(sessionSignal, onCount) {
    this.#onCount = onCount;
    const heading = pageHeading("Approvals", "Calls that wait until a person agrees.", this.#clearButton);
    this.node = el("section.page", {}, heading, this.#emptyState, this.#list);
    this.#emptyState.hidden = true;
    this.#clearButton.disabled = true;
    poll({
      signal: sessionSignal,
      intervalMs: POLL_INTERVAL_MS,
      read: () => get("approvals"),
      onData: ({ approvals }) => this.#update(approvals),
    });
  }

  show() {
    if (this.#cards.size > 0) this.#removeEndedCards();
  }

  #updateControls() {
    this.#emptyState.hidden = this.#cards.size > 0;
    const hasEndedCard = [...this.#cards].some((card) => card.isOver);
    this.#clearButton.disabled = !hasEndedCard;
  }

  #removeEndedCards() {
    for (const card of this.#cards) {
      // The cards that stay may move.
      card.startCooldown();
      if (card.isOver) {
        card.node.remove();
        this.#cards.delete(card);
      }
    }
    this.#updateControls();
  }

  #onClearClick() {
    this.node.querySelector("h1").focus();
    this.#removeEndedCards();
  }

  #addCard(approval) {
    const card = new ApprovalCard(approval, () => this.#updateControls());
    this.#cards.add(card);
    this.#list.append(card.node);
    return card;
  }

  #update(approvals) {
    const listedCards = new Map();
    for (const approval of approvals) {
      // Were an ID to come back with another call, that call would get a card of its own.
      const key = JSON.stringify([approval.id, approval.tool_id, approval.args]);
      listedCards.set(key, this.#listedCards.get(key) ?? this.#addCard(approval));
    }
    this.#listedCards = listedCards;

    const waitingCards = new Set(listedCards.values());
    for (const card of this.#cards) {
      card.update({ isListed: waitingCards.has(card) });
    }
    this.#onCount(approvals.length);
    if (this.node.hidden) {
      this.#removeEndedCards();
    } else {
      this.#updateControls();
    }
  }
}
