//! Keeps the catalogue's upstreams in line with the files that define them.

mod access;
mod sandbox;
mod upstream_plan;

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use toolcrib_core::{Backend, Egress, SourceId};
use toolcrib_gateway::{Catalog, Pinned, Pins, Source};
use toolcrib_mcp::{Client, ClientOptions, Endpoint, Manager, McpToolset, Remote};

use self::sandbox::{RecordedRefusal, RefusalLog, SandboxedKeeper, SandboxedServer, ServerFolders};
pub use self::sandbox::{check_support, describe_level};
pub use self::upstream_plan::{UnusableUpstream, UpstreamEntry, UpstreamPlan, source_id};
use crate::config::{Launch, ServerSandbox, Target};
use crate::home::Home;
use crate::run_mode::RunMode;
use crate::services::{ANY_HTTPS, LOOPBACK, SharedServices};
use crate::sources::{self, WarningLog};

/// The upstreams as they were last planned.
pub struct Upstreams {
    /// Holds a client for each entry that can be used.
    pub manager: Manager,
    /// The entries by name.
    pub entries: BTreeMap<String, UpstreamEntry>,
    services: SharedServices,
    home: Home,
    catalog: Catalog,
    warnings: WarningLog,
    mode: RunMode,
}

impl Upstreams {
    pub fn new(services: SharedServices, home: Home, catalog: Catalog, mode: RunMode) -> Self {
        Self {
            manager: Manager::default(),
            entries: BTreeMap::new(),
            services,
            home,
            catalog,
            warnings: WarningLog::default(),
            mode,
        }
    }

    /// Adds, replaces and removes what differs, and returns what it added or replaced. An entry of which
    /// only the filters, the docs or the namespace differ keeps its connection.
    pub fn apply(&mut self, mut upstream_plan: UpstreamPlan) -> Vec<SourceId> {
        let mut warnings = mem::take(&mut upstream_plan.warnings);
        for UnusableUpstream { name, error, .. } in upstream_plan.unusable() {
            warnings.push(format!("{} is skipped: {error}", source_id(name)));
        }
        self.warnings.replace(warnings);

        let previous = mem::replace(&mut self.entries, upstream_plan.upstreams);
        let mut removed = Vec::new();
        for (name, old) in &previous {
            let keeps_connection = self.entries.get(name).is_some_and(|new| new.can_keep_connection_of(old));
            if !keeps_connection {
                removed.push(source_id(name));
                // The old client goes at once, since its child may hold a port or a lock that the new one needs.
                self.manager.remove(name);
            }
        }

        let mut sources = Vec::new();
        for (name, entry) in &self.entries {
            let has_changed = previous.get(name) != Some(entry);
            if has_changed && let Some(source) = self.build_source(name, entry) {
                sources.push(source);
            }
        }
        let changed: Vec<_> = sources.iter().map(|source| source.id.clone()).collect();
        if !changed.is_empty() || !removed.is_empty() {
            self.catalog.exchange(&removed, sources);
        }
        changed
    }

    /// The upstream's entry in the catalogue, if it has a namespace.
    fn build_source(&self, name: &str, entry: &UpstreamEntry) -> Option<Source> {
        let namespace = entry.namespace.clone()?;
        let options = entry.settings.options_with_tool_filters(namespace);
        let backend = match &entry.launch {
            Ok(launch) => self.build_backend(name, launch, entry),
            Err(error) => sources::failing_backend(error),
        };
        Some(Source { id: source_id(name), options, backend })
    }

    fn build_backend(&self, name: &str, launch: &Launch, entry: &UpstreamEntry) -> Arc<dyn Backend> {
        let client = self.manager.get(name).unwrap_or_else(|| self.new_client(name, launch, entry));
        self.manager.insert(client.clone());
        let toolset = Arc::new(McpToolset::over(client));
        if entry.settings.pin { Arc::new(Pinned::new(toolset, self.pins(name))) } else { toolset }
    }

    /// Makes a client that has not connected yet, and that the manager does not hold.
    pub fn new_client(&self, name: &str, launch: &Launch, entry: &UpstreamEntry) -> Client {
        let endpoint = match launch.target.clone() {
            Target::Program(program) => Endpoint::Program(program, Arc::new(self.keeper_for(name, launch, entry))),
            Target::Remote(remote) => {
                let egress = self.egress_for(&remote);
                Endpoint::Remote(*remote, egress)
            }
        };
        let mut options = ClientOptions::new(name, endpoint);
        options.revision = launch.revision;
        options.idle_timeout = launch.idle_timeout;
        options.refresh = entry.refresh;
        options.startup_timeout = launch.startup_timeout.unwrap_or(options.startup_timeout);
        options.max_retries = launch.max_retries.unwrap_or(options.max_retries);
        options.secrets = launch.secrets.clone();
        options.records = Some(self.services.records.clone());
        options.instance = launch.instance;
        // A command asks one thing and ends, so it could not use a list that is refreshed later.
        options.waits_for_fresh_list = self.mode == RunMode::Command;
        Client::new(options)
    }

    fn keeper_for(&self, name: &str, launch: &Launch, entry: &UpstreamEntry) -> SandboxedKeeper {
        let sandbox = launch.sandbox.clone().unwrap_or(ServerSandbox::Guarded);
        let folders = ServerFolders::new(&self.home, name, &entry.file);
        let protected = entry.access.protected.clone();
        let refusals = RefusalLog::new(name, folders.clone(), &sandbox, protected, launch.secrets.clone());
        let server = SandboxedServer {
            name: name.into(),
            access: entry.access.clone(),
            folders,
            network: self.services.network.clone(),
            refusals: Arc::new(refusals),
        };
        SandboxedKeeper::new(server, sandbox)
    }

    /// What the upstream `name` has lately been refused under its present grants, in any process.
    pub fn recent_refusals(&self, name: &str, entry: &UpstreamEntry) -> Vec<RecordedRefusal> {
        match entry.sandbox() {
            Some(ServerSandbox::Off) | None => Vec::new(),
            Some(sandbox) => {
                let folders = ServerFolders::new(&self.home, name, &entry.file);
                RefusalLog::new(name, folders, sandbox, Vec::new(), Vec::new()).recent()
            }
        }
    }

    /// The tool definitions that the operator has accepted from the upstream `name`.
    pub fn pins(&self, name: &str) -> Pins {
        Pins::new(self.services.values.clone(), name)
    }

    /// A way to the upstream's own origin, wherever that is, and to the authorization server that it may name.
    ///
    /// The authorization server has to prove its name by TLS, so an upstream cannot point us at a plain service inside
    /// the network, unless both are on this machine. Nor can a public upstream name one at a private address.
    fn egress_for(&self, remote: &Remote) -> Arc<dyn Egress> {
        let upstream_origin = remote.origin();
        let mut origins = Vec::new();
        if remote.is_loopback() {
            origins.extend(LOOPBACK);
        }
        origins.extend([&*upstream_origin, ANY_HTTPS]);
        self.services.egress_for_upstream(&upstream_origin, origins)
    }
}
