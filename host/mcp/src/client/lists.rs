//! A server's lists: reading them, and keeping the one of tools fresh.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};
use toolcrib_core::json::{field, fields, text};
use toolcrib_core::text::clip;
use toolcrib_core::{JsonObject, ListKind, Result, Tool};

use super::Event;
use super::connection::{Connection, Request};
use super::fault::Fault;
use super::saved_lists::{self, Saved};
use super::supervisor::Upstream;
use crate::wire::headers::Mirror;
use crate::wire::{RpcError, names, random};

/// The most pages, and the most bytes of JSON, in one list. What lies beyond is left out.
const MAX_PAGES: usize = 1000;
const MAX_BYTES: usize = 128 << 20;
/// How long reading a list again may take.
const READ_LIMIT: Duration = Duration::from_secs(30);
/// The pause after a reading grows from the one to the other while readings find nothing new.
const PAUSE: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(5));

/// How often the time until a stopped server's list is stale can double.
const MAX_DOUBLINGS: u32 = 6;

/// How long a command waits for a stale list to be read again.
const REFRESH_WAIT: Duration = Duration::from_secs(5);

pub(super) struct ToolList {
    pub tools: Vec<Tool>,
    pub mirrors: HashMap<String, Vec<Mirror>>,
    pub withheld: Vec<String>,
    capabilities: JsonObject,
}

impl ToolList {
    /// Some servers list their tools in another order each time.
    fn by_name(&self) -> HashMap<&str, &Tool> {
        self.tools.iter().map(|tool| (tool.name(), tool)).collect()
    }
}

#[derive(Default)]
pub(super) struct Lists {
    /// Counts changes to the tools.
    pub edition: watch::Sender<u64>,
    /// Of what is on the disk, so that it is not written again.
    pub digests: Mutex<HashMap<ListKind, blake3::Hash>>,
    known: Mutex<Known>,
    doubted: Notify,
    reading: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Known {
    tools: Option<Arc<ToolList>>,
    /// When the tools were last read, from the server or from the disk.
    read_at: Option<Instant>,
    /// How old they were then, if they came from the disk.
    age_when_read: Duration,
    /// Whether the server has been asked for them in this run.
    was_asked: bool,
    /// Whether they may have changed since.
    is_doubted: bool,
    /// How often in a row the server was started only to show that they had not.
    idle_visits: u32,
    others: HashMap<ListKind, Arc<[JsonObject]>>,
}

impl Known {
    /// Whether it is `limit` or longer since the server listed its tools.
    fn is_older_than(&self, limit: Duration) -> bool {
        let age = self.read_at.map(|read_at| read_at.elapsed().saturating_add(self.age_when_read));
        self.tools.is_some() && age.is_some_and(|age| age >= limit)
    }

    fn restart_age(&mut self) {
        self.read_at = Some(Instant::now());
        self.age_when_read = Duration::ZERO;
    }
}

impl Lists {
    pub fn known_tools(&self) -> Option<Arc<ToolList>> {
        self.known.lock().tools.clone()
    }

    pub fn doubt_tools(&self) {
        self.known.lock().is_doubted = true;
        self.doubted.notify_one();
    }
}

impl Upstream {
    pub async fn tools(self: &Arc<Self>) -> Result<Arc<ToolList>> {
        if self.lists.known_tools().is_none() {
            self.load_saved_tools().await;
            if self.options.waits_for_fresh_list
                && let Some(limit) = self.options.refresh.stale_after
                && self.lists.known.lock().is_older_than(limit)
            {
                // If the server is down or slow, the saved list is still the best that there is.
                let _ = timeout(REFRESH_WAIT, self.connection()).await;
            }
        }
        loop {
            match self.lists.known_tools() {
                Some(list) => return Ok(list),
                None => drop(self.connection().await?),
            }
        }
    }

    async fn load_saved_tools(&self) {
        // The age comes first. Otherwise every upstream would hold its parsed list while it waits for the database again.
        let age = self.age_of_saved_tools().await;
        let Some(saved) = self.load_list(ListKind::Tools).await else { return };
        let list = Arc::new(self.sort_out(saved, false));
        let mut known = self.lists.known.lock();
        if known.tools.is_none() {
            known.tools = Some(list);
            known.read_at = Some(Instant::now());
            known.age_when_read = age;
        }
    }

