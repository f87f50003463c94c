// A time series as bars or lines, with axes. The pointer or the arrow keys read off a bucket. Lengths are in pixels.
import { el, setChildren, svg } from "./dom.js";
import { formatTime } from "./format.js";

const HEIGHT = 156;
const MARGIN = { top: 10, right: 6, bottom: 24, left: 50 };
const BASELINE = HEIGHT - MARGIN.bottom;

const BAR_SHARE_OF_BUCKET = 0.72;
const MIN_BAR_WIDTH = 1;
const MIN_BAR_HEIGHT = 1.5;
const DOT_RADIUS = 2.5;

/** About how many steps the value axis has. */
const VALUE_STEPS = 3;
const MIN_VALUE_STEPS = 2;
const VALUE_LABEL_X = MARGIN.left - 8;
/** Lowers a value's label so that its middle is on its line. */
const VALUE_LABEL_DROP = 4;

const TICK_LENGTH = 4;
const TIME_LABEL_Y = HEIGHT - 6;
const TIME_LABEL_WIDTH = 64;
/** A time's label that is closer than this to the right edge would be cut off. */
const TIME_LABEL_CLEARANCE = 16;
const MS_PER_MINUTE = 60_000;

const STEPS_BY_KEY = { ArrowLeft: -1, ArrowRight: 1 };

/** Round values from zero to at least `max`. */
function valueTicks(max, { wholeNumbers }) {
  let range = max || 1;
  if (wholeNumbers) range = Math.max(range, VALUE_STEPS);
  const roughStep = range / VALUE_STEPS;
  const powerOfTen = 10 ** Math.floor(Math.log10(roughStep));
  const factor = [1, 2, 5, 10].find((candidate) => candidate * powerOfTen >= roughStep);
  const step = factor * powerOfTen;
  const stepCount = Math.max(MIN_VALUE_STEPS, Math.ceil(max / step));
  return Array.from({ length: stepCount + 1 }, (_, index) => index * step);
}

/** `x` places the middle of a bucket by its index, and `y` places a value. */
function createScale(width, bucketCount, topValue) {
  const bucketWidth = (width - MARGIN.left - MARGIN.right) / bucketCount;
  return {
    width,
    bucketWidth,
    x: (index) => MARGIN.left + (index + 0.5) * bucketWidth,
    y: (value) => MARGIN.top + (1 - value / topValue) * (BASELINE - MARGIN.top),
  };
}

function barShapes(values, { x, y, bucketWidth }, tone) {
  const width = Math.max(MIN_BAR_WIDTH, bucketWidth * BAR_SHARE_OF_BUCKET);
  const bars = [];
  for (const [index, value] of values.entries()) {
    if (!value) continue;
    const height = Math.max(MIN_BAR_HEIGHT, y(0) - y(value));
    bars.push(svg("rect", { class: `bar ${tone}`, x: x(index) - width / 2, y: y(0) - height, width, height, rx: 1 }));
  }
  return bars;
}

/** A bucket with no calls has no latency, so the line breaks there, and a lone bucket is a dot. */
function lineShapes(values, { x, y }, tone) {
  let pathData = "";
  const dots = [];
  for (const [index, value] of values.entries()) {
    if (value == null) continue;
    const hasPrevious = values[index - 1] != null;
    const hasNext = values[index + 1] != null;
    const command = hasPrevious ? "L" : "M";
    pathData += `${command}${x(index)} ${y(value)}`;
    if (!hasPrevious && !hasNext) {
      dots.push(svg("circle", { class: `dot ${tone}`, cx: x(index), cy: y(value), r: DOT_RADIUS }));
    }
  }
  if (!pathData) return [];
  return [svg("path", { class: `line ${tone}`, d: pathData }), ...dots];
}

function valueAxis(ticks, scale, format) {
  const left = MARGIN.left;
  const right = scale.width - MARGIN.right;
  return ticks.flatMap((tick) => {
    const y = scale.y(tick);
    return [
      svg("line", { class: tick ? "rule" : "axis", x1: left, x2: right, y1: y, y2: y }),
      svg("text", { x: VALUE_LABEL_X, y: y + VALUE_LABEL_DROP, "text-anchor": "end" }, tick ? format(tick) : "0"),
    ];
  });
}

