//! An upstream's settings: an entry under `mcpServers` or `backends.mcp`, or in a client's file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolcrib_core::{Namespace, Pattern, Secret};
use toolcrib_gateway::SourceOptions;
use toolcrib_mcp::{Flavor, Instance, OAuthSettings, Program, Refresh, Remote, Revision};

use super::document::read_text;
use super::source::source_settings;
use super::values::{ConfigPath, Span, TimeLimit, spelled_as_text};
use super::{ConfigError, Used, env_file, resolve_path, secrets, variable};

/// What a child gets of our environment, beside the `LC_…` and `XDG_…_HOME` families. Names are
/// compared in upper case.
const INHERITED: [&str; 33] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "TMPDIR",
    "TZ",
    "LANG",
    "LANGUAGE",
    "XDG_RUNTIME_DIR",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "APPDATA",
    "LOCALAPPDATA",
    "HOMEDRIVE",
    "HOMEPATH",
    "USERPROFILE",
    "USERNAME",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "PROGRAMFILES",
    "PROCESSOR_ARCHITECTURE",
    "PATHEXT",
    "COMSPEC",
    "TEMP",
    "TMP",
];
/// Counts the toolcribs above a child, so that one which is its own upstream comes to an end.
const DEPTH: &str = "TOOLCRIB_DEPTH";
const MAX_DEPTH: u32 = 4;

