import assert from "node:assert/strict";
import { test } from "node:test";

import { ExactNumber, json } from "../index.js";
import { forAll } from "./chance.js";

const PIECES = [
  '"',
  "\\",
  "\\u0031",
  "9007199254740993",
  ":",
  ",",
  "[",
  "-",
  "é",
  "😀",
  "\n",
  "\0",
  "\u2028",
  "__proto__",
];

const text = (chance) => chance.list(5, () => chance.pick(PIECES)).join("");

/** Near a power of two, where rounding would show. */
function integer(chance) {
  const value =
    (2n ** BigInt(chance.pick([4, 52, 53, 54, 63, 64, 100])) + BigInt(chance.below(7) - 3)) * chance.pick([1n, -1n]);
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

function value(chance, depth = 3) {
  const scalars = [
    integer,
    text,
    () => (chance.next() + 1) * 10 ** (chance.below(60) - 30),
    () => chance.pick([null, true, false]),
  ];
  const array = () => chance.list(4, () => value(chance, depth - 1));
  const object = () => Object.fromEntries(chance.list(4, () => [text(chance), value(chance, depth - 1)]));
  return chance.pick(depth > 0 ? [...scalars, array, array, object, object] : scalars)(chance);
}

test("any value comes back as it was, with its keys in order", () => {
  forAll((chance) => {
    const original = value(chance);
    const written = json.stringify(original);
    assert.deepEqual(json.parse(written), original);
    assert.equal(json.stringify(json.parse(written)), written);
  });
});

test("an integer is written as its digits, and read from them whatever the spacing", () => {
  forAll((chance) => {
    const number = integer(chance);
    const space = chance.pick(["", " ", "\n\t"]);
    assert.equal(json.stringify(number), `${number}`);
    assert.deepEqual(json.parse(`${space}{"n":${space}${number}${space}}`), { n: number });
  });
});

test("it accepts and refuses the same texts as JSON.parse, and differs only by being exact", () => {
  const rounded = (item) => {
    if (typeof item === "bigint" || item instanceof ExactNumber) return Number(`${item}`);
    if (typeof item !== "object" || item === null) return item;
    return Object.entries(item).map(([key, member]) => [key, rounded(member)]);
  };
  const outcome = (read) => {
    try {
      return JSON.stringify(rounded(read()));
    } catch (error) {
      return error.name;
    }
  };
  forAll((chance) => {
    const whole = json.stringify([integer(chance), value(chance, 2), 2n ** 60n]);
    const at = chance.below(whole.length);
    const damaged =
      whole.slice(0, at) + chance.pick(["", "0", "-", ".", "e", '"', "\\", " "]) + whole.slice(at + chance.below(2));
    assert.equal(
      outcome(() => json.parse(damaged)),
      outcome(() => JSON.parse(damaged)),
      damaged,
    );
  });
});

test("what JSON lacks is written as the nearest thing that it has", () => {
  const cases = [
    [undefined, "null"],
    [{ a: undefined, b: [undefined] }, '{"b":[null]}'],
    [
      new Map([
        [2, "b"],
        [1, "a"],
      ]),
      '{"2":"b","1":"a"}',
    ],
    [[new Set([1]), Uint8Array.of(2)], "[[1],[2]]"],
    [new Date(0), '"1970-01-01T00:00:00.000Z"'],
    [[Object(1), Object("a"), Object(2n)], '[1,"a",2]'],
    [2 ** 64, "1.8446744073709552e+19"],
  ];
  for (const [given, written] of cases) assert.equal(json.stringify(given), written);
});

test("a cycle and a forgotten await are refused", () => {
  const cycle = [];
  cycle.push(cycle);
  assert.throws(() => json.stringify(cycle), /contains itself/);
  assert.throws(() => json.stringify([Promise.resolve()]), /await it/);
});

test("a decimal is a number if a double holds it, and otherwise keeps its digits", () => {
  for (const held of ["1.50", "0.10000000000000001", "0.30000000000000004", "1e20", "5e-324", "0e999", "1.5000000000000000000"]) {
    assert.equal(json.parse(held), Number(held));
  }
  for (const digits of ["0.1234567890123456789012", "1e400", "-1E-400", "9007199254740993.0", "3e-324"]) {
    assert.ok(json.parse(digits) instanceof ExactNumber, digits);
    assert.equal(json.stringify(json.parse(`{"a": [ ${digits}]}`)), `{"a":[${digits}]}`);
  }
});

test("an ExactNumber is rounded only on request", () => {
  const exact = new ExactNumber("0.1234567890123456789012");
  assert.equal(`${exact}`, "0.1234567890123456789012");
  assert.equal(exact.toNumber(), 0.12345678901234568);
  for (const use of [() => exact + 1, () => exact * 2, () => exact < 1]) assert.throws(use, /toNumber/);
  assert.throws(() => JSON.stringify(exact), /json\.stringify/);
  assert.throws(() => new ExactNumber("1,5"), TypeError);
});

test("what would be lost or changed is refused with its path", () => {
  const colliding = new Map().set(1, "a").set("1", "b");
  const values = [NaN, -Infinity, Object(NaN), new Date(NaN), () => {}, Symbol(), "\ud800", colliding];
  for (const value of [...values, new Map([[{}, 1]]), new WeakMap(), new ArrayBuffer(1), /a/, [1].values()]) {
    assert.throws(() => json.stringify({ first: [[1]], "a b": [0, { c: value }] }), /`value\["a b"\]\[1\]\.c` /);
  }
});
