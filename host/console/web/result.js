// What came of a call.
import { el, put } from "./dom.js";
import { duration } from "./format.js";
import { code, pretty, toDouble } from "./json.js";
import { pill } from "./parts.js";

// A result may be megabytes, which a browser takes many seconds to lay out.
const SHOWN = 200_000;

const card = (notes, ...body) => el("div.card", {}, el("header", {}, el("h3", {}, "Result"), notes), el("div.body", {}, ...body));

function copyButton(text) {
  const copy = () => navigator.clipboard.writeText(text).then(() => put(button, "Copied"), () => put(button, "Not copied"));
  const button = el("button.quiet.end", { type: "button", onclick: copy }, "Copy");
  // Only a secure origin has a clipboard.
  return navigator.clipboard && button;
}

function success({ structured = null, text: remark, durationMs }) {
  const text = typeof structured === "string" ? structured : pretty(structured);
  const cut = text.length > SHOWN;
  const shown = cut || (text && typeof structured === "string") ? el("pre.code", {}, text.slice(0, SHOWN)) : code(structured);
  const took = durationMs !== undefined && el("span.muted", {}, duration(toDouble(durationMs)));
  const beside = remark && el("p.prose", {}, remark.slice(0, SHOWN));
  return card([pill("good", "ok"), took, copyButton(text)], beside, shown, cut && el("p.muted", {}, "Only the start is shown. Copy takes all of it."));
}

function waiting({ details }, again) {
  return card(
    pill("warn", "waits for approval"),
    el("p", {}, "This call waits for a person, as ", el("code", {}, details?.approval_id), ". Once it is approved, run it again."),
    el("div.actions", {}, el("a.button", { href: "#/approvals" }, "Review it"), el("button", { type: "button", onclick: again }, "Run again")),
  );
}

export const running = () => card(pill("plain", "running…"));

/** `again` sends the same request once more. */
export function result(answer, again) {
  const { error } = answer;
  if (!error) return success(answer);
  if (error.code === "confirmation_required") return waiting(error, again);
  const details = Object.keys(error.details ?? {}).length > 0 && code(error.details);
  return card(pill("bad", error.code ?? "failed"), el("p.prose", {}, error.message), details);
}
