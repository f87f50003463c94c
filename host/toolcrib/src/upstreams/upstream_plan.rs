//! Which upstreams there should be, going by the config and the clients' files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toolcrib_core::{BackendKind, Namespace, SourceId};
use toolcrib_mcp::Refresh;

use super::access::ServerAccess;
use crate::config::{
    ClientFile, Config, ConfigError, ConfigPath, ExpandedValues, Launch, ServerSandbox, Target, UpstreamSettings,
};
use crate::protected::{Guard, ResolvedPath};
use crate::sources::Namespaces;

/// The upstreams that the files define.
pub struct UpstreamPlan {
    /// The entries by name.
    pub upstreams: BTreeMap<String, UpstreamEntry>,
    pub warnings: Vec<String>,
    /// The files that values were read from.
    pub secret_files: Vec<PathBuf>,
    refresh: Refresh,
}

/// One upstream, as its file defines it.
#[derive(Clone, PartialEq)]
pub struct UpstreamEntry {
    pub settings: UpstreamSettings,
    /// How to start or reach the upstream, or why it cannot be used.
    pub launch: Result<Launch, ConfigError>,
    /// This is empty for an upstream that has no sandbox.
    pub access: ServerAccess,
    pub refresh: Refresh,
    /// An upstream has no namespace if it is disabled, its name is reserved, or another source has a better claim.
    pub namespace: Option<Namespace>,
    /// The file that has the entry.
    pub file: PathBuf,
    /// A client's file is written for another program, so an entry in it that we cannot use is no mistake.
    pub is_from_client_file: bool,
}

/// An entry that is switched on and cannot be used.
pub struct UnusableUpstream<'a> {
    pub name: &'a str,
    pub error: &'a ConfigError,
    pub is_from_client_file: bool,
}

/// The file that entries come from.
struct DefiningFile<'a> {
    path: &'a Path,
    /// Where the file's relative paths start.
    folder: &'a Path,
    /// What was expanded as the file was read.
    used: &'a ExpandedValues,
    is_client_file: bool,
}

/// The ID that the upstream `name` has in the catalogue.
pub fn source_id(name: &str) -> SourceId {
    SourceId::new(BackendKind::Mcp, name)
}

impl UpstreamEntry {
    /// Whether this entry is in use, and connects just as `old` did.
    pub fn can_keep_connection_of(&self, old: &Self) -> bool {
        self.namespace.is_some()
            && self.launch == old.launch
            && self.access == old.access
            && self.refresh == old.refresh
    }

    /// The sandbox of an upstream that can be used and runs as a process.
    pub fn sandbox(&self) -> Option<&ServerSandbox> {
        self.launch.as_ref().ok()?.sandbox.as_ref()
    }
}

impl UpstreamPlan {
    /// Reads the entries' `envFile`s, and starts nothing.
    pub fn new(config: &Config, config_file: &Path) -> Self {
        let mut secret_files = Vec::new();
        for file in &config.client_files {
            secret_files.extend(file.used.files.iter().cloned());
        }
        secret_files.extend(config.used.files.iter().cloned());

        let refresh = config.backends.refresh();
        let mut upstream_plan = Self { upstreams: BTreeMap::new(), warnings: Vec::new(), secret_files, refresh };
        upstream_plan.add_from_config(config, config_file);
        for file in &config.client_files {
            upstream_plan.add_from_client_file(file);
        }
        upstream_plan
    }

    fn add_from_config(&mut self, config: &Config, path: &Path) {
        let folder = path.parent().unwrap_or(path);
        let file = DefiningFile { path, folder, used: &config.used, is_client_file: false };
        for (name, settings) in &config.mcp_servers {
            self.add(name, Ok(settings.clone()), &file);
        }
        for (index, settings) in config.backends.mcp.iter().enumerate() {
            match &settings.name {
                Some(name) => self.add(name, Ok(settings.clone()), &file),
                None => self.add(&format!("backends.mcp[{index}]"), Err(ConfigError::new("it has no `name`")), &file),
            }
        }
    }

    fn add_from_client_file(&mut self, client_file: &ClientFile) {
        let file = DefiningFile {
            path: &client_file.path,
            folder: &client_file.workspace,
            used: &client_file.used,
            is_client_file: true,
        };
        for (name, settings) in &client_file.servers {
            self.add(name, settings.clone(), &file);
        }
        let path = client_file.path.display();
        for name in &client_file.own {
            self.warnings.push(format!("`{name}` in {path} is toolcrib itself, and is skipped"));
        }
        if client_file.servers.is_empty() && client_file.own.is_empty() {
            self.warnings.push(format!("{path} has no servers under `mcpServers`, `servers` or `mcp_servers`"));
        }
    }

