//! Keeps the catalogue's upstreams in line with the files that define them.

mod roster;

use std::collections::BTreeMap;
use std::sync::Arc;

use toolcrib_core::{BackendKind, Egress, SourceId};
use toolcrib_gateway::{Catalog, Pinned, Pins, Source};
use toolcrib_mcp::{Client, ClientOptions, Endpoint, Manager, McpToolset, Remote};

pub use self::roster::{Entry, Roster};
use crate::config::{Launch, Target};
use crate::facilities::{ANY_HTTPS, Facilities, LOOPBACK};
use crate::mcp;
use crate::sources::{self, Warnings};

/// The upstreams as they were last planned.
pub struct Upstreams {
    /// Has a client for each entry that can be used.
    pub manager: Manager,
    pub entries: BTreeMap<String, Entry>,
    facilities: Facilities,
    catalog: Catalog,
    warnings: Warnings,
    /// Whether the program asks one thing and ends, and so could not use a list that is refreshed later.
    is_a_command: bool,
}

impl Upstreams {
    pub fn new(facilities: Facilities, catalog: Catalog, is_a_command: bool) -> Self {
        Self {
            manager: Manager::default(),
            entries: BTreeMap::new(),
            facilities,
            catalog,
            warnings: Warnings::default(),
            is_a_command,
        }
    }

    /// Adds, replaces and removes what differs, and gives what it added or replaced. An entry of which
    /// only the filters, the docs or the namespace differ keeps its connection.
    pub fn apply(&mut self, roster: Roster) -> Vec<SourceId> {
        let skipped: Vec<_> =
            roster.faults().map(|(name, _, fault)| format!("{} is skipped: {fault}", id(name))).collect();
        self.warnings.replace([roster.warnings, skipped].concat());

        let previous = std::mem::replace(&mut self.entries, roster.upstreams);
        let mut gone = Vec::new();
        for (name, old) in &previous {
            let goes_on =
                |new: &Entry| new.namespace.is_some() && (&new.launch, new.refresh) == (&old.launch, old.refresh);
            if !self.entries.get(name).is_some_and(goes_on) {
                // At once, since the old child may hold a port or a lock that the new one needs.
                gone.push(id(name));
                self.manager.remove(name);
            }
        }
        let edited = self.entries.iter().filter(|(name, entry)| previous.get(*name) != Some(entry));
        let sources: Vec<_> = edited.filter_map(|(name, entry)| self.source(name, entry)).collect();
        let ids: Vec<_> = sources.iter().map(|source| source.id.clone()).collect();
        if ids.len() + gone.len() > 0 {
            self.catalog.exchange(&gone, sources);
        }
        ids
    }

    fn source(&self, name: &str, entry: &Entry) -> Option<Source> {
        let options = entry.settings.options_with_tool_filters(entry.namespace.clone()?);
        let backend = entry.launch.as_ref().map_or_else(sources::broken, |launch| {
            let client = self.manager.get(name).unwrap_or_else(|| self.client(name, launch, entry));
            self.manager.insert(client.clone());
            let toolset = Arc::new(McpToolset::over(client));
            if entry.settings.pin { Arc::new(Pinned::new(toolset, self.pins(name))) } else { toolset }
        });
        Some(Source { id: id(name), options, backend })
    }

    pub fn client(&self, name: &str, launch: &Launch, entry: &Entry) -> Client {
        let endpoint = match launch.target.clone() {
            Target::Program(program) => mcp::child(program),
            Target::Remote(remote) => {
                let egress = self.reach(&remote);
                Endpoint::Remote(*remote, egress)
            }
        };
        let mut options = ClientOptions::new(name, endpoint);
        (options.revision, options.idle_timeout, options.refresh) =
            (launch.revision, launch.idle_timeout, entry.refresh);
        options.startup_timeout = launch.startup_timeout.unwrap_or(options.startup_timeout);
        options.max_retries = launch.max_retries.unwrap_or(options.max_retries);
        (options.secrets, options.records) = (launch.secrets.clone(), Some(self.facilities.records.clone()));
        options.instance = launch.instance;
        options.waits_for_fresh_list = self.is_a_command;
        Client::new(options)
    }

    pub fn pins(&self, name: &str) -> Pins {
        Pins::new(self.facilities.values.clone(), name)
    }

    /// Its own origin, wherever that is, and the authorization server that it may name. That has to prove
    /// its name by TLS, so a server cannot point us at a plain service inside the network, unless both are
    /// on this machine. Nor can a public server name any that is at a private address.
    fn reach(&self, remote: &Remote) -> Arc<dyn Egress> {
        let own = remote.origin();
        let mut origins = Vec::new();
        if remote.is_loopback() {
            origins.extend(LOOPBACK);
        }
        origins.extend([&*own, ANY_HTTPS]);
        self.facilities.gate_for_upstream(&own, origins)
    }
}

pub fn id(name: &str) -> SourceId {
    SourceId::new(BackendKind::Mcp, name)
}
