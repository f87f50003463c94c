//! An upstream's settings: an entry under `mcpServers` or `backends.mcp`, or in a client's file.

use std::collections::BTreeMap;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolcrib_core::{Namespace, Pattern, Secret};
use toolcrib_gateway::SourceOptions;
use toolcrib_mcp::{Flavor, Instance, OAuthSettings, Remote, Revision};

use super::environment::variable;
use super::error::ConfigError;
use super::expand::ExpandedValues;
use super::launch::{Launch, Target};
use super::program::ProgramSettings;
use super::secrets;
use super::server_sandbox::{ServerAllow, ServerSandbox, deserialize_allow};
use super::source::source_settings;
use super::values::{ConfigPath, DurationOrZero, TimeLimit, deserialize_from_str};

/// A timeout without a unit is in seconds below this number, and in milliseconds from it on.
const MIN_BARE_MILLISECONDS: f64 = 1000.0;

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
        /// `off` gives the server all that toolcrib's user has.
        sandbox: Option<bool>,
        /// Confines the server to these grants.
        #[serde(deserialize_with = "deserialize_allow")]
        pub allow: Option<ServerAllow>,
        #[serde(alias = "httpUrl", alias = "serverUrl")]
        url: Option<Secret>,
        headers: BTreeMap<String, Secret>,
        #[serde(rename = "type", alias = "transport")]
        kind: Option<Kind>,
        oauth: OAuthSettings,
        protocol_version: Option<ProtocolVersion>,
        timeout: Option<CallTimeout>,
        startup_timeout: Option<TimeLimit>,
        idle_timeout: Option<DurationOrZero>,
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

/// A time limit that may be a number without a unit, as clients write it.
#[derive(Debug, Clone, Copy, PartialEq)]
struct CallTimeout(TimeLimit);

deserialize_from_str!(ProtocolVersion, CallTimeout);

impl FromStr for ProtocolVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim().parse().map(Self)
    }
}

impl FromStr for CallTimeout {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let implied_unit = match text.trim().parse::<f64>() {
            Ok(number) if number < MIN_BARE_MILLISECONDS => "s",
            Ok(_) => "ms",
            Err(_) => "",
        };
        format!("{text}{implied_unit}").parse().map(Self)
    }
}

impl UpstreamSettings {
    /// Returns these settings with clients' `enabled: false` turned into `disabled: true`.
    pub fn normalized(mut self) -> Self {
        if self.enabled == Some(false) {
            self.disabled = true;
        }
        self.enabled = None;
        self
    }

    /// Returns [`Self::options`] with the filters that clients' files have, which cover tools alone.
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

    /// Whether this entry starts toolcrib, as the entry that `toolcrib connect` prints does.
    pub(super) fn is_toolcrib(&self) -> bool {
        if let Some(command) = &self.command
            && (names_toolcrib(command) || is_this_program(command))
        {
            return true;
        }
        // Another program may start toolcrib, as in `npx toolcrib serve`.
        let command_words = self.command.as_deref().unwrap_or_default().split_whitespace();
        let words = command_words.chain(self.args.iter().map(String::as_str));
        words.skip_while(|word| !names_toolcrib(word)).any(|word| word == "serve")
    }

    /// Checks the entry and returns how to connect to the upstream.
    ///
    /// Relative paths start at `folder`. `used` is what the entry's file took from variables and other files.
    pub fn launch(&self, folder: &Path, used: &ExpandedValues) -> Result<Launch, ConfigError> {
        let target = self.target(folder)?;
        let secrets = self.secrets(&target, used);
        Ok(Launch {
            sandbox: self.sandbox_of(&target)?,
            target,
            revision: self.protocol_version.map(|ProtocolVersion(revision)| revision),
            startup_timeout: self.startup_timeout.map(|TimeLimit(limit)| limit),
            idle_timeout: self.idle_timeout.and_then(DurationOrZero::unless_zero),
            max_retries: self.max_retries.filter(|&count| count > 0),
            instance: self.instance,
            secrets,
        })
    }

