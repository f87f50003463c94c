//! Many clients.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use toolcrib_core::Result;

use super::Client;

/// Runs clients by name. None of them ever waits for another. Clones share them.
#[derive(Clone, Default)]
pub struct Manager(Arc<Mutex<BTreeMap<String, Client>>>);

impl Manager {
    /// Adds `client`, and lets go of any other of its name.
    pub fn insert(&self, client: Client) {
        self.0.lock().insert(client.name().into(), client);
    }

    /// Lets go of a client. Its connection ends once nothing else holds it.
    pub fn remove(&self, name: &str) -> Option<Client> {
        self.0.lock().remove(name)
    }

    /// The client of that name.
    pub fn get(&self, name: &str) -> Option<Client> {
        self.0.lock().get(name).cloned()
    }

    /// All of them, by name.
    pub fn clients(&self) -> Vec<Client> {
        self.0.lock().values().cloned().collect()
    }

    /// Connects all at once, and says how it went for each name.
    pub async fn connect(&self) -> BTreeMap<String, Result<()>> {
        let connect = |client: Client| async move { (client.name().to_owned(), client.connect().await) };
        join_all(self.clients().into_iter().map(connect)).await.into_iter().collect()
    }

    /// Disconnects all at once, and waits until every child has gone.
    pub async fn disconnect(&self) {
        join_all(self.clients().iter().map(Client::disconnect)).await;
    }
}
