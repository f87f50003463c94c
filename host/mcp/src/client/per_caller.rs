//! A process or a connection for each caller that has signed in.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::broadcast::{self, error::RecvError};
use toolcrib_core::{Caller, Notice, Result, ToolError};

use super::supervisor::Upstream;
use super::{Client, ClientOptions, Instance};

/// The most callers that have a process or a connection of one server at once.
const MAX_CALLERS: usize = 256;
/// How long a caller's unused process or connection is kept, unless `idle_timeout` says.
const IDLE_TIMEOUT: Duration = Duration::from_mins(30);

#[derive(Default)]
pub(super) struct CallerClients(Mutex<HashMap<Caller, Client>>);

impl CallerClients {
    pub fn get(&self, caller: &Caller) -> Option<Client> {
        self.0.lock().get(caller).cloned()
    }

    pub fn all(&self) -> Vec<Client> {
        self.0.lock().values().cloned().collect()
    }

    /// The caller's own client of the server that is shared as `upstream`.
    pub fn get_or_add(&self, caller: &Caller, upstream: &Upstream) -> Result<Client> {
        let shared: &ClientOptions = &upstream.options;
        let mut clients = self.0.lock();
        if let Some(client) = clients.get(caller) {
            return Ok(client.clone());
        }
        if clients.len() >= MAX_CALLERS {
            clients.retain(|_, client| client.is_in_use());
        }
        if clients.len() >= MAX_CALLERS {
            let message = format!(
                "{shared} is running for {MAX_CALLERS} other callers; try again later, or have its `idle_timeout` lowered"
            );
            return Err(ToolError::limit("concurrency", message).before_start());
        }
        let mut options = shared.clone();
        options.instance = Instance::Shared;
        options.is_for_one_caller = true;
        options.idle_timeout.get_or_insert(IDLE_TIMEOUT);
        let client = Client::new(options);
        tokio::spawn(forward_changes(client.upstream.notices.subscribe(), upstream.notices.clone()));
        clients.insert(caller.clone(), client.clone());
        Ok(client)
    }
}

/// Passes on that a list has changed, and nothing that could be the caller's own. It ends with that caller's client.
async fn forward_changes(mut own: broadcast::Receiver<Notice>, shared: broadcast::Sender<Notice>) {
    loop {
        match own.recv().await {
            Ok(notice @ Notice::Changed(_)) => drop(shared.send(notice)),
            Ok(_) | Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => return,
        }
    }
}
