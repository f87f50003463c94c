/** Gives `next(value)`, waiting only if `value` is a promise, so that a synchronous tool never starts the event loop. */
export const after = (value, next) =>
  typeof value?.then === "function" ? Promise.resolve(value).then(next) : next(value);
