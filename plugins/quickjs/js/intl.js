// `Intl` and the `toLocale…` methods, for en-US and UTC. What they cannot honour is an error, and never ignored.
const DIGITS = /^(numeric|2-digit)$/;

function refuse(what) {
  throw new RangeError(`${what} is not supported: there is only basic en-US here, in UTC; the tool time:convert has other zones`);
}

// Gives the options that are set. `known` has a pattern for each one that may be.
function checked(locales, options, known) {
  const [locale = "en"] = [locales ?? []].flat();
  if (!/^(en|en-US|default)$/i.test(locale)) refuse(`the locale ${locale}`);
  const given = Object.entries(options ?? {}).filter(([, value]) => value !== undefined);
  for (const [name, value] of given) if (!known[name]?.test(value)) refuse(`the option ${name}: ${value}`);
  return Object.fromEntries(given);
}

const CURRENCIES = { USD: "$", EUR: "€", GBP: "£", JPY: "¥", INR: "₹", CNY: "CN¥", CAD: "CA$", AUD: "A$", CHF: "CHF\u00a0" };
const NUMBER = {
  style: /^(decimal|percent|currency)$/,
  currency: new RegExp(`^(${Object.keys(CURRENCIES).join("|")})$`),
  minimumIntegerDigits: /^\d\d?$/,
  minimumFractionDigits: /^\d\d?$/,
  maximumFractionDigits: /^\d\d?$/,
  useGrouping: /^(true|false)$/,
};

// The digits of `size` × 10^`shift`, rounded as it is written: 1.005 is nearer to 1.01, though its double is not.
function scaled(size, shift) {
  const [, whole, fraction, exponent = 0] = /^(\d+)\.?(\d*)(?:e(.+))?$/.exec(size);
  const [digits, power] = [BigInt(whole + fraction), BigInt(shift + +exponent - fraction.length)];
  return `${power < 0 ? (digits + 5n * 10n ** (-power - 1n)) / 10n ** -power : digits * 10n ** power}`;
}

function NumberFormat(locales, options) {
  const { style, currency, useGrouping = true, ...digits } = checked(locales, options, NUMBER);
  if (style === "currency" && !currency) throw new TypeError("the style `currency` needs the option `currency`");
  const [before, after] = [style === "currency" ? CURRENCIES[currency] : "", style === "percent" ? "%" : ""];
  const usual = before && currency !== "JPY" ? 2 : 0;
  const least = +(digits.minimumFractionDigits ?? Math.min(usual, digits.maximumFractionDigits ?? usual));
  const most = +(digits.maximumFractionDigits ?? Math.max(least, before || after ? usual : 3));
  if (most < least) throw new RangeError("maximumFractionDigits is less than minimumFractionDigits");

  function unsigned(size) {
    if (size === "NaN" || size === "Infinity") return size.replace("Infinity", "∞");
    const all = scaled(size, most + (after ? 2 : 0)).padStart(most + +(digits.minimumIntegerDigits ?? 1), "0");
    const whole = all.slice(0, all.length - most);
    const fraction = all.slice(whole.length).replace(/0+$/, "").padEnd(least, "0");
    return (useGrouping ? whole.replace(/\B(?=(\d{3})+$)/g, ",") : whole) + (fraction && `.${fraction}`);
  }
  function format(value) {
    const number = typeof value === "bigint" ? value : +value;
    return (number < 0 || Object.is(number, -0) ? "-" : "") + before + unsigned(`${number}`.replace(/^-/, "")) + after;
  }
  return { format };
}

const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");
const MONTHS = "January February March April May June July August September October November December".split(" ");
const DAY = { year: "numeric", month: "numeric", day: "numeric" };
const TIME = { hour: "numeric", minute: "numeric", second: "numeric" };
const DATE_STYLES = {
  full: { ...DAY, month: "long", weekday: "long" },
  long: { ...DAY, month: "long" },
  medium: { ...DAY, month: "short" },
  short: { ...DAY, year: "2-digit" },
};
const TIME_STYLES = { long: { ...TIME, timeZoneName: "short" }, medium: TIME, short: { hour: "numeric", minute: "numeric" } };
const DATE = {
  weekday: /^(long|short)$/,
  year: DIGITS,
  month: /^(numeric|2-digit|long|short)$/,
  day: DIGITS,
  hour: DIGITS,
  minute: DIGITS,
  second: DIGITS,
  hour12: /^(true|false)$/,
  dateStyle: /^(full|long|medium|short)$/,
  timeStyle: /^(long|medium|short)$/,
  timeZone: /^(Etc\/)?(UTC|GMT)$/i,
  timeZoneName: /^short$/,
};

const join = (separator, ...parts) => parts.filter(Boolean).join(separator);
const numeral = (number, style) => style && (style === "2-digit" ? `0${number}`.slice(-2) : `${number}`);
const word = (name, style) => style && (style === "short" ? name.slice(0, 3) : name);

