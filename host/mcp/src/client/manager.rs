//! Many clients, by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use toolcrib_core::Result;

use super::api::Client;

/// Runs clients by name. None of them ever waits for another. Clones share them.
#[derive(Clone, Default)]
pub struct Manager {
    by_name: Arc<Mutex<BTreeMap<String, Client>>>,
}

impl Manager {
    /// Adds `client`, and lets go of any other of its name.
    pub fn insert(&self, client: Client) {
        self.by_name.lock().insert(client.name().into(), client);
    }

    /// Lets go of a client. Its connection ends once nothing else holds it.
    pub fn remove(&self, name: &str) -> Option<Client> {
        self.by_name.lock().remove(name)
    }

    /// The client of that name.
    pub fn get(&self, name: &str) -> Option<Client> {
        self.by_name.lock().get(name).cloned()
    }

    /// All clients, in the order of their names.
    pub fn clients(&self) -> Vec<Client> {
        self.by_name.lock().values().cloned().collect()
    }

    /// Connects all clients at once, and says how it went for each name.
    pub async fn connect(&self) -> BTreeMap<String, Result<()>> {
        let outcomes = join_all(self.clients().into_iter().map(connect_named)).await;
        outcomes.into_iter().collect()
    }

    /// Disconnects all clients at once, and waits until every child has gone.
    pub async fn disconnect(&self) {
        join_all(self.clients().iter().map(Client::disconnect)).await;
    }
}

/// Connects `client`, and gives the outcome under its name.
async fn connect_named(client: Client) -> (String, Result<()>) {
    let outcome = client.connect().await;
    (client.name().to_owned(), outcome)
}
