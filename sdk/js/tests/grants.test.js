import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { fetch, files, plugin, storage, tools } from "../index.js";
import { TestHost } from "../testing.js";

const grant = (options) => new TestHost(plugin({ tools: {} }), options);

test("an update that is overtaken runs again", () => {
  grant();
  let isOvertaken = false;
  const next = storage.update("n", (n = 0n) => {
    if (!isOvertaken) {
      isOvertaken = true;
      storage.set("n", 2n ** 60n);
    }
    return n + 1n;
  });
  assert.deepEqual([next, storage.get("n"), storage.keys()], [2n ** 60n + 1n, next, ["n"]]);
  storage.delete("n");
  assert.equal(storage.get("n"), undefined);
});

test("files are reached through the innermost folder that is granted", (context) => {
  const path = mkdtempSync(join(tmpdir(), "toolcrib-"));
  context.after(() => rmSync(path, { recursive: true }));
  grant({
    files: [
      { path, mount: "/notes/drafts", write: true },
      { path, mount: "/notes" },
    ],
  });

  files.write("/notes/drafts/a.txt", "é");
  files.makeDirectory("/notes/drafts/b");
  assert.equal(files.readText("/notes/./b/../a.txt"), "é");
  assert.deepEqual(files.list("/notes"), [
    { name: "a.txt", isDirectory: false },
    { name: "b", isDirectory: true },
  ]);
  const details = { allow: { files: [{ path: "/notes", write: true }] } };
  assert.throws(() => files.remove("/notes/a.txt"), { code: "permission_denied", details });
  assert.throws(() => files.read("/notes-2/a.txt"), { code: "permission_denied" });
  assert.throws(() => files.read("/notes/c.txt"), { code: "execution_failed", message: /no such file/ });
  assert.throws(() => files.read("a.txt"), { code: "validation_input" });
});

test("a redirect to another origin takes no secret along", async () => {
  const seen = [];
  const redirects = { "/a": [307, "b"], "/b": [303, "https://other.example/c"] };
  grant({
    onRequest({ method, url, headers, body }) {
      seen.push([method, url, Object.keys(headers).join(), body.length]);
      const [status, location] = redirects[new URL(url).pathname] ?? [];
      return status ? { status, headers: { Location: location } } : { body: "9007199254740993" };
    },
  });
  const response = await fetch("https://api.example/a", {
    method: "post",
    headers: { "X-Key": "k", Accept: "*/*" },
    json: {},
  });
  assert.equal(await response.throwForStatus().json(), 9007199254740993n);
  assert.deepEqual(seen, [
    ["POST", "https://api.example/a", "x-key,accept,content-type", 2],
    ["POST", "https://api.example/b", "x-key,accept,content-type", 2],
    ["GET", "https://other.example/c", "accept", 0],
  ]);
});

test("redirects end, and a POST is not turned into a GET unasked", async () => {
  grant({ onRequest: () => ({ status: 302, headers: { location: "/" } }) });
  await assert.rejects(fetch("https://api.example/?key=k"), {
    message: "https://api.example still redirects after 10 redirects",
  });
  assert.equal((await fetch("https://api.example/", { method: "POST" })).status, 302);
  assert.equal((await fetch("https://api.example/", { redirect: "manual" })).status, 302);
});

test("a wrong URL and a wrong status have their codes", async () => {
  grant({ onRequest: () => ({ status: 429, body: "slow down" }) });
  for (const url of ["api.example", "ftp://api.example", "https://me@api.example"]) {
    await assert.rejects(fetch(url), { code: "validation_input" });
  }
  const response = await fetch("https://api.example/");
  assert.throws(() => response.throwForStatus(), { code: "rate_limited", message: /429: slow down/ });
});

test("other tools answer only if the test stands in for them", async () => {
  grant({ onCall: (id, args) => [id, args] });
  assert.deepEqual(await tools.call("a:b"), ["a:b", {}]);
  assert.throws(() => tools.search("a"), { code: "permission_denied", message: /onSearch/ });
});
