//! `execution`: the limits of a request, and where scripts run.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};
use std::ops::RangeInclusive;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IntoDeserializer};
use toolcrib_container::{DockerLimits, Runtime};
use toolcrib_core::Language;
use toolcrib_gateway::RequestLimits;

use super::environment::variable;
use super::error::ConfigError;
use super::values::{Size, TimeLimit, deserialize_from_str};

/// The prefixes of the environment variables that override this section, in their order of precedence.
const VARIABLE_PREFIXES: [&str; 2] = ["TOOLCRIB", "METATOOLS"];
const CPU_COUNT_RANGE: RangeInclusive<f64> = 0.01..=1024.0;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Execution {
    timeout: Option<TimeLimit>,
    max_tool_calls: Option<usize>,
    max_chain_steps: Option<usize>,
    max_output: Option<Size>,
    backend: ScriptBackend,
    docker: DockerSettings,
}

/// Which sandbox runs scripts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Placement")]
pub enum ScriptBackend {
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
    cpus: Option<CpuCount>,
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
struct CpuCount(f64);

deserialize_from_str!(CpuCount);

impl FromStr for CpuCount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().parse::<f64>() {
            Ok(count) if CPU_COUNT_RANGE.contains(&count) => Ok(Self(count)),
            _ => Err("expected a number of processors from 0.01 to 1024, like `0.5`"),
        }
    }
}

/// Where scripts run, as the config says unless an environment variable overrides it.
#[derive(Debug, Clone)]
pub struct Scripting {
    pub profile: Profile,
    pub placement: ScriptBackend,
    pub runtimes: BTreeMap<Language, Runtime>,
    pub limits: DockerLimits,
}

impl Execution {
    pub fn request_limits(&self) -> RequestLimits {
        let mut limits = RequestLimits::default();
        if let Some(TimeLimit(timeout)) = self.timeout {
            limits.timeout = timeout;
        }
        if let Some(max_tool_calls) = self.max_tool_calls {
            limits.max_tool_calls = max_tool_calls;
        }
        if let Some(max_chain_steps) = self.max_chain_steps {
            limits.max_chain_steps = max_chain_steps;
        }
        if let Some(Size(bytes)) = self.max_output {
            limits.max_output = bytes;
        }
        limits
    }

    pub fn scripting(&self, configured_profile: Profile) -> Result<Scripting, ConfigError> {
        let placement = self.placement()?;
        let profile = parse_override("RUNTIME_PROFILE")?.unwrap_or(configured_profile);
        let runtimes = self.docker.runtimes(profile)?;
        Ok(Scripting { profile, placement, runtimes, limits: self.docker.limits() })
    }

    fn placement(&self) -> Result<ScriptBackend, ConfigError> {
        let placement = parse_override::<ScriptBackend>("RUNTIME_BACKEND")?.unwrap_or(self.backend);
        let is_wasm_off = parse_override::<Switch>("WASM_ENABLED")? == Some(Switch::Off);
        if is_wasm_off && placement == ScriptBackend::Wasm {
            return Err(ConfigError::new(
                "scripts are to run in WebAssembly alone, and WASM_ENABLED switches that off",
            )
            .hint("unset TOOLCRIB_WASM_ENABLED and METATOOLS_WASM_ENABLED, or choose another backend"));
        }
        if is_wasm_off { Ok(ScriptBackend::Docker) } else { Ok(placement) }
    }
}

impl DockerSettings {
    fn limits(&self) -> DockerLimits {
        let mut limits = DockerLimits::default();
        if let Some(Size(bytes)) = self.memory {
            limits.memory = bytes;
        }
        if let Some(CpuCount(count)) = self.cpus {
            limits.cpus = count;
        }
        if let Some(pids) = self.pids {
            limits.pids = pids.get();
        }
        if let Some(concurrency) = self.concurrency {
            limits.concurrency = concurrency.get();
        }
        limits
    }

    /// Returns the image and the command for each language: the defaults, with these settings applied.
    fn runtimes(&self, profile: Profile) -> Result<BTreeMap<Language, Runtime>, ConfigError> {
        let common_image = match find_override("DOCKER_IMAGE") {
            Some((_, image)) => image,
            None => self.image.clone(),
        };
        let mut runtimes = Runtime::defaults();
        if !common_image.is_empty() {
            for runtime in runtimes.values_mut() {
                runtime.image.clone_from(&common_image);
            }
        }
        for (language, settings) in &self.languages {
            let runtime = runtimes.entry(language.clone()).or_insert_with(|| Runtime::new(&common_image, Vec::new()));
            settings.apply_to(runtime, language)?;
            if runtime.command.is_empty() {
                let error = language_error(language, "has no `command`");
                return Err(error.hint("name the interpreter, like `command: [ruby]`"));
            }
            if runtime.image.is_empty() && profile != Profile::Dev {
                let error = language_error(language, "has no `image`");
                return Err(error.hint("name one there, or in `execution.docker.image`"));
            }
        }
        Ok(runtimes)
    }
}

impl LanguageSettings {
    fn apply_to(&self, runtime: &mut Runtime, language: &Language) -> Result<(), ConfigError> {
        if !self.image.is_empty() {
            runtime.image.clone_from(&self.image);
        }
        match self.command.as_slice() {
            [] => {}
            [command_line] => {
                let Some(words) = shlex::split(command_line) else {
                    return Err(language_error(language, "has a `command` with an open quote"));
                };
                runtime.command = words;
            }
            words => runtime.command = words.into(),
        }
        Ok(())
    }
}

fn language_error(language: &Language, problem: &str) -> ConfigError {
    ConfigError::new(format!("`execution.docker.languages.{language}` {problem}"))
}

/// The value of an environment variable that is on or off.
#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Switch {
    #[serde(alias = "true", alias = "yes", alias = "1")]
    On,
    #[serde(alias = "false", alias = "no", alias = "0")]
    Off,
}

/// Returns the name and value of `TOOLCRIB_<suffix>`, or else of `METATOOLS_<suffix>`. A blank value counts as unset.
fn find_override(suffix: &str) -> Option<(String, String)> {
    for prefix in VARIABLE_PREFIXES {
        let name = format!("{prefix}_{suffix}");
        if let Some(value) = variable(&name)
            && !value.trim().is_empty()
        {
            return Some((name, value.trim().to_owned()));
        }
    }
    None
}

/// Reads the variable that [`find_override`] finds as a variant of the enum `T`, in whichever case it is written.
fn parse_override<T: DeserializeOwned>(suffix: &str) -> Result<Option<T>, ConfigError> {
    let Some((name, value)) = find_override(suffix) else {
        return Ok(None);
    };
    let parsed: Result<T, ConfigError> = T::deserialize(value.to_lowercase().into_deserializer());
    parsed.map(Some).map_err(|error| error.about(&name))
}
