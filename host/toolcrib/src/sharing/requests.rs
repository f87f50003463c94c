//! The access that a plugin asks for: reading it, checking it, and writing the settings that grant it.

use std::path::Path;
use std::slice;

use serde_json::{Value, json};
use toolcrib_core::JsonObject;
use toolcrib_core::text::{clip, is_terminal_control, terminal_safe_json_line};

use super::wassette;
use crate::config::{ConfigError, PluginSettings, resolve_path};
use crate::plugin_folder::AccessRequest;

/// The most that one plugin may ask for. A person has to read them all.
const MAX_REQUESTS: usize = 100;
/// How much of a request an error repeats.
const MAX_SHOWN_LENGTH: usize = 200;
/// The keys under `allow` whose values are lists.
const LIST_KEYS: [&str; 5] = ["files", "http", "env", "tools", "languages"];

/// All that a manifest and a wassette policy ask for, checked and without repeats. A relative path starts at `base`.
pub fn read(manifest: &JsonObject, policy: Option<&str>, base: &Path) -> Result<Vec<AccessRequest>, ConfigError> {
    let mut unchecked = match policy {
        Some(text) => wassette::read_policy(text, base)?,
        None => Vec::new(),
    };
    unchecked.extend(read_manifest(manifest)?);
    if unchecked.len() > MAX_REQUESTS {
        return Err(ConfigError::new(format!("it asks for over {MAX_REQUESTS} things")));
    }
    let mut requests = Vec::new();
    for request in unchecked {
        let context = format!("it asks for `{}`, which cannot be granted", quote(&request.key, &request.value));
        let request = check_and_resolve(request, base).map_err(|error| error.about(&context))?;
        if !requests.contains(&request) {
            requests.push(request);
        }
    }
    Ok(requests)
}

fn read_manifest(manifest: &JsonObject) -> Result<Vec<AccessRequest>, ConfigError> {
    let mut requests = Vec::new();
    for (key, value) in manifest {
        if matches!(value, Value::Null | Value::Bool(false)) {
            continue;
        }
        let is_known = LIST_KEYS.contains(&key.as_str()) || (key == "storage" && *value == true);
        if !is_known {
            let request = quote(key, value);
            return Err(ConfigError::new(format!("it asks for `{request}`, and toolcrib has no such grant")));
        }
        match value {
            Value::Array(items) => requests.extend(items.iter().map(|item| AccessRequest::new(key, item.clone()))),
            single => requests.push(AccessRequest::new(key, single.clone())),
        }
    }
    Ok(requests)
}

/// A request as an error shows it.
fn quote(key: &str, value: &Value) -> String {
    clip(&format!("{key}: {value}"), MAX_SHOWN_LENGTH).into_owned()
}

/// Checks a stranger's request, which is about to become the operator's own settings, and makes its path absolute.
fn check_and_resolve(mut request: AccessRequest, base: &Path) -> Result<AccessRequest, ConfigError> {
    let json_text = request.value.to_string();
    let uses_operator_feature = json_text.contains("${") || json_text.contains("exposes_host");
    // JSON spells most control characters as escapes.
    let has_control_character = json_text.contains(is_terminal_control) || json_text.contains("\\u00");
    if has_control_character {
        return Err(ConfigError::new("it has a control character"));
    }
    if uses_operator_feature {
        return Err(ConfigError::new("only an operator can use variables or `exposes_host`"));
    }
    if request.key == "files" {
        if request.value.is_string() {
            request.value = json!({"path": request.value});
        }
        if let Some(Value::String(path)) = request.value.get_mut("path") {
            *path = resolve_path(path, base)?.to_string_lossy().into();
        }
    }
    parse_as_settings(&request)?;
    Ok(request)
}

fn parse_as_settings(request: &AccessRequest) -> Result<PluginSettings, ConfigError> {
    PluginSettings::parse(&to_settings_yaml(slice::from_ref(request)))
}

/// Puts a request in words. They come from the settings that would grant it, so that they show its real effect.
pub fn describe(request: &AccessRequest) -> Result<String, ConfigError> {
    let settings = parse_as_settings(request)?;
    if request.key == "memory" {
        return Ok(format!("{} of memory", request.value.as_str().unwrap_or_default()));
    }
    Ok(settings.describe_grants())
}

/// The YAML that grants `requests`.
pub fn to_settings_yaml(requests: &[AccessRequest]) -> String {
    let mut allow = String::new();
    for key in LIST_KEYS {
        let items = yaml_values(requests, key);
        if !items.is_empty() {
            allow += &format!("  {key}:\n");
        }
        for item in items {
            allow += &format!("    - {item}\n");
        }
    }
    if let Some(storage) = yaml_values(requests, "storage").first() {
        allow += &format!("  storage: {storage}\n");
    }

    let mut yaml = String::new();
    if !allow.is_empty() {
        yaml += &format!("allow:\n{allow}");
    }
    if let Some(memory) = yaml_values(requests, "memory").first() {
        yaml += &format!("limits:\n  memory: {memory}\n");
    }
    yaml
}

/// The values that are asked for under `key`. Each is one line of JSON, so that it cannot add keys to the YAML.
fn yaml_values(requests: &[AccessRequest], key: &str) -> Vec<String> {
    requests
        .iter()
        .filter(|request| request.key == key)
        .map(|request| terminal_safe_json_line(&request.value))
        .collect()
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
            if let Ok(requests) = read(&fields(json!({"tools": [pattern]})), None, Path::new("/")) {
                let allow = PluginSettings::parse(&to_settings_yaml(&requests)).unwrap().allow;
                prop_assert_eq!(allow.tools, Some(vec![Pattern::new(&pattern)]));
                prop_assert!(!allow.storage);
            }
        }
    }
}
