// What the SDK adds to QuickJS, held against Node's own.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";

import { toLocationTable } from "../builder/source-map.js";
import { findAuthorLocations } from "../component/locations.js";
import { QueuedPromise, runJobs, takeUnhandledRejections } from "../component/promise.js";
import * as text from "../component/text.js";
import * as url from "../component/url.js";
import { forAll } from "./random.js";

test("promises settle as Node's do, and in the same order", async () => {
  function script(Promise) {
    const seen = [];
    const watch = (name, promise) =>
      promise.then(
        (value) => seen.push([name, value]),
        (error) => seen.push([name, "!", error.name ?? error]),
      );
    const itself = Promise.resolve().then(() => itself);
    watch("itself", itself);
    watch(
      "chain",
      Promise.resolve(1)
        .then((n) => Promise.resolve(n + 1))
        .then(null),
    );
    const settledThrice = new Promise((resolve, reject) => {
      resolve(1);
      reject(2);
      resolve(3);
    });
    watch("first outcome", settledThrice);
    watch("thenable", Promise.resolve({ then: (resolve) => resolve(4) }));
    watch("throws", new Promise(() => null.x));
    watch(
      "catch",
      Promise.reject(5).catch((n) => n + 1),
    );
    watch(
      "finally",
      Promise.reject(7).finally(() => 8),
    );
    watch("all", Promise.all([1, Promise.resolve(2)]));
    watch("allSettled", Promise.allSettled([Promise.reject(1)]));
    watch("any", Promise.any([Promise.reject(1)]));
    watch("race", Promise.race([new Promise(() => {}), 9]));
    return seen;
  }
  const ours = script(QueuedPromise);
  const nodes = script(Promise);
  runJobs();
  await setImmediate();
  assert.deepEqual(ours, nodes);
  assert.deepEqual(takeUnhandledRejections(), []);
});

test("a rejection that nobody handles is noticed", () => {
  QueuedPromise.reject("lost").then(() => {});
  runJobs();
  assert.deepEqual(takeUnhandledRejections(), ["lost"]);
});

test("UTF-8 is read and written as Node does, valid or not", () => {
  const edges = [
    0x25, 0x41, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbb, 0xbf, 0xc0, 0xc2, 0xe0, 0xe2, 0xed, 0xef, 0xf0, 0xf4, 0xf5,
  ];
  forAll((random) => {
    const bytes = Uint8Array.from(random.list(12, () => random.pick(edges)));
    assert.equal(new text.TextDecoder().decode(bytes), new TextDecoder().decode(bytes));
    const string = random.list(6, () => random.pick(["%41", "é", "€", "\ud83d", "\ude00"])).join("");
    assert.deepEqual(new text.TextEncoder().encode(string), new TextEncoder().encode(string));
  });
});

test("URLs are resolved as Node does", () => {
  const base = "https://example.com/a/b?q=1#top";
  const references = [
    "",
    "c",
    "../../c/./d/..",
    "/é x?é='%20#`",
    "?r=a+b&s",
    "#f",
    "//Other.example:443",
    "HTTP://u:p@[::1]:81/",
    "mailto:a@b.example",
  ];
  const partNames = ["href", "origin", "host", "username", "password", "pathname", "search", "hash"];
  const parts = (parsed) => partNames.map((name) => parsed[name]);
  for (const reference of references) {
    assert.deepEqual(parts(new url.URL(reference, base)), parts(new URL(reference, base)));
  }
  for (const wrong of ["example.com", "https://", "https://a b/", "https://a:99999/", "http://[x]/"]) {
    assert.ok(!url.URL.canParse(wrong), wrong);
  }
});

test("changing a URL's parameters changes its query", () => {
  const change = (parsed) => {
    parsed.searchParams.set("a", "é &'");
    parsed.searchParams.append("c", parsed.searchParams.get("b"));
    parsed.searchParams.delete("b");
    return parsed.href;
  };
  const start = "https://example.com/?a=1&b=%E2%82%AC+%ff=&a=2";
  assert.equal(change(new url.URL(start)), change(new URL(start)));
});

test("a stack in the bundle becomes the author's lines alone", () => {
  const map = { sources: ["library.js", "src/plugin.ts"], mappings: "AAAA;ACgBA,UACA;ADjBA" };
  const table = toLocationTable(map, (file) => file.startsWith("src/"));
  const positions = ["3:1", "2:11", "2:10", "1:5"];
  const stack = positions.map((position) => `    at f (componentize-qjs:user.js:${position})`).join("\n");
  assert.deepEqual(findAuthorLocations(stack, table), ["src/plugin.ts:18", "src/plugin.ts:17"]);
});
