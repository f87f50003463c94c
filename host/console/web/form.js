// A tool's arguments, as a form or as raw JSON.
import { el, put } from "./dom.js";
import { field, labelled, readJson } from "./fields.js";
import { isObject, pretty, same } from "./json.js";
import { fieldsOf } from "./schema.js";

function rawField() {
  const input = el("textarea.mono.raw", { rows: 6 });
  function read() {
    const args = readJson(input.value.trim() || "{}");
    if (!isObject(args)) throw new Error("The arguments must be a JSON object.");
    return args;
  }
  return labelled({ input, read, write: (args) => (input.value = pretty(args)) }, "Arguments as JSON");
}

/** Reads each field, showing what is wrong with it. Gives the values only if all could be read. */
function readAll(fields, read) {
  const wrong = [];
  const values = fields.map((each) => {
    try {
      each.complain();
      return read(each);
    } catch (error) {
      each.complain(error.message);
      wrong.push(each);
    }
  });
  wrong[0]?.input.focus();
  wrong[0]?.input.scrollIntoView({ block: "nearest" });
  return wrong.length ? undefined : values;
}

export function argumentsForm(schema) {
  const fields = fieldsOf(schema).map(field);
  const raw = rawField();
  const body = el("div.fields");
  const modes = [false, true].map((json) => el("button", { type: "button", onclick: () => switchTo(json) }, json ? "JSON" : "Form"));
  let isRaw;

  function show(json) {
    isRaw = json;
    modes.forEach((button, index) => (button.ariaPressed = String(json === Boolean(index))));
    if (json) put(body, raw.node);
    else put(body, fields.length ? fields.map((each) => each.node) : el("p.muted", {}, "This tool names no arguments."));
  }

  function read({ whole }) {
    if (isRaw) return readAll([raw], raw.read)?.[0];
    const entries = readAll(fields, ({ name, read, required, schema }) => {
      const value = read();
      if (value !== undefined || !required) return [name, value];
      if (schema.nullable) return [name, null];
      if (whole) throw new Error("This is required.");
      return [name, undefined];
    });
    return entries && Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }

  /** Shows arguments in the form if it holds them exactly, which it cannot for an unknown key or an empty string. */
  function write(args) {
    for (const each of fields) each.write(Object.hasOwn(args, each.name) ? args[each.name] : undefined);
    raw.write(args);
    isRaw = false;
    const fits = same(args, read({ whole: false }));
    show(!fits);
    return fits;
  }

  function switchTo(json) {
    const args = json !== isRaw && read({ whole: false });
    if (!args) return;
    if (json) {
      raw.write(args);
      show(true);
    } else if (!write(args)) {
      raw.complain("The form cannot hold these arguments exactly, so they stay as JSON.");
    }
  }

  show(false);
  return {
    body,
    modes: el("div.segments", { role: "group", "aria-label": "Edit as" }, modes),
    write,
    /** The arguments, or `undefined` once the person has been shown what is wrong. */
    read: () => read({ whole: true }),
  };
}
