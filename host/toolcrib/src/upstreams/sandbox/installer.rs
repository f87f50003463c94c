//! Running a confined server's installer when that is due, and remembering what it has installed.

use std::fs::{self, File, TryLockError};
use std::io;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt};
use toolcrib_core::Digest;

use super::folders::ServerFolders;
use crate::atomic_file::write_atomically;

/// The version of `installed.json`.
const VERSION: u32 = 1;
const RECORD_NAME: &str = "installed.json";
/// The name of the folder that the packages are in.
pub(super) const PACKAGES: &str = "packages";
/// After this time the installer runs again, so that a package with no fixed version gets its updates.
const FRESH_FOR: Duration = Duration::from_hours(24);
/// How often a lock that another process holds is tried.
const LOCK_POLL: Duration = Duration::from_millis(50);
/// How much of the installer's stdout and stderr is kept.
const MAX_OUTPUT_BYTES: u64 = 64 << 10;
/// How many lines of a failed installer's stderr go into the error.
const QUOTED_LINES: usize = 5;

/// What was last installed for a server.
#[derive(Clone, Serialize, Deserialize)]
struct Record {
    version: u32,
    /// The digest of what was asked for.
    request: String,
    time: SystemTime,
    output: String,
    /// The digest of the packages that the server's own copy was last made from.
    copied: Option<String>,
}

/// While this is held, no other toolcrib installs for the same server.
pub(super) struct InstallLock<'a> {
    folders: &'a ServerFolders,
    /// Closing the file releases the lock.
    _file: File,
}

impl<'a> InstallLock<'a> {
    pub async fn acquire(folders: &'a ServerFolders) -> io::Result<Self> {
        let file = File::create(folders.file("install.lock"))?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self { folders, _file: file }),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
                Err(TryLockError::Error(cause)) => return Err(cause),
            }
        }
    }

    /// Runs `installer`, which is a keeper, unless it has lately installed the same `request`. Gives what it printed.
    pub async fn install(&self, request: &str, name: &str, installer: Command) -> io::Result<String> {
        let request = Digest::of(request.as_bytes()).hex().to_owned();
        let last = self.read_record().filter(|record| record.request == request);
        match &last {
            Some(last) if last.time.elapsed().is_ok_and(|age| age < FRESH_FOR) => return Ok(last.output.clone()),
            // The time is noted first. If the index does not answer, the next start then does not wait for it again.
            Some(last) => self.write_record(&Record { time: SystemTime::now(), ..last.clone() })?,
            None => self.remove_packages()?,
        }

        tracing::info!("upstream `{name}`: installing its packages");
        match (run(installer).await, last) {
            (Ok(output), last) => {
                let copied = last.and_then(|last| last.copied);
                let record = Record { version: VERSION, request, time: SystemTime::now(), output, copied };
                self.write_record(&record)?;
                Ok(record.output)
            }
            (Err(_), Some(last)) => {
                tracing::warn!("upstream `{name}`: its packages could not be updated, so it runs those that it has");
                Ok(last.output)
            }
            (Err(error), None) => Err(error),
        }
    }

    /// Runs `copier`, which is a keeper, unless it has already copied this `edition` of the installed packages.
    pub async fn copy(&self, edition: &str, copier: Command) -> io::Result<()> {
        let copied = Some(Digest::of(edition.as_bytes()).hex().to_owned());
        let record = self.read_record().ok_or(io::ErrorKind::NotFound)?;
        if record.copied != copied {
            run(copier).await?;
            self.write_record(&Record { copied, ..record })?;
        }
        Ok(())
    }

    /// Has the next start install the packages anew.
    pub fn forget_installation(&self) {
        let _ = fs::remove_file(self.folders.file(RECORD_NAME));
    }

    fn read_record(&self) -> Option<Record> {
        let record: Record = serde_json::from_slice(&fs::read(self.folders.file(RECORD_NAME)).ok()?).ok()?;
        if record.version == VERSION { Some(record) } else { None }
    }

    fn write_record(&self, record: &Record) -> io::Result<()> {
        write_atomically(&self.folders.file(RECORD_NAME), &serde_json::to_vec(record)?)
    }

    /// Removes what npm installed for an earlier request. The installers' download caches stay, so that a first install
    /// which was cut off by the startup timeout gets further the next time.
    fn remove_packages(&self) -> io::Result<()> {
        self.forget_installation();
        let packages = self.folders.create(PACKAGES)?;
        let _ = fs::remove_dir_all(packages.join("node_modules"));
        let _ = fs::remove_file(packages.join("package.json"));
        let _ = fs::remove_file(packages.join("package-lock.json"));
        Ok(())
    }
}

async fn run(mut installer: Command) -> io::Result<String> {
    installer.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut keeper = tokio::process::Command::from(installer).spawn()?;
    // The keeper ends the installer, and all that it has started, once this is dropped.
    let _stdin = keeper.stdin.take();
    let (stdout, stderr) = tokio::join!(read_start(keeper.stdout.take()), read_start(keeper.stderr.take()));
    let status = keeper.wait().await?;
    if status.success() {
        return Ok(stdout);
    }
    // npm and uv both give the cause first, after any warnings.
    let is_cause = |line: &&str| !line.is_empty() && !line.starts_with("npm warn") && !line.starts_with("Download");
    let quoted: Vec<_> = stderr.lines().map(str::trim).filter(is_cause).take(QUOTED_LINES).collect();
    Err(io::Error::other(format!("its packages cannot be installed ({status}): {}", quoted.join(" | "))))
}

/// Reads `stream` to its end, and keeps its start.
async fn read_start(stream: Option<impl AsyncRead + Unpin>) -> String {
    let mut start = Vec::new();
    if let Some(mut stream) = stream {
        let _ = (&mut stream).take(MAX_OUTPUT_BYTES).read_to_end(&mut start).await;
        let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
    }
    String::from_utf8_lossy(&start).into_owned()
}