    fn add(&mut self, name: &str, settings: Result<UpstreamSettings, ConfigError>, file: &DefiningFile<'_>) {
        if let Some(existing) = self.upstreams.get(name) {
            self.warnings.push(format!(
                "two upstreams are called `{name}`: the first in {} is used, and the one in {} is not",
                existing.file.display(),
                file.path.display()
            ));
            return;
        }
        let launch = settings.clone().and_then(|settings| settings.launch(file.folder, file.used));
        let settings = settings.unwrap_or_default().normalized();
        self.secret_files.extend(settings.env_file.iter().map(|ConfigPath(path)| path.clone()));
        let entry = UpstreamEntry {
            settings,
            launch: launch.map_err(|error| error.in_file(file.path)),
            access: ServerAccess::default(),
            refresh: self.refresh,
            namespace: None,
            file: file.path.into(),
            is_from_client_file: file.is_client_file,
        };
        self.upstreams.insert(name.into(), entry);
    }

    /// Claims a namespace for each enabled entry. The config's entries come before those of clients' files.
    pub fn assign_namespaces(&mut self, namespaces: &mut Namespaces) {
        let mut enabled: Vec<_> = self.upstreams.iter_mut().filter(|(_, entry)| !entry.settings.disabled).collect();
        enabled.sort_by_key(|(_, entry)| entry.is_from_client_file);
        for (name, entry) in enabled {
            match namespaces.claim(source_id(name), entry.settings.namespace.as_ref()) {
                Ok(namespace) => entry.namespace = Some(namespace),
                Err(clash) if entry.launch.is_ok() => entry.launch = Err(clash.in_file(&entry.file)),
                // An entry that has an error already keeps that one.
                Err(_) => {}
            }
        }
    }

    /// The folders that any server is granted for writing, with links resolved.
    pub fn writable_folders(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for allow in self.upstreams.values().filter_map(|entry| entry.settings.allow.as_ref()) {
            let write_rules = allow.files.iter().filter(|rule| rule.write);
            folders.extend(write_rules.map(|rule| ResolvedPath::of(rule.folder()).end));
        }
        folders
    }

    /// Gives each sandboxed entry its access, or an error if `guard` refuses a grant. Returns the granted folders that are
    /// missing, so that their servers can start once they are created.
    pub fn admit_grants(&mut self, guard: &Guard, writable: &[PathBuf]) -> Vec<PathBuf> {
        let mut missing_folders = Vec::new();
        let mut protected = None;
        for entry in self.upstreams.values_mut() {
            let Ok(Launch { target: Target::Program(program), sandbox: Some(sandbox), .. }) = &entry.launch else {
                continue;
            };
            if *sandbox != ServerSandbox::Off {
                entry.access.protected = protected.get_or_insert_with(|| guard.for_servers()).clone();
            }
            let ServerSandbox::Confined(allow) = sandbox else {
                continue;
            };
            let folders = allow.files.iter().map(|rule| rule.folder());
            missing_folders.extend(folders.filter(|folder| !folder.exists()).map(PathBuf::from));
            if let Err(refusal) = entry.access.admit(allow, Path::new(&program.command), guard, writable) {
                entry.launch = Err(refusal.in_file(&entry.file));
            }
        }
        missing_folders
    }

    /// The entries that are switched on and cannot be used.
    pub fn unusable(&self) -> Vec<UnusableUpstream<'_>> {
        let mut unusable = Vec::new();
        for (name, entry) in &self.upstreams {
            if let Err(error) = &entry.launch
                && !entry.settings.disabled
            {
                unusable.push(UnusableUpstream { name, error, is_from_client_file: entry.is_from_client_file });
            }
        }
        unusable
    }

    /// The upstreams' programs that are named by an absolute path.
    pub fn absolute_programs(&self) -> Vec<&Path> {
        let mut programs = Vec::new();
        for entry in self.upstreams.values() {
            if let Ok(launch) = &entry.launch
                && let Target::Program(program) = &launch.target
                && Path::new(&program.command).is_absolute()
            {
                programs.push(Path::new(&program.command));
            }
        }
        programs
    }
}
