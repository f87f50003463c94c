//! Runs a script to its end: its own code, then promises, tool calls and timers.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use rquickjs::context::EvalOptions;
use rquickjs::promise::PromiseState;
use rquickjs::{Context, Ctx, Function, Object, Persistent, Promise, Runtime, Value};

use crate::error::{ErrorKind, ScriptError};
use crate::natives;

/// The part of the guest's stack that a script may use before it gets a `RangeError`.
const MAX_STACK_BYTES: usize = 512 << 10;
/// What stack traces call the script.
const SCRIPT_FILE_NAME: &str = "script";
/// JavaScript may round an integer that has this many digits, or more.
const UNSAFE_INTEGER_DIGITS: usize = 16;

/// Promises that were rejected while nothing was waiting for them, oldest first.
type UnhandledRejections = Rc<RefCell<Vec<Persistent<Promise<'static>>>>>;

/// A context that no script has run in.
struct Engine {
    context: Context,
    require: Persistent<Function<'static>>,
    unhandled: UnhandledRejections,
}

thread_local! {
    /// The engine that [`prepare`] has left in the snapshot.
    static PREPARED: RefCell<Option<Engine>> = const { RefCell::new(None) };
}

impl Engine {
    fn new() -> rquickjs::Result<Self> {
        let runtime = Runtime::new()?;
        runtime.set_max_stack_size(MAX_STACK_BYTES);
        let unhandled = track_rejections(&runtime);
        let context = Context::full(&runtime)?;
        let require = context.with(|ctx| natives::install(&ctx).map(|require| Persistent::save(&ctx, require)))?;
        Ok(Self { context, require, unhandled })
    }
}

/// Does ahead of time what most scripts need. The host starts every instance from the memory that this leaves.
pub fn prepare() -> rquickjs::Result<()> {
    let engine = Engine::new()?;
    engine.context.with(|ctx| -> rquickjs::Result<()> {
        let require = engine.require.clone().restore(&ctx)?;
        for library in ["console", "events", "faults"] {
            require.call::<_, ()>((library,))?;
        }
        Ok(())
    })?;
    PREPARED.set(Some(engine));
    Ok(())
}

/// Gives the value of `function`, which [`wrap`](crate::wrap) made, as JSON.
pub fn run(function: String) -> Result<String, ScriptError> {
    let engine = match PREPARED.take() {
        Some(engine) => engine,
        None => Engine::new().map_err(ScriptError::new)?,
    };
    // The instance ends with the run, so freeing the heap would only take time.
    let engine = ManuallyDrop::new(engine);
    engine.context.with(|ctx| {
        let require = engine.require.clone().restore(&ctx).map_err(ScriptError::new)?;
        let state = Object::new(ctx.clone()).map_err(ScriptError::new)?;
        let run = Run { ctx, require, state, unhandled: engine.unhandled.clone() };
        run.evaluate(function).map_err(|error| run.to_script_error(&error))
    })
}

fn track_rejections(runtime: &Runtime) -> UnhandledRejections {
    let unhandled = UnhandledRejections::default();
    let tracked = unhandled.clone();
    runtime.set_host_promise_rejection_tracker(Some(Box::new(move |ctx, promise, _reason, is_handled| {
        let Some(promise) = promise.into_promise() else { return };
        let promise = Persistent::save(&ctx, promise);
        let mut tracked = tracked.borrow_mut();
        if !is_handled {
            tracked.push(promise);
        } else if let Some(index) = tracked.iter().rposition(|rejected| *rejected == promise) {
            tracked.remove(index);
        }
    })));
    unhandled
}

/// One run of a script.
struct Run<'js> {
    ctx: Ctx<'js>,
    /// Loads one of the libraries. Once `events` is loaded, this has the property `turn`.
    require: Function<'js>,
    /// The object that the script's function is given as `__run`. Its properties are `out`, `line` and `isForgotten`.
    state: Object<'js>,
    unhandled: UnhandledRejections,
}

impl<'js> Run<'js> {
    /// Runs the script's function and what it leaves pending, and gives the script's value as JSON.
    fn evaluate(&self, function: String) -> rquickjs::Result<String> {
        self.load_libraries_for(&function)?;
        let value = self.call_script(function)?;
        let value = self.finish_event_loop(value)?;
        self.throw_unhandled_rejection()?;
        self.encode_json(value)
    }

    /// Loads the libraries that have to be ready before this script starts.
    fn load_libraries_for(&self, function: &str) -> rquickjs::Result<()> {
        // JavaScript rounds a long integer, and the library `json` refuses what that leaves.
        let mut digit_runs = function.split(|character: char| !character.is_ascii_digit() && character != '_');
        if digit_runs.any(|digits| digits.len() >= UNSAFE_INTEGER_DIGITS) {
            self.library_function("json", "noteLiterals")?.call::<_, ()>((function,))?;
        }
        if function.contains("toLocale") || function.contains("localeCompare") {
            self.require.call::<_, ()>(("intl",))?;
        }
        Ok(())
    }

