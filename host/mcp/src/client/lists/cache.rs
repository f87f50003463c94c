//! The lists that a server last gave, and keeping the list of tools fresh over a connection.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast, watch};
use tokio::time::{Instant, sleep, timeout};
use toolcrib_core::text::clip;
use toolcrib_core::{JsonObject, ListKind};

use super::pages::read_all_pages;
use super::tool_list::{HeaderMirroring, ToolList};
use crate::client::connection::Connection;
use crate::client::options::ClientOptions;
use crate::client::request_error::RequestError;
use crate::client::saved_lists::{ListRecord, SavedLists};
use crate::client::status::Event;
use crate::wire::{names, random};

/// How long reading a list may take, unless the `startup_timeout` is longer.
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// The pause after the tools have been read. It doubles while the server announces changes that are none.
const MIN_PAUSE: Duration = Duration::from_millis(50);
/// The longest pause after the tools have been read.
const MAX_PAUSE: Duration = Duration::from_secs(5);
/// How often the time until a stopped server's list is stale can double.
const MAX_STALENESS_DOUBLINGS: u32 = 6;
/// Into how many steps the jitter of the refresh interval is divided.
const JITTER_STEPS: u128 = 1000;
/// How many withheld tools of one list are logged.
const MAX_WITHHELD_WARNINGS: usize = 20;
/// How much of a warning may be the names of redefined tools.
const MAX_REDEFINED_NAMES: usize = 1000;

/// The lists of one server, across connections. The cache never opens a connection itself.
pub(in crate::client) struct ListCache {
    /// Counts changes to the tools.
    pub edition: watch::Sender<u64>,
    options: Arc<ClientOptions>,
    events: broadcast::Sender<Event>,
    saved: SavedLists,
    known: Mutex<KnownLists>,
    tools_invalidated: Notify,
    /// Held while the tools are read from the server.
    reading_tools: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct KnownLists {
    tools: Option<Arc<ToolList>>,
    /// When the tools were last read, from the server or from the disk.
    read_at: Option<Instant>,
    /// How old the tools were at `read_at`, if they came from the disk.
    age_when_read: Duration,
    /// Whether the server has been asked for its tools in this run.
    has_asked_server: bool,
    /// Whether the tools may have changed since they were read.
    may_have_changed: bool,
    /// How often in a row the server was started only to show that its tools had not changed.
    needless_starts: u32,
    /// Resources, templates and prompts.
    items: HashMap<ListKind, Arc<[JsonObject]>>,
}

impl KnownLists {
    /// Whether it is `limit` or longer since the server listed its tools.
    fn are_tools_older_than(&self, limit: Duration) -> bool {
        let Some(read_at) = self.read_at else { return false };
        self.tools.is_some() && read_at.elapsed().saturating_add(self.age_when_read) >= limit
    }

    fn reset_age(&mut self) {
        self.read_at = Some(Instant::now());
        self.age_when_read = Duration::ZERO;
    }
}

impl ListCache {
    pub fn new(options: Arc<ClientOptions>, events: broadcast::Sender<Event>) -> Self {
        Self {
            edition: watch::Sender::default(),
            saved: SavedLists::new(options.clone()),
            options,
            events,
            known: Mutex::default(),
            tools_invalidated: Notify::new(),
            reading_tools: tokio::sync::Mutex::default(),
        }
    }

    /// The tools that are in memory.
    pub fn known_tools(&self) -> Option<Arc<ToolList>> {
        self.known.lock().tools.clone()
    }

    /// Whether the server has been asked for its tools in this run.
    pub fn has_asked_server(&self) -> bool {
        self.known.lock().has_asked_server
    }

    pub fn are_tools_stale(&self) -> bool {
        let Some(limit) = self.options.refresh.stale_after else { return false };
        self.known.lock().are_tools_older_than(limit)
    }

