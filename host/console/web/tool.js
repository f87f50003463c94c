// One tool: what it does, its form, and the result of running it.
import { post } from "./api.js";
import { el, put } from "./dom.js";
import { argumentsForm } from "./form.js";
import { code, isObject, visible } from "./json.js";
import { pill } from "./parts.js";
import { result, running } from "./result.js";

const HINTS = [
  ["readOnlyHint", "good", "read-only"],
  ["destructiveHint", "bad", "destructive"],
  ["idempotentHint", "plain", "idempotent"],
  ["openWorldHint", "warn", "reaches outside"],
];

function hints(annotations) {
  const claimed = HINTS.filter(([key]) => annotations?.[key] === true).map(([, tone, text]) => pill(tone, text));
  return el("div.chips", { title: "The source's own claims" }, claimed);
}

function examplesOf(examples, form) {
  const buttons = examples.filter(({ args }) => isObject(args)).map(({ id, title, description, args }) =>
    el("button.chip", { type: "button", title: description || undefined, onclick: () => form.write(args) }, title || id));
  return buttons.length > 0 && el("div.chips.examples", { role: "group", "aria-label": "Examples" }, el("span.muted", {}, "Examples"), buttons);
}

const folded = (title, body) => body && el("details", {}, el("summary", {}, title), body);

export function toolPage(id, { summary, tool, notes, examples }) {
  const form = argumentsForm(tool.inputSchema);
  const run = el("button.primary", {}, "Run");
  const outcome = el("section.result", { "aria-label": "Result", "aria-live": "polite", tabindex: -1 });

  async function call(args) {
    // Not `disabled`, which would take the focus away.
    if (!args || run.ariaDisabled) return;
    run.ariaDisabled = "true";
    if (outcome.contains(document.activeElement)) outcome.focus();
    put(outcome, running());
    // Never sent again unasked: a request that got no answer may still have run.
    const answer = await post("call", { tool_id: id, args }).catch(({ message }) => ({ error: { message } }));
    run.ariaDisabled = null;
    put(outcome, result(answer, () => call(args)));
    outcome.scrollIntoView({ block: "nearest" });
  }

  function submit(event) {
    event.preventDefault();
    call(form.read());
  }

  return el("article.tool", {},
    el("header", {},
      el("div.title", {}, el("h2.mono", { tabindex: -1 }, visible(id)), hints(tool.annotations)),
      el("p.prose.muted", {}, tool.description || summary)),
    el("form.card", { onsubmit: submit, onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && submit(event) },
      el("header", {}, el("h3", {}, "Arguments"), form.modes),
      el("div.body", {}, examplesOf(examples ?? [], form), form.body,
        el("div.actions", {}, run, el("span.shortcut", {}, el("kbd", {}, "Ctrl"), " ", el("kbd", {}, "Enter"))))),
    outcome,
    el("div", {},
      folded("Notes", notes && el("p.prose", {}, notes)),
      folded("Input schema", tool.inputSchema && code(tool.inputSchema)),
      folded("Output schema", tool.outputSchema && code(tool.outputSchema))));
}
