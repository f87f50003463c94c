// A synchronous export of this engine never runs its own queue of promise jobs, and JavaScript cannot make it.
// So the builder turns `async` functions into generators over the global `Promise`, which is this one.

let jobs = [];
/** Promises that were rejected, and that nobody has asked about. */
const unhandled = new Map();

export function queueMicrotask(job) {
  jobs.push(job);
}

/** Runs the jobs that are waiting, and those that they add. */
export function runJobs() {
  while (jobs.length > 0) {
    const batch = jobs;
    jobs = [];
    for (const job of batch) job();
  }
}

/** The reasons for the rejections that have gone unhandled since this was last called. */
export function takeUnhandled() {
  if (unhandled.size === 0) return [];
  const reasons = [...unhandled.values()];
  unhandled.clear();
  return reasons;
}

export class QueuedPromise {
  /** @type {{isFulfilled: boolean, value: unknown} | undefined} */
  #outcome;
  #reactions = [];

  constructor(executor) {
    if (typeof executor !== "function") throw new TypeError("a promise needs a function");
    this.#follow(executor);
  }

  static resolve(value) {
    return value instanceof QueuedPromise && value.constructor === this ? value : new this((resolve) => resolve(value));
  }

  then(onFulfilled, onRejected) {
    unhandled.delete(this);
    return new QueuedPromise((resolve, reject) => {
      const react = ({ isFulfilled, value }) => {
        const handler = isFulfilled ? onFulfilled : onRejected;
        if (typeof handler !== "function") return (isFulfilled ? resolve : reject)(value);
        try {
          resolve(handler(value));
        } catch (error) {
          reject(error);
        }
      };
      const outcome = this.#outcome;
      if (outcome) queueMicrotask(() => react(outcome));
      else this.#reactions.push(react);
    });
  }

  /** Takes the first outcome that `executor` gives. */
  #follow(executor) {
    let isDecided = false;
    const once = (act) => (value) => {
      if (isDecided) return;
      isDecided = true;
      act(value);
    };
    const reject = once((reason) => this.#settle(false, reason));
    try {
      executor(
        once((value) => this.#resolve(value)),
        reject,
      );
    } catch (error) {
      reject(error);
    }
  }

  #resolve(value) {
    try {
      if (value === this) throw new TypeError("a promise cannot wait for itself");
      const then = Object(value) === value ? value.then : undefined;
      if (typeof then === "function") queueMicrotask(() => this.#follow(then.bind(value)));
      else this.#settle(true, value);
    } catch (error) {
      this.#settle(false, error);
    }
  }

  #settle(isFulfilled, value) {
    const outcome = (this.#outcome = { isFulfilled, value });
    if (!isFulfilled && this.#reactions.length === 0) unhandled.set(this, value);
    for (const react of this.#reactions.splice(0)) queueMicrotask(() => react(outcome));
  }
}

// `all`, `race`, `catch`, `finally` and the rest are defined in terms of the constructor and `then`, so the engine's serve.
Object.setPrototypeOf(QueuedPromise, Promise);
Object.setPrototypeOf(QueuedPromise.prototype, Promise.prototype);
