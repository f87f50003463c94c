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

macro_rules! libraries {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../js/", $name, ".js")))),*] };
}

/// Each is the body of a function that takes `exports`, `require` and `native`.
const LIBRARIES: [(&str, &str); 11] =
    libraries!("buffer", "clone", "console", "crypto", "events", "faults", "globals", "intl", "json", "text", "url");

thread_local! {
    /// The number that JavaScript knows each started call by.
    static STARTED: RefCell<HashMap<Ticket, u32>> = RefCell::default();
}

/// Sets up the globals, and gives `require`.
pub fn install<'js>(ctx: &Ctx<'js>) -> Result<Function<'js>> {
    // QuickJS would seed it from the clock, so that runs which start together could agree.
    let random = RefCell::new(None);
    let seeded = || fastrand::Rng::with_seed(getrandom::u64().unwrap_or_default());
    let next = move || random.borrow_mut().get_or_insert_with(seeded).f64();
    ctx.globals().get::<_, Object>("Math")?.set("random", Func::from(next))?;

    // Its own clock would count from when the snapshot was taken.
    let (origin, performance) = (LazyCell::new(Instant::now), Object::new(ctx.clone())?);
    performance.set("now", Func::from(move || origin.elapsed().as_secs_f64() * 1e3))?;
    ctx.globals().set("performance", performance)?;

    let exports = Object::new(ctx.clone())?;
    compile(ctx.clone(), "globals".into())?.call::<_, ()>((
        exports.clone(),
        Func::from(compile),
        Func::from(natives),
    ))?;
    exports.get("require")
}

fn compile(ctx: Ctx<'_>, name: String) -> Result<Function<'_>> {
    let (_, source) = LIBRARIES.into_iter().find(|(known, _)| *known == name).ok_or(rquickjs::Error::Unknown)?;
    let mut options = EvalOptions::default();
    options.filename = Some(name);
    ctx.eval_with_options(format!("((exports, require, native) => {{{source}}})"), options)
}

fn natives<'js>(ctx: Ctx<'js>) -> Result<Object<'js>> {
    let native = Object::new(ctx)?;
    native.set("print", Func::from(print))?;
    native.set("start", Func::from(start))?;
    native.set("wait", Func::from(wait))?;
    native.set("lookUp", Func::from(look_up))?;
    native.set("url", Func::from(url))?;
    native.set("toUtf8", Func::from(|ctx: Ctx<'js>, text: String| TypedArray::new_copy(ctx, text)))?;
    native.set("fromUtf8", Func::from(from_utf8))?;
    native.set("randomBytes", Func::from(random_bytes))?;
    native.set("noModules", crate::wrap::NO_MODULES)?;
    Ok(native)
}

fn print(text: String, is_error: bool) {
    // The host stops a script that prints too much, and takes all else.
    let _ = if is_error { io::stderr().write_all(text.as_bytes()) } else { io::stdout().write_all(text.as_bytes()) };
}

/// With no `tool_id`, `json` is the steps of a chain.
fn start(ctx: Ctx<'_>, number: u32, tool_id: Option<String>, json: String) -> Result<()> {
    let json = RawValue::from_string(json).map_err(toolcrib_sdk::Error::from);
    let ticket = json.and_then(|json| tool_id.map_or_else(|| tools::start_chain(&json), |id| tools::start(&id, &json)));
    let ticket = ticket.map_err(|error| Exception::throw_type(&ctx, error.message()))?;
    STARTED.with_borrow_mut(|started| started.insert(ticket, number));
    Ok(())
}

/// Gives a call's `number` and outcome, or nothing once the time is up.
fn wait(ctx: Ctx<'_>, timeout_ms: Option<f64>) -> Result<Option<Object<'_>>> {
    let timeout = timeout_ms.map(|ms| Duration::try_from_secs_f64(ms / 1e3).unwrap_or_default());
    let Some((ticket, result)) = tools::wait::<Box<RawValue>>(timeout) else { return Ok(None) };
    let ended = outcome(ctx, result.as_ref().map(|json| json.get()))?;
    ended.set("number", STARTED.with_borrow_mut(|started| started.remove(&ticket)))?;
    Ok(Some(ended))
}

fn look_up(
    ctx: Ctx<'_>,
    what: String,
    Coerced(subject): Coerced<String>,
    Coerced(limit): Coerced<f64>,
) -> Result<Object<'_>> {
    let found = match what.as_str() {
        "search" => tools::search(&subject, limit as u32).map(Into::into),
        "namespaces" => tools::namespaces().map(Into::into),
        _ => tools::describe(&subject),
    };
    outcome(ctx, found.map(|found| found.to_string()).as_deref())
}

/// An object with either `value` or `error`, as JSON text.
fn outcome<'js>(ctx: Ctx<'js>, result: std::result::Result<&str, &toolcrib_sdk::Error>) -> Result<Object<'js>> {
    let outcome = Object::new(ctx)?;
    match result {
        Ok(json) => outcome.set("value", json)?,
        Err(it) => outcome
            .set("error", json!({"code": it.code(), "message": it.message(), "details": it.details()}).to_string())?,
    }
    Ok(outcome)
}

/// The parts of a URL, after one of them has been set. Nothing, if it does not parse.
fn url(ctx: Ctx<'_>, text: String, base: Option<String>, part: Option<String>, new: String) -> Result<Value<'_>> {
    let base = base.map(|base| Url::parse(&base)).transpose();
    let Ok(mut url) = base.and_then(|base| Url::options().base_url(base.as_ref()).parse(&text)) else {
        return Ok(Value::new_undefined(ctx));
    };
    // The standard has a value that does not fit leave the URL as it was.
    match part.as_deref() {
        Some("protocol") => _ = quirks::set_protocol(&mut url, &new),
        Some("username") => _ = quirks::set_username(&mut url, &new),
        Some("password") => _ = quirks::set_password(&mut url, &new),
        Some("host") => _ = quirks::set_host(&mut url, &new),
        Some("hostname") => _ = quirks::set_hostname(&mut url, &new),
        Some("port") => _ = quirks::set_port(&mut url, &new),
        Some("pathname") => quirks::set_pathname(&mut url, &new),
        Some("search") => quirks::set_search(&mut url, &new),
        Some("hash") => quirks::set_hash(&mut url, &new),
        _ => {}
    }
    let parts = json!({
        "href": quirks::href(&url), "origin": quirks::origin(&url), "protocol": quirks::protocol(&url),
        "username": quirks::username(&url), "password": quirks::password(&url), "host": quirks::host(&url),
        "hostname": quirks::hostname(&url), "port": quirks::port(&url), "pathname": quirks::pathname(&url),
        "search": quirks::search(&url), "hash": quirks::hash(&url),
    });
    ctx.json_parse(parts.to_string())
}

/// Nothing, if `is_strict` and the bytes are not UTF-8.
fn from_utf8(bytes: Vec<u8>, is_strict: bool) -> Option<String> {
    (!is_strict || str::from_utf8(&bytes).is_ok()).then(|| String::from_utf8_lossy(&bytes).into_owned())
}

fn random_bytes(ctx: Ctx<'_>, count: usize) -> Result<TypedArray<'_, u8>> {
    let mut bytes = vec![0; count];
    getrandom::fill(&mut bytes).map_err(|cause| Exception::throw_message(&ctx, &cause.to_string()))?;
    TypedArray::new_copy(ctx, bytes)
}
