// One labelled control for one argument. A control that is left empty reads as `undefined`.
import { el, newId, put } from "./dom.js";
import { parse, pretty, same, visible } from "./json.js";

const plain = (value) => visible(typeof value === "string" && value ? value : JSON.stringify(value));

/** Goes by the digits, since a double takes 1.00000000000000000001 for a whole number, and 1e400 for none. */
function isWhole(text) {
  const [, whole, fraction = "", exponent = "0"] = /(\d+)(?:\.(\d+))?(?:e(.+))?/i.exec(text);
  const point = Math.max(whole.length + Number(exponent), 0);
  return !/[1-9]/.test((whole + fraction).slice(point));
}

function readNumber(text, { type }) {
  if (!/^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i.test(text)) throw new Error("Enter a number, such as 42.");
  if (type === "integer" && !isWhole(text)) throw new Error("Enter a whole number.");
  return parse(text);
}

export function readJson(text) {
  try {
    return parse(text);
  } catch (error) {
    throw new Error(`This is not JSON. ${error.message}`, { cause: error });
  }
}

const typed = (input, read) => ({
  input,
  read: () => (input.value.trim() ? read(input.value.trim()) : undefined),
  write: (value) => (input.value = pretty(value) ?? ""),
});

const string = (input) => ({
  input,
  read: () => input.value || undefined,
  write: (value) => (input.value = typeof value === "string" ? value : ""),
});

const CONTROLS = {
  line: () => string(el("input")),
  text: () => string(el("textarea", { rows: 1 })),
  // Not `type=number`, which steps and validates through a double.
  number: ({ schema }) => typed(el("input.mono"), (text) => readNumber(text, schema)),
  json: ({ schema }) => typed(el("textarea.mono", { rows: 2, placeholder: { array: "[ ]", object: "{ }" }[schema.type] }), readJson),
  choice({ choices, required }, fallback) {
    const unset = fallback ?? (required ? "Choose…" : "Not set");
    const input = el("select", {}, el("option", { value: "" }, unset), choices.map((choice) => el("option", {}, plain(choice))));
    return {
      input,
      read: () => choices[input.selectedIndex - 1],
      write: (value) => (input.selectedIndex = choices.findIndex((choice) => same(choice, value)) + 1),
    };
  },
};

function typeNote({ schema: { type, format, minimum, maximum }, kind }) {
  const name = typeof type === "string" ? type : "";
  return [
    kind === "json" ? `JSON ${name}`.trim() : name,
    kind === "line" && format,
    minimum !== undefined && `≥ ${plain(minimum)}`,
    maximum !== undefined && `≤ ${plain(maximum)}`,
  ].filter(Boolean).join(", ");
}

/** Gives a control a label, and a place where `complain` shows what is wrong with it. */
export function labelled({ input, read, write }, label, { notes = [], help } = {}) {
  const id = newId();
  const problem = el("p.problem", { id: `${id}-problem`, role: "alert" });
  const complain = (message) => {
    put(problem, message);
    input.ariaInvalid = message ? "true" : null;
  };
  Object.assign(input, { id, spellcheck: false, autocomplete: "off", autocapitalize: "off" });
  input.setAttribute("aria-describedby", `${id}-help ${id}-problem`);
  input.addEventListener("input", () => complain());
  return {
    input,
    read,
    complain,
    node: el("div.field", {}, el("div.label", {}, el("label", { for: id }, label), notes), input, el("p.help", { id: `${id}-help` }, help), problem),
    write(value) {
      write(value);
      complain();
    },
  };
}

export function field(spec) {
  const { name, schema, kind, required } = spec;
  // A default is shown but not sent, unless it has to be: the tool knows its own.
  const fallback = !required && schema.default != null ? `Default: ${plain(schema.default)}` : undefined;
  const control = CONTROLS[kind](spec, fallback);
  if (fallback && kind !== "choice") control.input.placeholder = fallback;
  if (required) control.write(schema.default);
  control.input.ariaRequired = String(required);
  const notes = [el("span.type", {}, typeNote(spec)), required && el("span.required", {}, schema.nullable ? "null if empty" : "required")];
  const help = typeof schema.description === "string" && schema.description;
  return { ...spec, ...labelled(control, visible(name), { notes, help }) };
}
