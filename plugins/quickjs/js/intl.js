// `Intl` and the `toLocale…` methods, for en-US and UTC. What they cannot honour is an error, and never ignored.

// In strict mode, a method of strings or numbers gets its `this` as a primitive.
"use strict";

const BOOLEAN = /^(true|false)$/;

function unsupported(feature) {
  return new RangeError(
    `${feature} is not supported: there is only basic en-US here, in UTC; the tool time:convert has other zones`,
  );
}

// Refuses any other locale than en-US, and any option that does not match its pattern in `allowedOptions`.
// Gives the options that are set.
function checkOptions(locales, options, allowedOptions) {
  // `locales` is one locale, a list of them, or nothing.
  const localeList = [locales ?? []].flat();
  const [locale = "en"] = localeList;
  if (!/^(en|en-US|default)$/i.test(locale)) throw unsupported(`the locale ${locale}`);

  const setOptions = Object.entries(options ?? {}).filter(([, value]) => value !== undefined);
  for (const [name, value] of setOptions) {
    if (!allowedOptions[name]?.test(value)) throw unsupported(`the option ${name}: ${value}`);
  }
  return Object.fromEntries(setOptions);
}

// ---- Numbers ----

const CURRENCY_SYMBOLS = {
  USD: "$",
  EUR: "€",
  GBP: "£",
  JPY: "¥",
  INR: "₹",
  CNY: "CN¥",
  CAD: "CA$",
  AUD: "A$",
  CHF: "CHF\u00a0",
};
const DIGIT_COUNT = /^\d\d?$/;
const NUMBER_OPTIONS = {
  style: /^(decimal|percent|currency)$/,
  currency: new RegExp(`^(${Object.keys(CURRENCY_SYMBOLS).join("|")})$`),
  minimumIntegerDigits: DIGIT_COUNT,
  minimumFractionDigits: DIGIT_COUNT,
  maximumFractionDigits: DIGIT_COUNT,
  useGrouping: BOOLEAN,
};
const CURRENCY_FRACTION_DIGITS = 2;
const DECIMAL_MAX_FRACTION_DIGITS = 3;
// A percentage is its number times ten to this power.
const PERCENT_POWER = 2;

// The digits of the integer that is nearest to `magnitude` × 10^`shift`.
// The magnitude is text, and is rounded as it is written: 1.005 is nearer to 1.01, though its double is not.
function scaleAndRound(magnitude, shift) {
  const [, whole, fraction, exponent = 0] = /^(\d+)\.?(\d*)(?:e(.+))?$/.exec(magnitude);
  const digits = BigInt(whole + fraction);
  const power = BigInt(shift + Number(exponent) - fraction.length);
  if (power >= 0) return `${digits * 10n ** power}`;
  const divisor = 10n ** -power;
  return `${(digits + divisor / 2n) / divisor}`;
}

function fractionDigitLimits({ style, currency, minimumFractionDigits, maximumFractionDigits }) {
  const defaultMin = style === "currency" && currency !== "JPY" ? CURRENCY_FRACTION_DIGITS : 0;
  const defaultMax = style === "currency" || style === "percent" ? defaultMin : DECIMAL_MAX_FRACTION_DIGITS;
  const min = Number(minimumFractionDigits ?? Math.min(defaultMin, maximumFractionDigits ?? defaultMin));
  const max = Number(maximumFractionDigits ?? Math.max(min, defaultMax));
  if (max < min) throw new RangeError("maximumFractionDigits is less than minimumFractionDigits");
  return { min, max };
}

function NumberFormat(locales, options) {
  const setOptions = checkOptions(locales, options, NUMBER_OPTIONS);
  const { style, currency, useGrouping = true, minimumIntegerDigits = 1 } = setOptions;
  if (style === "currency" && !currency) throw new TypeError("the style `currency` needs the option `currency`");
  const prefix = style === "currency" ? CURRENCY_SYMBOLS[currency] : "";
  const suffix = style === "percent" ? "%" : "";
  const fractionDigits = fractionDigitLimits(setOptions);
  const shift = style === "percent" ? fractionDigits.max + PERCENT_POWER : fractionDigits.max;

  function formatMagnitude(magnitude) {
    if (magnitude === "NaN") return "NaN";
    if (magnitude === "Infinity") return "∞";
    const digits = scaleAndRound(magnitude, shift).padStart(fractionDigits.max + Number(minimumIntegerDigits), "0");
    const whole = digits.slice(0, digits.length - fractionDigits.max);
    const fraction = digits.slice(whole.length).replace(/0+$/, "").padEnd(fractionDigits.min, "0");
    const grouped = useGrouping ? whole.replace(/\B(?=(\d{3})+$)/g, ",") : whole;
    return fraction ? `${grouped}.${fraction}` : grouped;
  }

  function format(value) {
    const number = typeof value === "bigint" ? value : +value;
    const sign = number < 0 || Object.is(number, -0) ? "-" : "";
    const magnitude = `${number}`.replace(/^-/, "");
    return sign + prefix + formatMagnitude(magnitude) + suffix;
  }

  return { format };
}

