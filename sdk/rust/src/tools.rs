//! The other tools in the catalogue: those that `allow.tools` names and that the plugin's own
//! caller may use.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Result, host, json};

const NANOS_PER_MILLI: u128 = 1_000_000;

/// Calls a tool, and gives its structured result.
pub fn call(tool_id: &str, args: impl Serialize) -> Result<Value> {
    parse_outcome(host::call_tool(tool_id, &json::write(&args)?))
}

/// Makes all the calls at the same time, and gives their outcomes in the order of the calls.
pub fn call_all<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Vec<Result<Value>> {
    let tickets: Vec<_> = calls.into_iter().map(|(tool_id, args)| host::start(tool_id, &args.to_string())).collect();
    let mut outcomes = HashMap::new();
    while outcomes.len() < tickets.len()
        && let Some((ticket, outcome)) = host::wait(None)
    {
        if tickets.contains(&ticket) {
            outcomes.insert(ticket, outcome);
        } else {
            PENDING_OUTCOMES.with_borrow_mut(|pending| pending.push_back((ticket, outcome)));
        }
    }
    tickets.iter().filter_map(|ticket| outcomes.remove(ticket)).map(parse_outcome).collect()
}

thread_local! {
    /// Started calls that ended while [`call_all`] was waiting for other calls. [`wait`] gives these first.
    static PENDING_OUTCOMES: RefCell<VecDeque<(u32, Result<String>)>> = RefCell::default();
}

/// Drops the outcomes that an earlier call in this instance never waited for.
pub(crate) fn clear_pending_outcomes() {
    PENDING_OUTCOMES.take();
}

/// Names a call that has been started, until [`wait`] gives its outcome.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket(u32);

/// Begins a call without waiting for it. One that is still running when the plugin returns is cancelled.
pub fn start(tool_id: &str, args: impl Serialize) -> Result<Ticket> {
    Ok(Ticket(host::start(tool_id, &json::write(&args)?)))
}

/// Begins a chain of calls. `steps` and the outcome are those of the meta-tool `run_chain`.
pub fn start_chain(steps: impl Serialize) -> Result<Ticket> {
    Ok(Ticket(host::start_chain(&json::write(&steps)?)))
}

/// Waits for any started call to end. Gives `None` after `timeout`, or at once if there is neither
/// a started call nor a timeout.
pub fn wait<T: DeserializeOwned>(timeout: Option<Duration>) -> Option<(Ticket, Result<T>)> {
    if let Some((ticket, outcome)) = PENDING_OUTCOMES.with_borrow_mut(VecDeque::pop_front) {
        return Some((Ticket(ticket), parse_outcome(outcome)));
    }
    let (ticket, outcome) = host::wait(timeout.map(round_up_to_millis))?;
    Some((Ticket(ticket), parse_outcome(outcome)))
}

fn round_up_to_millis(duration: Duration) -> u32 {
    let millis = duration.as_nanos().div_ceil(NANOS_PER_MILLI);
    u32::try_from(millis).unwrap_or(u32::MAX)
}

/// The best matches for `query`, each `{id, name, namespace, shortDescription, tags}`.
pub fn search(query: &str, limit: u32) -> Result<Vec<Value>> {
    Ok(serde_json::from_str(&host::search_tools(query, limit)?)?)
}

/// All that is known of a tool. Its MCP definition is under `tool`.
pub fn describe(tool_id: &str) -> Result<Value> {
    Ok(serde_json::from_str(&host::describe_tool(tool_id)?)?)
}

/// The namespaces that have tools, sorted.
pub fn namespaces() -> Result<Vec<String>> {
    host::namespaces()
}

fn parse_outcome<T: DeserializeOwned>(outcome: Result<String>) -> Result<T> {
    let result = outcome?;
    json::read(&result)
        .map_err(|cause| Error::new(format!("the call succeeded, but its result cannot be read: {cause}")))
}
