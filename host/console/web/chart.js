// A time series as bars or lines, with axes. The pointer or the arrow keys read off a bucket.
import { el, put, svg } from "./dom.js";
import { clock } from "./format.js";

const HEIGHT = 156;
const MARGIN = { top: 10, right: 6, bottom: 24, left: 50 };
const LABEL_WIDTH = 64;

/** Round values from zero to at least `max`. */
function ticks(max, whole) {
  const rough = Math.max(max || 1, whole ? 3 : 0) / 3;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power;
  return Array.from({ length: Math.max(2, Math.ceil(max / step)) + 1 }, (_, index) => index * step);
}

function bars(values, { x, y, slot }, tone) {
  const width = Math.max(1, slot * 0.72);
  return values.map((value, index) => {
    const height = Math.max(1.5, y(0) - y(value));
    return value > 0 && svg("rect", { class: `bar ${tone}`, x: x(index) - width / 2, y: y(0) - height, width, height, rx: 1 });
  });
}

function line(values, { x, y }, tone) {
  // A bucket with no calls has no latency, so the line breaks there, and a lone bucket is a dot.
  const has = (index) => values[index] != null;
  const d = values.map((value, index) => (has(index) ? `${has(index - 1) ? "L" : "M"}${x(index)} ${y(value)}` : "")).join("");
  const dots = values.map((value, index) =>
    has(index) && !has(index - 1) && !has(index + 1) && svg("circle", { class: `dot ${tone}`, cx: x(index), cy: y(value), r: 2.5 }));
  return [d && svg("path", { class: `line ${tone}`, d }), ...dots];
}

function timeAxis(buckets, { x, slot }, width) {
  const minute = (index) => Math.floor(new Date(buckets[index].time) / 60_000);
  const starts = [...buckets.keys()].filter((index) => index > 0 && minute(index) !== minute(index - 1));
  const every = Math.ceil(LABEL_WIDTH / (slot * (starts[1] - starts[0]))) || 1;
  const base = HEIGHT - MARGIN.bottom;
  return starts.filter((index) => minute(index) % every === 0 && x(index) < width - 16).flatMap((index) => [
    svg("line", { class: "axis", x1: x(index), x2: x(index), y1: base, y2: base + 4 }),
    svg("text", { x: x(index), y: HEIGHT - 6, "text-anchor": "middle" }, clock(buckets[index].time, { seconds: false })),
  ]);
}

/** `series` is a list of `{key, tone, label?}`. Counts are drawn as bars, and anything else as lines. */
export function chart({ title, series, format, counts }) {
  const note = el("p.note");
  const image = svg("svg", { height: HEIGHT, role: "img", "aria-label": `${title} over time`, tabindex: 0 });
  const cursor = svg("line", { class: "cursor", y1: MARGIN.top, y2: HEIGHT - MARGIN.bottom });
  const legend = series.map(({ label, tone }) => label && el(`span.legend.${tone}`, {}, label));
  const node = el("figure.card.chart", {}, el("figcaption", {}, el("div.title", {}, el("h2", {}, title), legend), note), image);
  let buckets = [];
  let unit, scale, picked;

  function pick(index) {
    picked = index === undefined ? undefined : Math.max(0, Math.min(buckets.length - 1, index));
    const bucket = scale && buckets[picked];
    cursor.setAttribute("visibility", bucket ? "visible" : "hidden");
    if (!bucket) return put(note, unit);
    cursor.setAttribute("transform", `translate(${scale.x(picked)})`);
    const values = series.map(({ key, label = "" }) => `${label} ${bucket[key] == null ? "–" : format(bucket[key])}`.trim());
    put(note, `${clock(bucket.time)} · `, el("strong", {}, values.join(" · ")));
  }

  // Drawn at its real width: a scaled picture would scale its labels too.
  function draw() {
    const width = image.getBoundingClientRect().width;
    if (!width || !buckets.length) return;
    const levels = ticks(Math.max(...series.flatMap(({ key }) => buckets.map((bucket) => bucket[key] ?? 0))), counts);
    const slot = (width - MARGIN.left - MARGIN.right) / buckets.length;
    const x = (index) => MARGIN.left + (index + 0.5) * slot;
    const y = (value) => MARGIN.top + (1 - value / levels.at(-1)) * (HEIGHT - MARGIN.top - MARGIN.bottom);
    scale = { x, y, slot };
    put(image,
      levels.flatMap((level) => [
        svg("line", { class: level ? "rule" : "axis", x1: MARGIN.left, x2: width - MARGIN.right, y1: y(level), y2: y(level) }),
        svg("text", { x: MARGIN.left - 8, y: y(level) + 4, "text-anchor": "end" }, level ? format(level) : "0"),
      ]),
      timeAxis(buckets, scale, width),
      series.flatMap(({ key, tone }) => (counts ? bars : line)(buckets.map((bucket) => bucket[key]), scale, tone)),
      cursor);
    pick(picked);
  }

  node.addEventListener("pointermove", ({ clientX }) => scale && pick(Math.floor((clientX - image.getBoundingClientRect().left - MARGIN.left) / scale.slot)));
  node.addEventListener("pointerleave", () => pick());
  node.addEventListener("focusout", () => pick());
  node.addEventListener("keydown", ({ key }) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (by) pick((picked ?? buckets.length) + by);
  });
  new ResizeObserver(draw).observe(node);

  return {
    node,
    update(newBuckets, newUnit) {
      buckets = newBuckets;
      unit = newUnit;
      draw();
    },
  };
}
