//! The libraries under `js/`, and what they need from outside JavaScript.

use std::cell::{LazyCell, RefCell};
use std::collections::HashMap;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use rquickjs::context::EvalOptions;
use rquickjs::prelude::{Coerced, Func};
use rquickjs::{Ctx, Exception, Function, Object, Result, TypedArray, Value};
use serde_json::json;
use serde_json::value::RawValue;
use toolcrib_sdk::tools::{self, Ticket};
use url::{Url, quirks};

use crate::error::NO_MODULES;

const MILLIS_PER_SECOND: f64 = 1000.0;

macro_rules! libraries {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../js/", $name, ".js")))),*] };
}

/// The name and source of each library. A source is the body of a function that takes `exports`, `require`
/// and `native`.
const LIBRARIES: [(&str, &str); 11] =
    libraries!("buffer", "clone", "console", "crypto", "events", "faults", "globals", "intl", "json", "text", "url");

thread_local! {
    /// The number that JavaScript knows each started call by.
    static CALL_NUMBERS: RefCell<HashMap<Ticket, u32>> = RefCell::default();
}

/// Sets up the globals, and gives `require`.
pub fn install<'js>(ctx: &Ctx<'js>) -> Result<Function<'js>> {
    replace_math_random(ctx)?;
    replace_performance(ctx)?;

    // The library `globals` defines `require`, so it is given the means to compile the others and to make `native`.
    let exports = Object::new(ctx.clone())?;
    let globals_library = compile_library(ctx.clone(), "globals".into())?;
    globals_library.call::<_, ()>((exports.clone(), Func::from(compile_library), Func::from(create_native_object)))?;
    exports.get("require")
}

/// QuickJS would seed `Math.random` from the clock, so that runs which start together could agree.
fn replace_math_random(ctx: &Ctx<'_>) -> Result<()> {
    // The generator is seeded at its first use, since a seed in the snapshot would be that of every run.
    let generator = RefCell::new(None);
    let random = move || generator.borrow_mut().get_or_insert_with(seed_generator).f64();
    let math: Object = ctx.globals().get("Math")?;
    math.set("random", Func::from(random))
}

fn seed_generator() -> fastrand::Rng {
    fastrand::Rng::with_seed(getrandom::u64().unwrap_or_default())
}

/// QuickJS's own `performance.now` would count from when the snapshot was taken.
fn replace_performance(ctx: &Ctx<'_>) -> Result<()> {
    let origin = LazyCell::new(Instant::now);
    let performance = Object::new(ctx.clone())?;
    performance.set("now", Func::from(move || origin.elapsed().as_secs_f64() * MILLIS_PER_SECOND))?;
    ctx.globals().set("performance", performance)
}

