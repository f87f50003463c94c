//! Turns a policy of wassette, another host of components, into requests for access. A policy that toolcrib could not
//! enforce exactly is an error.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use toolcrib_core::Pattern;

use crate::config::{ConfigError, parse_literal, resolve_path};
use crate::plugin_folder::AccessRequest;
use crate::protected::ResolvedPath;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Policy {
    version: Option<String>,
    #[serde(rename = "description")]
    _description: String,
    #[serde(rename = "$schema")]
    _schema: String,
    permissions: Permissions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Permissions {
    storage: Rules<Storage>,
    network: Rules<Network>,
    environment: Rules<Variable>,
    resources: Resources,
    runtime: Value,
    ipc: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rules<T: Default> {
    allow: Vec<T>,
    deny: Vec<T>,
}

#[derive(Default, Deserialize)]
struct Storage {
    uri: String,
    #[serde(default)]
    access: Vec<Access>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Access {
    Read,
    Write,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Network {
    host: String,
    cidr: Option<String>,
    defaults: bool,
}

#[derive(Default, Deserialize)]
struct Variable {
    key: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    limits: Limits,
    /// Older policies have `memory` and `cpu` here, and not under `limits`.
    memory: Option<String>,
    cpu: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Limits {
    memory: Option<String>,
    cpu: Option<String>,
}

fn unenforceable(what: &str) -> ConfigError {
    ConfigError::new(format!("the policy has {what}, which toolcrib cannot enforce"))
}

/// What the policy in `text` asks for. A relative path starts at `base`.
pub(super) fn read_policy(text: &str, base: &Path) -> Result<Vec<AccessRequest>, ConfigError> {
    let policy: Policy = parse_literal(text).map_err(|error| error.about("the policy cannot be used"))?;
    check_for_unsupported_features(&policy)?;
    let Permissions { storage, network, environment, resources, .. } = policy.permissions;

    let mut origins: Vec<String> = Vec::new();
    for rule in &network.allow {
        origins.extend(origins_for_host(&rule.host, &network.deny)?);
    }
    let mut requests = Vec::new();
    for rule in &storage.allow {
        requests.push(AccessRequest::new("files", folder_grant(rule, &storage.deny, base)?));
    }
    for origin in origins {
        requests.push(AccessRequest::new("http", origin));
    }
    for rule in &environment.allow {
        let is_denied = environment.deny.iter().any(|denial| Pattern::new(&denial.key).matches(&rule.key));
        if !is_denied {
            requests.push(AccessRequest::new("env", rule.key.as_str()));
        }
    }
    if let Some(size) = resources.limits.memory.or(resources.memory) {
        requests.push(AccessRequest::new("memory", with_unit(size)));
    }
    Ok(requests)
}

fn check_for_unsupported_features(policy: &Policy) -> Result<(), ConfigError> {
    let Permissions { network, resources, runtime, ipc, .. } = &policy.permissions;
    if let Some(version) = &policy.version
        && version.trim().split('.').next() != Some("1")
    {
        return Err(unenforceable("a `version` other than 1.x"));
    }
    if has_content(runtime) {
        return Err(unenforceable("`runtime`"));
    }
    if has_content(ipc) {
        return Err(unenforceable("`ipc`"));
    }
    if resources.limits.cpu.is_some() || resources.cpu.is_some() {
        return Err(unenforceable("a limit on `cpu`"));
    }
    if network.allow.iter().chain(&network.deny).any(|rule| rule.cidr.is_some()) {
        return Err(unenforceable("a `cidr`"));
    }
    if network.allow.iter().chain(&network.deny).any(|rule| rule.defaults) {
        return Err(unenforceable("wassette's own list of `defaults`"));
    }
    Ok(())
}

/// Whether a section says anything. One that has only empty keys does not.
fn has_content(section: &Value) -> bool {
    match section {
        Value::Null => false,
        Value::Object(fields) => fields.values().any(|value| !value.is_null()),
        _ => true,
    }
}

/// The entry of `allow.files` that stands for `rule`.
fn folder_grant(rule: &Storage, denials: &[Storage], base: &Path) -> Result<Value, ConfigError> {
    let uri = &rule.uri;
    let Some(path) = whole_folder(uri) else {
        return Err(unenforceable(&format!("`{uri}`, and not a whole folder as `fs://PATH` or `fs://PATH/**`")));
    };
    if !rule.access.contains(&Access::Read) {
        return Err(unenforceable(&format!("access to `{uri}` without `read`")));
    }
    let may_write = rule.access.contains(&Access::Write);
    let granted_folder = real_path(path, base)?;
    // All that is not granted is denied anyway, so only a denial that cuts into the grant matters.
    for denial in denials {
        let denies_granted_access = may_write || denial.access != [Access::Write];
        if denies_granted_access && may_overlap(denial, &granted_folder, base) {
            return Err(unenforceable(&format!("a denial of `{}` within the grant of `{uri}`", denial.uri)));
        }
    }
    // A guest's relative paths start at its root.
    let mount_parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | "." | "..")).collect();
    Ok(json!({"path": path, "mount": format!("/{}", mount_parts.join("/")), "write": may_write}))
}

/// The path in `fs://PATH` or `fs://PATH/**`, if `uri` has one of these forms and no other wildcard.
fn whole_folder(uri: &str) -> Option<&str> {
    let path = uri.strip_prefix("fs://")?;
    let path = path.strip_suffix("/**").unwrap_or(path);
    if path.is_empty() || path.contains('*') {
        return None;
    }
    Some(path)
}

/// Whether `denial` could cover anything in `granted_folder`. One whose path cannot be resolved could.
fn may_overlap(denial: &Storage, granted_folder: &Path, base: &Path) -> bool {
    let pattern = denial.uri.trim_start_matches("fs://");
    match real_path(path_above_wildcards(pattern), base) {
        Ok(denied) => granted_folder.starts_with(&denied) || denied.starts_with(granted_folder),
        Err(_) => true,
    }
}

/// The folder above the first wildcard in `pattern`, or all of a pattern that has none.
fn path_above_wildcards(pattern: &str) -> &str {
    let Some((before_wildcard, _)) = pattern.split_once('*') else { return pattern };
    match before_wildcard.rfind('/') {
        Some(slash) => &before_wildcard[..=slash],
        None => ".",
    }
}

/// Where `path` leads, once its links are followed.
fn real_path(path: &str, base: &Path) -> Result<PathBuf, ConfigError> {
    let path = resolve_path(path, base)?;
    Ok(ResolvedPath::of(&path).end)
}

/// To wassette, a bare number is of mebibytes.
fn with_unit(size: String) -> String {
    if size.trim().parse::<f64>().is_ok() { format!("{size}MiB") } else { size }
}

/// The entries of `allow.http` that stand for `host`. A host with no scheme stands for both HTTPS and HTTP.
fn origins_for_host(host: &str, denials: &[Network]) -> Result<Vec<String>, ConfigError> {
    let granted_name = host_name(host);
    for denial in denials {
        let denied_name = host_name(&denial.host);
        // Either name may have a wildcard that covers the other.
        if Pattern::new(&granted_name).matches(&denied_name) || Pattern::new(&denied_name).matches(&granted_name) {
            return Err(unenforceable(&format!("a denial of `{}` within the grant of `{host}`", denial.host)));
        }
    }
    if host.contains("://") {
        return Ok(vec![host.into()]);
    }
    Ok(vec![format!("https://{host}"), format!("http://{host}")])
}

/// The name in a rule's `host`, in lower case and without a scheme, port or path.
fn host_name(host: &str) -> String {
    let without_scheme = host.trim().rsplit("://").next().unwrap_or_default();
    let name = without_scheme.split([':', '/']).next().unwrap_or_default().trim_end_matches('.');
    // A denial that names no host could mean any.
    if name.is_empty() { "*".into() } else { name.to_lowercase() }
}