// ---- Dates ----

const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");
const MONTHS = "January February March April May June July August September October November December".split(" ");

const NUMERIC_DATE = { year: "numeric", month: "numeric", day: "numeric" };
const NUMERIC_TIME = { hour: "numeric", minute: "numeric", second: "numeric" };
const DATE_STYLES = {
  full: { ...NUMERIC_DATE, month: "long", weekday: "long" },
  long: { ...NUMERIC_DATE, month: "long" },
  medium: { ...NUMERIC_DATE, month: "short" },
  short: { ...NUMERIC_DATE, year: "2-digit" },
};
const TIME_STYLES = {
  long: { ...NUMERIC_TIME, timeZoneName: "short" },
  medium: NUMERIC_TIME,
  short: { hour: "numeric", minute: "numeric" },
};

const NUMERIC_STYLE = /^(numeric|2-digit)$/;
const DATE_OPTIONS = {
  weekday: /^(long|short)$/,
  year: NUMERIC_STYLE,
  month: /^(numeric|2-digit|long|short)$/,
  day: NUMERIC_STYLE,
  hour: NUMERIC_STYLE,
  minute: NUMERIC_STYLE,
  second: NUMERIC_STYLE,
  hour12: BOOLEAN,
  dateStyle: /^(full|long|medium|short)$/,
  timeStyle: /^(long|medium|short)$/,
  timeZone: /^(Etc\/)?(UTC|GMT)$/i,
  timeZoneName: /^short$/,
};

// Each way to format a date shows its default `fields`, unless the name of an option matches `replacedBy`.
const ANY_FIELD = /^(weekday|year|month|day|hour|minute|second)$/;
const DEFAULTS = {
  DateTimeFormat: { fields: NUMERIC_DATE, replacedBy: ANY_FIELD },
  toLocaleString: { fields: { ...NUMERIC_DATE, ...NUMERIC_TIME }, replacedBy: ANY_FIELD },
  toLocaleDateString: { fields: NUMERIC_DATE, replacedBy: /^(weekday|year|month|day)$/ },
  toLocaleTimeString: { fields: NUMERIC_TIME, replacedBy: /^(hour|minute|second)$/ },
};

function joinNonEmpty(separator, ...parts) {
  return parts.filter(Boolean).join(separator);
}

// A field that has no style is not shown.
function formatNumericField(number, style) {
  if (!style) return "";
  return style === "2-digit" ? `0${number}`.slice(-2) : `${number}`;
}

// A field that has no style is not shown.
function formatNamedField(name, style) {
  if (!style) return "";
  return style === "short" ? name.slice(0, 3) : name;
}

function formatDatePart(date, { weekday, year, month, day }) {
  if (!month && day && (year || weekday)) throw unsupported("a day without its month");
  const yearText = formatNumericField(date.getUTCFullYear(), year);
  const dayText = formatNumericField(date.getUTCDate(), day);
  let dateText;
  if (NUMERIC_STYLE.test(month)) {
    dateText = joinNonEmpty("/", formatNumericField(date.getUTCMonth() + 1, month), dayText, yearText);
  } else {
    const monthAndDay = joinNonEmpty(" ", formatNamedField(MONTHS[date.getUTCMonth()], month), dayText);
    dateText = joinNonEmpty(dayText ? ", " : " ", monthAndDay, yearText);
  }
  return joinNonEmpty(", ", formatNamedField(WEEKDAYS[date.getUTCDay()], weekday), dateText);
}

function formatTimePart(date, { hour, minute, second, hour12 = true }) {
  if (second && !minute) throw unsupported("a second without its minute");
  const hours = date.getUTCHours();
  let hourText = "";
  let dayPeriod = "";
  if (hour && hour12) {
    hourText = formatNumericField(hours % 12 || 12, hour);
    dayPeriod = hours < 12 ? "AM" : "PM";
  } else if (hour) {
    hourText = formatNumericField(hours, "2-digit");
  }
  const minuteText = minute ? formatNumericField(date.getUTCMinutes(), "2-digit") : "";
  const secondText = second ? formatNumericField(date.getUTCSeconds(), "2-digit") : "";
  return joinNonEmpty(" ", joinNonEmpty(":", hourText, minuteText, secondText), dayPeriod);
}

// What follows the date, before a time or a time zone.
function separatorAfterDate({ year, month, day, timeZoneName }) {
  if (month === "long") return " at ";
  if (month || day || year || timeZoneName) return ", ";
  return " ";
}