fn compile_library(ctx: Ctx<'_>, name: String) -> Result<Function<'_>> {
    let (_, source) = LIBRARIES.into_iter().find(|(known, _)| *known == name).ok_or(rquickjs::Error::Unknown)?;
    let mut options = EvalOptions::default();
    options.filename = Some(name);
    ctx.eval_with_options(format!("((exports, require, native) => {{{source}}})"), options)
}

/// Makes the object that the libraries know as `native`.
fn create_native_object<'js>(ctx: Ctx<'js>) -> Result<Object<'js>> {
    let native = Object::new(ctx)?;
    native.set("print", Func::from(print))?;
    native.set("start", Func::from(start_call))?;
    native.set("wait", Func::from(wait_for_call))?;
    native.set("lookUp", Func::from(look_up))?;
    native.set("url", Func::from(parse_url))?;
    native.set("toUtf8", Func::from(|ctx: Ctx<'js>, text: String| TypedArray::new_copy(ctx, text)))?;
    native.set("fromUtf8", Func::from(from_utf8))?;
    native.set("randomBytes", Func::from(random_bytes))?;
    native.set("noModules", NO_MODULES)?;
    Ok(native)
}

fn print(text: String, is_error: bool) {
    // The host stops a script that prints too much, and takes all else.
    let _ = if is_error { io::stderr().write_all(text.as_bytes()) } else { io::stdout().write_all(text.as_bytes()) };
}

/// Starts the call that JavaScript knows by `number`. With no `tool_id`, `json` is the steps of a chain.
fn start_call(ctx: Ctx<'_>, number: u32, tool_id: Option<String>, json: String) -> Result<()> {
    let ticket = start_tool_or_chain(tool_id, json).map_err(|error| Exception::throw_type(&ctx, error.message()))?;
    CALL_NUMBERS.with_borrow_mut(|numbers| numbers.insert(ticket, number));
    Ok(())
}

fn start_tool_or_chain(tool_id: Option<String>, json: String) -> toolcrib_sdk::Result<Ticket> {
    let json = RawValue::from_string(json)?;
    match tool_id {
        Some(tool_id) => tools::start(&tool_id, &json),
        None => tools::start_chain(&json),
    }
}

/// Gives a call's `number` and outcome, or nothing once the time is up.
fn wait_for_call(ctx: Ctx<'_>, timeout_ms: Option<f64>) -> Result<Option<Object<'_>>> {
    let timeout = timeout_ms.map(|millis| Duration::try_from_secs_f64(millis / MILLIS_PER_SECOND).unwrap_or_default());
    let Some((ticket, result)) = tools::wait::<Box<RawValue>>(timeout) else { return Ok(None) };
    let outcome = create_outcome(ctx, result.as_ref().map(|json| json.get()))?;
    let number = CALL_NUMBERS.with_borrow_mut(|numbers| numbers.remove(&ticket));
    outcome.set("number", number)?;
    Ok(Some(outcome))
}

/// Asks the catalogue. The `subject` is the query of a `search`, or the ID of the tool to `describe`.
fn look_up(
    ctx: Ctx<'_>,
    operation: String,
    Coerced(subject): Coerced<String>,
    Coerced(limit): Coerced<f64>,
) -> Result<Object<'_>> {
    let found = match operation.as_str() {
        "search" => tools::search(&subject, limit as u32).map(Into::into),
        "namespaces" => tools::namespaces().map(Into::into),
        _ => tools::describe(&subject),
    };
    let json = found.map(|found: serde_json::Value| found.to_string());
    create_outcome(ctx, json.as_deref())
}

/// An object with either `value` or `error`, as JSON text.
fn create_outcome<'js>(ctx: Ctx<'js>, result: std::result::Result<&str, &toolcrib_sdk::Error>) -> Result<Object<'js>> {
    let outcome = Object::new(ctx)?;
    match result {
        Ok(json) => outcome.set("value", json)?,
        Err(error) => {
            let json = json!({"code": error.code(), "message": error.message(), "details": error.details()});
            outcome.set("error", json.to_string())?;
        }
    }
    Ok(outcome)
}

/// Parses a URL, sets its `part` to `value` if a part is named, and gives all its parts. Gives `undefined` if the URL
/// or its base does not parse.
fn parse_url(
    ctx: Ctx<'_>,
    text: String,
    base: Option<String>,
    part: Option<String>,
    value: String,
) -> Result<Value<'_>> {
    let parsed = match base {
        Some(base) => Url::parse(&base).and_then(|base| base.join(&text)),
        None => Url::parse(&text),
    };
    let Ok(mut url) = parsed else {
        return Ok(Value::new_undefined(ctx));
    };
    if let Some(part) = part {
        set_url_part(&mut url, &part, &value);
    }
    let parts = json!({
        "href": quirks::href(&url),
        "origin": quirks::origin(&url),
        "protocol": quirks::protocol(&url),
        "username": quirks::username(&url),
        "password": quirks::password(&url),
        "host": quirks::host(&url),
        "hostname": quirks::hostname(&url),
        "port": quirks::port(&url),
        "pathname": quirks::pathname(&url),
        "search": quirks::search(&url),
        "hash": quirks::hash(&url),
    });
    ctx.json_parse(parts.to_string())
}

/// Failures are ignored, since the URL standard has a value that does not fit leave the URL as it was.
fn set_url_part(url: &mut Url, part: &str, value: &str) {
    match part {
        "protocol" => _ = quirks::set_protocol(url, value),
        "username" => _ = quirks::set_username(url, value),
        "password" => _ = quirks::set_password(url, value),
        "host" => _ = quirks::set_host(url, value),
        "hostname" => _ = quirks::set_hostname(url, value),
        "port" => _ = quirks::set_port(url, value),
        "pathname" => quirks::set_pathname(url, value),
        "search" => quirks::set_search(url, value),
        "hash" => quirks::set_hash(url, value),
        _ => {}
    }
}

/// Decodes UTF-8. Bytes that are not UTF-8 give nothing if `is_strict`, and are otherwise replaced.
fn from_utf8(bytes: Vec<u8>, is_strict: bool) -> Option<String> {
    if is_strict {
        return String::from_utf8(bytes).ok();
    }
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn random_bytes(ctx: Ctx<'_>, count: usize) -> Result<TypedArray<'_, u8>> {
    let mut bytes = vec![0; count];
    getrandom::fill(&mut bytes).map_err(|cause| Exception::throw_message(&ctx, &cause.to_string()))?;
    TypedArray::new_copy(ctx, bytes)
}
