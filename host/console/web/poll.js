// Reads that are repeated, and the banner that shows while any of them fails.
import { el, onChange, put } from "./dom.js";

const RETRY_MS = 1500;
const failures = new Map();

const banner = onChange((message) => {
  put(document.getElementById("trouble"), message && el("p", {}, el("strong", {}, message), " ", el("span", {}, "Trying again…")));
});

function report(job, error) {
  if (error) failures.set(job, error.message);
  else failures.delete(job);
  banner([...failures.values()][0] ?? "");
}

/**
 * Gives `use` what `read` returns, until `signal` aborts: every `every` ms, or else once.
 * A failed read is tried again, so that the page recovers when the server does.
 */
export async function poll({ read, use, every, signal }) {
  const job = {};
  const forget = () => report(job);
  signal.addEventListener("abort", forget);
  while (!signal.aborted) {
    const { data, error } = await read().then((data) => ({ data }), (error) => ({ error }));
    if (signal.aborted) break;
    report(job, error);
    if (!error) use(data);
    if (!error && !every) break;
    await new Promise((resolve) => setTimeout(resolve, error ? RETRY_MS : every));
  }
  signal.removeEventListener("abort", forget);
}

/** Returns a function that gives a new signal and aborts the one before, so that only the latest read is shown. */
export function latest(outer) {
  let current;
  outer.addEventListener("abort", () => current?.abort());
  return () => {
    current?.abort();
    current = new AbortController();
    if (outer.aborted) current.abort();
    return current.signal;
  };
}