    /// Runs the script's own code. If its value is a function, that is called with `tools`, and gives the value.
    fn call_script(&self, function: String) -> rquickjs::Result<Value<'js>> {
        let mut options = EvalOptions::default();
        options.strict = false;
        options.filename = Some(SCRIPT_FILE_NAME.into());
        let script: Function = self.ctx.eval_with_options(function, options)?;
        let value = self.await_value(script.call((self.state.clone(),))?)?;
        let Some(entry) = value.as_function() else { return Ok(value) };
        let tools: Value = self.ctx.globals().get("tools")?;
        self.await_value(entry.call((tools,))?)
    }

    /// Runs the tool calls and timers that are left. Gives `__out` if the script has set that, and else `returned`.
    fn finish_event_loop(&self, returned: Value<'js>) -> rquickjs::Result<Value<'js>> {
        if let Some(out) = self.read_out() {
            self.await_value(out)?;
        }
        loop {
            // Any callback may set `__out`, so it is read again each time.
            let value_so_far = self.read_out().unwrap_or_else(|| returned.clone());
            if !self.run_next_event(Some(value_so_far))? {
                break;
            }
        }
        self.await_value(self.read_out().unwrap_or(returned))
    }

    /// Fails with the oldest rejection that nothing has handled, if there is one.
    fn throw_unhandled_rejection(&self) -> rquickjs::Result<()> {
        let oldest = self.unhandled.borrow().first().cloned();
        if let Some(rejected) = oldest {
            self.state.set("isForgotten", true)?;
            self.await_value(rejected.restore(&self.ctx)?.into_value())?;
        }
        Ok(())
    }

    fn encode_json(&self, value: Value<'js>) -> rquickjs::Result<String> {
        if value.is_undefined() {
            return Ok("null".into());
        }
        // An integer or a boolean needs none of the checks of the library `json`.
        if value.is_int() || value.is_bool() {
            return match self.ctx.json_stringify(value)? {
                Some(json) => json.to_string(),
                None => Ok("null".into()),
            };
        }
        self.library_function("json", "encode")?.call((value,))
    }

    /// The variable `__out`, if the script has set it.
    fn read_out(&self) -> Option<Value<'js>> {
        let getter: Function = self.state.get("out").ok()?;
        let Ok(out) = getter.call::<_, Value>(()) else {
            // Reading `__out` throws until it is declared. Catching the exception clears it.
            self.ctx.catch();
            return None;
        };
        if out.is_undefined() { None } else { Some(out) }
    }

    /// Does what JavaScript's `await` does: runs the event loop until `value` settles, if it is a promise.
    fn await_value(&self, value: Value<'js>) -> rquickjs::Result<Value<'js>> {
        let Some(promise) = value.as_promise() else { return Ok(value) };
        loop {
            self.run_jobs()?;
            if let Some(outcome) = promise.result() {
                return outcome;
            }
            let had_event = self.run_next_event(None)?;
            if !had_event && promise.state() == PromiseState::Pending {
                let message =
                    "the code awaits a promise that never settles: no tool call or timer is left to settle it";
                return Err(rquickjs::Exception::throw_message(&self.ctx, message));
            }
        }
    }

    /// Waits for the next tool call or timer, and runs what follows from it. Says whether there was one.
    /// There is a `script_value` once the script's own code has ended.
    fn run_next_event(&self, script_value: Option<Value<'js>>) -> rquickjs::Result<bool> {
        let Some(turn) = self.require.get::<_, Option<Function>>("turn")? else { return Ok(false) };
        let has_script_ended = script_value.is_some();
        let had_event: bool = turn.call((has_script_ended, script_value))?;
        self.run_jobs()?;
        Ok(had_event)
    }

    /// Runs the callbacks of the promises that have settled.
    fn run_jobs(&self) -> rquickjs::Result<()> {
        self.ctx.drain_jobs().map_err(|_| rquickjs::Error::Exception)
    }

    fn library_function(&self, library: &str, name: &str) -> rquickjs::Result<Function<'js>> {
        let exports: Object = self.require.call((library,))?;
        exports.get(name)
    }

    fn to_script_error(&self, error: &rquickjs::Error) -> ScriptError {
        if !error.is_exception() {
            return ScriptError::new(error);
        }
        let thrown = self.ctx.catch();
        self.describe_exception(thrown)
            .unwrap_or_else(|_| ScriptError::new("the code threw something that cannot be shown"))
    }

    /// Has the library `faults` put what was thrown into words, and find where it was thrown.
    fn describe_exception(&self, thrown: Value<'js>) -> rquickjs::Result<ScriptError> {
        let explain = self.library_function("faults", "explain")?;
        let description: Object = explain.call((thrown, SCRIPT_FILE_NAME, self.state.clone()))?;
        let cause_json: Option<String> = description.get("cause")?;
        let message: String = description.get("message")?;
        Ok(ScriptError {
            kind: ErrorKind::from_exception_message(&message),
            message,
            line: description.get("line")?,
            column: description.get("column")?,
            cause: cause_json.and_then(|json| serde_json::from_str(&json).ok()),
        })
    }
}
