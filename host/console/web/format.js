// Numbers and times, as a person reads them.

export const count = (n) => n.toLocaleString("en");

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

const round = (n) => Number(n.toPrecision(3));

export function duration(ms) {
  if (ms >= 1000) return `${round(ms / 1000)} s`;
  return `${ms < 1 ? Number(ms.toFixed(3)) : round(ms)} ms`;
}

export function clock(time, { seconds = true } = {}) {
  return new Date(time).toLocaleTimeString("en-GB", { timeStyle: seconds ? "medium" : "short" });
}

export function timeLeft(time) {
  const seconds = Math.max(0, Math.round((new Date(time) - Date.now()) / 1000));
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${minutes}:${String(seconds % 60).padStart(2, "0")}`;
}
