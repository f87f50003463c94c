// The form's fields, each of which is one labelled control for one argument.
//
// A control is `{input, read, write}`. Its `read` gives `undefined` if it is left empty, and throws if it is not valid.
import { el, newId, setChildren } from "./dom.js";
import { escapeInvisible, isSameJson, parseExactly, prettyPrint } from "./json.js";

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;
const PLACEHOLDERS_BY_TYPE = { array: "[ ]", object: "{ }" };

/** A string is shown without quotes, unless it is empty. Anything else is shown as JSON. */
function formatValue(value) {
  const isNonEmptyString = typeof value === "string" && value !== "";
  return escapeInvisible(isNonEmptyString ? value : JSON.stringify(value));
}

/** Goes by the digits, since a double takes 1.00000000000000000001 for a whole number, and 1e400 for none. */
function isWholeNumber(text) {
  const [, whole, fraction = "", exponent = "0"] = /(\d+)(?:\.(\d+))?(?:e(.+))?/i.exec(text);
  const pointIndex = Math.max(whole.length + Number(exponent), 0);
  const digitsAfterPoint = (whole + fraction).slice(pointIndex);
  return !/[1-9]/.test(digitsAfterPoint);
}

function readNumber(text, { type }) {
  if (!JSON_NUMBER.test(text)) throw new Error("Enter a number, such as 42.");
  if (type === "integer" && !isWholeNumber(text)) throw new Error("Enter a whole number.");
  return parseExactly(text);
}

export function readJson(text) {
  try {
    return parseExactly(text);
  } catch (error) {
    throw new Error(`This is not JSON. ${error.message}`, { cause: error });
  }
}

/** A control whose text is JSON, which `parseText` reads. */
function jsonControl(input, parseText) {
  return {
    input,
    read() {
      const text = input.value.trim();
      return text ? parseText(text) : undefined;
    },
    write(value) {
      input.value = prettyPrint(value) ?? "";
    },
  };
}

/** A control whose text is the value itself. */
function stringControl(input) {
  return {
    input,
    read() {
      return input.value || undefined;
    },
    write(value) {
      input.value = typeof value === "string" ? value : "";
    },
  };
}

/** A `<select>` whose first option stands for no value. */
function choiceControl({ choices, required }, defaultHint) {
  const noValueText = required ? "Choose…" : "Not set";
  const options = choices.map((choice) => el("option", {}, formatValue(choice)));
  const input = el("select", {}, el("option", { value: "" }, defaultHint ?? noValueText), options);
  return {
    input,
    read() {
      return choices[input.selectedIndex - 1];
    },
    write(value) {
      input.selectedIndex = choices.findIndex((choice) => isSameJson(choice, value)) + 1;
    },
  };
}

function createControl(spec, defaultHint) {
  const { kind, schema } = spec;
  switch (kind) {
    case "line":
      return stringControl(el("input"));
    case "text":
      return stringControl(el("textarea", { rows: 1 }));
    case "number":
      // The input is not `type=number`, which steps and validates through a double.
      return jsonControl(el("input.mono"), (text) => readNumber(text, schema));
    case "json":
      return jsonControl(el("textarea.mono", { rows: 2, placeholder: PLACEHOLDERS_BY_TYPE[schema.type] }), readJson);
    case "choice":
      return choiceControl(spec, defaultHint);
  }
}

function describeType({ schema, kind }) {
  const { type, format, minimum, maximum } = schema;
  const typeName = typeof type === "string" ? type : "";
  const parts = [];
  if (kind === "json") {
    parts.push(`JSON ${typeName}`.trim());
  } else if (typeName) {
    parts.push(typeName);
  }
  if (kind === "line" && format) parts.push(format);
  if (minimum !== undefined) parts.push(`≥ ${formatValue(minimum)}`);
  if (maximum !== undefined) parts.push(`≤ ${formatValue(maximum)}`);
  return parts.join(", ");
}

/** Gives a control a label, and a place where `showProblem` says what is wrong with it. */
export function labelControl(control, label, { notes = [], help } = {}) {
  const { input } = control;
  const id = newId();
  const problem = el("p.problem", { id: `${id}-problem`, role: "alert" });

  function showProblem(message) {
    setChildren(problem, message);
    input.ariaInvalid = "true";
  }

  function clearProblem() {
    setChildren(problem);
    input.ariaInvalid = null;
  }

  Object.assign(input, { id, spellcheck: false, autocomplete: "off", autocapitalize: "off" });
  input.setAttribute("aria-describedby", `${id}-help ${id}-problem`);
  input.addEventListener("input", clearProblem);
  const node = el("div.field", {},
    el("div.label", {}, el("label", { for: id }, label), notes),
    input,
    el("p.help", { id: `${id}-help` }, help),
    problem);
  return {
    node,
    input,
    showProblem,
    clearProblem,
    read: control.read,
    write(value) {
      control.write(value);
      clearProblem();
    },
  };
}

/** Makes the field for one of the specs that schema.js gives. The field has the spec's properties too. */
export function createField(spec) {
  const { name, schema, kind, required } = spec;
  // A default is shown but not sent, unless it has to be: the tool knows its own.
  const defaultHint = !required && schema.default != null ? `Default: ${formatValue(schema.default)}` : undefined;
  const control = createControl(spec, defaultHint);
  if (defaultHint && kind !== "choice") control.input.placeholder = defaultHint;
  if (required) control.write(schema.default);
  control.input.ariaRequired = String(required);

  const notes = [el("span.type", {}, describeType(spec))];
  if (required) notes.push(el("span.required", {}, schema.nullable ? "null if empty" : "required"));
  const help = typeof schema.description === "string" ? schema.description : undefined;
  return { ...spec, ...labelControl(control, escapeInvisible(name), { notes, help }) };
}
