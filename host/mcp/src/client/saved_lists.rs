//! A server's lists in the state folder, so that searching them needs no running server.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use toolcrib_core::{JsonObject, ListKind, RecordKind};

use super::supervisor::Upstream;
use crate::wire::names;

/// A record of any other version is read from the server again.
pub(super) const VERSION: u32 = 1;
/// Ends the key of the record that says when the tools were read.
const READ_AT: &str = "tools-read-at";

/// A saved list.
#[derive(Serialize, Deserialize)]
pub(super) struct Saved {
    pub version: u32,
    /// The server's, so that it need not be started to learn that it has no prompts.
    pub capabilities: JsonObject,
    pub items: Vec<JsonObject>,
}

/// When the tools were last read from the server. It is a record of its own, so that a large list which has not
/// changed is not written again.
#[derive(Serialize, Deserialize)]
struct ReadAt {
    version: u32,
    /// Since 1970.
    milliseconds: u64,
}

impl Upstream {
    /// The list as it was last saved, by this process or another.
    pub async fn load_list(&self, kind: ListKind) -> Option<Saved> {
        let record = self.read_record(names(kind).field).await?;
        self.lists.digests.lock().entry(kind).or_insert(blake3::hash(&record));
        serde_json::from_slice(&record).ok().filter(|saved: &Saved| saved.version == VERSION)
    }

    /// How long ago the saved tools were read from the server. If that is not known, they count as very old.
    pub async fn age_of_saved_tools(&self) -> Duration {
        let record = self.read_record(READ_AT).await.unwrap_or_default();
        match serde_json::from_slice(&record) {
            Ok(ReadAt { version: VERSION, milliseconds }) => {
                since_1970().checked_sub(Duration::from_millis(milliseconds)).unwrap_or(Duration::MAX)
            }
            _ => Duration::MAX,
        }
    }

    /// Saves a list that has just been read from the server.
    pub async fn save_list(&self, kind: ListKind, saved: &Saved) {
        let Ok(record) = serde_json::to_vec(saved) else { return };
        let digest = blake3::hash(&record);
        let is_new = self.lists.digests.lock().insert(kind, digest) != Some(digest);
        if is_new && !self.write_record(names(kind).field, record).await {
            self.lists.digests.lock().remove(&kind);
            return;
        }
        let read_at = ReadAt { version: VERSION, milliseconds: since_1970().as_millis() as u64 };
        if kind == ListKind::Tools
            && let Ok(record) = serde_json::to_vec(&read_at)
        {
            self.write_record(READ_AT, record).await;
        }
    }

    fn record_key(&self, name: &str) -> Option<String> {
        Some(format!("{}/{name}", self.options.fingerprint()?))
    }

    async fn read_record(&self, name: &str) -> Option<Vec<u8>> {
        let record = self.options.records.as_ref()?.read(RecordKind::Listing, &self.record_key(name)?).await;
        record.inspect_err(|cause| tracing::warn!("the saved list of {} cannot be read: {cause}", self.options)).ok()?
    }

    /// Says whether it has been written.
    async fn write_record(&self, name: &str, record: Vec<u8>) -> bool {
        let (Some(records), Some(key)) = (&self.options.records, self.record_key(name)) else {
            return false;
        };
        let saved = records.save(RecordKind::Listing, &key, Some(record)).await;
        if let Err(cause) = &saved {
            tracing::warn!(
                "the list of {} cannot be saved, so it will be started to be searched: {cause}",
                self.options
            );
        }
        saved.is_ok()
    }
}

fn since_1970() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
