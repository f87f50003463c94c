//! Writes the audit log's bytes to its file, through rotations and full disks.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

/// The audit log's file, which is opened on need.
#[derive(Default)]
pub(crate) struct AuditFile {
    open: Option<OpenFile>,
    /// Whether this process has tried to write before.
    has_tried_writing: bool,
}

struct OpenFile {
    file: File,
    /// The file's metadata when it was opened, which tells it from another file at the same path.
    metadata: Metadata,
}

impl AuditFile {
    /// Appends `backlog` to the file at `path`, and leaves in `backlog` what could not be written.
    pub fn append(&mut self, path: &Path, backlog: &mut Vec<u8>) -> io::Result<()> {
        if !self.has_tried_writing {
            self.has_tried_writing = true;
            if ends_within_a_line(path).unwrap_or(false) {
                backlog.insert(0, b'\n');
            }
        }
        let open = match &mut self.open {
            Some(open) => open,
            None => self.open.insert(open_for_appending(path)?),
        };
        write_backlog(backlog, &mut open.file)
    }

    /// Closes the file if it has been moved away or removed. `at_path` describes what is at its path now, if anything.
    pub fn close_if_rotated(&mut self, at_path: Option<&Metadata>) {
        let Some(open) = &self.open else {
            return;
        };
        let is_in_place = at_path.is_some_and(|at_path| is_same_file(&open.metadata, at_path));
        if !is_in_place {
            self.close();
        }
    }

    /// Closes the file, so that the next write opens its path again.
    pub fn close(&mut self) {
        self.open = None;
    }
}

/// Writes `backlog` and takes out what was written, so that a line which a full disk has cut short is finished later.
pub(crate) fn write_backlog(backlog: &mut Vec<u8>, output: &mut impl Write) -> io::Result<()> {
    while !backlog.is_empty() {
        match output.write(backlog) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => {
                backlog.drain(..written);
            }
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}

fn open_for_appending(path: &Path) -> io::Result<OpenFile> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.create(true).append(true).open(path)?;
    // A device that takes nothing refuses even an empty write, so it is found out before a call has run.
    let _written = file.write(&[])?;
    let metadata = file.metadata()?;
    Ok(OpenFile { file, metadata })
}

/// Whether an earlier process has left half a line, as one does that ends while the disk is full.
fn ends_within_a_line(path: &Path) -> io::Result<bool> {
    if !path.is_file() {
        return Ok(false);
    }
    let mut file = File::open(path)?;
    let mut last_byte = [0];
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last_byte)?;
    Ok(last_byte != *b"\n")
}

#[cfg(unix)]
fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;

    a.dev() == b.dev() && a.ino() == b.ino()
}

#[cfg(not(unix))]
fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    a.created().ok() == b.created().ok()
}
