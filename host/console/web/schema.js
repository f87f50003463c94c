// Reads an input schema as the fields of a form. The server validates; this only chooses a control for each.
import { isObject, toDouble } from "./json.js";

// A schema may refer to itself, and by several branches at once.
const MAX_DEPTH = 16;
const MAX_STEPS = 2000;

function pointer(root, ref) {
  try {
    const keys = decodeURIComponent(ref).split("/").slice(1);
    return keys.reduce((node, key) => node[key.replaceAll("~1", "/").replaceAll("~0", "~")], root);
  } catch {
    return undefined;
  }
}

/** Follows local references, and folds the ways of saying "or null" into `nullable`. */
function resolve(schema, root, budget = { steps: MAX_STEPS }, depth = 0) {
  if (!isObject(schema) || depth > MAX_DEPTH || budget.steps-- <= 0) return {};
  const inner = (next) => resolve(next, root, budget, depth + 1);
  const { $ref, allOf, anyOf, oneOf, ...own } = schema;
  if (typeof $ref === "string") return /^#(\/|$)/.test($ref) ? { ...inner(pointer(root, $ref)), ...own } : own;
  if (allOf?.length === 1) return { ...inner(allOf[0]), ...own };
  if (Array.isArray(anyOf ?? oneOf)) {
    const all = (anyOf ?? oneOf).map(inner);
    const rest = all.filter((branch) => branch.type !== "null");
    const nullable = rest.length < all.length;
    if (rest.length === 1) return { ...rest[0], ...own, nullable };
    const choices = rest.map(choicesOf);
    return { ...own, nullable, ...(choices.every(Boolean) && { enum: choices.flat() }) };
  }
  if (!Array.isArray(own.type)) return own;
  const types = own.type.filter((type) => type !== "null");
  return { ...own, type: types.length === 1 ? types[0] : undefined, nullable: types.length < own.type.length };
}

function choicesOf(schema) {
  if (Array.isArray(schema.enum)) return schema.enum;
  if ("const" in schema) return [schema.const];
  return schema.type === "boolean" ? [true, false] : undefined;
}

function kindOf(schema) {
  if (choicesOf(schema)) return "choice";
  if (schema.type === "integer" || schema.type === "number") return "number";
  if (schema.type !== "string") return "json";
  // A one-line input drops the line breaks of what is pasted, so it is only for strings that can have none.
  return schema.format || toDouble(schema.maxLength) <= 100 ? "line" : "text";
}

/** Each top-level property, the required ones first. */
export function fieldsOf(root) {
  const { properties, required } = resolve(root, root);
  const fields = Object.entries(isObject(properties) ? properties : {}).map(([name, property]) => {
    const schema = resolve(property, root);
    return { name, schema, kind: kindOf(schema), choices: choicesOf(schema), required: Array.isArray(required) && required.includes(name) };
  });
  return fields.sort((a, b) => b.required - a.required);
}
