// A tool's arguments, as a form or as raw JSON.
import { el, setChildren } from "./dom.js";
import { createField, labelControl, readJson } from "./fields.js";
import { isObject, isSameJson, prettyPrint } from "./json.js";
import { toFieldSpecs } from "./schema.js";

function createJsonField() {
  const input = el("textarea.mono.raw", { rows: 6 });
  const control = {
    input,
    read() {
      const args = readJson(input.value.trim() || "{}");
      if (!isObject(args)) throw new Error("The arguments must be a JSON object.");
      return args;
    },
    write(args) {
      input.value = prettyPrint(args);
    },
  };
  return labelControl(control, "Arguments as JSON");
}

/** Reads each field with `readField`, showing what is wrong with it. Gives the values only if all could be read. */
function readFields(fields, readField) {
  const values = [];
  let firstInvalid;
  for (const field of fields) {
    field.clearProblem();
    try {
      values.push(readField(field));
    } catch (error) {
      field.showProblem(error.message);
      firstInvalid ??= field;
    }
  }
  if (firstInvalid) {
    firstInvalid.input.focus();
    firstInvalid.input.scrollIntoView({ block: "nearest" });
    return undefined;
  }
  return values;
}

/** Gives `undefined` for an argument that is to be left out. */
function readArgument(field, { allowMissing }) {
  const value = field.read();
  if (value !== undefined || !field.required) return value;
  if (field.schema.nullable) return null;
  if (!allowMissing) throw new Error("This is required.");
  return undefined;
}

export class ArgumentsForm {
  body = el("div.fields");
  /** The buttons that switch between the two modes. */
  modeSwitch;

  /** Either `form` or `json`. */
  #mode;
  #fields;
  #jsonField;
  #formButton = el("button", { type: "button", onclick: () => this.#switchTo("form") }, "Form");
  #jsonButton = el("button", { type: "button", onclick: () => this.#switchTo("json") }, "JSON");

  constructor(inputSchema) {
    this.#fields = toFieldSpecs(inputSchema).map(createField);
    this.#jsonField = createJsonField();
    const buttons = [this.#formButton, this.#jsonButton];
    this.modeSwitch = el("div.segments", { role: "group", "aria-label": "Edit as" }, buttons);
    this.#showMode("form");
  }

  /** Gives the arguments, or `undefined` once the person has been shown what is wrong. */
  read() {
    return this.#readCurrentMode({ allowMissing: false });
  }

  /**
   * Shows arguments in the form if it holds them exactly, which it cannot for an unknown key or an empty string.
   * Other arguments are shown as JSON.
   */
  write(args) {
    for (const field of this.#fields) {
      field.write(Object.hasOwn(args, field.name) ? args[field.name] : undefined);
    }
    this.#jsonField.write(args);
    const fitsForm = isSameJson(args, this.#readForm({ allowMissing: true }));
    this.#showMode(fitsForm ? "form" : "json");
  }

  #showMode(mode) {
    this.#mode = mode;
    this.#formButton.ariaPressed = String(mode === "form");
    this.#jsonButton.ariaPressed = String(mode === "json");
    if (mode === "json") {
      setChildren(this.body, this.#jsonField.node);
    } else if (this.#fields.length === 0) {
      setChildren(this.body, el("p.muted", {}, "This tool names no arguments."));
    } else {
      setChildren(this.body, this.#fields.map((field) => field.node));
    }
  }

  #readForm(options) {
    const entries = readFields(this.#fields, (field) => [field.name, readArgument(field, options)]);
    if (!entries) return undefined;
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }

  #readCurrentMode(options) {
    if (this.#mode === "form") return this.#readForm(options);
    const [args] = readFields([this.#jsonField], (field) => field.read()) ?? [];
    return args;
  }

  #switchTo(mode) {
    if (mode === this.#mode) return;
    const args = this.#readCurrentMode({ allowMissing: true });
    if (!args) return;
    if (mode === "json") {
      this.#jsonField.write(args);
      this.#showMode("json");
      return;
    }
    this.write(args);
    if (this.#mode === "json") {
      this.#jsonField.showProblem("The form cannot hold these arguments exactly, so they stay as JSON.");
    }
  }
}
