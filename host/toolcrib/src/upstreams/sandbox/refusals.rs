//! What a server has been refused: a line in the log, and a record for `upstream list`, which runs in another process.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use toolcrib_confine::{Protected, Refusal};
use toolcrib_core::text::clip;
use toolcrib_core::{Digest, EgressError, Secret, redact};

use super::folders::ServerFolders;
use crate::atomic_file::write_atomically;
use crate::config::ServerSandbox;
use crate::upstreams::access::service_with_the_host;

/// The version of `refused.json`.
const VERSION: u32 = 1;
const FILE_NAME: &str = "refused.json";
/// How many refusals are kept, and for how long.
const MAX_KEPT: usize = 20;
const MAX_AGE: Duration = Duration::from_hours(7 * 24);
/// A refusal that recurs is logged again only after this time.
const QUIET_TIME: Duration = Duration::from_mins(1);
/// How many refusals are logged in that time.
const MAX_LOGGED: usize = 20;
/// The most characters in a refusal's words.
const MAX_TEXT: usize = 1000;

/// One server's refusals.
pub struct RefusalLog {
    name: String,
    folders: ServerFolders,
    /// Tells one sandbox of the server's from another, since refusals under earlier grants no longer matter.
    sandbox_digest: String,
    protected: Vec<Protected>,
    secrets: Vec<Secret>,
    lately_logged: parking_lot::Mutex<Vec<RecordedRefusal>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RecordedRefusal {
    /// What was refused, in words that follow "was refused".
    pub what: String,
    /// What would allow it.
    pub remedy: String,
    pub time: SystemTime,
}

#[derive(Serialize, Deserialize)]
struct RefusalsFile {
    version: u32,
    sandbox: String,
    refusals: Vec<RecordedRefusal>,
}

impl RecordedRefusal {
    fn is_younger_than(&self, age: Duration) -> bool {
        self.time.elapsed().unwrap_or_default() < age
    }
}

impl RefusalLog {
    pub fn new(
        name: &str,
        folders: ServerFolders,
        sandbox: &ServerSandbox,
        protected: Vec<Protected>,
        secrets: Vec<Secret>,
    ) -> Self {
        let grants = match sandbox {
            ServerSandbox::Confined(allow) => Some(allow.describe()),
            ServerSandbox::Guarded | ServerSandbox::Off => None,
        };
        let sandbox_digest = Digest::of(serde_json::json!(grants).to_string().as_bytes()).hex().into();
        Self { name: name.into(), folders, sandbox_digest, protected, secrets, lately_logged: Default::default() }
    }

    /// The latest refusals under the server's present grants, oldest first.
    pub fn recent(&self) -> Vec<RecordedRefusal> {
        let bytes = fs::read(self.folders.file(FILE_NAME)).unwrap_or_default();
        match serde_json::from_slice::<RefusalsFile>(&bytes) {
            Ok(file) if file.version == VERSION && file.sandbox == self.sandbox_digest => {
                file.refusals.into_iter().filter(|refusal| refusal.is_younger_than(MAX_AGE)).collect()
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn add(&self, refusal: &Refusal) {
        let (what, remedy) = match refusal {
            Refusal::Read(path) => (format!("reading {}", path.display()), self.remedy_for_path(path, "")),
            Refusal::Write(path) => (format!("changing {}", path.display()), self.remedy_for_path(path, ":rw")),
            Refusal::RunNewProgram(path) => (
                format!("running {}", path.display()),
                "a guard cannot run a program that is new in a folder on the way to toolcrib's secrets; start toolcrib again, \
                 keep such programs in a folder that already exists, or set `sandbox: off`".into(),
            ),
            Refusal::UnixSocket(path) => (format!("the socket {}", path.display()), self.remedy_for_socket(path)),
            Refusal::Tcp(address) => (format!("TCP to {address}"), self.command("--socket", &address.to_string())),
        };
        self.record(&what, &remedy);
    }

    pub(super) fn add_request(&self, error: &EgressError) {
        match error {
            EgressError::NotGranted { origin } => self.record(origin, &self.command("--http", origin)),
            EgressError::AddressRefused { origin, remedy } => self.record(
                &format!("{origin}, which is at an address that is not public"),
                &format!("to grant it, add to its entry: allow: {{http: [{remedy}]}}"),
            ),
            _ => {}
        }
    }

    /// `suffix` is what follows the folder in the value of `--files`.
    fn remedy_for_path(&self, path: &Path, suffix: &str) -> String {
        let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
        if self.protected.iter().any(|it| it.covers(path)) {
            return "toolcrib depends on that file, so a server has it only with `sandbox: off`".into();
        }
        if self.protected.iter().any(|it| it.is_below(folder)) {
            return format!(
                "{} holds a file that toolcrib depends on, so have the server use a folder within it, or another",
                folder.display()
            );
        }
        self.command("--files", &format!("{}{suffix}", folder.display()))
    }

    fn remedy_for_socket(&self, path: &Path) -> String {
        match service_with_the_host(path) {
            Some(service) => format!("it belongs to {service}, so granting it would hand over the host"),
            None => self.command("--socket", &path.to_string_lossy()),
        }
    }

    /// The value comes from the server, so it is quoted for a shell.
    fn command(&self, flag: &str, value: &str) -> String {
        let name = shlex::try_quote(&self.name).unwrap_or_default();
        let value = shlex::try_quote(value).unwrap_or_default();
        format!("to grant it: toolcrib upstream allow {name} {flag} {value}")
    }

    fn record(&self, what: &str, remedy: &str) {
        let tidy = |text| clip(&redact(text, &self.secrets), MAX_TEXT).into_owned();
        let refusal = RecordedRefusal { what: tidy(what), remedy: tidy(remedy), time: SystemTime::now() };

        let mut lately_logged = self.lately_logged.lock();
        lately_logged.retain(|earlier| earlier.is_younger_than(QUIET_TIME));
        if lately_logged.len() >= MAX_LOGGED || lately_logged.iter().any(|earlier| earlier.what == refusal.what) {
            return;
        }
        lately_logged.push(refusal.clone());
        tracing::warn!("upstream `{}` was refused {}; {}", self.name, refusal.what, refusal.remedy);
        if let Err(cause) = self.save(refusal) {
            tracing::debug!("a refusal of upstream `{}` cannot be saved: {cause}", self.name);
        }
    }

    fn save(&self, refusal: RecordedRefusal) -> std::io::Result<()> {
        let mut refusals = self.recent();
        refusals.retain(|earlier| earlier.what != refusal.what);
        refusals.push(refusal);
        refusals.drain(..refusals.len().saturating_sub(MAX_KEPT));
        let file = RefusalsFile { version: VERSION, sandbox: self.sandbox_digest.clone(), refusals };
        self.folders.create("")?;
        write_atomically(&self.folders.file(FILE_NAME), &serde_json::to_vec(&file)?)
    }
}
