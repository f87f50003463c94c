//! What `docker login` has stored.
//!
//! The crate docker_credential is not used for this. It prefers a stale password in the file to the keychain, takes the
//! empty strings that Docker writes for values, and cannot stop a helper that hangs.

use std::io;
use std::path::PathBuf;
use std::process::{Output, Stdio};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use toolcrib_core::{Result, Secret, ToolError};

/// A credential helper may have to ask for a keychain's password.
const HELPER_LIMIT: Duration = Duration::from_secs(60);
/// The name under which Docker keeps its own registry.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";
/// The user name by which a helper says that its secret is an identity token.
const TOKEN_USER: &str = "<token>";

pub(crate) enum Credentials {
    Password {
        user: String,
        password: Secret,
    },
    /// A token that has to be exchanged for an access token.
    IdentityToken(Secret),
}

impl Credentials {
    fn new(user: &str, secret: &str) -> Self {
        if user == TOKEN_USER {
            return Self::IdentityToken(Secret::new(secret));
        }
        Self::Password { user: user.into(), password: Secret::new(secret) }
    }
}

/// The credentials for `registry`, from the credential helper that Docker's `config.json` names, or else from that file.
pub(crate) async fn stored(registry: &str) -> Result<Option<Credentials>> {
    let Some(config) = read_config()? else {
        return Ok(None);
    };
    let key = if registry == "docker.io" { DOCKER_HUB } else { registry };
    if let Some(helper) = config["credHelpers"][key].as_str().or(config["credsStore"].as_str())
        && !helper.is_empty()
        && let Some(credentials) = ask_helper(helper, key).await?
    {
        return Ok(Some(credentials));
    }
    let Some(entries) = config["auths"].as_object() else {
        return Ok(None);
    };
    match entries.iter().find(|(entry_key, _)| host_in(entry_key) == host_in(key)) {
        Some((_, entry)) => Ok(read_entry(entry)),
        None => Ok(None),
    }
}

fn read_config() -> Result<Option<Value>> {
    let folder = match (std::env::var_os("DOCKER_CONFIG"), std::env::home_dir()) {
        (Some(folder), _) => PathBuf::from(folder),
        (None, Some(home)) => home.join(".docker"),
        (None, None) => return Ok(None),
    };
    let file = folder.join("config.json");
    let Ok(text) = std::fs::read_to_string(&file) else {
        return Ok(None);
    };
    match serde_json::from_str(text.trim_start_matches('\u{feff}')) {
        Ok(config) => Ok(Some(config)),
        Err(cause) => Err(ToolError::failed(format!("{} is not JSON, at line {}", file.display(), cause.line()))),
    }
}

/// The host in a key of `auths`, which may be a whole URL.
fn host_in(key: &str) -> &str {
    let without_scheme = key.split_once("://").map_or(key, |(_scheme, rest)| rest);
    without_scheme.split('/').next().unwrap_or_default()
}

fn read_entry(entry: &Value) -> Option<Credentials> {
    let field = |name: &str| entry[name].as_str().filter(|text| !text.is_empty());
    if let Some(token) = field("identitytoken") {
        return Some(Credentials::IdentityToken(Secret::new(token)));
    }
    if let Some(encoded) = field("auth")
        && let Ok(bytes) = BASE64_STANDARD.decode(encoded)
        && let Ok(pair) = String::from_utf8(bytes)
        && let Some((user, password)) = pair.split_once(':')
    {
        return Some(Credentials::new(user, password));
    }
    Some(Credentials::new(field("username")?, field("password")?))
}

/// A helper that has nothing for `key` fails, and says so only in words. So any answer but credentials counts as none.
async fn ask_helper(name: &str, key: &str) -> Result<Option<Credentials>> {
    let program = format!("docker-credential-{name}");
    let output = match tokio::time::timeout(HELPER_LIMIT, run_helper(&program, key)).await {
        Ok(output) => output,
        Err(elapsed) => Err(elapsed.into()),
    };
    let output = output
        .map_err(|cause| ToolError::failed(format!("{program}, which Docker's config names, did not run: {cause}")))?;
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    match (answer["Username"].as_str(), answer["Secret"].as_str()) {
        (Some(user), Some(secret)) => Ok(Some(Credentials::new(user, secret))),
        _ => Ok(None),
    }
}

async fn run_helper(program: &str, key: &str) -> io::Result<Output> {
    let mut command = tokio::process::Command::new(program);
    command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut child = command.spawn()?;
    if let Some(mut input) = child.stdin.take() {
        // A helper may answer without reading.
        let _ = input.write_all(key.as_bytes()).await;
    }
    child.wait_with_output().await
}
