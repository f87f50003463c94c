/** Gives `next(value)`. It waits only if `value` is a promise, so a synchronous tool never starts the event loop. */
export function andThen(value, next) {
  if (typeof value?.then === "function") return Promise.resolve(value).then(next);
  return next(value);
}