/** Labels the buckets in which a minute starts, as many as fit. */
function timeAxis(buckets, scale) {
  const minutes = buckets.map((bucket) => Math.floor(new Date(bucket.time) / MS_PER_MINUTE));
  const minuteStarts = [...buckets.keys()].filter((index) => index > 0 && minutes[index] !== minutes[index - 1]);
  let minutesPerLabel = 1;
  if (minuteStarts.length >= 2) {
    const minuteWidth = scale.bucketWidth * (minuteStarts[1] - minuteStarts[0]);
    minutesPerLabel = Math.ceil(TIME_LABEL_WIDTH / minuteWidth) || 1;
  }

  const shapes = [];
  for (const index of minuteStarts) {
    const x = scale.x(index);
    if (minutes[index] % minutesPerLabel !== 0 || x >= scale.width - TIME_LABEL_CLEARANCE) continue;
    const label = formatTime(buckets[index].time, { seconds: false });
    shapes.push(svg("line", { class: "axis", x1: x, x2: x, y1: BASELINE, y2: BASELINE + TICK_LENGTH }));
    shapes.push(svg("text", { x, y: TIME_LABEL_Y, "text-anchor": "middle" }, label));
  }
  return shapes;
}

export class Chart {
  node;

  #kind;
  #series;
  #format;
  #image;
  #note = el("p.note");
  #cursor = svg("line", { class: "cursor", y1: MARGIN.top, y2: BASELINE });
  #buckets = [];
  /** What the note says while no bucket is selected. */
  #caption;
  /** The scale of the latest drawing, if there has been one. */
  #scale;
  #selectedIndex;

  /** `kind` is `bars`, for counts, or `lines`. `series` is a list of `{key, tone, label?}`. */
  constructor({ title, kind, series, format }) {
    this.#kind = kind;
    this.#series = series;
    this.#format = format;
    this.#image = svg("svg", { height: HEIGHT, role: "img", "aria-label": `${title} over time`, tabindex: 0 });
    const legend = series.map(({ label, tone }) => label && el(`span.legend.${tone}`, {}, label));
    this.node = el("figure.card.chart", {},
      el("figcaption", {}, el("div.title", {}, el("h2", {}, title), legend), this.#note),
      this.#image);

    this.node.addEventListener("pointermove", (event) => this.#onPointerMove(event));
    this.node.addEventListener("pointerleave", () => this.#select(undefined));
    this.node.addEventListener("focusout", () => this.#select(undefined));
    this.node.addEventListener("keydown", (event) => this.#onKeyDown(event));
    new ResizeObserver(() => this.#draw()).observe(this.node);
  }

  update(buckets, caption) {
    this.#buckets = buckets;
    this.#caption = caption;
    this.#draw();
  }

  #onPointerMove({ clientX }) {
    if (!this.#scale) return;
    const plotX = clientX - this.#image.getBoundingClientRect().left - MARGIN.left;
    this.#select(Math.floor(plotX / this.#scale.bucketWidth));
  }

  #onKeyDown({ key }) {
    const step = STEPS_BY_KEY[key];
    if (!step) return;
    const currentIndex = this.#selectedIndex ?? this.#buckets.length;
    this.#select(currentIndex + step);
  }

  /** Puts the cursor on the bucket that is nearest to `index`, or on none, and has the note say its values. */
  #select(index) {
    const lastIndex = this.#buckets.length - 1;
    this.#selectedIndex = index === undefined ? undefined : Math.max(0, Math.min(lastIndex, index));
    const bucket = this.#buckets[this.#selectedIndex];
    if (!this.#scale || !bucket) {
      this.#cursor.setAttribute("visibility", "hidden");
      setChildren(this.#note, this.#caption);
      return;
    }
    this.#cursor.setAttribute("visibility", "visible");
    this.#cursor.setAttribute("transform", `translate(${this.#scale.x(this.#selectedIndex)})`);
    const readings = this.#series.map(({ key, label }) => {
      const value = bucket[key] == null ? "–" : this.#format(bucket[key]);
      return label ? `${label} ${value}` : value;
    });
    setChildren(this.#note, `${formatTime(bucket.time)} · `, el("strong", {}, readings.join(" · ")));
  }

  /** The chart is drawn at its real width, since a scaled picture would scale its labels too. */
  #draw() {
    const buckets = this.#buckets;
    const { width } = this.#image.getBoundingClientRect();
    if (!width || buckets.length === 0) return;

    const hasBars = this.#kind === "bars";
    const allValues = this.#series.flatMap(({ key }) => buckets.map((bucket) => bucket[key] ?? 0));
    const ticks = valueTicks(Math.max(...allValues), { wholeNumbers: hasBars });
    const scale = createScale(width, buckets.length, ticks.at(-1));
    this.#scale = scale;
    const shapes = this.#series.flatMap(({ key, tone }) => {
      const values = buckets.map((bucket) => bucket[key]);
      return hasBars ? barShapes(values, scale, tone) : lineShapes(values, scale, tone);
    });
    setChildren(this.#image, valueAxis(ticks, scale, this.#format), timeAxis(buckets, scale), shapes, this.#cursor);
    this.#select(this.#selectedIndex);
  }
}
