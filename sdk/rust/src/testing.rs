//! Testing a plugin natively, with `cargo test` and no host.
//!
//! A tool can be called as the function that it is. These functions also take it through JSON as a
//! caller would, and stand in for what the host provides. Each test's thread has its own stand-in,
//! whose [`storage`](crate::storage) starts empty.

use std::rc::Rc;

use serde_json::Value;

use crate::Result;
use crate::definition::Tool;
pub use crate::event::Event;
use crate::export::{ToolEntry, call_tool};
use crate::host::HOST;

/// Calls the tool `T` with JSON arguments, and gives its structured result.
pub fn call<T: Tool>(args: Value) -> Result<Value> {
    let result = call_tool(&[ToolEntry::of::<T>()], T::NAME, &args.to_string())?;
    Ok(serde_json::from_str::<Value>(&result)?["structuredContent"].take())
}

/// The MCP definition of the tool `T`.
pub fn definition<T: Tool>() -> Value {
    T::spec().into_definition(T::NAME)
}

/// Runs the examples of the tool `T`.
///
/// # Panics
///
/// If the tool has no example, or one fails or gives another `result` than it declares.
#[track_caller]
pub fn check_examples<T: Tool>() {
    let examples = T::spec().examples;
    assert!(!examples.is_empty(), "`{}` has no #[example]", T::NAME);
    for example in examples {
        let name = format!("the example {:?} of `{}`", example.title, T::NAME);
        let actual = match call::<T>(example.args) {
            Ok(actual) => actual,
            Err(error) => panic!("{name} failed: {}", error.message()),
        };
        if let Some(declared) = example.result {
            assert_eq!(actual, declared, "{name} gives another result");
        }
    }
}

/// Sets what [`config`](crate::config) reads. The config starts as `{}`.
pub fn set_config(config: Value) {
    HOST.with_borrow_mut(|host| host.config = Some(config.to_string()));
}

/// Has `answer` stand in for other tools. `answer` is given a tool's ID and the arguments.
pub fn on_call(answer: impl Fn(&str, Value) -> Result<Value> + 'static) {
    HOST.with_borrow_mut(|host| host.call_handler = Some(Rc::new(answer)));
}

/// Has `answer` stand in for the network. Each redirect is a request of its own.
#[cfg(feature = "http")]
pub fn on_request(answer: impl Fn(&crate::http::Request) -> Result<crate::http::Response> + 'static) {
    HOST.with_borrow_mut(|host| host.request_handler = Some(Rc::new(answer)));
}

/// Adds a folder to those that [`files::mounts`](crate::files::mounts) lists. Natively, nothing
/// keeps a plugin inside them.
pub fn mount(path: &str, is_writable: bool) {
    HOST.with_borrow_mut(|host| host.mounts.push((path.into(), is_writable)));
}

/// What tools have told the host since the last time that this was called.
pub fn take_events() -> Vec<Event> {
    HOST.with_borrow_mut(|host| std::mem::take(&mut host.events))
}