    /// Resources, templates or prompts.
    pub async fn items(self: &Arc<Self>, kind: ListKind, afresh: bool) -> Result<Arc<[JsonObject]>> {
        if field(&self.tools().await?.capabilities, names(kind).capability).is_null() {
            return Ok(Arc::default());
        }
        let known = self.lists.known.lock().others.get(&kind).cloned();
        let known = match known {
            None => self.load_list(kind).await.map(|saved| saved.items.into()),
            known => known,
        };
        let fallback = known.clone().unwrap_or_default();
        let connection = match (self.open_connection().filter(|_| afresh), known) {
            (Some(connection), _) => connection,
            (None, Some(items)) => return Ok(self.lists.known.lock().others.entry(kind).or_insert(items).clone()),
            (None, None) => self.connection().await?,
        };
        let read = self.read(&connection, kind).await.map(|saved| Arc::from(saved.items));
        // After a failure too, so that a server which never answers this is waited for only once.
        self.lists.known.lock().others.insert(kind, read.clone().unwrap_or(fallback));
        read.map_err(|fault| fault.into_error(&self.options))
    }

    pub async fn read_tools(&self, connection: &Connection) -> Result<(), Fault> {
        let _alone = self.lists.reading.lock().await;
        self.read_tools_alone(connection).await
    }

    async fn read_tools_alone(&self, connection: &Connection) -> Result<(), Fault> {
        let before = match self.lists.known_tools() {
            Some(known) => Some(known),
            None => self.load_list(ListKind::Tools).await.map(|saved| Arc::new(self.sort_out(saved, false))),
        };
        {
            let mut known = self.lists.known.lock();
            known.is_doubted = false;
            known.was_asked = true;
            known.restart_age();
        }
        let mirrors = connection.is_stateless() && connection.link.has_streams();
        let list = Arc::new(self.sort_out(self.read(connection, ListKind::Tools).await?, mirrors));
        if let Some(before) = before {
            self.warn_of_changes(&before, &list);
        }
        let old = self.lists.known.lock().tools.replace(list.clone());
        if old.as_ref().is_none_or(|old| old.withheld != list.withheld) {
            list.withheld.iter().take(20).for_each(|reason| tracing::warn!("{}: {reason}", self.options));
        }
        if old.is_none_or(|old| old.by_name() != list.by_name()) {
            self.lists.known.lock().idle_visits = 0;
            self.lists.edition.send_modify(|edition| *edition += 1);
            let _ = self.events.send(Event::ToolsChanged);
        }
        Ok(())
    }

    /// A description goes straight to a model, so a server that changes one can change what the model does.
    fn warn_of_changes(&self, before: &ToolList, after: &ToolList) {
        let before = before.by_name();
        let has_changed = |tool: &&Tool| {
            before.get(tool.name()).is_some_and(|old| {
                old.definition_text() != tool.definition_text() && old.definition() != tool.definition()
            })
        };
        let changed: Vec<_> = after.tools.iter().filter(has_changed).map(Tool::name).collect();
        if !changed.is_empty() {
            tracing::warn!(
                "{} has changed the description or the schema of `{}`; `pin: true` withholds such changes until you \
                 accept them",
                self.options,
                clip(&changed.join("`, `"), 1000),
            );
        }
    }

    /// Reads the tools again if they are in doubt, or waits for a reading that is under way.
    async fn resolve_doubt(&self, connection: &Connection) {
        let _alone = self.lists.reading.lock().await;
        let is_doubted = self.lists.known.lock().is_doubted;
        if is_doubted && let Err(fault) = self.read_tools_alone(connection).await {
            let message =
                format!("{} {}; its last tool list stays in use", self.options, fault.describe(&self.options));
            if !connection.inbox.retired.is_cancelled() {
                tracing::warn!("{message}");
                let _ = self.events.send(Event::Error(message));
            }
        }
    }

    /// Never ends.
    pub async fn keep_lists_fresh(&self, connection: &Connection) {
        let (refresh, mut pause) = (self.options.refresh, PAUSE.0);
        loop {
            let jitter = refresh.jitter.mul_f64((random() % 1000) as f64 / 1000.0);
            let interval = refresh.interval.map_or(Duration::MAX, |interval| interval + jitter);
            let was_told = timeout(interval, self.lists.doubted.notified()).await.is_ok();
            if !was_told {
                self.lists.known.lock().is_doubted = true;
            }
            let before = *self.lists.edition.borrow();
            self.resolve_doubt(connection).await;
            // Some servers announce a change whenever they are asked for their list.
            pause = if was_told && *self.lists.edition.borrow() == before { PAUSE.1.min(pause * 2) } else { PAUSE.0 };
            sleep(pause).await;
        }
    }

