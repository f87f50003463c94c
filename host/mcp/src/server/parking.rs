//! Questions for a client to which no request may be sent.
//!
//! From 2026-07-28 a question is a result, and its answer comes with the same request made again. The
//! call that asked is parked meanwhile, so nothing in it runs twice. `requestState` is only a random
//! name for it: there is nothing in it to tamper with, and it serves once.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio_util::task::AbortOnDropHandle;
use toolcrib_core::{Caller, JsonObject, Result, ToolError};

use super::exchange::Exchange;
use super::requester::ANSWER_LIMIT;
use crate::wire::{RpcError, unguessable};

/// The most calls that wait for a client's answer, and the most bytes in all their requests. The caller that has the
/// most gives up its oldest to make room.
const MAX_PARKED: usize = 1024;
const MAX_BYTES: usize = 256 << 20;

/// The open questions of one call.
#[derive(Default)]
pub(super) struct Inquest {
    state: Mutex<State>,
    pub asked: Notify,
}

#[derive(Default)]
struct State {
    open: Vec<Asking>,
    /// Answers that came before their questions, with a first request.
    early: JsonObject,
    lack: Option<RpcError>,
}

struct Asking {
    questions: JsonObject,
    answers: JsonObject,
    asker: oneshot::Sender<JsonObject>,
}

impl Inquest {
    pub async fn put(&self, questions: JsonObject) -> Result<JsonObject> {
        let (asker, answers) = oneshot::channel();
        self.state.lock().open.push(Asking { questions, answers: JsonObject::new(), asker });
        let early = std::mem::take(&mut self.state.lock().early);
        self.answer(early);
        self.asked.notify_one();
        answers.await.map_err(|_| ToolError::cancelled())
    }

    pub fn expect(&self, early: JsonObject) {
        self.state.lock().early = early;
    }

    /// What is still unanswered. Of two questions under one key, the later waits its turn.
    pub fn open(&self) -> JsonObject {
        let mut state = self.state.lock();
        state.open.retain(|asking| !asking.asker.is_closed());
        let mut open = JsonObject::new();
        state
            .open
            .iter()
            .flat_map(|asking| &asking.questions)
            .for_each(|(key, it)| _ = open.entry(key).or_insert_with(|| it.clone()));
        open
    }

    /// Answers under other keys are ignored.
    pub fn answer(&self, answers: JsonObject) {
        let mut state = self.state.lock();
        for (key, answer) in answers {
            if let Some(asking) = state.open.iter_mut().find(|asking| asking.questions.contains_key(&key)) {
                asking.questions.shift_remove(&key);
                asking.answers.insert(key, answer);
            }
        }
        state.open.extract_if(.., |asking| asking.questions.is_empty()).for_each(|it| _ = it.asker.send(it.answers));
    }

    /// A question could not be put, for want of a capability.
    pub fn note_lack(&self, error: RpcError) {
        self.state.lock().lack = Some(error);
    }

    pub fn lack(&self) -> Option<RpcError> {
        self.state.lock().lack.clone()
    }
}

/// Who may take a parked call up again, and with which request.
#[derive(PartialEq)]
pub(super) struct Claim {
    caller: Caller,
    request: blake3::Hash,
    bytes: usize,
}

impl Claim {
    pub fn new(caller: &Caller, request: &[u8]) -> Self {
        Self { caller: caller.clone(), request: blake3::hash(request), bytes: request.len() }
    }
}

#[derive(Default)]
pub(super) struct Parking(Arc<Mutex<HashMap<String, Parked>>>);

struct Parked {
    exchange: Exchange,
    claim: Claim,
    since: Instant,
    _expiry: AbortOnDropHandle<()>,
}

/// The oldest call of the caller that takes the largest share of either limit.
fn next_to_evict(parked: &HashMap<String, Parked>) -> Option<String> {
    let mut shares = HashMap::<&Caller, usize>::new();
    for call in parked.values() {
        *shares.entry(&call.claim.caller).or_default() += call.claim.bytes.max(MAX_BYTES / MAX_PARKED);
    }
    let (state, _) = parked.iter().max_by_key(|(_, call)| (shares[&call.claim.caller], Reverse(call.since)))?;
    Some(state.clone())
}

impl Parking {
    /// Gives the `requestState`.
    pub fn park(&self, exchange: Exchange, claim: Claim) -> String {
        let (state, mut evicted) = (unguessable(), Vec::new());
        let mut parked = self.0.lock();
        while (parked.len() >= MAX_PARKED
            || parked.values().map(|it| it.claim.bytes).sum::<usize>() + claim.bytes > MAX_BYTES)
            && let Some(oldest) = next_to_evict(&parked)
        {
            evicted.extend(parked.remove(&oldest));
        }
        let (all, own) = (Arc::downgrade(&self.0), state.clone());
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(ANSWER_LIMIT).await;
            let _dropped_outside_the_lock = all.upgrade().map(|all| all.lock().remove(&own));
        });
        parked.insert(
            state.clone(),
            Parked { exchange, claim, since: Instant::now(), _expiry: AbortOnDropHandle::new(expiry) },
        );
        state
    }

    pub fn take(&self, state: &str, claim: &Claim) -> Result<Exchange, RpcError> {
        let mut parked = self.0.lock();
        let is_own = parked.get(state).is_some_and(|it| it.claim == *claim);
        let unknown = || {
            RpcError::invalid_params(
                "this `requestState` is not for this request, has been used, or has expired; start again without it",
            )
        };
        is_own.then(|| parked.remove(state)).flatten().map(|it| it.exchange).ok_or_else(unknown)
    }
}
