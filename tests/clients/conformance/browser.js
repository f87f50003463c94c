#!/usr/bin/env node
// Stands in for $BROWSER: visits its argument and follows the redirects, but never leaves the machine.
const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];
const MAX_REDIRECTS = 10;

async function visit(url, redirects) {
  if (!LOOPBACK.includes(url.hostname)) throw new Error(`${url.origin} is not on this machine`);
  if (redirects > MAX_REDIRECTS) throw new Error("too many redirects");
  const response = await fetch(url, { redirect: "manual" });
  await response.arrayBuffer();
  const location = response.headers.get("location");
  if (location) await visit(new URL(location, url), redirects + 1);
}

await visit(new URL(process.argv[2]), 0);
