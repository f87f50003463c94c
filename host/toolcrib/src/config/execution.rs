//! `execution`: the limits of a request, and where scripts run.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IntoDeserializer};
use toolcrib_container::{DockerLimits, Runtime};
use toolcrib_core::Language;
use toolcrib_gateway::RequestLimits;

use super::error::ConfigError;
use super::values::{Size, TimeLimit, spelled_as_text};
use super::variable;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Execution {
    timeout: Option<TimeLimit>,
    max_tool_calls: Option<usize>,
    max_chain_steps: Option<usize>,
    max_output: Option<Size>,
    backend: Placement,
    docker: DockerSettings,
}

/// Which sandbox runs scripts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Placement {
    #[default]
    Auto,
    Wasm,
    Docker,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Profile {
    #[default]
    Standard,
    /// No sandbox.
    Dev,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct DockerSettings {
    image: String,
    languages: BTreeMap<Language, LanguageSettings>,
    memory: Option<Size>,
    cpus: Option<Processors>,
    pids: Option<NonZeroU32>,
    concurrency: Option<NonZeroU16>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct LanguageSettings {
    image: String,
    command: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Processors(f64);

spelled_as_text!(Processors);

impl FromStr for Processors {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let count = text.trim().parse().ok().filter(|count| (0.01..=1024.0).contains(count));
        count.map(Self).ok_or("expected a number of processors from 0.01 to 1024, like `0.5`")
    }
}

/// Where scripts run, by the config and then the environment.
#[derive(Debug, Clone)]
pub struct Scripting {
    pub profile: Profile,
    pub placement: Placement,
    pub runtimes: BTreeMap<Language, Runtime>,
    pub limits: DockerLimits,
}

impl Execution {
    pub fn limits(&self) -> RequestLimits {
        let mut limits = RequestLimits::default();
        limits.timeout = self.timeout.map_or(limits.timeout, |TimeLimit(limit)| limit);
        limits.max_tool_calls = self.max_tool_calls.unwrap_or(limits.max_tool_calls);
        limits.max_chain_steps = self.max_chain_steps.unwrap_or(limits.max_chain_steps);
        limits.max_output = self.max_output.map_or(limits.max_output, |Size(bytes)| bytes);
        limits
    }

    pub fn scripting(&self, profile: Profile) -> Result<Scripting, ConfigError> {
        let placement = match (choice("RUNTIME_BACKEND")?.unwrap_or(self.backend), choice("WASM_ENABLED")?) {
            (Placement::Wasm, Some(Switch::Off)) => {
                let error =
                    ConfigError::new("scripts are to run in WebAssembly alone, and WASM_ENABLED switches that off");
                return Err(
                    error.hint("unset TOOLCRIB_WASM_ENABLED and METATOOLS_WASM_ENABLED, or choose another backend")
                );
            }
            (_, Some(Switch::Off)) => Placement::Docker,
            (placement, _) => placement,
        };
        let DockerSettings { memory, cpus, pids, concurrency, .. } = self.docker;
        let mut limits = DockerLimits::default();
        limits.memory = memory.map_or(limits.memory, |Size(bytes)| bytes);
        limits.cpus = cpus.map_or(limits.cpus, |Processors(count)| count);
        limits.pids = pids.map_or(limits.pids, NonZeroU32::get);
        limits.concurrency = concurrency.map_or(limits.concurrency, NonZeroU16::get);
        let profile = choice("RUNTIME_PROFILE")?.unwrap_or(profile);
        Ok(Scripting { profile, placement, runtimes: self.docker.runtimes(profile)?, limits })
    }
}

impl DockerSettings {
    fn runtimes(&self, profile: Profile) -> Result<BTreeMap<Language, Runtime>, ConfigError> {
        let common = setting("DOCKER_IMAGE").map_or_else(|| self.image.clone(), |(_, image)| image);
        let mut runtimes = Runtime::defaults();
        runtimes.values_mut().filter(|_| !common.is_empty()).for_each(|runtime| runtime.image.clone_from(&common));
        for (language, LanguageSettings { image, command }) in &self.languages {
            let wrong = |what| ConfigError::new(format!("`execution.docker.languages.{language}` {what}"));
            let runtime = runtimes.entry(language.clone()).or_insert_with(|| Runtime::new(&common, Vec::new()));
            if !image.is_empty() {
                runtime.image.clone_from(image);
            }
            match command.as_slice() {
                [] => {}
                [line] => {
                    runtime.command = shlex::split(line).ok_or_else(|| wrong("has a `command` with an open quote"))?
                }
                words => runtime.command = words.into(),
            }
            if runtime.command.is_empty() {
                return Err(wrong("has no `command`").hint("name the interpreter, like `command: [ruby]`"));
            }
            if runtime.image.is_empty() && profile != Profile::Dev {
                return Err(wrong("has no `image`").hint("name one there, or in `execution.docker.image`"));
            }
        }
        Ok(runtimes)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Switch {
    #[serde(alias = "true", alias = "yes", alias = "1")]
    On,
    #[serde(alias = "false", alias = "no", alias = "0")]
    Off,
}

/// The name and value of a variable that may start with `TOOLCRIB_` or `METATOOLS_`.
fn setting(suffix: &str) -> Option<(String, String)> {
    let read = |name: String| Some(variable(&name)?.trim().to_owned()).filter(|it| !it.is_empty()).map(|it| (name, it));
    ["TOOLCRIB", "METATOOLS"].into_iter().find_map(|prefix| read(format!("{prefix}_{suffix}")))
}

fn choice<T: DeserializeOwned>(suffix: &str) -> Result<Option<T>, ConfigError> {
    let parse = |(name, value): (String, String)| {
        T::deserialize(value.to_lowercase().into_deserializer()).map_err(|error: ConfigError| error.about(&name))
    };
    setting(suffix).map(parse).transpose()
}