source_settings! {
    pub struct UpstreamSettings {
        /// Only under `backends.mcp`.
        pub name: Option<String>,
        command: Option<String>,
        args: Vec<String>,
        env: BTreeMap<String, Secret>,
        #[serde(rename = "envFile", alias = "env_file")]
        pub env_file: Option<ConfigPath>,
        cwd: Option<ConfigPath>,
        #[serde(alias = "httpUrl", alias = "serverUrl")]
        url: Option<Secret>,
        headers: BTreeMap<String, Secret>,
        #[serde(rename = "type", alias = "transport")]
        kind: Option<Kind>,
        oauth: OAuthSettings,
        protocol_version: Option<ProtocolVersion>,
        timeout: Option<Patience>,
        startup_timeout: Option<TimeLimit>,
        idle_timeout: Option<Span>,
        max_retries: Option<u32>,
        pub pin: bool,
        instance: Instance,
        enabled: Option<bool>,
        #[serde(rename = "includeTools")]
        include_tools: Option<Vec<Pattern>>,
        #[serde(rename = "excludeTools")]
        exclude_tools: Vec<Pattern>,
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Backends {
    pub mcp: Vec<UpstreamSettings>,
    mcp_refresh: RefreshSettings,
    pub(super) local: super::metatools::LocalBackend,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct RefreshSettings {
    interval: Option<Span>,
    jitter: Option<Span>,
    stale_after: Option<Span>,
    on_demand: Option<bool>,
}

impl Backends {
    pub fn refresh(&self) -> Refresh {
        let (RefreshSettings { interval, jitter, stale_after, on_demand }, mut refresh) =
            (&self.mcp_refresh, Refresh::default());
        refresh.interval = interval.map_or(refresh.interval, Span::unless_zero);
        // The usual jitter would swamp a short interval.
        refresh.jitter =
            jitter.map_or(refresh.jitter.min(refresh.interval.unwrap_or_default() / 10), |Span(jitter)| jitter);
        refresh.stale_after =
            stale_after.map_or(refresh.stale_after, Span::unless_zero).filter(|_| *on_demand != Some(false));
        refresh
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[serde(alias = "local")]
    Stdio,
    #[serde(alias = "streamable", alias = "streamablehttp", alias = "streamable-http", alias = "streamable_http")]
    Http,
    Sse,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct ProtocolVersion(Revision);

/// A time limit that may be a bare number, as clients write it: seconds, or from 1000 on milliseconds.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Patience(TimeLimit);

spelled_as_text!(ProtocolVersion, Patience);

impl FromStr for ProtocolVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim().parse().map(Self)
    }
}

impl FromStr for Patience {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let unit = text.trim().parse().map_or("", |number: f64| if number < 1000.0 { "s" } else { "ms" });
        format!("{text}{unit}").parse().map(Self)
    }
}

/// All that decides an upstream's connection. While it stays the same, so does the connection.
#[derive(Clone, PartialEq)]
pub struct Launch {
    pub target: Target,
    pub revision: Option<Revision>,
    pub startup_timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub max_retries: Option<u32>,
    pub instance: Instance,
    pub secrets: Vec<Secret>,
}

#[derive(Clone, PartialEq)]
pub enum Target {
    Program(Program),
    Remote(Box<Remote>),
}

impl Launch {
    /// The program that it would start, if there is no such file.
    pub fn missing_program(&self) -> Option<&str> {
        let Target::Program(Program { command, env, inherited, cwd, .. }) = &self.target else { return None };
        let search = env.get("PATH").or(inherited.get("PATH")).filter(|_| Path::new(command).components().count() == 1);
        let mut folders = search
            .map_or_else(|| vec![cwd.clone().unwrap_or_default()], |it| std::env::split_paths(it).collect())
            .into_iter();
        let has_it =
            |folder: PathBuf| ["", ".exe", ".cmd"].iter().any(|end| folder.join(format!("{command}{end}")).is_file());
        (!folders.any(has_it)).then_some(command)
    }
}

impl UpstreamSettings {
    /// With clients' spellings folded into our own.
    pub fn normalized(mut self) -> Self {
        self.disabled |= self.enabled.take() == Some(false);
        self
    }

    /// [`Self::options`], with the filters that clients' files have. Those cover tools alone.
    pub fn options_with_tool_filters(&self, namespace: Namespace) -> SourceOptions {
        let mut options = self.options(namespace);
        options.exclude_tools.clone_from(&self.exclude_tools);
        match &self.include_tools {
            // To a client, an empty list allows nothing.
            Some(patterns) if patterns.is_empty() => options.exclude_tools.push(Pattern::new("*")),
            Some(patterns) => options.include_tools.clone_from(patterns),
            None => {}
        }
        options
    }

    /// Whether it starts toolcrib, as the entry that `connect` prints does.
    pub(super) fn is_toolcrib(&self) -> bool {
        let words: Vec<_> = self
            .command
            .iter()
            .flat_map(|it| it.split_whitespace())
            .chain(self.args.iter().map(String::as_str))
            .collect();
        let is_ours = |word: &str| {
            word.rsplit(['/', '\\']).next().and_then(|it| it.split(['@', '=', '.']).next()) == Some("toolcrib")
        };
        let is_this_file = |command: &String| {
            Path::new(command).canonicalize().is_ok_and(|it| std::env::current_exe().is_ok_and(|own| own == it))
        };
        self.command.as_ref().is_some_and(|it| is_ours(it) || is_this_file(it))
            || words.iter().skip_while(|word| !is_ours(word)).any(|&word| word == "serve")
    }

    /// Relative paths start at `folder`. `used` is what the entry's file took from outside.
    pub fn launch(&self, folder: &Path, used: &Used) -> Result<Launch, ConfigError> {
        let command = self.command.as_deref().filter(|it| !it.trim().is_empty());
        let url = self.url.as_ref().map(Secret::expose).filter(|it| !it.trim().is_empty());
        let (target, private) = match (command, url, self.kind) {
            (Some(command), None, None) | (Some(command), _, Some(Kind::Stdio)) => {
                let program = self.program(command, folder)?;
                let private = program.env.values().cloned().chain(secrets::in_arguments(&program.args)).collect();
                (Target::Program(program), private)
            }
            (None, Some(url), None) | (_, Some(url), Some(Kind::Http | Kind::Sse)) => {
                let mut remote = Remote::new(url, &self.headers).map_err(ConfigError::new)?;
                remote.flavor = self.kind.map(|kind| if kind == Kind::Sse { Flavor::Sse } else { Flavor::Streamable });
                remote.oauth = self.oauth.clone();
                let private = remote.private_parts();
                (Target::Remote(remote.into()), private)
            }
            (Some(_), Some(_), _) => {
                return Err(
                    ConfigError::new("it has both a `command` and a `url`").hint("remove one, or choose with `type`")
                );
            }
            (None, None, _) => {
                return Err(ConfigError::new("it has neither a `command` nor a `url`")
                    .hint("add the one that starts or reaches it"));
            }
            _ => {
                return Err(ConfigError::new("its `type` does not fit it")
                    .hint("`stdio` goes with `command`, and `http` or `sse` with `url`"));
            }
        };

        Ok(Launch {
            target,
            revision: self.protocol_version.map(|ProtocolVersion(revision)| revision),
            startup_timeout: self.startup_timeout.map(|TimeLimit(limit)| limit),
            idle_timeout: self.idle_timeout.and_then(Span::unless_zero),
            max_retries: self.max_retries.filter(|&count| count > 0),
            instance: self.instance,
            secrets: self.secrets(private, used),
        })
    }

    /// Beside what is `private`, whatever the entry has taken from a variable or a file.
    fn secrets(&self, private: Vec<String>, used: &Used) -> Vec<Secret> {
        let hidden = self.url.iter().chain(self.env.values()).chain(self.headers.values()).map(Secret::expose);
        let written: Vec<_> = self.command.iter().chain(&self.args).map(String::as_str).chain(hidden).collect();
        let expanded = used.values.iter().filter(|value| written.iter().any(|text| text.contains(value.expose())));
        secrets::sift(
            private.iter().map(String::as_str).chain(expanded.chain(&self.oauth.client_secret).map(Secret::expose)),
        )
    }

    fn program(&self, command: &str, folder: &Path) -> Result<Program, ConfigError> {
        let mut program = Program::default();
        program.cwd = self.cwd.clone().map(|ConfigPath(cwd)| cwd).or_else(|| folder.is_dir().then(|| folder.into()));
        let locate = |command: &str| -> Result<Option<PathBuf>, ConfigError> {
            Ok(command
                .contains(['/', std::path::MAIN_SEPARATOR])
                .then(|| resolve_path(command, folder))
                .transpose()?
                .filter(|it| it.exists()))
        };
        // Some clients take a whole command line here.
        let is_line = self.args.is_empty() && locate(command)?.is_none();
        let mut words = shlex::split(command)
            .filter(|words| is_line && words.len() > 1)
            .unwrap_or_else(|| vec![command.trim().into()]);
        let first = words.remove(0);
        program.command = locate(&first)?.map_or(first, |file| file.to_string_lossy().into());
        let at_home = |arg: &String| {
            if arg.starts_with("~/") {
                resolve_path(arg, folder).map(|it| it.to_string_lossy().into())
            } else {
                Ok(arg.clone())
            }
        };
        program.args = words.iter().chain(&self.args).map(at_home).collect::<Result<_, _>>()?;

        if let Some(ConfigPath(file)) = &self.env_file {
            let unusable = |why: &dyn std::fmt::Display| {
                ConfigError::new(format!("its `envFile` {} cannot be used: {why}", file.display()))
            };
            let text = read_text(file).map_err(|why| unusable(&why))?;
            program.env.extend(
                env_file::parse(&text).map_err(|line| {
                    unusable(&format!("line {line} is not NAME=value, or its quotes do not pair up"))
                })?,
            );
        }
        program.env.extend(self.env.iter().map(|(name, value)| (name.clone(), value.expose().into())));
        if program.env.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(ConfigError::new("a key of `env` is not the name of a variable"));
        }

        let depth = variable(DEPTH).and_then(|depth| depth.parse().ok()).unwrap_or(0_u32);
        if depth >= MAX_DEPTH {
            return Err(ConfigError::new(format!("toolcrib is running {MAX_DEPTH} deep within itself"))
                .hint("remove the entry that starts it"));
        }
        let is_harmless = |name: &str| {
            INHERITED.contains(&name) || name.starts_with("LC_") || name.starts_with("XDG_") && name.ends_with("_HOME")
        };
        let ours =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        program.inherited = ours.filter(|(name, _)| is_harmless(&name.to_uppercase())).collect();
        program.inherited.insert(DEPTH.into(), (depth + 1).to_string());
        Ok(program)
    }

    fn timeout(&self) -> Option<Duration> {
        self.timeout.map(|Patience(TimeLimit(limit))| limit)
    }
}