    /// A server that is not running is started for this, and stopped again. Each time that shows nothing
    /// new, its list takes twice as long to go stale.
    pub fn revalidate(self: &Arc<Self>) {
        let (is_connected, mut known) = (self.open_connection().is_some(), self.lists.known.lock());
        let stretch = if is_connected { 1 } else { 1 << known.idle_visits.min(MAX_DOUBLINGS) };
        if self.options.refresh.stale_after.is_some_and(|limit| known.is_older_than(limit * stretch)) {
            known.restart_age();
            known.idle_visits += u32::from(!is_connected);
            drop(known);
            if is_connected { self.lists.doubt_tools() } else { drop(tokio::spawn(self.clone().visit())) }
        }
    }

    pub async fn confirm_tools(self: &Arc<Self>) {
        let was_asked = self.lists.known.lock().was_asked;
        if !was_asked || self.lists.known_tools().is_none() {
            return drop(self.connection().await);
        }
        self.revalidate();
        if let Some(connection) = self.open_connection() {
            self.resolve_doubt(&connection).await;
        }
    }

    /// Reads a whole list from the server, and saves it.
    async fn read(&self, connection: &Connection, kind: ListKind) -> Result<Saved, Fault> {
        let limit = READ_LIMIT.max(self.options.startup_timeout);
        let items = timeout(limit, self.read_pages(connection, kind)).await;
        let items =
            items.map_err(|_| Fault::Lost(format!("did not answer {} within {limit:?}", names(kind).method)))??;
        let capabilities = connection.terms.get().map(|terms| terms.capabilities.clone()).unwrap_or_default();
        let saved = Saved { version: saved_lists::VERSION, capabilities, items };
        self.save_list(kind, &saved).await;
        Ok(saved)
    }

    async fn read_pages(&self, connection: &Connection, kind: ListKind) -> Result<Vec<JsonObject>, Fault> {
        let (options, list) = (&self.options, names(kind));
        let (mut items, mut keys, mut cursors, mut bytes) = (Vec::new(), HashSet::new(), HashSet::new(), 0);
        let mut request = Request::new(list.method, json!({}));
        loop {
            let mut page = match connection.request(&request).await {
                Err(fault)
                    if cursors.is_empty() && fault.rpc().is_some_and(|it| it.code == RpcError::NO_SUCH_METHOD) =>
                {
                    break;
                }
                page => page?,
            };
            let listed = match page.swap_remove(list.field) {
                Some(Value::Array(listed)) => listed,
                None | Some(Value::Null) => Vec::new(),
                Some(_) => {
                    return Err(Fault::Unusable(format!("answered {} with something that is no list", list.method)));
                }
            };
            bytes += serde_json::to_vec(&listed).map_or(0, |json| json.len());
            // A tool with no name stays for now, so that it can be reported.
            let mut is_wanted = |item: &JsonObject| match text(item, kind.key()) {
                "" => kind == ListKind::Tools,
                key => keys.insert(key.to_owned()),
            };
            items.extend(listed.into_iter().map(fields).filter(|item| is_wanted(item)));

            let Some(cursor) = page.swap_remove("nextCursor").filter(|it| !it.is_null() && it != "") else { break };
            if !cursors.insert(cursor.to_string()) {
                tracing::warn!("{options} repeats a cursor in {}, so the list is taken to end there", list.method);
                break;
            }
            if cursors.len() >= MAX_PAGES || bytes > MAX_BYTES {
                tracing::warn!(
                    "{options} has over {MAX_PAGES} pages or {} MiB in {}; the rest is left out",
                    MAX_BYTES >> 20,
                    list.method
                );
                break;
            }
            request.params.insert("cursor".into(), cursor);
        }
        Ok(items)
    }

    /// Tells the usable tools from the others. `has_mirrors` if arguments go into headers too.
    fn sort_out(&self, Saved { capabilities, items, .. }: Saved, has_mirrors: bool) -> ToolList {
        let mut list = ToolList { tools: Vec::new(), mirrors: HashMap::new(), withheld: Vec::new(), capabilities };
        for definition in items {
            let usable =
                Tool::new(definition.into()).map_err(|why| format!("a tool is withheld: {why}")).and_then(|tool| {
                    let mirrors = if has_mirrors { Mirror::all_of(&tool) } else { Ok(Vec::new()) };
                    Ok((mirrors.map_err(|why| format!("the tool `{}` is withheld: {why}", tool.name()))?, tool))
                });
            match usable {
                Ok((mirrors, tool)) => {
                    list.mirrors.extend((!mirrors.is_empty()).then(|| (tool.name().into(), mirrors)));
                    list.tools.push(tool);
                }
                Err(reason) => list.withheld.push(reason),
            }
        }
        list
    }
}
