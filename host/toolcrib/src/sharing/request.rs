//! One thing that a plugin asks for.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcrib_core::JsonObject;
use toolcrib_core::text::{clip, is_terminal_control, terminal_safe_json_line};

use crate::config::{ConfigError, PluginSettings, resolve_path};

/// The most that one plugin may ask for. A person has to read them all.
const MAX_REQUESTS: usize = 100;
const LISTS: [&str; 5] = ["files", "http", "env", "tools", "languages"];

/// One entry of the list `key` under `allow`, or else `storage`, or the limit `memory`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    key: String,
    value: Value,
}

impl Request {
    /// All that a manifest and a wassette policy ask for. A relative path starts at `here`.
    pub fn all(manifest: &JsonObject, policy: Option<&str>, here: &Path) -> Result<Vec<Self>, ConfigError> {
        let mut wanted = policy.map(|text| super::wassette::read(text, here)).transpose()?.unwrap_or_default();
        for (key, value) in manifest.iter().filter(|(_, value)| !value.is_null() && **value != false) {
            if !LISTS.contains(&key.as_str()) && (key != "storage" || *value != true) {
                let request = clip(&format!("{key}: {value}"), 200).into_owned();
                return Err(ConfigError::new(format!("it asks for `{request}`, and toolcrib has no such grant")));
            }
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            wanted.extend(items.iter().map(|item| (key.clone(), item.clone())));
        }
        if wanted.len() > MAX_REQUESTS {
            return Err(ConfigError::new(format!("it asks for over {MAX_REQUESTS} things")));
        }
        let mut all = Vec::new();
        for (key, value) in wanted {
            let what = format!("it asks for `{}`, which cannot be granted", clip(&format!("{key}: {value}"), 200));
            let request = Self::new(key, value, here).map_err(|error| error.about(&what))?;
            all.extend(Some(request).filter(|it| !all.contains(it)));
        }
        Ok(all)
    }

    /// It is a stranger's text, which is about to become the operator's own.
    fn new(key: String, mut value: Value, here: &Path) -> Result<Self, ConfigError> {
        let text = value.to_string();
        if text.contains("${")
            || text.contains("exposes_host")
            || text.contains(is_terminal_control)
            || text.contains("\\u00")
        {
            return Err(ConfigError::new("only an operator can use variables or `exposes_host`"));
        }
        if key == "files" {
            value = if value.is_string() { json!({"path": value}) } else { value };
            if let Some(Value::String(path)) = value.get_mut("path") {
                *path = resolve_path(path, here)?.to_string_lossy().into();
            }
        }
        let request = Self { key, value };
        request.describe().map(|_| request)
    }

    /// In words, from the settings that would grant it.
    pub fn describe(&self) -> Result<String, ConfigError> {
        let settings = PluginSettings::parse(&Self::settings(std::slice::from_ref(self)))?;
        Ok(if self.key == "memory" {
            format!("{} of memory", self.value.as_str().unwrap_or_default())
        } else {
            settings.describe_grants()
        })
    }

    /// The YAML that grants `requests`.
    pub fn settings(requests: &[Self]) -> String {
        let under = |key: &'static str| {
            requests.iter().filter(move |it| it.key == key).map(|it| terminal_safe_json_line(&it.value))
        };
        let mut allow = String::new();
        for key in LISTS.into_iter().filter(|key| under(key).next().is_some()) {
            allow += &format!("  {key}:\n{}", under(key).map(|item| format!("    - {item}\n")).collect::<String>());
        }
        allow.extend(under("storage").take(1).map(|value| format!("  storage: {value}\n")));
        let limits = under("memory").take(1).map(|value| format!("limits:\n  memory: {value}\n"));
        (!allow.is_empty()).then(|| format!("allow:\n{allow}")).into_iter().chain(limits).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use toolcrib_core::Pattern;
    use toolcrib_core::json::fields;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_request_grants_itself_and_no_more(pattern in r#"(a|:|"|\\|\n|  storage: true|#|\$|\{|\}|\u{85}|\u{202e}|é| ){1,8}"#) {
            if let Ok(requests) = Request::all(&fields(json!({"tools": [pattern]})), None, Path::new("/")) {
                let allow = PluginSettings::parse(&Request::settings(&requests)).unwrap().allow;
                prop_assert_eq!((allow.tools, allow.storage), (Some(vec![Pattern::new(&pattern)]), false));
            }
        }
    }
}
