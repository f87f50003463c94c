//! A stand-in for the host, so that a plugin's logic runs in ordinary unit tests. Each thread, and
//! so each test, has its own.

use std::cell::RefCell;

use crate::testing::Event;

#[derive(Default)]
pub(crate) struct Host {
    pub config: Option<String>,
    pub events: Vec<Event>,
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

fn record(event: Event) {
    HOST.with_borrow_mut(|host| host.events.push(event));
}

/// Exports nothing, but uses what would be exported, so that it is checked and is not dead code.
#[doc(hidden)]
#[macro_export]
macro_rules! __export {
    ($interface:ident: $item:expr) => {
        let _ = $item;
    };
}
