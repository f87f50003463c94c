// From an author's schema to JSON Schema. An author's schema is a Standard Schema, such as zod's, or a JSON Schema.

function isSafeBigInt(value) {
  return typeof value === "bigint" && Number.isSafeInteger(Number(value));
}

/** Limits beyond 2^53 are left for zod to check. */
function describeBigInt(checks) {
  const schema = { type: "integer" };
  for (const zodCheck of checks) {
    const { check, value, inclusive } = zodCheck._zod.def;
    if (!isSafeBigInt(value)) continue;
    if (check === "greater_than") schema[inclusive ? "minimum" : "exclusiveMinimum"] = Number(value);
    if (check === "less_than") schema[inclusive ? "maximum" : "exclusiveMaximum"] = Number(value);
  }
  return schema;
}

/** zod calls this for what it cannot describe. That includes a bigint, which `JSON` lacks but the SDK's `json` has. */
function describeUnrepresentable({ zodSchema, path, message }) {
  const { type, checks = [], defaultValue } = zodSchema._zod.def;
  if (type === "default" || type === "prefault") {
    return isSafeBigInt(defaultValue) ? { default: Number(defaultValue) } : {};
  }
  if (type === "bigint") return describeBigInt(checks);
  const field = path.filter((key) => key !== "properties").join(".");
  const location = field ? `, at \`${field}\`` : "";
  throw new TypeError(`${message}${location}; use a type that JSON has, such as z.string()`);
}

/** zod puts these limits on every integer, where they would only cost a model tokens. */
function removeSafeIntegerLimits({ jsonSchema }) {
  if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
}

const ZOD_OPTIONS = { unrepresentable: describeUnrepresentable, override: removeSafeIntegerLimits };

/** @param {"input" | "output"} side What the schema accepts, or what it gives. */
export function toJsonSchema(schema, side) {
  const standard = schema?.["~standard"];
  if (!standard) {
    if (schema?.constructor !== Object) throw new TypeError("a schema must be one of zod's, or a JSON Schema object");
    const hasSchemasAsFields = Object.values(schema).some((value) => value?.["~standard"]);
    if (hasSchemasAsFields) throw new TypeError("wrap these fields in z.object(…)");
    return schema;
  }
  if (!standard.jsonSchema) {
    throw new TypeError("this schema cannot give a JSON Schema; use zod 4.6 or later, and not zod/mini");
  }
  const libraryOptions = standard.vendor === "zod" ? ZOD_OPTIONS : undefined;
  const jsonSchema = { ...standard.jsonSchema[side]({ target: "draft-2020-12", libraryOptions }) };
  delete jsonSchema.$schema;
  return jsonSchema;
}

/** The JSON Schema of arguments or of a config. */
export function toObjectSchema(schema = /** @type {object} */ ({ type: "object", properties: {} })) {
  const jsonSchema = toJsonSchema(schema, "input");
  const type = jsonSchema.type ?? "object";
  if (type !== "object") throw new TypeError("this schema must describe an object, as z.object(…) does");
  return { type: "object", ...jsonSchema };
}
