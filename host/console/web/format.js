// Numbers and times, as a person reads them.

const SIGNIFICANT_DIGITS = 3;

export function formatCount(count) {
  return count.toLocaleString("en");
}

/** Gives "1 tool" or "2 tools". */
export function pluralize(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function roundToSignificant(number) {
  return Number(number.toPrecision(SIGNIFICANT_DIGITS));
}

export function formatDuration(ms) {
  if (ms >= 1000) return `${roundToSignificant(ms / 1000)} s`;
  if (ms < 1) return `${Number(ms.toFixed(3))} ms`;
  return `${roundToSignificant(ms)} ms`;
}

export function formatTime(time, { seconds = true } = {}) {
  return new Date(time).toLocaleTimeString("en-GB", { timeStyle: seconds ? "medium" : "short" });
}

export function formatTimeLeft(deadline) {
  const seconds = Math.max(0, Math.round((new Date(deadline) - Date.now()) / 1000));
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${minutes}:${String(seconds % 60).padStart(2, "0")}`;
}
