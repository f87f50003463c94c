//! A stand-in for the host, so that a plugin's logic runs in ordinary unit tests. Each thread, and
//! so each test, has its own.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use serde_json::Value;

use crate::event::Event;
#[cfg(feature = "http")]
use crate::http::{Request, Response};
use crate::{Error, Result};

/// Answers a call to another tool, given its ID and arguments.
type CallHandler = dyn Fn(&str, Value) -> Result<Value>;
#[cfg(feature = "http")]
type RequestHandler = dyn Fn(&Request) -> Result<Response>;

#[derive(Default)]
pub(crate) struct Host {
    pub config: Option<String>,
    pub events: Vec<Event>,
    /// The path of each granted folder, and whether the folder is writable.
    pub mounts: Vec<(String, bool)>,
    pub call_handler: Option<Rc<CallHandler>>,
    #[cfg(feature = "http")]
    pub request_handler: Option<Rc<RequestHandler>>,
    storage: BTreeMap<String, Vec<u8>>,
    /// The ticket and outcome of each started call that has not been waited for.
    finished: VecDeque<(u32, Result<String>)>,
    last_ticket: u32,
}

thread_local! {
    pub(crate) static HOST: RefCell<Host> = RefCell::default();
}

#[derive(Debug)]
pub(crate) enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

pub(crate) fn config() -> String {
    HOST.with_borrow(|host| host.config.clone()).unwrap_or_else(|| "{}".into())
}

pub(crate) fn log(level: Level, message: &str) {
    record(Event::Log { level: format!("{level:?}").to_lowercase(), message: message.into() });
}

pub(crate) fn report(done: f64, total: Option<f64>, message: Option<&str>) {
    record(Event::Progress { done, total, message: message.map(String::from) });
}

pub(crate) fn partial(text: &str) {
    record(Event::Partial(text.into()));
}

pub(crate) fn storage_get(key: &str) -> Result<Option<Vec<u8>>> {
    Ok(HOST.with_borrow(|host| host.storage.get(key).cloned()))
}

pub(crate) fn storage_set(key: &str, value: &[u8]) -> Result<()> {
    HOST.with_borrow_mut(|host| host.storage.insert(key.into(), value.into()));
    Ok(())
}

pub(crate) fn storage_delete(key: &str) -> Result<()> {
    HOST.with_borrow_mut(|host| host.storage.remove(key));
    Ok(())
}

pub(crate) fn storage_swap(key: &str, expected: Option<&[u8]>, value: &[u8]) -> Result<bool> {
    if storage_get(key)?.as_deref() != expected {
        return Ok(false);
    }
    storage_set(key, value)?;
    Ok(true)
}

pub(crate) fn storage_keys(prefix: &str, after: Option<&str>) -> Result<Vec<String>> {
    let mut keys = Vec::new();
    HOST.with_borrow(|host| {
        for key in host.storage.keys() {
            if key.starts_with(prefix) && after.is_none_or(|after| key.as_str() > after) {
                keys.push(key.clone());
            }
        }
    });
    Ok(keys)
}

pub(crate) fn call_tool(tool_id: &str, args: &str) -> Result<String> {
    // The handler is cloned out of `HOST`, so that it can use the host itself.
    let Some(handler) = HOST.with_borrow(|host| host.call_handler.clone()) else {
        return Err(not_available("tools; see `testing::on_call`"));
    };
    let result = handler(tool_id, serde_json::from_str(args)?)?;
    Ok(result.to_string())
}

pub(crate) fn start(tool_id: &str, args: &str) -> u32 {
    queue_outcome(call_tool(tool_id, args))
}

pub(crate) fn start_chain(_steps: &str) -> u32 {
    queue_outcome(Err(not_available("chains")))
}

/// Keeps the outcome of a started call for [`wait`], and gives its ticket. Natively a call ends as soon as it starts.
fn queue_outcome(outcome: Result<String>) -> u32 {
    HOST.with_borrow_mut(|host| {
        host.last_ticket += 1;
        host.finished.push_back((host.last_ticket, outcome));
        host.last_ticket
    })
}

pub(crate) fn wait(_timeout_ms: Option<u32>) -> Option<(u32, Result<String>)> {
    HOST.with_borrow_mut(|host| host.finished.pop_front())
}

pub(crate) fn search_tools(_query: &str, _limit: u32) -> Result<String> {
    Err(not_available("catalogue"))
}

pub(crate) fn describe_tool(_tool_id: &str) -> Result<String> {
    Err(not_available("catalogue"))
}

pub(crate) fn namespaces() -> Result<Vec<String>> {
    Err(not_available("catalogue"))
}

pub(crate) fn mounts() -> Vec<(String, bool)> {
    HOST.with_borrow(|host| host.mounts.clone())
}

#[cfg(feature = "http")]
pub(crate) fn send(request: &Request) -> Result<Response> {
    let Some(handler) = HOST.with_borrow(|host| host.request_handler.clone()) else {
        return Err(not_available("network; see `testing::on_request`"));
    };
    handler(request)
}

/// The error for what the stand-in lacks. Its code is that of a host that has granted nothing.
fn not_available(what: &str) -> Error {
    Error::new(format!("a native test has no {what}")).with_code("permission_denied")
}

fn record(event: Event) {
    HOST.with_borrow_mut(|host| host.events.push(event));
}

/// Exports nothing, but uses what would be exported, so that it is checked and is not dead code.
#[doc(hidden)]
#[macro_export]
macro_rules! __export {
    (backend: $backend:path) => {
        let _ = $crate::__private::list_backend_tools::<$backend>;
    };
    (executor: $executor:path) => {
        let _ = $crate::__private::execute::<$executor>;
    };
    ($interface:ident: $item:expr) => {
        let _ = $item;
    };
}
