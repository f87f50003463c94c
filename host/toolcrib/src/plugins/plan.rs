//! Which plugins there should be, going by the config, the plugin folders and the built-ins.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use toolcrib_core::{Digest, Namespace, Pattern};
use toolcrib_sandbox::Binary;

use super::access::FileAccess;
use super::guard::{Guard, Rule, Trail};
use super::{Stamp, built_in};
use crate::config::{Config, ConfigError, PluginSettings};
use crate::sharing::{self, Lock};
use crate::sources::Namespaces;
use crate::upstreams::Roster;

#[derive(Debug, Default)]
pub struct Plan {
    /// By name.
    pub plugins: BTreeMap<String, Planned>,
    /// Clashes, and folders that cannot be read.
    pub warnings: Vec<String>,
    /// Where a change could make for another plan.
    pub inputs: BTreeSet<PathBuf>,
    /// What no grant may reach, and the folders that plugins may write.
    guard: Guard,
    writable: Vec<PathBuf>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Planned {
    pub binary: Binary,
    pub settings: PluginSettings,
    /// It has none if it is an engine, its name is reserved, or another source's has a better claim.
    pub namespace: Option<Namespace>,
    pub fault: Option<Fault>,
    pub files: FileAccess,
    /// What `plugin add` recorded that its component is.
    pub pinned: Option<Digest>,
    /// Where `settings` come from.
    pub settings_file: Option<PathBuf>,
    /// Differs when the component's file may have changed.
    stamp: Option<Stamp>,
    pub(super) rank: Rank,
}

/// Why a plugin cannot run as it is.
#[derive(Debug, Clone, PartialEq)]
pub enum Fault {
    /// Its settings file cannot be read, so `settings` are only the defaults.
    Settings(ConfigError),
    /// Something else.
    Other(ConfigError),
}

impl Fault {
    pub fn error(&self) -> &ConfigError {
        let (Self::Settings(error) | Self::Other(error)) = self;
        error
    }
}

impl Planned {
    /// Whether its settings are a `<name>.yaml`, which is easier to overlook than the config.
    pub fn has_own_settings_file(&self) -> bool {
        self.rank == Rank::Folder && self.settings_file.is_some()
    }

    /// Whether it is one of our own engines. Those have no tools, so they stay out of the catalogue and
    /// are not loaded before a script needs them.
    pub fn is_engine(&self) -> bool {
        built_in::engine_languages(&self.binary).is_some()
    }

    /// Whether it runs, and with the very grants that `old` has.
    pub fn keeps_grants_of(&self, old: &Self) -> bool {
        let grants = |it: &Self| (it.settings.allow.clone(), it.settings.credentials());
        !self.settings.disabled && self.fault.is_none() && grants(self) == grants(old)
    }

    /// This plugin as it goes on once its settings file no longer parses: the same, but with no
    /// grants. Its filters and limits stay, since the defaults would allow more.
    pub fn without_grants(&self) -> Self {
        let mut settings = self.settings.clone();
        settings.withdraw_grants();
        Self { settings, files: FileAccess::default(), stamp: Stamp::of_binary(&self.binary), ..self.clone() }
    }
}

/// Who wins a clash: the first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    Config,
    Folder,
    BuiltIn,
}

/// The files in the plugin folders that bear one name, in the order of their folders.
#[derive(Default)]
struct Files {
    components: Vec<PathBuf>,
    settings: Vec<PathBuf>,
}

impl Plan {
    /// `folders` come in their order of precedence. It reads settings files, and no component.
    pub fn new(
        config: &Config,
        config_file: &Path,
        folders: &[PathBuf],
        state: &Path,
        mut guard: Guard,
        upstreams: &mut Roster,
    ) -> Self {
        let mut plan = Self::default();
        let mut files = plan.scan(folders, config_file);
        for name in config.plugins.keys().cloned().chain(built_in::on_by_default().map(String::from)) {
            files.entry(name).or_default();
        }
        for (name, files) in files {
            let in_config = config.plugins.get(&name).map(|settings| (config_file, settings));
            let plugin = plan.choose(&name, &files, in_config, state);
            plan.plugins.insert(name, plugin);
        }
        plan.assign_namespaces(upstreams);
        folders.iter().for_each(|folder| guard.protect("a plugin folder", folder, Rule::NotHeld));
        plan.admit_files(guard);
        plan
    }

