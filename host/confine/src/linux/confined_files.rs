//! A confined server's calls about files.
//!
//! Landlock judges nearly all of them, and the supervisor only notes what will be refused. The supervisor itself changes
//! modes, owners and times, and opens the few files that no Landlock rule can describe.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::net::IpAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{AtFlags, CWD, MemfdFlags, Mode, OFlags, chmod, memfd_create, utimensat};
use rustix::io::Errno;

use super::answer::{Answer, Outcome};
use super::channel::Reporter;
use super::file_call::{ATTRIBUTE_CALLS, Attribute, FileCall, Operation};
use super::location::{Location, path_of_descriptor};
use super::process::{Process, is_in_sandbox};
use crate::policy::{Confinement, Protected};
use crate::report::Refusal;

const HOSTS_FILE: &str = "/etc/hosts";
/// Runtimes look at many files here, and do without them. No grant is the remedy, so such refusals are not reported.
const UNREPORTED_FOLDERS: [&str; 3] = ["/dev", "/proc", "/sys"];

pub struct ConfinedFiles {
    /// The runtime's paths, and the folders that are granted for reading.
    readable: HashSet<PathBuf>,
    writable: HashSet<PathBuf>,
    listable: Vec<PathBuf>,
    protected: Vec<Protected>,
    host_names: Vec<(String, IpAddr)>,
    reports_files: bool,
    reporter: Arc<Reporter>,
}

impl ConfinedFiles {
    pub fn new(confinement: Confinement, reporter: Arc<Reporter>) -> Self {
        Self {
            readable: confinement.runtime.into_iter().chain(confinement.readable).collect(),
            writable: confinement.writable.into_iter().collect(),
            listable: confinement.listable,
            protected: confinement.protected,
            host_names: confinement.host_names,
            reports_files: confinement.reports_files,
            reporter,
        }
    }

    pub fn decide(&self, process: &Process<'_>) -> Outcome {
        let call = match FileCall::decode(process) {
            Ok(call) => call,
            Err(error) if ATTRIBUTE_CALLS.contains(&process.call.number) => return Err(error),
            Err(_) => return Ok(Answer::Proceed),
        };
        if let Operation::Change(attribute) = &call.operation {
            let target = Location::find(process, &call.target)?;
            self.report_if_refused(&call.operation, &target);
            return self.change(process, &target, attribute);
        }
        if call.operation.opens_path_only() || self.is_plainly_granted(&call) {
            return Ok(Answer::Proceed);
        }
        let Ok(target) = Location::find(process, &call.target) else {
            return Ok(Answer::Proceed);
        };
        if let Operation::Open { flags, .. } = call.operation
            && call.operation.is_read_only()
            && let Some(file) = self.open_special_file(&target, flags)?
        {
            process.check_still_waiting()?;
            return Ok(Answer::File { file, close_on_exec: flags.contains(OFlags::CLOEXEC) });
        }
        self.report_if_refused(&call.operation, &target);
        // Programs do without a missing file of settings, but many stop at one that they may not read.
        if target.path.starts_with("/etc")
            && call.operation.is_read_only()
            && !self.is_granted(&call.operation, &target.path)
        {
            return Err(Errno::NOENT.into());
        }
        Ok(Answer::Proceed)
    }

    /// Whether the path is granted by its text alone, as most are. This only saves the work of following it.
    fn is_plainly_granted(&self, call: &FileCall) -> bool {
        let path = &call.target.path;
        let is_plain = path.is_absolute() && !path.components().any(|part| part == Component::ParentDir);
        // A program is often a link to one that is not granted, and that refusal is worth reporting.
        let is_program = matches!(call.operation, Operation::Execute);
        is_plain && !is_program && path != Path::new(HOSTS_FILE) && self.is_granted(&call.operation, path)
    }

    fn is_granted(&self, operation: &Operation, path: &Path) -> bool {
        lies_in(path, &self.writable) || (operation.is_read_only() && lies_in(path, &self.readable))
    }

    fn report_if_refused(&self, operation: &Operation, target: &Location) {
        let path = &target.path;
        let is_reported = self.reports_files && !UNREPORTED_FOLDERS.iter().any(|folder| path.starts_with(folder));
        if !is_reported || self.is_granted(operation, path) {
            return;
        }
        let exists = target.file_type().is_some();
        let fails_anyway = if exists { operation.needs_free_name() } else { !operation.may_create() };
        if fails_anyway {
            return;
        }
        let refusal = if operation.is_read_only() { Refusal::Read(path.clone()) } else { Refusal::Write(path.clone()) };
        self.reporter.refused(refusal);
    }

    /// Opens `target` for reading, if it is one of the files that the server gets from the supervisor.
    fn open_special_file(&self, target: &Location, flags: OFlags) -> io::Result<Option<OwnedFd>> {
        if target.path == Path::new(HOSTS_FILE) && !self.host_names.is_empty() {
            return Ok(Some(self.hosts_file()?));
        }
        // A Landlock rule for listing a folder would also cover every folder below it.
        let is_hidden = self.protected.iter().any(|it| it.is_hidden() && it.covers(&target.path));
        if self.listable.contains(&target.path) && !is_hidden {
            target.verify()?;
            return Ok(Some(target.open(flags | OFlags::DIRECTORY, Mode::empty())?));
        }
        // A link such as /proc/self/fd/0 may lead to a pipe, which has no path. The kernel opens that itself.
        if is_about_own_process(&target.path) && target.file_type().is_some() {
            target.verify()?;
            return Ok(Some(target.open(flags, Mode::empty())?));
        }
        Ok(None)
    }

    /// A copy of the system's hosts file, with the names of the granted TCP addresses before its own.
    fn hosts_file(&self) -> io::Result<OwnedFd> {
        let mut file = File::from(memfd_create("hosts", MemfdFlags::CLOEXEC)?);
        for (name, address) in &self.host_names {
            writeln!(file, "{address} {name}")?;
        }
        file.write_all(&fs::read(HOSTS_FILE).unwrap_or_default())?;
        file.rewind()?;
        Ok(file.into())
    }

    fn change(&self, process: &Process<'_>, target: &Location, attribute: &Attribute) -> Outcome {
        let file = target.open(OFlags::PATH, Mode::empty())?;
        if !lies_in(&target.path, &self.writable) {
            return Err(Errno::PERM.into());
        }
        target.verify()?;
        process.check_still_waiting()?;
        let path = path_of_descriptor(file.as_fd());
        match attribute {
            Attribute::Mode(mode) => chmod(path, *mode)?,
            Attribute::Owner { user, group } => std::os::unix::fs::chown(path, Some(*user), Some(*group))?,
            Attribute::Times(times) => utimensat(CWD, path, times, AtFlags::empty())?,
        }
        Ok(Answer::Done)
    }
}

fn lies_in(path: &Path, folders: &HashSet<PathBuf>) -> bool {
    path.ancestors().any(|ancestor| folders.contains(ancestor))
}

/// Whether `path` is in the folder of `/proc` for a process in the sandbox. Its `net` is about the whole machine.
fn is_about_own_process(path: &Path) -> bool {
    let Ok(within_proc) = path.strip_prefix("/proc") else {
        return false;
    };
    let id = within_proc.iter().next().and_then(|id| id.to_str()?.parse().ok());
    id.is_some_and(is_in_sandbox) && !within_proc.iter().any(|part| part == "net")
}
