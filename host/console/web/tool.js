// One tool: what it does, its form, and the result of running it.
import { post } from "./api.js";
import { el, setChildren } from "./dom.js";
import { ArgumentsForm } from "./form.js";
import { escapeInvisible, isObject, jsonBlock } from "./json.js";
import { pill } from "./parts.js";
import { resultCard, runningCard } from "./result.js";

const HINTS = [
  { annotation: "readOnlyHint", tone: "good", label: "read-only" },
  { annotation: "destructiveHint", tone: "bad", label: "destructive" },
  { annotation: "idempotentHint", tone: "plain", label: "idempotent" },
  { annotation: "openWorldHint", tone: "warn", label: "reaches outside" },
];

function hintPills(annotations) {
  const claimedHints = HINTS.filter(({ annotation }) => annotations?.[annotation] === true);
  const pills = claimedHints.map(({ tone, label }) => pill(tone, label));
  return el("div.chips", { title: "The source's own claims" }, pills);
}

function exampleButton({ id, title, description, args }, form) {
  const attributes = { type: "button", title: description || undefined, onclick: () => form.write(args) };
  return el("button.chip", attributes, title || id);
}

function exampleButtons(examples, form) {
  const usableExamples = examples.filter(({ args }) => isObject(args));
  if (usableExamples.length === 0) return undefined;
  return el("div.chips.examples", { role: "group", "aria-label": "Examples" },
    el("span.muted", {}, "Examples"),
    usableExamples.map((example) => exampleButton(example, form)));
}

function collapsible(title, body) {
  return el("details", {}, el("summary", {}, title), body);
}

/** The card with the form. `onRun` gets the arguments when the person submits valid ones. */
function argumentsCard(inputSchema, examples, runButton, onRun) {
  const form = new ArgumentsForm(inputSchema);

  function submit(event) {
    event.preventDefault();
    const args = form.read();
    if (args) onRun(args);
  }

  function submitOnCtrlEnter(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit(event);
  }

  const shortcut = el("span.shortcut", {}, el("kbd", {}, "Ctrl"), " ", el("kbd", {}, "Enter"));
  return el("form.card", { onsubmit: submit, onkeydown: submitOnCtrlEnter },
    el("header", {}, el("h3", {}, "Arguments"), form.modeSwitch),
    el("div.body", {}, exampleButtons(examples, form), form.body, el("div.actions", {}, runButton, shortcut)));
}

/** A failed request is given as an answer, and never sent again unasked: one that got no answer may still have run. */
async function callTool(toolId, args) {
  try {
    return await post("call", { tool_id: toolId, args });
  } catch (error) {
    return { error: { message: error.message } };
  }
}

export function toolPage(toolId, { summary, tool, notes, examples }) {
  const runButton = el("button.primary", {}, "Run");
  const resultArea = el("section.result", { "aria-label": "Result", "aria-live": "polite", tabindex: -1 });

  async function run(args) {
    // The button is not `disabled`, which would take the focus away.
    if (runButton.ariaDisabled) return;
    runButton.ariaDisabled = "true";
    if (resultArea.contains(document.activeElement)) resultArea.focus();
    setChildren(resultArea, runningCard());
    const answer = await callTool(toolId, args);
    runButton.ariaDisabled = null;
    setChildren(resultArea, resultCard(answer, () => run(args)));
    resultArea.scrollIntoView({ block: "nearest" });
  }

  return el("article.tool", {},
    el("header", {},
      el("div.title", {}, el("h2.mono", { tabindex: -1 }, escapeInvisible(toolId)), hintPills(tool.annotations)),
      el("p.prose.muted", {}, tool.description || summary)),
    argumentsCard(tool.inputSchema, examples ?? [], runButton, run),
    resultArea,
    el("div", {},
      notes && collapsible("Notes", el("p.prose", {}, notes)),
      tool.inputSchema && collapsible("Input schema", jsonBlock(tool.inputSchema)),
      tool.outputSchema && collapsible("Output schema", jsonBlock(tool.outputSchema))));
}
