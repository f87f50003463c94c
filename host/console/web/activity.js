// The Activity view: totals and charts of the last minutes, and the latest calls.
import { get } from "./api.js";
import { chart } from "./chart.js";
import { el, onChange, put } from "./dom.js";
import { clock, count, duration } from "./format.js";
import { visible } from "./json.js";
import { empty, heading, pill } from "./parts.js";
import { poll } from "./poll.js";

const TONES = { ok: "good", confirmation_required: "warn" };

function totals({ series, step_s }) {
  const sum = (key) => series.reduce((total, bucket) => total + bucket[key], 0);
  const [calls, errors] = [sum("calls"), sum("errors")];
  const peak = Math.max(...series.map((bucket) => bucket.p95_ms ?? -1));
  return [
    [`Calls in ${Math.round((series.length * step_s) / 60)} min`, count(calls)],
    ["Errors", count(errors)],
    ["Error rate", calls ? `${Number(((100 * errors) / calls).toFixed(1))}%` : "–"],
    ["Highest p95", peak < 0 ? "–" : duration(peak)],
  ];
}

function table(calls) {
  const tools = new Map(calls.map(({ id, tool }) => [id, tool]));
  const via = (parent) => el("span.via", {}, tools.has(parent) ? `from ${visible(tools.get(parent))}` : "nested");
  const row = ({ time, parent, caller, tool, outcome, duration_ms }) => el("tr", {},
    el("td.muted", {}, el("time", { datetime: time, title: new Date(time).toLocaleString() }, clock(time))),
    el("td.called", {}, el("code", {}, visible(tool)), parent != null && [" ", via(parent)]),
    el("td.caller", {}, visible(caller)),
    el("td", {}, pill(TONES[outcome] ?? "bad", outcome)),
    el("td.number", {}, duration(duration_ms)));
  const columns = [["th", "Time"], ["th", "Tool"], ["th", "Caller"], ["th", "Outcome"], ["th.number", "Duration"]];
  return el("table", { "aria-label": "Recent calls" },
    el("thead", {}, el("tr", {}, columns.map(([cell, name]) => el(cell, { scope: "col" }, name)))),
    el("tbody", {}, calls.map(row)));
}

export function activityView() {
  const rate = chart({ title: "Call rate", counts: true, format: count, series: [{ key: "calls", tone: "first" }] });
  const errors = chart({ title: "Errors", counts: true, format: count, series: [{ key: "errors", tone: "wrong" }] });
  const percentiles = [{ key: "p50_ms", tone: "first", label: "p50" }, { key: "p95_ms", tone: "second", label: "p95" }];
  const latency = chart({ title: "Latency", format: duration, series: percentiles });
  const figures = el("dl.card.totals");
  const recent = el("div.card.calls");
  const body = el("div.stack", { hidden: true },
    figures,
    el("div.charts", {}, rate.node, errors.node, latency.node),
    el("section", {}, el("h2.group", {}, "Recent calls"), recent));

  const drawTotals = onChange((all) => put(figures, all.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value)))));
  const drawCalls = onChange((calls) => {
    put(recent, calls.length ? table(calls) : empty("activity", "No calls yet", "Run one of the ", el("a", { href: "#/tools" }, "tools"), ", or connect a client."));
  });

  function use(data) {
    body.hidden = false;
    drawTotals(totals(data));
    drawCalls(data.calls);
    rate.update(data.series, `Calls per ${data.step_s} s`);
    errors.update(data.series, `Failed calls per ${data.step_s} s`);
    latency.update(data.series, "How long calls took");
  }

  return {
    title: "Activity",
    node: el("section.page", {}, heading("Activity", "What this server has been asked to do."), body),
    show: (signal) => poll({ signal, every: 2000, read: () => get("calls", {}, JSON.parse), use }),
  };
}