    fn scan(&mut self, folders: &[PathBuf], config_file: &Path) -> BTreeMap<String, Files> {
        let (mut found, mut seen) = (BTreeMap::<_, Files>::new(), BTreeSet::new());
        let config_file = fs::canonicalize(config_file).ok();
        for folder in folders.iter().filter(|it| seen.insert(fs::canonicalize(it).unwrap_or_else(|_| it.into()))) {
            self.inputs.insert(folder.clone());
            if let Err(cause) = sharing::settle(folder) {
                self.warnings
                    .push(format!("a change to the plugin folder {} is unfinished: {cause}", folder.display()));
            }
            let mut paths: Vec<_> = match fs::read_dir(folder) {
                Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
                // The last is the home's own, which nobody asked for by name.
                Err(cause) if cause.kind() == ErrorKind::NotFound && Some(folder) == folders.last() => continue,
                Err(cause) => {
                    self.warnings.push(format!("the plugin folder {} cannot be read: {cause}", folder.display()));
                    continue;
                }
            };
            paths.sort();
            for path in paths {
                let Some((name, extension)) = path.file_stem().zip(path.extension()) else { continue };
                let name = name.to_string_lossy().into_owned();
                match extension.to_ascii_lowercase().to_str() {
                    // Editors and copying programs keep their scraps in hidden files.
                    _ if name.starts_with('.') || !path.is_file() && path.exists() => continue,
                    Some("wasm") => found.entry(name).or_default().components.push(path.clone()),
                    Some("yaml" | "yml") if fs::canonicalize(&path).ok() != config_file => {
                        found.entry(name).or_default().settings.push(path.clone());
                    }
                    _ => continue,
                }
                self.inputs.insert(path);
            }
        }
        found
    }

    fn choose(
        &mut self,
        name: &str,
        files: &Files,
        in_config: Option<(&Path, &PluginSettings)>,
        state: &Path,
    ) -> Planned {
        let (rank, file, settings) = match (in_config, files.settings.first()) {
            (Some((file, settings)), _) => (Rank::Config, Some(file), Ok(settings.clone())),
            (None, Some(file)) => (Rank::Folder, Some(file.as_path()), PluginSettings::read(file)),
            (None, None) if files.components.is_empty() => (Rank::BuiltIn, None, Ok(PluginSettings::default())),
            (None, None) => (Rank::Folder, None, Ok(PluginSettings::default())),
        };
        let mut fault = settings.clone().err().map(Fault::Settings);
        let mut settings = settings.unwrap_or_default();
        let mut fail = |error: ConfigError| {
            fault.get_or_insert_with(|| Fault::Other(file.iter().fold(error, |error, file| error.in_file(file))));
        };

        let folder = file.and_then(Path::parent);
        let beside = folder.unwrap_or(Path::new("")).join(format!("{name}.wasm"));
        let named = settings.component.as_ref().zip(folder).map(|(component, folder)| component.resolve(folder, state));
        let binary = (named.and_then(|named| named.map_err(&mut fail).ok()))
            .or_else(|| (folder.is_some() && beside.is_file()).then(|| Binary::File(beside.clone())))
            .or_else(|| files.components.first().cloned().map(Binary::File))
            .or_else(|| built_in::named(name))
            .unwrap_or(Binary::File(beside));
        // What is pulled comes when the plugin loads, and never changes.
        let (is_pulled, mut pinned) = (settings.reference().is_some(), None);
        if let Binary::File(path) = &binary
            && !is_pulled
        {
            self.inputs.extend([path.clone(), Lock::file_of(path)]);
            pinned = Lock::of(path).map_err(&mut fail).ok().flatten().map(|lock| lock.digest);
            if !path.exists() {
                let missing = ConfigError::new(format!("there is no file {}", path.display()));
                fail(missing.hint("put the plugin there, or name it with `component`"));
            }
        }

        // A script has its caller's rights, and our own engines do nothing but run scripts.
        if let Some(languages) = built_in::engine_languages(&binary) {
            let allow = &mut settings.allow;
            allow.languages.extend(allow.languages.is_empty().then_some(languages).into_iter().flatten());
            allow.tools.get_or_insert_with(|| vec![Pattern::new("*")]);
        }
        if !settings.allow.languages.is_empty() && settings.has_confirmation_rule() {
            self.warnings.push(format!("the confirmation rule of plugin `{name}` is about its tools and skills; nobody is asked before a script"));
        }
        if settings.disabled
            && let Some(fault) = &fault
        {
            self.warnings.push(format!("plugin `{name}` is disabled, and would not load: {}", fault.error()));
        }

        let components = files.components.iter().cloned().map(Binary::File);
        let default = built_in::named(name).filter(|_| built_in::on_by_default().any(|it| it == name));
        for loser in components.chain(default).filter(|other| *other != binary) {
            self.warnings.push(format!("two plugins are called `{name}`: {binary} is used, and {loser} is not"));
        }
        for (winner, loser) in files.settings.iter().filter_map(|other| Some((file.filter(|it| it != other)?, other))) {
            let (winner, loser) = (winner.display(), loser.display());
            self.warnings.push(format!("plugin `{name}` has settings twice: {winner} is used, and {loser} is not"));
        }
        let (stamp, settings_file) = (Stamp::of_binary(&binary).filter(|_| !is_pulled), file.map(PathBuf::from));
        Planned {
            binary,
            settings,
            namespace: None,
            fault,
            files: FileAccess::default(),
            pinned,
            settings_file,
            stamp,
            rank,
        }
    }

