//! A guarded server's calls about files.
//!
//! A guard's Landlock rules allow what existed when the server started. They do not cover the folders on the way to a
//! protected path, such as the user's home, nor what has appeared in those folders since. There the supervisor makes the
//! call for the server, unless it touches something protected.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{
    AtFlags, FileType, Mode, OFlags, ftruncate, linkat, mkdirat, mknodat, renameat_with, symlinkat, unlinkat,
};
use rustix::io::Errno;

use super::answer::{Answer, Outcome};
use super::channel::Reporter;
use super::file_call::{FileCall, Operation};
use super::file_rules::Coverage;
use super::location::Location;
use super::process::Process;
use super::spare_folders::SpareFolders;
use crate::policy::Protected;
use crate::report::Refusal;

pub struct GuardedFiles {
    protected: Vec<Protected>,
    coverage: Coverage,
    spare_folders: SpareFolders,
    reporter: Arc<Reporter>,
}

/// A call, and where its paths lead.
struct LocatedCall {
    operation: Operation,
    target: Location,
    source: Option<Location>,
}

impl LocatedCall {
    fn read(process: &Process<'_>) -> io::Result<Self> {
        let FileCall { operation, target, source } = FileCall::decode(process)?;
        let source = source.map(|source| Location::find(process, &source)).transpose()?;
        Ok(Self { operation, target: Location::find(process, &target)?, source })
    }

    /// Whether a path that ends in a slash is used for something other than a folder, as in `mv file missing/`.
    fn misuses_final_slash(&self) -> bool {
        let subject = self.source.as_ref().unwrap_or(&self.target);
        self.locations().any(|it| it.names_folder)
            && !matches!(self.operation, Operation::MakeFolder(_))
            && subject.file_type() != Some(FileType::Directory)
    }

    fn locations(&self) -> impl Iterator<Item = &Location> {
        [&self.target].into_iter().chain(&self.source)
    }
}

impl GuardedFiles {
    pub fn new(
        protected: Vec<Protected>,
        coverage: Coverage,
        spare_folders: SpareFolders,
        reporter: Arc<Reporter>,
    ) -> Self {
        Self { protected, coverage, spare_folders, reporter }
    }

    pub fn decide(&mut self, process: &Process<'_>) -> Outcome {
        if process.call.number == libc::SYS_landlock_restrict_self {
            // A process that cannot be marked runs as another user, and the supervisor cannot act for it anyway.
            let _ = process.mark_as_having_own_sandbox();
            return Ok(Answer::Proceed);
        }
        // If a path cannot be read or leads nowhere, the kernel has the right error.
        let Ok(call) = LocatedCall::read(process) else {
            return Ok(Answer::Proceed);
        };
        if call.operation.opens_path_only() || call.locations().all(|it| self.is_covered(&call.operation, &it.path)) {
            return Ok(Answer::Proceed);
        }

        // The supervisor could not give such a file its name later. With this error, programs use a named file instead.
        if matches!(call.operation, Operation::Open { flags, .. } if flags.contains(OFlags::TMPFILE)) {
            return Err(Errno::OPNOTSUPP.into());
        }
        let exists = call.target.file_type().is_some();
        if exists && call.operation.needs_free_name() {
            return Err(Errno::EXIST.into());
        }
        if !exists && !call.operation.may_create() {
            return Ok(Answer::Proceed);
        }
        for location in call.locations() {
            if let Some(refusal) = self.refusal_of(&call.operation, &location.path) {
                self.reporter.refused(refusal);
                return Err(Errno::ACCESS.into());
            }
        }
        if process.has_own_sandbox().unwrap_or(true) || call.locations().any(|it| it.verify().is_err()) {
            return Ok(Answer::Proceed);
        }
        // Only the kernel keeps to the limits that `openat2` can put on a path. Its users fall back on `openat`.
        if process.call.number == libc::SYS_openat2 {
            return Err(Errno::NOSYS.into());
        }
        if call.misuses_final_slash() {
            return Err(Errno::NOTDIR.into());
        }
        self.make_call(process, call)
    }

