//! Which upstreams there should be, going by the config and the clients' files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toolcrib_core::Namespace;
use toolcrib_mcp::Refresh;

use crate::config::{Config, ConfigError, Launch, Target, UpstreamSettings, Used};
use crate::sources::Namespaces;

pub struct Roster {
    /// By name.
    pub upstreams: BTreeMap<String, Entry>,
    pub warnings: Vec<String>,
    /// The files that values were read from.
    pub secret_files: Vec<PathBuf>,
    refresh: Refresh,
}

#[derive(Clone, PartialEq)]
pub struct Entry {
    pub settings: UpstreamSettings,
    /// Or why it cannot be used.
    pub launch: Result<Launch, ConfigError>,
    pub refresh: Refresh,
    /// It has none if it is disabled, its name is reserved, or another source has a better claim.
    pub namespace: Option<Namespace>,
    pub file: PathBuf,
    /// Whether that is a client's file, in which an entry that we cannot use is no mistake.
    pub is_borrowed: bool,
}

impl Roster {
    /// It reads `envFile`s, and starts nothing.
    pub fn new(config: &Config, config_file: &Path) -> Self {
        let secret_files =
            config.client_files.iter().map(|file| &file.used).chain([&config.used]).flat_map(|used| used.files.clone());
        let mut roster = Self {
            upstreams: BTreeMap::new(),
            warnings: Vec::new(),
            secret_files: secret_files.collect(),
            refresh: config.backends.refresh(),
        };

        let own = Origin {
            file: config_file,
            folder: config_file.parent().unwrap_or(config_file),
            used: &config.used,
            is_borrowed: false,
        };
        for (name, settings) in &config.mcp_servers {
            roster.add(name, Ok(settings.clone()), &own);
        }
        for (at, settings) in config.backends.mcp.iter().enumerate() {
            match &settings.name {
                Some(name) => roster.add(name, Ok(settings.clone()), &own),
                None => roster.add(&format!("backends.mcp[{at}]"), Err(ConfigError::new("it has no `name`")), &own),
            }
        }
        for file in &config.client_files {
            let origin = Origin { file: &file.path, folder: &file.workspace, used: &file.used, is_borrowed: true };
            file.servers.iter().for_each(|(name, settings)| roster.add(name, settings.clone(), &origin));
            let path = file.path.display();
            roster
                .warnings
                .extend(file.own.iter().map(|name| format!("`{name}` in {path} is toolcrib itself, and is skipped")));
            if file.servers.is_empty() && file.own.is_empty() {
                roster.warnings.push(format!("{path} has no servers under `mcpServers`, `servers` or `mcp_servers`"));
            }
        }
        roster
    }

    fn add(&mut self, name: &str, settings: Result<UpstreamSettings, ConfigError>, origin: &Origin<'_>) {
        if let Some(first) = self.upstreams.get(name) {
            let (first, second) = (first.file.display(), origin.file.display());
            return self.warnings.push(format!(
                "two upstreams are called `{name}`: the first in {first} is used, and the one in {second} is not"
            ));
        }
        let launch = settings
            .clone()
            .and_then(|it| it.launch(origin.folder, origin.used))
            .map_err(|error| error.in_file(origin.file));
        let settings = settings.unwrap_or_default().normalized();
        self.secret_files.extend(settings.env_file.iter().map(|file| file.0.clone()));
        let entry = Entry {
            settings,
            launch,
            refresh: self.refresh,
            namespace: None,
            file: origin.file.into(),
            is_borrowed: origin.is_borrowed,
        };
        self.upstreams.insert(name.into(), entry);
    }

    pub fn assign_namespaces(&mut self, namespaces: &mut Namespaces) {
        let mut enabled: Vec<_> = self.upstreams.iter_mut().filter(|(_, entry)| !entry.settings.disabled).collect();
        enabled.sort_by_key(|(_, entry)| entry.is_borrowed);
        for (name, entry) in enabled {
            match namespaces.claim(super::id(name), entry.settings.namespace.as_ref()) {
                Ok(namespace) => entry.namespace = Some(namespace),
                Err(clash) if entry.launch.is_ok() => entry.launch = Err(clash.in_file(&entry.file)),
                Err(_) => {}
            }
        }
    }

    /// The entries that are switched on and cannot be used.
    pub fn faults(&self) -> impl Iterator<Item = (&String, &Entry, &ConfigError)> {
        self.upstreams.iter().filter_map(|(name, entry)| {
            Some((name, entry, entry.launch.as_ref().err().filter(|_| !entry.settings.disabled)?))
        })
    }

    /// The programs that are named by their whole path.
    pub fn programs(&self) -> impl Iterator<Item = &Path> {
        let commands = self.upstreams.values().filter_map(|entry| match &entry.launch.as_ref().ok()?.target {
            Target::Program(program) => Some(Path::new(&program.command)),
            Target::Remote(_) => None,
        });
        commands.filter(|command| command.is_absolute())
    }
}

/// The file that entries come from.
struct Origin<'a> {
    file: &'a Path,
    folder: &'a Path,
    used: &'a Used,
    is_borrowed: bool,
}
