// A synchronous export of this engine never runs its own queue of promise jobs, and JavaScript cannot make it.
// So the builder turns `async` functions into generators over the global `Promise`, which is this one.

let jobs = [];
/** The promises that were rejected and that nobody has asked about, each with its reason. */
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
export function takeUnhandledRejections() {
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
    this.#runExecutor(executor);
  }

  static resolve(value) {
    if (value instanceof QueuedPromise && value.constructor === this) return value;
    return new this((resolve) => resolve(value));
  }

  then(onFulfilled, onRejected) {
    unhandled.delete(this);
    return new QueuedPromise((resolve, reject) => {
      const react = ({ isFulfilled, value }) => {
        const handler = isFulfilled ? onFulfilled : onRejected;
        if (typeof handler === "function") {
          try {
            resolve(handler(value));
          } catch (error) {
            reject(error);
          }
        } else if (isFulfilled) {
          resolve(value);
        } else {
          reject(value);
        }
      };
      const outcome = this.#outcome;
      if (outcome) {
        queueMicrotask(() => react(outcome));
      } else {
        this.#reactions.push(react);
      }
    });
  }

  /** Takes the first outcome that `executor` gives. */
  #runExecutor(executor) {
    let isResolved = false;
    const resolve = (value) => {
      if (isResolved) return;
      isResolved = true;
      this.#resolve(value);
    };
    const reject = (reason) => {
      if (isResolved) return;
      isResolved = true;
      this.#settle({ isFulfilled: false, value: reason });
    };
    try {
      executor(resolve, reject);
    } catch (error) {
      reject(error);
    }
  }

  #resolve(value) {
    try {
      if (value === this) throw new TypeError("a promise cannot wait for itself");
      const isObject = Object(value) === value;
      const then = isObject ? value.then : undefined;
      if (typeof then === "function") {
        queueMicrotask(() => this.#runExecutor(then.bind(value)));
      } else {
        this.#settle({ isFulfilled: true, value });
      }
    } catch (error) {
      this.#settle({ isFulfilled: false, value: error });
    }
  }

  #settle(outcome) {
    this.#outcome = outcome;
    if (!outcome.isFulfilled && this.#reactions.length === 0) unhandled.set(this, outcome.value);
    for (const react of this.#reactions.splice(0)) {
      queueMicrotask(() => react(outcome));
    }
  }
}

// The engine defines `all`, `race`, `catch`, `finally` and the rest in terms of the constructor and `then`, so they
// can be inherited.
Object.setPrototypeOf(QueuedPromise, Promise);
Object.setPrototypeOf(QueuedPromise.prototype, Promise.prototype);
