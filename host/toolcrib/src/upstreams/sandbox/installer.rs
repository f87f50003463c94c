//! Installing the packages of a confined `npx` or `uvx` server, in a sandbox of the installer's own.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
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
#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    /// The digest of what was asked for.
    request: String,
    time: SystemTime,
    output: String,
}

/// Runs `installer`, which is a keeper, unless it has lately installed the same `request`. Gives what it printed.
pub(super) async fn install(
    folders: &ServerFolders,
    request: &str,
    name: &str,
    installer: Command,
) -> io::Result<String> {
    let _lock = lock(&folders.file("install.lock")).await?;
    let request = Digest::of(request.as_bytes()).hex().to_owned();
    let record = read_record(folders).filter(|record| record.request == request);
    match &record {
        Some(record) if record.time.elapsed().is_ok_and(|age| age < FRESH_FOR) => return Ok(record.output.clone()),
        Some(_) => {}
        None => remove_packages(folders)?,
    }

    tracing::info!("upstream `{name}`: installing its packages");
    // The time is noted first. If the index cannot be reached, the next start then does not wait for it again.
    if let Some(record) = &record {
        write_record(folders, &request, &record.output)?;
    }
    match (run(installer).await, record) {
        (Ok(output), _) => {
            write_record(folders, &request, &output)?;
            Ok(output)
        }
        (Err(_), Some(record)) => {
            tracing::warn!("upstream `{name}`: its packages could not be updated, so it runs those that it has");
            Ok(record.output)
        }
        (Err(error), None) => Err(error),
    }
}

/// Has the next start install the packages anew.
pub(super) fn forget(folders: &ServerFolders) {
    let _ = fs::remove_file(folders.file(RECORD_NAME));
}

/// Waits until no other toolcrib is installing for this server. Closing the file releases the lock.
async fn lock(path: &Path) -> io::Result<File> {
    let file = File::create(path)?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
            Err(TryLockError::Error(cause)) => return Err(cause),
        }
    }
}

fn read_record(folders: &ServerFolders) -> Option<Record> {
    let record: Record = serde_json::from_slice(&fs::read(folders.file(RECORD_NAME)).ok()?).ok()?;
    if record.version == VERSION { Some(record) } else { None }
}

fn write_record(folders: &ServerFolders, request: &str, output: &str) -> io::Result<()> {
    let record = Record { version: VERSION, request: request.into(), time: SystemTime::now(), output: output.into() };
    write_atomically(&folders.file(RECORD_NAME), &serde_json::to_vec(&record)?)
}

/// Removes what an earlier request installed. The installers' download caches stay, so that a first install which was
/// cut off by the startup timeout gets further the next time.
fn remove_packages(folders: &ServerFolders) -> io::Result<()> {
    forget(folders);
    let packages = folders.create(PACKAGES)?;
    let _ = fs::remove_dir_all(packages.join("node_modules"));
    let _ = fs::remove_file(packages.join("package.json"));
    let _ = fs::remove_file(packages.join("package-lock.json"));
    Ok(())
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
