//! Turns a call's reports into `notifications/progress`, whose `progress` has to rise each time.

use serde_json::{Value, json};
use toolcrib_core::Progress;

use crate::wire::{Revision, encode, meta};

/// How far `progress` rises when a report does not raise it.
const MIN_INCREASE: f64 = 1e-6;

/// Encodes the reports of one call, in their order.
#[derive(Default)]
pub(super) struct ProgressEncoder {
    last_progress: Option<f64>,
    total: Option<f64>,
}

impl ProgressEncoder {
    /// Returns the notification for `report`, or `None` for a kind of report that clients are not sent.
    pub fn encode(&mut self, report: Progress, token: Value, revision: Revision) -> Option<Vec<u8>> {
        let params = self.params(report, token, revision)?;
        Some(encode::notification("notifications/progress", &params))
    }

    /// Returns the `params` of that notification.
    pub fn params(&mut self, report: Progress, token: Value, revision: Revision) -> Option<Value> {
        let params = match report {
            Progress::Advanced { done, total, message } => {
                self.total = total.filter(|total| total.is_finite());
                let mut params = self.next_params(token, Some(done));
                if let Some(message) = message
                    && revision > Revision::V2024_11_05
                {
                    params["message"] = message.into();
                }
                params
            }
            Progress::Partial(text) => {
                let mut params = self.next_params(token, None);
                params["message"] = text.into();
                params["_meta"] = json!({meta::PARTIAL: true});
                params
            }
            _ => return None,
        };
        Some(params)
    }

    /// Returns the fields that every notification has. `reported` is how much the call says that it has done.
    fn next_params(&mut self, token: Value, reported: Option<f64>) -> Value {
        let progress = self.next_progress(reported);
        self.last_progress = Some(progress);

        let mut params = json!({meta::PROGRESS_TOKEN: token, "progress": progress});
        if let Some(total) = self.total {
            params["total"] = total.into();
        }
        params
    }

    fn next_progress(&self, reported: Option<f64>) -> f64 {
        let reported = reported.filter(|done| done.is_finite());
        let Some(last) = self.last_progress else {
            return reported.unwrap_or(0.0);
        };
        match reported {
            Some(done) if done > last => done,
            // Adding so little leaves a large float as it was, which then goes to the next float up.
            _ => (last + MIN_INCREASE).max(last.next_up()).min(f64::MAX),
        }
    }
}
