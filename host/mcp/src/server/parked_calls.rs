//! Calls that wait for a client to retry their request with the answers to their questions.
//!
//! From 2026-07-28 a question is a result, and its answer comes with the same request made again. The
//! call that asked is parked meanwhile, so nothing in it runs twice. `requestState` is only a random
//! name for the call: there is nothing in it to tamper with, and it serves once.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;
use toolcrib_core::Caller;

use super::questions::ANSWER_TIMEOUT;
use super::running_call::RunningCall;
use crate::wire::{RpcError, random_id};

/// The most calls that wait for a client's answer.
const MAX_PARKED_CALLS: usize = 1024;
/// The most bytes in the requests of all the calls that wait.
const MAX_PARKED_BYTES: usize = 256 << 20;

/// Identifies a request and its caller. Only a request with the same fingerprint may resume a parked call.
#[derive(PartialEq)]
pub(super) struct RequestFingerprint {
    caller: Caller,
    hash: blake3::Hash,
    size: usize,
}

impl RequestFingerprint {
    pub fn new(caller: &Caller, request: &[u8]) -> Self {
        Self { caller: caller.clone(), hash: blake3::hash(request), size: request.len() }
    }
}

#[derive(Default)]
pub(super) struct ParkedCalls {
    calls: Arc<Mutex<CallsByState>>,
}

/// The keys are the calls' `requestState`.
type CallsByState = HashMap<String, ParkedCall>;

struct ParkedCall {
    call: RunningCall,
    fingerprint: RequestFingerprint,
    parked_at: Instant,
    _expiry_task: AbortOnDropHandle<()>,
}

impl ParkedCalls {
    /// Keeps `call` for [`ANSWER_TIMEOUT`], and returns its `requestState`. To make room, the caller that has the most
    /// gives up its oldest call.
    pub fn park(&self, call: RunningCall, fingerprint: RequestFingerprint) -> String {
        let state = random_id();
        // This list is declared before the guard, so that evicted calls are dropped after the lock is released.
        let mut evicted = Vec::new();
        let mut calls = self.calls.lock();
        while !has_room(&calls, fingerprint.size) {
            let Some(oldest) = next_to_evict(&calls) else { break };
            evicted.extend(calls.remove(&oldest));
        }

        let expiry_task = tokio::spawn(expire(Arc::downgrade(&self.calls), state.clone()));
        let parked = ParkedCall {
            call,
            fingerprint,
            parked_at: Instant::now(),
            _expiry_task: AbortOnDropHandle::new(expiry_task),
        };
        calls.insert(state.clone(), parked);
        state
    }

    /// Takes out the call that is parked under `state`, if `fingerprint` is that of the request which began it.
    pub fn take(&self, state: &str, fingerprint: &RequestFingerprint) -> Result<RunningCall, RpcError> {
        let mut calls = self.calls.lock();
        let is_same_request = calls.get(state).is_some_and(|parked| parked.fingerprint == *fingerprint);
        if is_same_request && let Some(parked) = calls.remove(state) {
            return Ok(parked.call);
        }
        Err(RpcError::invalid_params(
            "this `requestState` is not for this request, has been used, or has expired; start again without it",
        ))
    }
}

fn has_room(calls: &CallsByState, request_size: usize) -> bool {
    if calls.len() >= MAX_PARKED_CALLS {
        return false;
    }
    let parked_bytes: usize = calls.values().map(|parked| parked.fingerprint.size).sum();
    parked_bytes + request_size <= MAX_PARKED_BYTES
}

/// Finds the oldest call of the caller that takes the largest share of either limit.
fn next_to_evict(calls: &CallsByState) -> Option<String> {
    // A small call counts as this many bytes, so that one measure stands for both limits.
    const MIN_SHARE: usize = MAX_PARKED_BYTES / MAX_PARKED_CALLS;

    let mut shares = HashMap::<&Caller, usize>::new();
    for parked in calls.values() {
        *shares.entry(&parked.fingerprint.caller).or_default() += parked.fingerprint.size.max(MIN_SHARE);
    }
    let (state, _) =
        calls.iter().max_by_key(|(_, parked)| (shares[&parked.fingerprint.caller], Reverse(parked.parked_at)))?;
    Some(state.clone())
}

/// Drops the call that is parked under `state` once its client's time to answer is over.
async fn expire(calls: Weak<Mutex<CallsByState>>, state: String) {
    tokio::time::sleep(ANSWER_TIMEOUT).await;
    if let Some(calls) = calls.upgrade() {
        let _dropped_outside_the_lock = calls.lock().remove(&state);
    }
}
