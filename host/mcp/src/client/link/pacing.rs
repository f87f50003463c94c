//! Reads large HTTP answers a few at a time, and not while their client has earlier ones still to read. Many that are
//! read side by side would all be in memory before the first could be sent on.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};
use toolcrib_core::{Body, CallContext};

/// An answer counts as large once this much of it has been read.
const LARGE: usize = 256 << 10;
const MAX_LARGE_AT_ONCE: usize = 4;
/// How long one answer may keep others waiting. It may be a stream that goes on for minutes.
const MAX_TURN: Duration = Duration::from_secs(1);

/// For the answers of one server.
pub(super) struct Pacer(Arc<Semaphore>);

struct Reading {
    body: Body,
    context: CallContext,
    turns: Arc<Semaphore>,
    bytes: usize,
    has_waited: bool,
    /// With the time at which it has to be given back.
    turn: Option<(OwnedSemaphorePermit, Instant)>,
}

impl Pacer {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(MAX_LARGE_AT_ONCE)))
    }

    /// `body` is the answer to the call of `context`.
    pub fn pace(&self, body: Body, context: CallContext) -> Body {
        let reading = Reading { body, context, turns: self.0.clone(), bytes: 0, has_waited: false, turn: None };
        let frames = stream::unfold(reading, |mut reading| async {
            if reading.bytes >= LARGE && !reading.has_waited {
                reading.wait_for_turn().await;
            }
            let mut next = None;
            if let Some((_, end)) = &reading.turn {
                next = timeout_at(*end, reading.body.frame()).await.ok();
            }
            let frame = match next {
                Some(frame) => frame?,
                None => {
                    reading.turn = None;
                    reading.body.frame().await?
                }
            };
            if let Some(data) = frame.as_ref().ok().and_then(|frame| frame.data_ref()) {
                reading.bytes += data.len();
            }
            Some((frame, reading))
        });
        StreamBody::new(futures_util::StreamExt::fuse(frames)).boxed_unsync()
    }
}

impl Reading {
    async fn wait_for_turn(&mut self) {
        self.has_waited = true;
        loop {
            self.context.wait_for_client().await;
            let permit = self.turns.clone().acquire_owned().await.ok();
            if !self.context.is_client_behind() {
                self.turn = permit.map(|permit| (permit, Instant::now() + MAX_TURN));
                return;
            }
        }
    }
}