function dayOf(date, { weekday, year, month, day }) {
  if (!month && day && (year || weekday)) refuse("a day without its month");
  const [y, d] = [numeral(date.getUTCFullYear(), year), numeral(date.getUTCDate(), day)];
  const rest = DIGITS.test(month)
    ? join("/", numeral(date.getUTCMonth() + 1, month), d, y)
    : join(d ? ", " : " ", join(" ", word(MONTHS[date.getUTCMonth()], month), d), y);
  return join(", ", word(WEEKDAYS[date.getUTCDay()], weekday), rest);
}

function timeOf(date, { hour, minute, second, hour12 = true }) {
  if (second && !minute) refuse("a second without its minute");
  const hours = date.getUTCHours();
  const h = hour && (hour12 ? numeral(hours % 12 || 12, hour) : numeral(hours, "2-digit"));
  const clock = join(":", h, minute && numeral(date.getUTCMinutes(), "2-digit"), second && numeral(date.getUTCSeconds(), "2-digit"));
  return join(" ", clock, hour && hour12 && (hours < 12 ? "AM" : "PM"));
}

// Shows `usual` too, unless the options name one of the fields in `unless`.
function dateFormat(locales, options, usual, unless) {
  const given = checked(locales, options, DATE);
  const isChosen = given.dateStyle || given.timeStyle || Object.keys(given).some((name) => unless.test(name));
  const fields = { ...(isChosen ? {} : usual), ...DATE_STYLES[given.dateStyle], ...TIME_STYLES[given.timeStyle], ...given };
  function format(value = Date.now()) {
    const date = new Date(+value);
    if (isNaN(date)) throw new RangeError("Invalid time value");
    const [day, time] = [dayOf(date, fields), timeOf(date, fields)];
    const between = fields.month === "long" ? " at " : fields.month || fields.day || fields.year || fields.timeZoneName ? ", " : " ";
    return join(time ? " " : between, join(between, day, time), fields.timeZoneName && "UTC");
  }
  return { format, resolvedOptions: () => ({ ...fields, locale: "en-US", timeZone: "UTC" }) };
}

const ANY_FIELD = /^(weekday|year|month|day|hour|minute|second)$/;
function DateTimeFormat(locales, options) {
  return dateFormat(locales, options, DAY, ANY_FIELD);
}

// In the order in which they sort, which is before digits and letters.
const PUNCTUATION = "\t\n\r _-–—,;:!?.'‘’\"“”()[]{}@*/\\&#%`^+<=>|~$£€";
const LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d" };
const MAX_KEYS = 100_000;
const order = (a, b) => (a > b) - (a < b);
const weight = (c) => LETTERS[c] ?? (PUNCTUATION.includes(c) ? String.fromCharCode(PUNCTUATION.indexOf(c)) : c);

function collator(sensitivity, isNumeric) {
  // A sort asks for each string's keys many times.
  const known = new Map();
  function keys(text) {
    if (known.size >= MAX_KEYS) known.clear();
    const cased = (isNumeric ? text.replace(/0*(\d+)/g, (_, n) => `${n.length}`.padStart(3, "0") + n) : text).normalize("NFD");
    const accented = cased.toLowerCase();
    return known.set(text, [accented.replace(/[\u0300-\u036f]/g, "").replace(/[^a-z\d]/g, weight), accented, cased]).get(text);
  }
  return (left, right) => {
    const a = known.get(left) ?? keys(`${left}`);
    const b = known.get(right) ?? keys(`${right}`);
    if (a[0] !== b[0] || sensitivity === "base") return order(a[0], b[0]);
    return order(a[1], b[1]) || (sensitivity === "accent" ? 0 : order(b[2], a[2]));
  };
}

const COLLATION = { sensitivity: /^(base|accent|variant)$/, numeric: /^(true|false)$/, usage: /^sort$/ };
function Collator(locales, options) {
  const { sensitivity, numeric } = checked(locales, options, COLLATION);
  return { compare: collator(sensitivity, numeric) };
}

const collators = {};
const dateMethod = (usual, unless) => (date, locales, options) =>
  isNaN(date) ? "Invalid Date" : dateFormat(locales, options, usual, unless).format(date);
const dateAndTime = dateMethod({ ...DAY, ...TIME }, ANY_FIELD);

exports.Intl = { NumberFormat, DateTimeFormat, Collator };
// Each method takes its `this` first.
exports.toLocaleString = (it, locales, options) =>
  it instanceof Date ? dateAndTime(it, locales, options) : NumberFormat(locales, options).format(it);
exports.toLocaleDateString = dateMethod(DAY, /^(weekday|year|month|day)$/);
exports.toLocaleTimeString = dateMethod(TIME, /^(hour|minute|second)$/);
exports.localeCompare = (a, b, locales, options) =>
  (collators[options ? locales + JSON.stringify(options) : locales] ??= Collator(locales, options)).compare(a, b);

// QuickJS's own ignore their arguments. The engine loads this library for a script that names any of them.
const localize = ({ prototype }, name) => {
  const value = function (a, b, c) {
    "use strict";
    return exports[name](this, a, b, c);
  };
  Object.defineProperty(prototype, name, { value, writable: true, configurable: true });
};
for (const type of [Number, BigInt, Date]) localize(type, "toLocaleString");
localize(Date, "toLocaleDateString");
localize(Date, "toLocaleTimeString");
localize(String, "localeCompare");
