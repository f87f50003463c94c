// What came of a call.
import { el, setChildren } from "./dom.js";
import { formatDuration } from "./format.js";
import { jsonBlock, prettyPrint, toDouble } from "./json.js";
import { pill } from "./parts.js";

// A result may be megabytes, which a browser takes many seconds to lay out.
const MAX_SHOWN_LENGTH = 200_000;

function card(headerNotes, ...body) {
  return el("div.card", {},
    el("header", {}, el("h3", {}, "Result"), headerNotes),
    el("div.body", {}, ...body));
}

function copyButton(text) {
  // Only a secure origin has a clipboard.
  if (!navigator.clipboard) return undefined;
  const button = el("button.quiet.end", { type: "button" }, "Copy");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text);
      setChildren(button, "Copied");
    } catch {
      setChildren(button, "Not copied");
    }
  });
  return button;
}

function successCard({ structured = null, text: remark, durationMs }) {
  const isString = typeof structured === "string";
  const text = isString ? structured : prettyPrint(structured);
  const isTruncated = text.length > MAX_SHOWN_LENGTH;
  // An empty string is shown as JSON, since as plain text there would be nothing to see.
  const isPlainText = isTruncated || (isString && text !== "");
  const value = isPlainText ? el("pre.code", {}, text.slice(0, MAX_SHOWN_LENGTH)) : jsonBlock(structured);
  const duration = durationMs !== undefined && el("span.muted", {}, formatDuration(toDouble(durationMs)));
  return card(
    [pill("good", "ok"), duration, copyButton(text)],
    remark && el("p.prose", {}, remark.slice(0, MAX_SHOWN_LENGTH)),
    value,
    isTruncated && el("p.muted", {}, "Only the start is shown. Copy takes all of it."),
  );
}

function awaitingApprovalCard({ details }, runAgain) {
  const approvalId = el("code", {}, details?.approval_id);
  return card(
    pill("warn", "waits for approval"),
    el("p", {}, "This call waits for a person, as ", approvalId, ". Once it is approved, run it again."),
    el("div.actions", {},
      el("a.button", { href: "#/approvals" }, "Review it"),
      el("button", { type: "button", onclick: runAgain }, "Run again")),
  );
}

function errorCard({ code, message, details }) {
  const hasDetails = Object.keys(details ?? {}).length > 0;
  return card(pill("bad", code ?? "failed"), el("p.prose", {}, message), hasDetails && jsonBlock(details));
}

export function runningCard() {
  return card(pill("plain", "running…"));
}

/** `runAgain` sends the same request once more. */
export function resultCard(answer, runAgain) {
  const { error } = answer;
  if (!error) return successCard(answer);
  if (error.code === "confirmation_required") return awaitingApprovalCard(error, runAgain);
  return errorCard(error);
}