    fn target(&self, folder: &Path) -> Result<Target, ConfigError> {
        let command = self.command.as_deref().filter(|command| !command.trim().is_empty());
        let url = self.url.as_ref().map(Secret::expose).filter(|url| !url.trim().is_empty());
        if command.is_none() && url.is_none() {
            let error = ConfigError::new("it has neither a `command` nor a `url`");
            return Err(error.hint("add the one that starts or reaches it"));
        }
        if command.is_some() && url.is_some() && self.kind.is_none() {
            let error = ConfigError::new("it has both a `command` and a `url`");
            return Err(error.hint("remove one, or choose with `type`"));
        }

        if let Some(command) = command
            && matches!(self.kind, None | Some(Kind::Stdio))
        {
            return self.program_target(command, folder);
        }
        if let Some(url) = url
            && matches!(self.kind, None | Some(Kind::Http | Kind::Sse))
        {
            return self.remote_target(url);
        }
        let error = ConfigError::new("its `type` does not fit it");
        Err(error.hint("`stdio` goes with `command`, and `http` or `sse` with `url`"))
    }

    fn program_target(&self, command: &str, folder: &Path) -> Result<Target, ConfigError> {
        let settings = ProgramSettings {
            command,
            args: &self.args,
            cwd: self.cwd.as_ref(),
            env_file: self.env_file.as_ref(),
            env: &self.env,
        };
        let mut program = settings.resolve(folder)?;
        for name in self.allow.iter().flat_map(|allow| &allow.env) {
            if let Some(value) = variable(name.as_str()) {
                program.env.entry(name.as_str().into()).or_insert(value);
            }
        }
        Ok(Target::Program(program))
    }

    fn sandbox_of(&self, target: &Target) -> Result<Option<ServerSandbox>, ConfigError> {
        match target {
            Target::Program(_) => ServerSandbox::new(self.sandbox, self.allow.as_ref()).map(Some),
            Target::Remote(_) if self.allow.is_some() => {
                let error = ConfigError::new("it has `allow`, but runs behind a URL, where toolcrib cannot confine it");
                Err(error.hint("remove `allow`"))
            }
            Target::Remote(_) => Ok(None),
        }
    }

    fn remote_target(&self, url: &str) -> Result<Target, ConfigError> {
        let mut remote = Remote::new(url, &self.headers).map_err(ConfigError::new)?;
        remote.flavor = self.kind.map(|kind| if kind == Kind::Sse { Flavor::Sse } else { Flavor::Streamable });
        remote.oauth = self.oauth.clone();
        Ok(Target::Remote(Box::new(remote)))
    }

    /// Returns the values to redact: the private parts of `target`, whatever this entry took from a variable or a
    /// file, and the OAuth client secret.
    fn secrets(&self, target: &Target, used: &ExpandedValues) -> Vec<Secret> {
        let private_parts = private_parts(target);
        let mut values: Vec<&str> = private_parts.iter().map(String::as_str).collect();
        values.extend(used.values.iter().map(Secret::expose).filter(|value| self.contains_text(value)));
        if let Some(client_secret) = &self.oauth.client_secret {
            values.push(client_secret.expose());
        }
        secrets::redactable_secrets(values.into_iter())
    }

    /// Whether `text` occurs in the command, the arguments, the URL, or the value of a variable or header.
    fn contains_text(&self, text: &str) -> bool {
        let mut command_line = self.command.iter().chain(&self.args);
        let mut secret_values = self.url.iter().chain(self.env.values()).chain(self.headers.values());
        command_line.any(|word| word.contains(text)) || secret_values.any(|value| value.expose().contains(text))
    }

    fn timeout(&self) -> Option<Duration> {
        self.timeout.map(|CallTimeout(TimeLimit(limit))| limit)
    }
}

fn private_parts(target: &Target) -> Vec<String> {
    match target {
        Target::Program(program) => {
            let mut parts: Vec<String> = program.env.values().cloned().collect();
            parts.extend(secrets::find_in_arguments(&program.args).into_iter().map(String::from));
            parts
        }
        Target::Remote(remote) => remote.private_parts(),
    }
}

/// Whether `word` is `toolcrib`, perhaps after a folder or before a version or an extension.
fn names_toolcrib(word: &str) -> bool {
    let file_name = word.rsplit(['/', '\\']).next().unwrap_or(word);
    file_name.split(['@', '=', '.']).next() == Some("toolcrib")
}

fn is_this_program(command: &str) -> bool {
    let Ok(file) = Path::new(command).canonicalize() else {
        return false;
    };
    std::env::current_exe().is_ok_and(|this_program| this_program == file)
}