    /// Whether Landlock allows `operation` at `path` by itself.
    fn is_covered(&self, operation: &Operation, path: &Path) -> bool {
        match operation {
            _ if operation.is_read_only() => self.coverage.covers_reading(path),
            Operation::Open { .. } | Operation::Truncate { .. } | Operation::Change(_) => self.coverage.covers(path),
            // The other operations change the folder that the entry is in.
            _ => path.parent().is_some_and(|folder| self.coverage.covers(folder)),
        }
    }

    fn refusal_of(&self, operation: &Operation, path: &Path) -> Option<Refusal> {
        if operation.is_read_only() {
            let is_hidden = self.protected.iter().any(|it| it.is_hidden() && it.covers(path));
            return if is_hidden { Some(Refusal::Read(path.into())) } else { None };
        }
        let is_protected = self.protected.iter().any(|it| it.covers(path));
        // By replacing a folder on the way to a protected file, a server could put its own file in that place.
        let may_replace_folder = !matches!(operation, Operation::MakeFolder(_) | Operation::Change(_));
        if is_protected || (may_replace_folder && self.is_on_the_way(path)) {
            return Some(Refusal::Write(path.into()));
        }
        None
    }

    fn is_on_the_way(&self, folder: &Path) -> bool {
        self.protected.iter().any(|it| it.is_below(folder))
    }

    fn make_call(&mut self, process: &Process<'_>, call: LocatedCall) -> Outcome {
        let LocatedCall { operation, target, source } = call;
        let umask = if operation.is_read_only() { Mode::empty() } else { process.umask()? };
        process.check_still_waiting()?;
        rustix::process::umask(umask);

        match (operation, source) {
            (Operation::Open { flags, mode }, _) => return open(target, flags, mode),
            (Operation::Execute, _) => return Ok(self.let_execute(&target)),
            // Landlock restricts no change of mode, owner or times.
            (Operation::Change(_), _) => return Ok(Answer::Proceed),
            (Operation::MakeFolder(mode), _) => self.make_folder(&target, mode & !umask)?,
            (Operation::MakeNode(raw_mode), _) => make_node(&target, raw_mode)?,
            (Operation::MakeSymlink { text }, _) => symlinkat(text, &target.folder, &target.name)?,
            (Operation::Remove(flags), _) => unlinkat(&target.folder, &target.name, flags)?,
            (Operation::Truncate { length }, _) => {
                ftruncate(target.open(OFlags::WRONLY | OFlags::NONBLOCK, Mode::empty())?, length)?;
            }
            (Operation::Link, Some(source)) => {
                linkat(&source.folder, &source.name, &target.folder, &target.name, AtFlags::empty())?;
            }
            (Operation::Rename(flags), Some(source)) => {
                renameat_with(&source.folder, &source.name, &target.folder, &target.name, flags)?;
            }
            (Operation::Link | Operation::Rename(_), None) => return Ok(Answer::Proceed),
        }
        Ok(Answer::Done)
    }

    /// No process can run a program in another's place, so Landlock will refuse this one, unless it is a read-only file
    /// of toolcrib's, which has a rule.
    fn let_execute(&self, program: &Location) -> Answer {
        if !self.protected.iter().any(|it| it.covers(&program.path)) {
            self.reporter.refused(Refusal::RunNewProgram(program.path.clone()));
        }
        Answer::Proceed
    }

    fn make_folder(&mut self, location: &Location, mode: Mode) -> io::Result<()> {
        // A spare folder's rule would allow the protected path that may later be made in it.
        if !self.is_on_the_way(&location.path) && self.spare_folders.move_one_to(location, mode) {
            return Ok(());
        }
        Ok(mkdirat(&location.folder, &location.name, mode)?)
    }
}

fn open(location: Location, flags: OFlags, mode: Mode) -> Outcome {
    let is_pipe = location.file_type() == Some(FileType::Fifo);
    let open =
        move || Ok(Answer::File { file: location.open(flags, mode)?, close_on_exec: flags.contains(OFlags::CLOEXEC) });
    // Opening a named pipe waits for its other end.
    if is_pipe { Ok(Answer::Later(Box::new(open))) } else { open() }
}

fn make_node(location: &Location, raw_mode: u32) -> io::Result<()> {
    let file_type = match FileType::from_raw_mode(raw_mode) {
        FileType::Unknown => FileType::RegularFile,
        file_type => file_type,
    };
    Ok(mknodat(&location.folder, &location.name, file_type, Mode::from_raw_mode(raw_mode), 0)?)
}
