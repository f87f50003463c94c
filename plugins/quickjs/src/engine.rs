//! Runs a script to its end: its own code, then promises, tool calls and timers.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use rquickjs::context::EvalOptions;
use rquickjs::promise::PromiseState;
use rquickjs::{Context, Ctx, Function, Object, Persistent, Promise, Runtime, Value};

use crate::{Fault, natives};

/// The part of the guest's stack that a script may use before it gets a `RangeError`.
const STACK: usize = 512 << 10;
/// What stack traces call the script.
const FILE: &str = "script";

/// Promises that were rejected while nothing was waiting for them, oldest first.
type Unhandled = Rc<RefCell<Vec<Persistent<Promise<'static>>>>>;

/// A context that no script has run in.
struct Engine {
    context: Context,
    require: Persistent<Function<'static>>,
    unhandled: Unhandled,
}

thread_local! {
    static PREPARED: RefCell<Option<Engine>> = const { RefCell::new(None) };
}

impl Engine {
    fn new() -> rquickjs::Result<Self> {
        let runtime = Runtime::new()?;
        runtime.set_max_stack_size(STACK);
        let (unhandled, context) = (track_rejections(&runtime), Context::full(&runtime)?);
        let require = context.with(|ctx| natives::install(&ctx).map(|require| Persistent::save(&ctx, require)))?;
        Ok(Self { context, require, unhandled })
    }
}

/// Does ahead of time what most scripts need. The host starts every instance from the memory that this leaves.
pub fn prepare() -> rquickjs::Result<()> {
    let engine = Engine::new()?;
    engine.context.with(|ctx| {
        let require = engine.require.clone().restore(&ctx)?;
        ["console", "events", "faults"].into_iter().try_for_each(|library| require.call::<_, ()>((library,)))
    })?;
    PREPARED.set(Some(engine));
    Ok(())
}

/// Gives the value of `function`, which [`wrap`](crate::wrap) made, as JSON.
pub fn run(function: String) -> Result<String, Fault> {
    // The instance ends with the run, so freeing the heap would only take time.
    let engine = ManuallyDrop::new(PREPARED.take().map_or_else(Engine::new, Ok).map_err(Fault::new)?);
    engine.context.with(|ctx| {
        let require = engine.require.clone().restore(&ctx).map_err(Fault::new)?;
        let notes = Object::new(ctx.clone()).map_err(Fault::new)?;
        let run = Run { ctx, require, notes, unhandled: engine.unhandled.clone() };
        run.evaluate(function).map_err(|error| run.explain(&error))
    })
}

fn track_rejections(runtime: &Runtime) -> Unhandled {
    let unhandled = Unhandled::default();
    let tracked = unhandled.clone();
    runtime.set_host_promise_rejection_tracker(Some(Box::new(move |ctx, promise, _reason, is_handled| {
        let Some(promise) = promise.into_promise().map(|it| Persistent::save(&ctx, it)) else { return };
        let mut tracked = tracked.borrow_mut();
        if !is_handled {
            tracked.push(promise);
        } else if let Some(at) = tracked.iter().rposition(|it| *it == promise) {
            tracked.remove(at);
        }
    })));
    unhandled
}

struct Run<'js> {
    ctx: Ctx<'js>,
    /// Loads one of the libraries. Once `events` is loaded, this has the property `turn`.
    require: Function<'js>,
    /// What the script's function is given.
    notes: Object<'js>,
    unhandled: Unhandled,
}

impl<'js> Run<'js> {
    fn evaluate(&self, function: String) -> rquickjs::Result<String> {
        // JavaScript rounds an integer of 16 digits or more, and `json` refuses what that leaves.
        let mut digit_runs = function.split(|it: char| !it.is_ascii_digit() && it != '_');
        if digit_runs.any(|run| run.len() >= 16) {
            self.library::<Function>("json", "noteLiterals")?.call::<_, ()>((function.as_str(),))?;
        }
        if function.contains("toLocale") || function.contains("localeCompare") {
            self.require.call::<_, ()>(("intl",))?;
        }
        let mut options = EvalOptions::default();
        (options.strict, options.filename) = (false, Some(FILE.into()));
        let main: Function = self.ctx.eval_with_options(function, options)?;
        let mut value = self.settle(main.call((self.notes.clone(),))?)?;
        if let Some(entry) = value.as_function() {
            value = self.settle(entry.call((self.ctx.globals().get::<_, Value>("tools")?,))?)?;
        }
        if let Some(out) = self.out() {
            self.settle(out)?;
        }
        while self.turn(Some(self.out().unwrap_or_else(|| value.clone())))? {}
        let value = self.settle(self.out().unwrap_or(value))?;

        let forgotten = self.unhandled.borrow().first().cloned();
        if let Some(rejected) = forgotten {
            self.notes.set("isForgotten", true)?;
            self.settle(rejected.restore(&self.ctx)?.into_value())?;
        }
        if value.is_undefined() {
            return Ok("null".into());
        }
        if value.is_int() || value.is_bool() {
            return self.ctx.json_stringify(value)?.map_or(Ok("null".into()), |json| json.to_string());
        }
        self.library::<Function>("json", "encode")?.call((value,))
    }

    /// `__out`, if the script has set it. Reading it throws until it is declared.
    fn out(&self) -> Option<Value<'js>> {
        let read: Function = self.notes.get("out").ok()?;
        read.call(()).map_err(|_| self.ctx.catch()).ok().filter(|out: &Value| !out.is_undefined())
    }

    /// Awaits `value`.
    fn settle(&self, value: Value<'js>) -> rquickjs::Result<Value<'js>> {
        let Some(promise) = value.as_promise() else { return Ok(value) };
        loop {
            self.run_jobs()?;
            if let Some(outcome) = promise.result() {
                return outcome;
            }
            if !self.turn(None)? && promise.state() == PromiseState::Pending {
                let why = "the code awaits a promise that never settles: no tool call or timer is left to settle it";
                return Err(rquickjs::Exception::throw_message(&self.ctx, why));
            }
        }
    }

    /// Waits for the next tool call or timer, and runs what follows from it. Says whether there was one.
    /// There is a `value` once the script's own code has ended.
    fn turn(&self, value: Option<Value<'js>>) -> rquickjs::Result<bool> {
        let Some(turn) = self.require.get::<_, Option<Function>>("turn")? else { return Ok(false) };
        let has_turned = turn.call((value.is_some(), value))?;
        self.run_jobs().map(|()| has_turned)
    }

    fn run_jobs(&self) -> rquickjs::Result<()> {
        self.ctx.drain_jobs().map_err(|_| rquickjs::Error::Exception)
    }

    fn library<T: rquickjs::FromJs<'js>>(&self, name: &str, export: &str) -> rquickjs::Result<T> {
        self.require.call::<_, Object>((name,))?.get(export)
    }

    fn explain(&self, error: &rquickjs::Error) -> Fault {
        if !error.is_exception() {
            return Fault::new(error);
        }
        let thrown = self.ctx.catch();
        let read = || {
            let explain: Function = self.library("faults", "explain")?;
            let facts: Object = explain.call((thrown, FILE, self.notes.clone()))?;
            let cause = facts.get::<_, Option<String>>("cause")?.and_then(|json| serde_json::from_str(&json).ok());
            rquickjs::Result::Ok(Fault {
                message: facts.get("message")?,
                line: facts.get("line")?,
                column: facts.get("column")?,
                cause,
            })
        };
        read().unwrap_or_else(|_| Fault::new("the code threw something that cannot be shown"))
    }
}
