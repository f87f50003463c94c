//! What `docker login` has stored.

use std::path::PathBuf;
use std::time::Duration;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use toolcrib_core::{Result, Secret, ToolError};

/// A credential helper may have to ask for a keychain's password.
const HELPER_LIMIT: Duration = Duration::from_secs(60);
/// The name under which Docker keeps its own registry.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

pub(crate) enum Credentials {
    Password {
        user: String,
        password: Secret,
    },
    /// A token that has to be exchanged for an access token.
    IdentityToken(Secret),
}

/// The credentials for `registry`, from Docker's `config.json` or from the credential helper that it names.
pub(crate) async fn stored(registry: &str) -> Result<Option<Credentials>> {
    let Some(file) = config_file() else {
        return Ok(None);
    };
    let Ok(config) = std::fs::read_to_string(&file) else {
        return Ok(None);
    };
    let key = if registry == "docker.io" { DOCKER_HUB.to_owned() } else { registry.to_owned() };

    // The runtime would wait at exit for a blocking task whose helper hangs, and does not wait for a plain thread.
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        let config = config.trim_start_matches('\u{feff}');
        let _ = sender.send(docker_credential::get_credential_from_reader(config.as_bytes(), &key));
    });
    let found = match tokio::time::timeout(HELPER_LIMIT, receiver).await {
        Ok(Ok(found)) => found,
        Ok(Err(_)) | Err(_) => Err(CredentialRetrievalError::HelperCommunicationError),
    };

    let file = file.display();
    match found {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(Some(Credentials::Password { user, password: Secret::new(password) }))
        }
        Ok(DockerCredential::IdentityToken(token)) => Ok(Some(Credentials::IdentityToken(Secret::new(token)))),
        Err(CredentialRetrievalError::ConfigReadError) => {
            Err(ToolError::failed(format!("{file} is not JSON as Docker writes it")))
        }
        Err(CredentialRetrievalError::HelperCommunicationError) => {
            Err(ToolError::failed(format!("the credential helper that {file} names did not run, or did not answer")))
        }
        // A helper that has nothing for the registry fails too. The registry's answer then says to run `docker login`.
        Err(_) => Ok(None),
    }
}

fn config_file() -> Option<PathBuf> {
    let folder = match std::env::var_os("DOCKER_CONFIG") {
        Some(folder) => PathBuf::from(folder),
        None => std::env::home_dir()?.join(".docker"),
    };
    Some(folder.join("config.json"))
}
