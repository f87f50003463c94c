//! A stand-in for the host, so that a plugin's logic runs in ordinary unit tests. Each thread, and
//! so each test, has its own.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use serde_json::Value;

#[cfg(feature = "http")]
use crate::http::{Request, Response};
use crate::testing::Event;
use crate::{Error, Result};

type Tools = dyn Fn(&str, Value) -> Result<Value>;
#[cfg(feature = "http")]
type Web = dyn Fn(&Request) -> Result<Response>;

#[derive(Default)]
pub(crate) struct Host {
    pub config: Option<String>,
    pub events: Vec<Event>,
    pub mounts: Vec<(String, bool)>,
    pub tools: Option<Rc<Tools>>,
    #[cfg(feature = "http")]
    pub web: Option<Rc<Web>>,
    storage: BTreeMap<String, Vec<u8>>,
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
    if storage_get(key)?.as_deref() == expected { storage_set(key, value).map(|()| true) } else { Ok(false) }
}

pub(crate) fn storage_keys(prefix: &str, after: Option<&str>) -> Result<Vec<String>> {
    let is_wanted = |key: &&String| key.starts_with(prefix) && Some(key.as_str()) > after;
    Ok(HOST.with_borrow(|host| host.storage.keys().filter(is_wanted).cloned().collect()))
}

pub(crate) fn call_tool(tool_id: &str, args: &str) -> Result<String> {
    let tools = HOST.with_borrow(|host| host.tools.clone()).ok_or_else(|| absent("tools; see `testing::on_call`"))?;
    Ok(tools(tool_id, serde_json::from_str(args)?)?.to_string())
}

pub(crate) fn start(tool_id: &str, args: &str) -> u32 {
    finish(call_tool(tool_id, args))
}

pub(crate) fn start_chain(_steps: &str) -> u32 {
    finish(Err(absent("chains")))
}

fn finish(outcome: Result<String>) -> u32 {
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
    Err(absent("catalogue"))
}

pub(crate) fn describe_tool(_tool_id: &str) -> Result<String> {
    Err(absent("catalogue"))
}

pub(crate) fn namespaces() -> Result<Vec<String>> {
    Err(absent("catalogue"))
}

pub(crate) fn mounts() -> Vec<(String, bool)> {
    HOST.with_borrow(|host| host.mounts.clone())
}

#[cfg(feature = "http")]
pub(crate) fn send(request: &Request) -> Result<Response> {
    HOST.with_borrow(|host| host.web.clone()).ok_or_else(|| absent("network; see `testing::on_request`"))?(request)
}

/// As a host that has granted nothing would answer.
fn absent(what: &str) -> Error {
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
