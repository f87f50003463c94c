//! What `docker login` has stored.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use toolcrib_core::{Result, Secret, ToolError};

/// A helper may have to ask for a keychain's password.
const HELPER_LIMIT: Duration = Duration::from_secs(60);
/// The name under which Docker keeps its own registry.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

pub(crate) enum Credentials {
    Password {
        user: String,
        password: Secret,
    },
    /// To be exchanged for an access token.
    IdentityToken(Secret),
}

impl Credentials {
    /// Those for `registry`, from a credential helper or from `config.json` itself.
    pub async fn stored(registry: &str) -> Result<Option<Self>> {
        let folder = std::env::var_os("DOCKER_CONFIG")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".docker")));
        let Some((text, file)) =
            folder.map(|it| it.join("config.json")).and_then(|it| Some((std::fs::read_to_string(&it).ok()?, it)))
        else {
            return Ok(None);
        };
        let not_json = |why: serde_json::Error| {
            ToolError::failed(format!("{} is not JSON, at line {}", file.display(), why.line()))
        };
        let config: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(not_json)?;

        let key = if registry == "docker.io" { DOCKER_HUB } else { registry };
        let helper =
            config["credHelpers"][key].as_str().or(config["credsStore"].as_str()).filter(|name| !name.is_empty());
        if let Some(helper) = helper
            && let Some(found) = ask_helper(helper, key).await?
        {
            return Ok(Some(found));
        }
        let mut entries = config["auths"].as_object().into_iter().flatten();
        Ok(entries.find(|(own, _)| host(own) == host(key)).and_then(|(_, entry)| Self::read(entry)))
    }

    fn read(entry: &Value) -> Option<Self> {
        let text = |key: &str| entry[key].as_str().filter(|text| !text.is_empty());
        let pair = text("auth").and_then(|auth| String::from_utf8(BASE64_STANDARD.decode(auth).ok()?).ok());
        let given = || pair.as_deref().and_then(|pair| pair.split_once(':')).or(text("username").zip(text("password")));
        text("identitytoken")
            .map(|token| ("<token>", token))
            .or_else(given)
            .map(|(user, secret)| Self::new(user, secret))
    }

    fn new(user: &str, secret: &str) -> Self {
        match user {
            "<token>" => Self::IdentityToken(Secret::new(secret)),
            _ => Self::Password { user: user.into(), password: Secret::new(secret) },
        }
    }

    /// The value of an `Authorization` header.
    pub fn basic(&self) -> Option<Secret> {
        let Self::Password { user, password } = self else { return None };
        Some(Secret::new(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", password.expose())))))
    }
}

/// A key may be a whole URL.
fn host(key: &str) -> &str {
    let rest = key.split_once("://").map_or(key, |(_, rest)| rest);
    rest.split('/').next().unwrap_or_default()
}

/// A helper that has nothing for `key` fails, and says so only in words.
async fn ask_helper(name: &str, key: &str) -> Result<Option<Credentials>> {
    let program = format!("docker-credential-{name}");
    let ask = async {
        let mut command = tokio::process::Command::new(&program);
        command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
        let mut child = command.spawn()?;
        if let Some(mut input) = child.stdin.take() {
            let _ = input.write_all(key.as_bytes()).await;
        }
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(HELPER_LIMIT, ask).await.unwrap_or_else(|late| Err(late.into()));
    let output = output
        .map_err(|why| ToolError::failed(format!("{program}, which Docker's config names, did not run: {why}")))?;
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    Ok(answer["Username"].as_str().zip(answer["Secret"].as_str()).map(|(user, secret)| Credentials::new(user, secret)))
}
