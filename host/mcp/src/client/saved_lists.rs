//! A server's lists in the state folder, so that searching them needs no running server.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use toolcrib_core::{JsonObject, ListKind, RecordKind};

use super::options::ClientOptions;
use crate::wire::names;

/// A list whose record has any other version is read from the server again.
const VERSION: u32 = 1;
/// Ends the key of the record that says when the tools were read.
const READ_AT_RECORD: &str = "tools-read-at";

/// A list as the server gave it, and as it is saved.
#[derive(Serialize, Deserialize)]
pub(super) struct ListRecord {
    version: u32,
    /// The server's capabilities, so that it need not be started to learn that it has no prompts.
    pub capabilities: JsonObject,
    pub items: Vec<JsonObject>,
}

impl ListRecord {
    pub fn new(capabilities: JsonObject, items: Vec<JsonObject>) -> Self {
        Self { version: VERSION, capabilities, items }
    }
}

/// When the tools were last read from the server. This is a record of its own, so that a large list which has not
/// changed is not written again.
#[derive(Serialize, Deserialize)]
struct ReadAt {
    version: u32,
    /// The time since 1970.
    milliseconds: u64,
}

/// The saved lists of one server.
pub(super) struct SavedLists {
    options: Arc<ClientOptions>,
    /// The hash of each list that is on the disk, so that the same list is not written again.
    digests: Mutex<HashMap<ListKind, blake3::Hash>>,
}

impl SavedLists {
    pub fn new(options: Arc<ClientOptions>) -> Self {
        Self { options, digests: Mutex::default() }
    }

    /// The list as it was last saved, by this process or another.
    pub async fn load(&self, kind: ListKind) -> Option<ListRecord> {
        let bytes = self.read_record(names(kind).field).await?;
        self.digests.lock().entry(kind).or_insert(blake3::hash(&bytes));
        let list: ListRecord = serde_json::from_slice(&bytes).ok()?;
        if list.version != VERSION {
            return None;
        }
        Some(list)
    }

    /// How long ago the saved tools were read from the server. If that is not known, they count as very old.
    pub async fn age_of_tools(&self) -> Duration {
        let bytes = self.read_record(READ_AT_RECORD).await.unwrap_or_default();
        let Ok(ReadAt { version: VERSION, milliseconds }) = serde_json::from_slice(&bytes) else {
            return Duration::MAX;
        };
        since_1970().checked_sub(Duration::from_millis(milliseconds)).unwrap_or(Duration::MAX)
    }

    /// Saves a list that has just been read from the server.
    pub async fn save(&self, kind: ListKind, list: &ListRecord) {
        let Ok(bytes) = serde_json::to_vec(list) else { return };
        let digest = blake3::hash(&bytes);
        let previous_digest = self.digests.lock().insert(kind, digest);
        if previous_digest != Some(digest) {
            let is_written = self.write_record(names(kind).field, bytes).await;
            if !is_written {
                self.digests.lock().remove(&kind);
                return;
            }
        }
        let read_at = ReadAt { version: VERSION, milliseconds: since_1970().as_millis() as u64 };
        if kind == ListKind::Tools
            && let Ok(bytes) = serde_json::to_vec(&read_at)
        {
            self.write_record(READ_AT_RECORD, bytes).await;
        }
    }

    fn record_key(&self, name: &str) -> Option<String> {
        let fingerprint = self.options.fingerprint()?;
        Some(format!("{fingerprint}/{name}"))
    }

    async fn read_record(&self, name: &str) -> Option<Vec<u8>> {
        let records = self.options.records.as_ref()?;
        let key = self.record_key(name)?;
        match records.read(RecordKind::Listing, &key).await {
            Ok(record) => record,
            Err(cause) => {
                tracing::warn!("the saved list of {} cannot be read: {cause}", self.options);
                None
            }
        }
    }

    /// Writes a record, and says whether that has been done.
    async fn write_record(&self, name: &str, bytes: Vec<u8>) -> bool {
        let Some(records) = &self.options.records else { return false };
        let Some(key) = self.record_key(name) else { return false };
        if let Err(cause) = records.save(RecordKind::Listing, &key, Some(bytes)).await {
            tracing::warn!(
                "the list of {} cannot be saved, so it will be started to be searched: {cause}",
                self.options
            );
            return false;
        }
        true
    }
}

fn since_1970() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
