import assert from "node:assert/strict";
import { test } from "node:test";

import { ExactNumber, json } from "../index.js";
import { forAll } from "./random.js";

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

function randomText(random) {
  return random.list(5, () => random.pick(PIECES)).join("");
}

/** An integer near a power of two, where rounding would show. */
function randomInteger(random) {
  const powerOfTwo = 2n ** BigInt(random.pick([4, 52, 53, 54, 63, 64, 100]));
  const offset = BigInt(random.below(7) - 3);
  const sign = random.pick([1n, -1n]);
  const value = (powerOfTwo + offset) * sign;
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

function randomValue(random, depth = 3) {
  const scalars = [
    randomInteger,
    randomText,
    () => (random.next() + 1) * 10 ** (random.below(60) - 30),
    () => random.pick([null, true, false]),
  ];
  const array = () => random.list(4, () => randomValue(random, depth - 1));
  const object = () => Object.fromEntries(random.list(4, () => [randomText(random), randomValue(random, depth - 1)]));
  const generate = random.pick(depth > 0 ? [...scalars, array, array, object, object] : scalars);
  return generate(random);
}

test("any value comes back as it was, with its keys in order", () => {
  forAll((random) => {
    const original = randomValue(random);
    const written = json.stringify(original);
    assert.deepEqual(json.parse(written), original);
    assert.equal(json.stringify(json.parse(written)), written);
  });
});

test("an integer is written as its digits, and read from them whatever the spacing", () => {
  forAll((random) => {
    const number = randomInteger(random);
    const space = random.pick(["", " ", "\n\t"]);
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
  forAll((random) => {
    const whole = json.stringify([randomInteger(random), randomValue(random, 2), 2n ** 60n]);
    const position = random.below(whole.length);
    const inserted = random.pick(["", "0", "-", ".", "e", '"', "\\", " "]);
    const removedCount = random.below(2);
    const damaged = whole.slice(0, position) + inserted + whole.slice(position + removedCount);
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
  const heldByDouble = [
    "1.50",
    "0.10000000000000001",
    "0.30000000000000004",
    "1e20",
    "5e-324",
    "0e999",
    "1.5000000000000000000",
  ];
  for (const held of heldByDouble) {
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
