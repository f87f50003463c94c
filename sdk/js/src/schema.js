// From an author's schema to JSON Schema, and from JSON to the values that the schema describes.
import { after } from "./after.js";
import { invalidInput } from "./error.js";
import { exceedsDouble, toBigInt, toDouble } from "./number.js";

const isSafe = (value) => typeof value === "bigint" && Number.isSafeInteger(Number(value));

/** zod refuses to describe a bigint, since `JSON` has none. Ours has. Limits beyond 2^53 are left for zod to check. */
function unrepresentable({ zodSchema, path, message }) {
  const { type, checks = [], defaultValue } = zodSchema._zod.def;
  if (type === "default" || type === "prefault") return isSafe(defaultValue) ? { default: Number(defaultValue) } : {};
  if (type !== "bigint") {
    const field = path.filter((key) => key !== "properties").join(".");
    throw new TypeError(`${message}${field && `, at \`${field}\``}; use a type that JSON has, such as z.string()`);
  }
  const schema = { type: "integer" };
  for (const { check, value, inclusive } of checks.map((it) => it._zod.def)) {
    if (check === "greater_than" && isSafe(value)) schema[inclusive ? "minimum" : "exclusiveMinimum"] = Number(value);
    if (check === "less_than" && isSafe(value)) schema[inclusive ? "maximum" : "exclusiveMaximum"] = Number(value);
  }
  return schema;
}

/** zod puts these limits on every integer, where they would only cost a model tokens. */
function override({ jsonSchema }) {
  if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
}

/** @param {"input" | "output"} side What the schema accepts, or what it gives. */
export function toJsonSchema(schema, side) {
  const standard = schema?.["~standard"];
  if (!standard) {
    if (schema?.constructor !== Object) throw new TypeError("a schema must be one of zod's, or a JSON Schema object");
    if (Object.values(schema).some((value) => value?.["~standard"]))
      throw new TypeError("wrap these fields in z.object(…)");
    return schema;
  }
  if (!standard.jsonSchema)
    throw new TypeError("this schema cannot give a JSON Schema; use zod 4.6 or later, and not zod/mini");
  const libraryOptions = standard.vendor === "zod" ? { unrepresentable, override } : undefined;
  const described = { ...standard.jsonSchema[side]({ target: "draft-2020-12", libraryOptions }) };
  delete described.$schema;
  return described;
}

/** The JSON Schema of arguments or of a config. */
export function toObjectSchema(schema = /** @type {object} */ ({ type: "object", properties: {} })) {
  const described = toJsonSchema(schema, "input");
  if ((described.type ?? "object") !== "object")
    throw new TypeError("this schema must describe an object, as z.object(…) does");
  return { type: "object", ...described };
}

const valueAt = (root, keys) => keys.reduce((value, key) => value?.[key], root);

/**
 * JSON has one kind of number, and JavaScript three. Where zod's `issues` show that it wanted another kind, this
 * converts the number in place, and says whether there was any. `done` keeps a union from changing one back and forth.
 */
function convertNumbers(root, issues, done, base = []) {
  let isChanged = false;
  for (const { expected, errors = [], path = [] } of issues) {
    const keys = [...base, ...path];
    if (errors.some((inner) => convertNumbers(root, inner, done, keys))) isChanged = true;
    if (expected !== "bigint" && expected !== "number") continue;
    const attempt = JSON.stringify([expected, keys]);
    const key = keys.pop();
    const parent = valueAt(root, keys);
    const converted = expected === "bigint" ? toBigInt(parent?.[key]) : toDouble(parent?.[key]);
    if (converted === undefined || done.has(attempt)) continue;
    parent[key] = converted;
    done.add(attempt);
    isChanged = true;
  }
  return isChanged;
}

const keysOf = ({ path = [] }) => path.map((step) => step?.key ?? step);

/** The keys to a number that `issue` refuses for its digits, if there is one. A union's issue has those of its members. */
function findLongNumber(root, issue, base = []) {
  const keys = [...base, ...keysOf(issue)];
  if (issue.expected === "number" && exceedsDouble(valueAt(root, keys))) return keys;
  for (const inner of issue.errors?.flat() ?? []) {
    const found = findLongNumber(root, inner, keys);
    if (found) return found;
  }
  return undefined;
}

function explain(root, issue) {
  const longNumber = findLongNumber(root, issue);
  const keys = longNumber ?? keysOf(issue);
  const message = longNumber ? "has more digits than a double holds" : issue.message;
  return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
}

/** What `schema` makes of `value`, or a promise of that. A plain JSON Schema has been checked by the host already. */
export function parse(schema, value, subject, done) {
  const standard = schema?.["~standard"];
  if (!standard) return value;
  return after(standard.validate(value), (outcome) => {
    if (!outcome.issues) return outcome.value;
    if (convertNumbers(value, outcome.issues, (done ??= new Set()))) return parse(schema, value, subject, done);
    throw invalidInput(`invalid ${subject}: ${outcome.issues.map((issue) => explain(value, issue)).join("; ")}`);
  });
}

/** zod compiles a schema when it is first used. Done while the plugin loads, that is in the snapshot and not in each call. */
export function warmUp(schema, samples = []) {
  for (const sample of [{}, ...samples]) {
    try {
      parse(schema, sample, "sample")?.then?.(undefined, () => {});
    } catch {
      // Only the compiling matters.
    }
  }
}