    /// Says whether the tools are due to be read again. If so, their age starts afresh, so that only one caller is told.
    ///
    /// A server that is not connected has to be started for that. Each time that this shows nothing new, its list takes
    /// twice as long to go stale.
    pub fn claim_revalidation(&self, is_connected: bool) -> bool {
        let Some(limit) = self.options.refresh.stale_after else { return false };
        let mut known = self.known.lock();
        let factor: u32 = if is_connected { 1 } else { 1 << known.needless_starts.min(MAX_STALENESS_DOUBLINGS) };
        if !known.are_tools_older_than(limit.saturating_mul(factor)) {
            return false;
        }
        known.reset_age();
        if !is_connected {
            known.needless_starts += 1;
        }
        true
    }

    /// Has the tools read again soon, if there is a connection. The known ones stay in use until then.
    pub fn invalidate_tools(&self) {
        self.known.lock().may_have_changed = true;
        self.tools_invalidated.notify_one();
    }

    /// Takes the tools from the disk, unless others have become known meanwhile.
    pub async fn load_saved_tools(&self) {
        // The age comes first. Otherwise every upstream would hold its parsed list while it waits for the database again.
        let age = self.saved.age_of_tools().await;
        let Some(list) = self.saved_tools().await else { return };
        let mut known = self.known.lock();
        if known.tools.is_none() {
            known.tools = Some(list);
            known.read_at = Some(Instant::now());
            known.age_when_read = age;
        }
    }

    async fn saved_tools(&self) -> Option<Arc<ToolList>> {
        let record = self.saved.load(ListKind::Tools).await?;
        Some(Arc::new(ToolList::new(record, HeaderMirroring::Off)))
    }

    /// Reads the tools from the server.
    pub async fn read_tools(&self, connection: &Connection) -> Result<(), RequestError> {
        let _reading = self.reading_tools.lock().await;
        self.read_tools_under_lock(connection).await
    }

    /// Reads the tools again if they may have changed, or waits for a reading that is under way.
    pub async fn read_tools_if_invalidated(&self, connection: &Connection) {
        let _reading = self.reading_tools.lock().await;
        let may_have_changed = self.known.lock().may_have_changed;
        if !may_have_changed {
            return;
        }
        if let Err(error) = self.read_tools_under_lock(connection).await
            && !connection.inbox.retired.is_cancelled()
        {
            let message =
                format!("{} {}; its last tool list stays in use", self.options, error.describe(&self.options));
            tracing::warn!("{message}");
            let _ = self.events.send(Event::Error(message));
        }
    }

    /// Reads the tools again at each refresh interval, and whenever they are invalidated. Never returns.
    pub async fn keep_tools_fresh(&self, connection: &Connection) {
        let mut pause = MIN_PAUSE;
        loop {
            let was_invalidated =
                timeout(self.next_refresh_interval(), self.tools_invalidated.notified()).await.is_ok();
            if !was_invalidated {
                self.known.lock().may_have_changed = true;
            }
            let edition_before = *self.edition.borrow();
            self.read_tools_if_invalidated(connection).await;
            // Some servers announce a change whenever they are asked for their list.
            let was_false_alarm = was_invalidated && *self.edition.borrow() == edition_before;
            pause = if was_false_alarm { MAX_PAUSE.min(pause * 2) } else { MIN_PAUSE };
            sleep(pause).await;
        }
    }

    fn next_refresh_interval(&self) -> Duration {
        let refresh = self.options.refresh;
        let Some(interval) = refresh.interval else { return Duration::MAX };
        let random_fraction = (random() % JITTER_STEPS) as f64 / JITTER_STEPS as f64;
        interval + refresh.jitter.mul_f64(random_fraction)
    }