    fn admit_files(&mut self, mut guard: Guard) {
        // These may be links to elsewhere, and a component may be named by any path.
        for plugin in self.plugins.values() {
            plugin.settings_file.iter().for_each(|file| guard.protect("a plugin's settings", file, Rule::NotHeld));
            if let Binary::File(file) = &plugin.binary {
                guard.protect("a plugin", file, Rule::NotWritten);
            }
        }
        let rules = self.plugins.values().flat_map(|plugin| &plugin.settings.allow.files);
        let writable: Vec<_> = rules.filter(|rule| rule.write).map(|rule| Trail::of(&rule.path.0).end).collect();

        for plugin in self.plugins.values_mut().filter(|plugin| plugin.fault.is_none()) {
            let Some(file) = &plugin.settings_file else { continue };
            let spec = FileAccess::spec_of(&plugin.binary, &plugin.settings, file.parent().unwrap_or(file));
            match FileAccess::admit(&plugin.settings, spec.as_deref(), &guard, &writable) {
                Ok(files) => plugin.files = files,
                Err(refusal) => plugin.fault = Some(Fault::Other(refusal.in_file(file))),
            }
            let folders = plugin.settings.allow.files.iter().map(|rule| rule.path.0.clone());
            self.inputs.extend(folders.filter(|folder| !folder.exists()).chain(spec));
        }
        (self.guard, self.writable) = (guard, writable);
    }

    /// Fails if a new plugin with `settings` would be refused its folders.
    pub fn admit(&self, settings: &PluginSettings) -> Result<(), ConfigError> {
        let own = settings.allow.files.iter().filter(|rule| rule.write).map(|rule| Trail::of(&rule.path.0).end);
        FileAccess::admit(settings, None, &self.guard, &own.chain(self.writable.clone()).collect::<Vec<_>>()).map(drop)
    }

    /// Upstreams come after the config's plugins, and before all others.
    fn assign_namespaces(&mut self, upstreams: &mut Roster) {
        let mut namespaces = Namespaces::default();
        for rank in [Rank::Config, Rank::Folder, Rank::BuiltIn] {
            let has_tools = |it: &Planned| it.rank == rank && !it.settings.disabled && !it.is_engine();
            for (name, plugin) in self.plugins.iter_mut().filter(|(_, it)| has_tools(it)) {
                match namespaces.claim(super::id(name), plugin.settings.namespace.as_ref()) {
                    Ok(namespace) => plugin.namespace = Some(namespace),
                    // Nobody asked for it, so it is no fault of the config.
                    Err(_) if rank == Rank::BuiltIn => {
                        plugin.settings.disabled = true;
                        self.warnings.push(format!(
                            "the built-in plugin `{name}` is not used, since its namespace clashes with that of another source; \
                             give it a `namespace`, or set `disabled: true`, under `plugins.{name}`"
                        ));
                    }
                    Err(clash) => plugin.fault = Some(Fault::Other(clash)),
                }
            }
            if rank == Rank::Config {
                upstreams.assign_namespaces(&mut namespaces);
            }
        }
    }
}
