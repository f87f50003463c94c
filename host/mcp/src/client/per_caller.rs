//! A process or a connection for each caller that has signed in.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::broadcast::{self, error::RecvError};
use toolcrib_core::{Caller, Notice, Result, ToolError};

use super::options::{ClientOptions, Instance};
use super::supervisor::Upstream;
use super::upstream_handle::UpstreamHandle;

/// The most callers that have a process or a connection of one server at once.
const MAX_CALLERS: usize = 256;
/// How long a caller's unused process or connection is kept, unless `idle_timeout` is set.
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_mins(30);

/// The upstreams of one server that each serve a single caller.
#[derive(Default)]
pub(super) struct CallerUpstreams {
    by_caller: Mutex<HashMap<Caller, UpstreamHandle>>,
}

impl CallerUpstreams {
    pub fn get(&self, caller: &Caller) -> Option<UpstreamHandle> {
        self.by_caller.lock().get(caller).cloned()
    }

    pub fn all(&self) -> Vec<UpstreamHandle> {
        self.by_caller.lock().values().cloned().collect()
    }

    /// The caller's own upstream. A new one takes its settings from `shared`.
    pub fn get_or_add(&self, caller: &Caller, shared: &Upstream) -> Result<UpstreamHandle> {
        let mut by_caller = self.by_caller.lock();
        if let Some(handle) = by_caller.get(caller) {
            return Ok(handle.clone());
        }
        if by_caller.len() >= MAX_CALLERS {
            by_caller.retain(|_, handle| handle.is_in_use());
        }
        if by_caller.len() >= MAX_CALLERS {
            let message = format!(
                "{} is running for {MAX_CALLERS} other callers; try again later, or have its `idle_timeout` lowered",
                shared.options
            );
            return Err(ToolError::limit("concurrency", message).before_start());
        }

        let handle = UpstreamHandle::new(options_for_one_caller(&shared.options));
        let caller_notices = handle.upstream.notifications.notices.subscribe();
        tokio::spawn(forward_list_changes(caller_notices, shared.notifications.notices.clone()));
        by_caller.insert(caller.clone(), handle.clone());
        Ok(handle)
    }
}

fn options_for_one_caller(shared: &ClientOptions) -> ClientOptions {
    let mut options = shared.clone();
    options.instance = Instance::Shared;
    options.is_for_one_caller = true;
    options.idle_timeout.get_or_insert(DEFAULT_IDLE_TIMEOUT);
    options
}

/// Passes on that a list has changed, and nothing that could be private to the caller. Ends with that caller's upstream.
async fn forward_list_changes(
    mut caller_notices: broadcast::Receiver<Notice>,
    shared_notices: broadcast::Sender<Notice>,
) {
    loop {
        match caller_notices.recv().await {
            Ok(notice @ Notice::Changed(_)) => {
                let _ = shared_notices.send(notice);
            }
            Ok(_) | Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => return,
        }
    }
}
