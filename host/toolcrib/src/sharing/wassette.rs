//! A wassette policy, as requests. What could not be held to exactly is an error.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use toolcrib_core::Pattern;

use crate::config::{ConfigError, parse_literal, resolve_path};
use crate::plugins::Trail;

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
    /// From before `limits`.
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

/// Keys of `allow`, or `memory`, each with one value. A relative path starts at `here`.
pub(super) fn read(text: &str, here: &Path) -> Result<Vec<(String, Value)>, ConfigError> {
    let policy: Policy = parse_literal(text).map_err(|error| error.about("the policy cannot be used"))?;
    let Permissions { storage, network, environment, resources: Resources { limits, memory, cpu }, runtime, ipc } =
        policy.permissions;
    let is_set =
        |section: &Value| section.as_object().map_or(!section.is_null(), |it| it.values().any(|it| !it.is_null()));
    for (is_there, what) in [
        (policy.version.is_some_and(|it| it.trim().split('.').next() != Some("1")), "a `version` other than 1.x"),
        (is_set(&runtime), "`runtime`"),
        (is_set(&ipc), "`ipc`"),
        (limits.cpu.or(cpu).is_some(), "a limit on `cpu`"),
        (network.allow.iter().chain(&network.deny).any(|rule| rule.cidr.is_some()), "a `cidr`"),
        (network.allow.iter().chain(&network.deny).any(|rule| rule.defaults), "wassette's own list of `defaults`"),
    ] {
        (!is_there).then_some(()).ok_or_else(|| unenforceable(what))?;
    }

    let is_denied = |rule: &&Variable| environment.deny.iter().any(|it| Pattern::new(&it.key).matches(&rule.key));
    let variables =
        environment.allow.iter().filter(|rule| !is_denied(rule)).map(|rule| ("env", rule.key.as_str().into()));
    let folders = storage.allow.iter().map(|rule| folder(rule, &storage.deny, here).map(|it| ("files", it)));
    let hosts = network.allow.iter().map(|rule| origins(&rule.host, &network.deny)).collect::<Result<Vec<_>, _>>()?;
    let all = (folders.collect::<Result<Vec<_>, _>>()?.into_iter())
        .chain(hosts.into_iter().flatten().map(|origin| ("http", origin.into())))
        .chain(variables)
        .chain(limits.memory.or(memory).map(|size| ("memory", with_unit(size).into())));
    Ok(all.map(|(key, value)| (key.into(), value)).collect())
}

fn folder(Storage { uri, access }: &Storage, denied: &[Storage], here: &Path) -> Result<Value, ConfigError> {
    let path = uri.strip_prefix("fs://").map(|path| path.strip_suffix("/**").unwrap_or(path));
    let path = path.filter(|it| !it.is_empty() && !it.contains('*'));
    let path = path
        .ok_or_else(|| unenforceable(&format!("`{uri}`, and not a whole folder as `fs://PATH` or `fs://PATH/**`")))?;
    if !access.contains(&Access::Read) {
        return Err(unenforceable(&format!("access to `{uri}` without `read`")));
    }
    // All that is not granted is denied anyway, so only a denial that cuts into the grant matters.
    let (write, own) = (access.contains(&Access::Write), real(path, here)?);
    let cuts_in = |rule: &&Storage| {
        let pattern = rule.uri.trim_start_matches("fs://");
        // The folder above its first wildcard.
        let fixed =
            pattern.split_once('*').map_or(pattern, |(start, _)| start.rfind('/').map_or(".", |end| &start[..=end]));
        (write || rule.access != [Access::Write])
            && !real(fixed, here).is_ok_and(|it| !own.starts_with(&it) && !it.starts_with(&own))
    };
    if let Some(rule) = denied.iter().find(cuts_in) {
        return Err(unenforceable(&format!("a denial of `{}` within the grant of `{uri}`", rule.uri)));
    }
    // A guest's relative paths start at its root.
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | "." | "..")).collect();
    Ok(json!({"path": path, "mount": format!("/{}", parts.join("/")), "write": write}))
}

fn real(path: &str, here: &Path) -> Result<PathBuf, ConfigError> {
    resolve_path(path, here).map(|path| Trail::of(&path).end)
}

/// To wassette, a bare number is of mebibytes.
fn with_unit(size: String) -> String {
    if size.trim().parse::<f64>().is_ok() { format!("{size}MiB") } else { size }
}

/// A host with no scheme stands for both.
fn origins(host: &str, denied: &[Network]) -> Result<Vec<String>, ConfigError> {
    let name = |host: &str| {
        let name = host.trim().rsplit("://").next().and_then(|it| it.split([':', '/']).next());
        // A denial that names no host could mean any.
        name.map(|it| it.trim_end_matches('.').to_lowercase()).filter(|it| !it.is_empty()).unwrap_or("*".into())
    };
    let fits = |pattern: &str, other: &str| Pattern::new(&name(pattern)).matches(&name(other));
    if let Some(rule) = denied.iter().find(|rule| fits(host, &rule.host) || fits(&rule.host, host)) {
        return Err(unenforceable(&format!("a denial of `{}` within the grant of `{host}`", rule.host)));
    }
    Ok(if host.contains("://") {
        vec![host.into()]
    } else {
        ["https", "http"].map(|scheme| format!("{scheme}://{host}")).into()
    })
}
