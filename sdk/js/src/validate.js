// From JSON to the values that an author's schema describes.
import { andThen } from "./and-then.js";
import { invalidInput } from "./error.js";
import { exceedsDouble, toBigInt, toDouble } from "./number.js";

function valueAt(root, keys) {
  let value = root;
  for (const key of keys) {
    value = value?.[key];
  }
  return value;
}

/** Converts the number at `keys` in place to the `expected` kind, and says whether it did. */
function convertNumber(root, keys, expected, conversions) {
  const parent = valueAt(root, keys.slice(0, -1));
  const key = keys.at(-1);
  const converted = expected === "bigint" ? toBigInt(parent?.[key]) : toDouble(parent?.[key]);
  const conversion = JSON.stringify([expected, keys]);
  if (converted === undefined || conversions.has(conversion)) return false;
  parent[key] = converted;
  conversions.add(conversion);
  return true;
}

/**
 * JSON has one kind of number, and JavaScript three. Where zod's `issues` show that it wanted another kind, this
 * converts the number in place, and says whether there was any.
 * `conversions` has those that were made already, which keeps a union from changing a number back and forth.
 */
function convertNumbers(root, issues, conversions, baseKeys = []) {
  let isChanged = false;
  for (const { expected, errors: issuesByMember = [], path = [] } of issues) {
    const keys = [...baseKeys, ...path];
    // A union's issue has those of each of its members. The first member for which a number can be converted wins.
    for (const memberIssues of issuesByMember) {
      if (convertNumbers(root, memberIssues, conversions, keys)) {
        isChanged = true;
        break;
      }
    }
    if (expected !== "bigint" && expected !== "number") continue;
    if (convertNumber(root, keys, expected, conversions)) isChanged = true;
  }
  return isChanged;
}

/** In a Standard Schema's issue, each step of the path is a key, or an object that has one. */
function keysOf({ path = [] }) {
  return path.map((step) => step?.key ?? step);
}

/** The keys to a number that `issue` refuses for its digits, if there is one. */
function findLongNumber(root, issue, baseKeys = []) {
  const keys = [...baseKeys, ...keysOf(issue)];
  if (issue.expected === "number" && exceedsDouble(valueAt(root, keys))) return keys;
  // A union's issue has those of its members.
  for (const memberIssue of issue.errors?.flat() ?? []) {
    const found = findLongNumber(root, memberIssue, keys);
    if (found) return found;
  }
  return undefined;
}

function describeIssue(root, issue) {
  const longNumberKeys = findLongNumber(root, issue);
  const keys = longNumberKeys ?? keysOf(issue);
  const message = longNumberKeys ? "has more digits than a double holds" : issue.message;
  return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
}

/**
 * Gives what `schema` makes of `value`, or a promise of that. An error calls the value `subject`.
 * A plain JSON Schema has been checked by the host already. Only this function's own retries pass `conversions`.
 */
export function validate(schema, value, subject, conversions) {
  const standard = schema?.["~standard"];
  if (!standard) return value;
  return andThen(standard.validate(value), (outcome) => {
    if (!outcome.issues) return outcome.value;
    conversions ??= new Set();
    const hasConverted = convertNumbers(value, outcome.issues, conversions);
    if (hasConverted) return validate(schema, value, subject, conversions);
    const problems = outcome.issues.map((issue) => describeIssue(value, issue));
    throw invalidInput(`invalid ${subject}: ${problems.join("; ")}`);
  });
}

/**
 * zod compiles a schema when it is first used. If that is done while the plugin loads, it is in the snapshot and not
 * in each call. Only the compiling matters, so a sample that fails is ignored.
 */
export function warmUp(schema, samples = []) {
  for (const sample of [{}, ...samples]) {
    try {
      const outcome = validate(schema, sample, "sample");
      if (typeof outcome?.then === "function") outcome.then(undefined, () => {});
    } catch {
      continue;
    }
  }
}
