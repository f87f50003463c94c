// The Activity view: totals and charts of the last minutes, and the latest calls.
import { get } from "./api.js";
import { Chart } from "./chart.js";
import { el, setChildren, skipUnchanged } from "./dom.js";
import { formatCount, formatDuration, formatTime } from "./format.js";
import { escapeInvisible } from "./json.js";
import { definition, emptyState, pageHeading, pill } from "./parts.js";
import { poll } from "./poll.js";

const POLL_INTERVAL_MS = 2000;
const NO_VALUE = "–";
const TONES_BY_OUTCOME = { ok: "good", confirmation_required: "warn" };

const RATE_CHART = { title: "Call rate", kind: "bars", format: formatCount, series: [{ key: "calls", tone: "first" }] };
const ERROR_CHART = { title: "Errors", kind: "bars", format: formatCount, series: [{ key: "errors", tone: "wrong" }] };
const LATENCY_CHART = {
  title: "Latency",
  kind: "lines",
  format: formatDuration,
  series: [
    { key: "p50_ms", tone: "first", label: "p50" },
    { key: "p95_ms", tone: "second", label: "p95" },
  ],
};

function sum(buckets, key) {
  return buckets.reduce((total, bucket) => total + bucket[key], 0);
}

function formatErrorRate(errors, calls) {
  if (!calls) return NO_VALUE;
  const percent = (100 * errors) / calls;
  return `${Number(percent.toFixed(1))}%`;
}

function formatHighestP95(buckets) {
  // A bucket with no calls has no latency.
  const latencies = buckets.map((bucket) => bucket.p95_ms).filter((ms) => ms != null);
  return latencies.length > 0 ? formatDuration(Math.max(...latencies)) : NO_VALUE;
}

function computeTotals({ series: buckets, step_s }) {
  const minutes = Math.round((buckets.length * step_s) / 60);
  const calls = sum(buckets, "calls");
  const errors = sum(buckets, "errors");
  return [
    { name: `Calls in ${minutes} min`, value: formatCount(calls) },
    { name: "Errors", value: formatCount(errors) },
    { name: "Error rate", value: formatErrorRate(errors, calls) },
    { name: "Highest p95", value: formatHighestP95(buckets) },
  ];
}

/** Says which call made a nested one, if that call is still in the list. */
function parentNote(parentId, toolsByCallId) {
  const text = toolsByCallId.has(parentId) ? `from ${escapeInvisible(toolsByCallId.get(parentId))}` : "nested";
  return el("span.via", {}, text);
}

function callRow({ time, parent, caller, tool, outcome, duration_ms }, toolsByCallId) {
  const timeNode = el("time", { datetime: time, title: new Date(time).toLocaleString() }, formatTime(time));
  const nesting = parent != null && [" ", parentNote(parent, toolsByCallId)];
  return el("tr", {},
    el("td.muted", {}, timeNode),
    el("td.called", {}, el("code", {}, escapeInvisible(tool)), nesting),
    el("td.caller", {}, escapeInvisible(caller)),
    el("td", {}, pill(TONES_BY_OUTCOME[outcome] ?? "bad", outcome)),
    el("td.number", {}, formatDuration(duration_ms)));
}

function callsTable(calls) {
  if (calls.length === 0) {
    const toolsLink = el("a", { href: "#/tools" }, "tools");
    return emptyState("activity", "No calls yet", "Run one of the ", toolsLink, ", or connect a client.");
  }
  const toolsByCallId = new Map(calls.map(({ id, tool }) => [id, tool]));
  const headerRow = el("tr", {},
    el("th", { scope: "col" }, "Time"),
    el("th", { scope: "col" }, "Tool"),
    el("th", { scope: "col" }, "Caller"),
    el("th", { scope: "col" }, "Outcome"),
    el("th.number", { scope: "col" }, "Duration"));
  const rows = calls.map((call) => callRow(call, toolsByCallId));
  return el("table", { "aria-label": "Recent calls" }, el("thead", {}, headerRow), el("tbody", {}, rows));
}

export function activityView() {
  const rateChart = new Chart(RATE_CHART);
  const errorChart = new Chart(ERROR_CHART);
  const latencyChart = new Chart(LATENCY_CHART);
  const totalsCard = el("dl.card.totals");
  const callsCard = el("div.card.calls");
  const body = el("div.stack", { hidden: true },
    totalsCard,
    el("div.charts", {}, rateChart.node, errorChart.node, latencyChart.node),
    el("section", {}, el("h2.group", {}, "Recent calls"), callsCard));

  const drawTotals = skipUnchanged((totals) => {
    const entries = totals.map(({ name, value }) => definition(name, value));
    setChildren(totalsCard, entries);
  });
  const drawCalls = skipUnchanged((calls) => setChildren(callsCard, callsTable(calls)));

  function draw(activity) {
    body.hidden = false;
    drawTotals(computeTotals(activity));
    drawCalls(activity.calls);
    rateChart.update(activity.series, `Calls per ${activity.step_s} s`);
    errorChart.update(activity.series, `Failed calls per ${activity.step_s} s`);
    latencyChart.update(activity.series, "How long calls took");
  }

  return {
    title: "Activity",
    node: el("section.page", {}, pageHeading("Activity", "What this server has been asked to do."), body),
    show(signal) {
      poll({ signal, intervalMs: POLL_INTERVAL_MS, read: () => get("calls", {}, JSON.parse), onData: draw });
    },
  };
}
