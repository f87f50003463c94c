//! FairSemaphore a call's reports into notifications, whose `progress` has to rise each time.

use serde_json::{Value, json};
use toolcrib_core::Progress;

use crate::Revision;
use crate::wire::{encode, meta};

/// How far `progress` moves when a report does not move it.
const NUDGE: f64 = 1e-6;

#[derive(Default)]
pub(super) struct Notifier {
    done: Option<f64>,
    total: Option<f64>,
}

impl Notifier {
    pub fn notification(&mut self, progress: Progress, token: Value, revision: Revision) -> Option<Vec<u8>> {
        let (done, message, is_partial) = match progress {
            Progress::Advanced { done, total, message } => {
                self.total = total.filter(|total| total.is_finite());
                (
                    Some(done).filter(|done| done.is_finite()),
                    message.filter(|_| revision > Revision::V2024_11_05),
                    false,
                )
            }
            Progress::Partial(text) => (None, Some(text), true),
            _ => return None,
        };
        let nudged = self.done.map_or(0.0, |last| (last + NUDGE).max(last.next_up()).min(f64::MAX));
        let done = done.filter(|&done| self.done.is_none_or(|last| done > last)).unwrap_or(nudged);
        self.done = Some(done);

        let mut params = json!({meta::PROGRESS_TOKEN: token, "progress": done});
        self.total.into_iter().for_each(|total| params["total"] = total.into());
        message.into_iter().for_each(|message| params["message"] = message.into());
        if is_partial {
            params["_meta"] = json!({meta::PARTIAL: true});
        }
        Some(encode::notification("notifications/progress", &params))
    }
}