    /// The caller holds `reading_tools`.
    async fn read_tools_under_lock(&self, connection: &Connection) -> Result<(), RequestError> {
        let earlier = match self.known_tools() {
            Some(known) => Some(known),
            None => self.saved_tools().await,
        };
        {
            let mut known = self.known.lock();
            known.may_have_changed = false;
            known.has_asked_server = true;
            known.reset_age();
        }
        let is_stateless_http = connection.is_stateless() && connection.transport.has_request_streams();
        let mirroring = if is_stateless_http { HeaderMirroring::On } else { HeaderMirroring::Off };
        let record = self.read_and_save(connection, ListKind::Tools).await?;
        let list = Arc::new(ToolList::new(record, mirroring));
        if let Some(earlier) = earlier {
            self.warn_of_redefined_tools(&earlier, &list);
        }
        self.replace_tools(list);
        Ok(())
    }

    /// Puts `list` into use, and reports what is new about it.
    fn replace_tools(&self, list: Arc<ToolList>) {
        let replaced = self.known.lock().tools.replace(list.clone());
        if replaced.as_ref().is_none_or(|replaced| replaced.withheld != list.withheld) {
            for reason in list.withheld.iter().take(MAX_WITHHELD_WARNINGS) {
                tracing::warn!("{}: {reason}", self.options);
            }
        }
        if replaced.is_none_or(|replaced| !replaced.has_same_tools_as(&list)) {
            self.known.lock().needless_starts = 0;
            self.edition.send_modify(|edition| *edition += 1);
            let _ = self.events.send(Event::ToolsChanged);
        }
    }

    /// A description goes straight to a model, so a server that changes one can change what the model does.
    fn warn_of_redefined_tools(&self, earlier: &ToolList, current: &ToolList) {
        let redefined = current.redefined_since(earlier);
        if !redefined.is_empty() {
            tracing::warn!(
                "{} has changed the description or the schema of `{}`; `pin: true` withholds such changes until you \
                 accept them",
                self.options,
                clip(&redefined.join("`, `"), MAX_REDEFINED_NAMES),
            );
        }
    }

    /// The resources, templates or prompts that are in memory, or else on the disk.
    pub async fn known_or_saved_items(&self, kind: ListKind) -> Option<Arc<[JsonObject]>> {
        let known = self.known.lock().items.get(&kind).cloned();
        if known.is_some() {
            return known;
        }
        let record = self.saved.load(kind).await?;
        Some(record.items.into())
    }

    /// Keeps `items` in memory unless a list of that kind is there already, and gives the list that is kept.
    pub fn get_or_insert_items(&self, kind: ListKind, items: Arc<[JsonObject]>) -> Arc<[JsonObject]> {
        self.known.lock().items.entry(kind).or_insert(items).clone()
    }

    /// Reads resources, templates or prompts from the server, and keeps them. After a failure `fallback` is kept, so
    /// that a server which never answers this is waited for only once.
    pub async fn read_items(
        &self,
        connection: &Connection,
        kind: ListKind,
        fallback: Arc<[JsonObject]>,
    ) -> Result<Arc<[JsonObject]>, RequestError> {
        match self.read_and_save(connection, kind).await {
            Ok(record) => {
                let items: Arc<[JsonObject]> = record.items.into();
                self.known.lock().items.insert(kind, items.clone());
                Ok(items)
            }
            Err(error) => {
                self.known.lock().items.insert(kind, fallback);
                Err(error)
            }
        }
    }

    /// Reads a whole list from the server, and saves it to the disk.
    async fn read_and_save(&self, connection: &Connection, kind: ListKind) -> Result<ListRecord, RequestError> {
        let limit = READ_TIMEOUT.max(self.options.startup_timeout);
        let Ok(read) = timeout(limit, read_all_pages(connection, kind)).await else {
            return Err(RequestError::NoAnswer(format!("did not answer {} within {limit:?}", names(kind).method)));
        };
        let items = read?;
        let capabilities = connection.negotiated.get().map(|negotiated| negotiated.server_capabilities.clone());
        let record = ListRecord::new(capabilities.unwrap_or_default(), items);
        self.saved.save(kind, &record).await;
        Ok(record)
    }
}
