// Reads an input schema as the fields of a form. The server validates; this only chooses a control for each.
import { isObject, toDouble } from "./json.js";

// A schema may refer to itself, and by several branches at once.
const MAX_DEPTH = 16;
const MAX_STEPS = 2000;
// A string that may be longer than this is taken to have line breaks.
const MAX_LINE_LENGTH = 100;
const LOCAL_REFERENCE = /^#(\/|$)/;

/** What the JSON Pointer in `ref` names within `root`, if anything. */
function followPointer(root, ref) {
  try {
    const [, ...segments] = decodeURIComponent(ref).split("/");
    let node = root;
    for (const segment of segments) {
      const key = segment.replaceAll("~1", "/").replaceAll("~0", "~");
      node = node[key];
    }
    return node;
  } catch {
    return undefined;
  }
}

/** Makes one schema of the resolved `branches` of an `anyOf` or a `oneOf`, and of the `keywords` beside that. */
function mergeBranches(branches, keywords) {
  const nonNullBranches = branches.filter((branch) => branch.type !== "null");
  const nullable = nonNullBranches.length < branches.length;
  if (nonNullBranches.length === 1) return { ...nonNullBranches[0], ...keywords, nullable };

  const merged = { ...keywords, nullable };
  const choicesByBranch = nonNullBranches.map(choicesOf);
  if (choicesByBranch.every(Boolean)) merged.enum = choicesByBranch.flat();
  return merged;
}

/** Reduces a schema's list of types to one type, if it has only one beside `null`. */
function mergeTypes(schema) {
  const nonNullTypes = schema.type.filter((type) => type !== "null");
  const type = nonNullTypes.length === 1 ? nonNullTypes[0] : undefined;
  return { ...schema, type, nullable: nonNullTypes.length < schema.type.length };
}

/** Follows local references, and folds the ways of saying "or null" into `nullable`. */
function resolve(schema, root, budget = { steps: MAX_STEPS }, depth = 0) {
  if (!isObject(schema) || depth > MAX_DEPTH || budget.steps <= 0) return {};
  budget.steps--;

  const resolveChild = (child) => resolve(child, root, budget, depth + 1);
  const { $ref, allOf, anyOf, oneOf, ...keywords } = schema;
  if (typeof $ref === "string") {
    if (!LOCAL_REFERENCE.test($ref)) return keywords;
    return { ...resolveChild(followPointer(root, $ref)), ...keywords };
  }
  if (allOf?.length === 1) return { ...resolveChild(allOf[0]), ...keywords };
  const branches = anyOf ?? oneOf;
  if (Array.isArray(branches)) return mergeBranches(branches.map(resolveChild), keywords);
  if (Array.isArray(keywords.type)) return mergeTypes(keywords);
  return keywords;
}

/** The values that a schema allows, if it lists them. */
function choicesOf(schema) {
  if (Array.isArray(schema.enum)) return schema.enum;
  if ("const" in schema) return [schema.const];
  if (schema.type === "boolean") return [true, false];
  return undefined;
}

function controlKindOf(schema) {
  if (choicesOf(schema)) return "choice";
  if (schema.type === "integer" || schema.type === "number") return "number";
  if (schema.type !== "string") return "json";
  // A one-line input drops the line breaks of what is pasted, so it is only for strings that can have none.
  if (schema.format || toDouble(schema.maxLength) <= MAX_LINE_LENGTH) return "line";
  return "text";
}

/** Gives `{name, schema, kind, choices, required}` for each top-level property, the required ones first. */
export function toFieldSpecs(root) {
  const { properties, required } = resolve(root, root);
  if (!isObject(properties)) return [];
  const requiredNames = Array.isArray(required) ? required : [];
  const specs = Object.entries(properties).map(([name, property]) => {
    const schema = resolve(property, root);
    const kind = controlKindOf(schema);
    return { name, schema, kind, choices: choicesOf(schema), required: requiredNames.includes(name) };
  });
  const requiredSpecs = specs.filter((spec) => spec.required);
  const optionalSpecs = specs.filter((spec) => !spec.required);
  return [...requiredSpecs, ...optionalSpecs];
}