function createDateFormat(locales, options, defaults) {
  const setOptions = checkOptions(locales, options, DATE_OPTIONS);
  const { dateStyle, timeStyle } = setOptions;
  const choosesFields =
    dateStyle || timeStyle || Object.keys(setOptions).some((name) => defaults.replacedBy.test(name));
  const defaultFields = choosesFields ? {} : defaults.fields;
  const fields = { ...defaultFields, ...DATE_STYLES[dateStyle], ...TIME_STYLES[timeStyle], ...setOptions };
  const afterDate = separatorAfterDate(fields);

  function format(value = Date.now()) {
    const date = new Date(+value);
    if (isNaN(date)) throw new RangeError("Invalid time value");
    const dateText = formatDatePart(date, fields);
    const timeText = formatTimePart(date, fields);
    const zoneText = fields.timeZoneName ? "UTC" : "";
    const beforeZone = timeText ? " " : afterDate;
    return joinNonEmpty(beforeZone, joinNonEmpty(afterDate, dateText, timeText), zoneText);
  }

  return { format, resolvedOptions: () => ({ ...fields, locale: "en-US", timeZone: "UTC" }) };
}

function DateTimeFormat(locales, options) {
  return createDateFormat(locales, options, DEFAULTS.DateTimeFormat);
}

// ---- Sorting text ----

const COLLATOR_OPTIONS = { sensitivity: /^(base|accent|variant)$/, numeric: BOOLEAN, usage: /^sort$/ };
// Punctuation in the order in which it sorts, which is before digits and letters.
const PUNCTUATION = "\t\n\r _-–—,;:!?.'‘’\"“”()[]{}@*/\\&#%`^+<=>|~$£€";
// The letters that Unicode does not decompose, and what each sorts as.
const BASE_LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d" };
const COMBINING_ACCENTS = /[\u0300-\u036f]/g;
const MAX_CACHED_SORT_KEYS = 100_000;

function compareCodeUnits(left, right) {
  if (left === right) return 0;
  return left < right ? -1 : 1;
}

function toSortableCharacter(character) {
  if (BASE_LETTERS[character]) return BASE_LETTERS[character];
  const rank = PUNCTUATION.indexOf(character);
  return rank < 0 ? character : String.fromCharCode(rank);
}

// Puts each number's length before it, so that a longer number sorts after a shorter one.
function prefixNumbersWithLength(text) {
  return text.replace(/0*(\d+)/g, (_, digits) => `${digits.length}`.padStart(3, "0") + digits);
}

function Collator(locales, options) {
  const { sensitivity, numeric } = checkOptions(locales, options, COLLATOR_OPTIONS);
  // A sort asks for each string's keys many times.
  const cachedKeys = new Map();

  function createSortKeys(text) {
    if (cachedKeys.size >= MAX_CACHED_SORT_KEYS) cachedKeys.clear();
    const sortable = numeric ? prefixNumbersWithLength(text) : text;
    const withCase = sortable.normalize("NFD");
    const withAccents = withCase.toLowerCase();
    const base = withAccents.replace(COMBINING_ACCENTS, "").replace(/[^a-z\d]/g, toSortableCharacter);
    const keys = { base, withAccents, withCase };
    cachedKeys.set(text, keys);
    return keys;
  }

  const compare = (left, right) => {
    const leftKeys = cachedKeys.get(left) ?? createSortKeys(`${left}`);
    const rightKeys = cachedKeys.get(right) ?? createSortKeys(`${right}`);
    if (leftKeys.base !== rightKeys.base || sensitivity === "base") {
      return compareCodeUnits(leftKeys.base, rightKeys.base);
    }
    if (leftKeys.withAccents !== rightKeys.withAccents || sensitivity === "accent") {
      return compareCodeUnits(leftKeys.withAccents, rightKeys.withAccents);
    }
    // Lower case sorts first, which is the reverse of the code units' order.
    return compareCodeUnits(rightKeys.withCase, leftKeys.withCase);
  };

  return { compare };
}

exports.Intl = { NumberFormat, DateTimeFormat, Collator };

// ---- The methods of numbers, dates and strings ----

function formatDate(date, locales, options, defaults) {
  if (isNaN(date)) return "Invalid Date";
  return createDateFormat(locales, options, defaults).format(date);
}

const cachedCollators = {};

const methods = {
  toLocaleString(locales, options) {
    if (this instanceof Date) return formatDate(this, locales, options, DEFAULTS.toLocaleString);
    return NumberFormat(locales, options).format(this);
  },

  toLocaleDateString(locales, options) {
    return formatDate(this, locales, options, DEFAULTS.toLocaleDateString);
  },

  toLocaleTimeString(locales, options) {
    return formatDate(this, locales, options, DEFAULTS.toLocaleTimeString);
  },

  localeCompare(other, locales, options) {
    const cacheKey = options ? locales + JSON.stringify(options) : locales;
    cachedCollators[cacheKey] ??= Collator(locales, options);
    return cachedCollators[cacheKey].compare(this, other);
  },
};

// QuickJS's own methods ignore their arguments. The engine loads this library for a script that names any of them.
function replaceMethod(type, name) {
  Object.defineProperty(type.prototype, name, { value: methods[name], writable: true, configurable: true });
}

replaceMethod(Number, "toLocaleString");
replaceMethod(BigInt, "toLocaleString");
replaceMethod(Date, "toLocaleString");
replaceMethod(Date, "toLocaleDateString");
replaceMethod(Date, "toLocaleTimeString");
replaceMethod(String, "localeCompare");
