//! Reads large HTTP answers a few at a time, and not while their client has earlier ones still to read. Many that are
//! read side by side would all be in memory before the first could be sent on.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};
use toolcrib_core::{Body, CallContext, EgressError};

/// An answer counts as large once this many bytes of it have been read.
const LARGE_BYTES: usize = 256 << 10;
const MAX_LARGE_AT_ONCE: usize = 4;
/// How long one answer may keep others waiting. An answer may be a stream that goes on for minutes.
const MAX_TURN: Duration = Duration::from_secs(1);

type FrameResult = Result<Frame<Bytes>, EgressError>;

/// Makes the large answers of one server take turns.
pub(super) struct LargeAnswerLimiter {
    turns: Arc<Semaphore>,
}

/// A body that waits for a turn once it has proved to be large.
struct LimitedBody {
    body: Body,
    context: CallContext,
    turns: Arc<Semaphore>,
    bytes_read: usize,
    has_waited: bool,
    turn: Option<Turn>,
}

struct Turn {
    _permit: OwnedSemaphorePermit,
    /// When the permit has to be given back.
    ends_at: Instant,
}

impl LargeAnswerLimiter {
    pub fn new() -> Self {
        Self { turns: Arc::new(Semaphore::new(MAX_LARGE_AT_ONCE)) }
    }

    /// Wraps `body`, which is the answer to the call of `context`.
    pub fn limit(&self, body: Body, context: CallContext) -> Body {
        let limited =
            LimitedBody { body, context, turns: self.turns.clone(), bytes_read: 0, has_waited: false, turn: None };
        let frames = stream::unfold(limited, |mut limited| async move {
            let frame = limited.next_frame().await?;
            Some((frame, limited))
        });
        StreamBody::new(futures_util::StreamExt::fuse(frames)).boxed_unsync()
    }
}

impl LimitedBody {
    async fn next_frame(&mut self) -> Option<FrameResult> {
        if self.bytes_read >= LARGE_BYTES && !self.has_waited {
            self.wait_for_turn().await;
        }
        let frame = self.read_frame().await?;
        if let Ok(frame) = &frame
            && let Some(data) = frame.data_ref()
        {
            self.bytes_read += data.len();
        }
        Some(frame)
    }

    /// Reads a frame, and gives the turn back if its time runs out meanwhile. Reading goes on without a turn then.
    async fn read_frame(&mut self) -> Option<FrameResult> {
        if let Some(turn) = &self.turn
            && let Ok(frame) = timeout_at(turn.ends_at, self.body.frame()).await
        {
            return frame;
        }
        self.turn = None;
        self.body.frame().await
    }

    async fn wait_for_turn(&mut self) {
        self.has_waited = true;
        loop {
            self.context.wait_for_client().await;
            let permit = self.turns.clone().acquire_owned().await.ok();
            // The client may have fallen behind again during the wait for the permit.
            if !self.context.is_client_behind() {
                self.turn = permit.map(|permit| Turn { _permit: permit, ends_at: Instant::now() + MAX_TURN });
                return;
            }
        }
    }
}
