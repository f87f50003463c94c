//! A sandbox's Landlock ruleset.
//!
//! A Landlock rule can only allow, and covers all that is below its folder. So a folder that holds something protected is
//! *split*: it gets no rule, and each of its other entries gets one.

use std::collections::{BTreeSet, HashSet};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, Scope, make_bitflags,
};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat2};

use crate::policy::{Confinement, Level, Protected};

/// The first version of Landlock that can keep a process from signalling others.
const CONFINEMENT_ABI: ABI = ABI::V6;
/// What a guard restricts. Running a program counts as reading it.
const GUARDED_ACCESS: BitFlags<AccessFs> = make_bitflags!(AccessFs::{
    ReadFile | ReadDir | WriteFile | Truncate | RemoveFile | RemoveDir | MakeReg | MakeDir | MakeSym | MakeFifo | Refer
});
const READ: BitFlags<AccessFs> = make_bitflags!(AccessFs::{ReadFile | ReadDir});
/// The devices that every confined server may use.
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// A file's device and inode. A rule follows these, and not the file's name.
type FileId = (u64, u64);

/// Which paths a guard's rules allow.
pub struct Coverage {
    split_folders: HashSet<PathBuf>,
    files_with_rules: HashSet<FileId>,
    /// The split folders that hide nothing, and so have a rule for reading.
    readable_folders: Vec<PathBuf>,
}

impl Coverage {
    /// Whether the rules allow reading `path`.
    pub fn covers_reading(&self, path: &Path) -> bool {
        self.readable_folders.iter().any(|folder| path.starts_with(folder)) || self.covers(path)
    }

    /// Whether the rules allow any use of `path` and all that is below it.
    pub fn covers(&self, path: &Path) -> bool {
        let Some(entry_of_split_folder) = path.ancestors().take_while(|it| !self.split_folders.contains(*it)).last()
        else {
            return false;
        };
        let Ok(metadata) = entry_of_split_folder.symlink_metadata() else {
            return false;
        };
        self.files_with_rules.contains(&(metadata.dev(), metadata.ino()))
    }
}

/// A ruleset that refuses all that `level` restricts. This fails if the kernel cannot enforce every part.
pub fn empty_ruleset(level: Level) -> Result<RulesetCreated, RulesetError> {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    match level {
        Level::Guarded => ruleset.handle_access(GUARDED_ACCESS)?.create(),
        Level::Confined => ruleset
            .handle_access(AccessFs::from_all(CONFINEMENT_ABI))?
            .handle_access(AccessNet::from_all(CONFINEMENT_ABI))?
            .scope(Scope::from_all(CONFINEMENT_ABI))?
            .create(),
    }
}

/// Allows all that exists now and is not protected, and also `spare_folders`.
pub fn for_guard(protected: &[Protected], spare_folders: &[PathBuf]) -> io::Result<(OwnedFd, Coverage)> {
    let mut rules = Rules::new(Level::Guarded)?;
    rules.allow_around(Path::new("/"), GUARDED_ACCESS, protected)?;
    for folder in spare_folders {
        rules.allow(folder, GUARDED_ACCESS)?;
    }
    let mut split_folders = HashSet::new();
    for Protected { path, .. } in protected {
        split_folders.extend(path.ancestors().skip(1).map(PathBuf::from));
    }
    let coverage =
        Coverage { split_folders, files_with_rules: rules.writable_files, readable_folders: rules.readable_folders };
    Ok((descriptor_of(rules.ruleset)?, coverage))
}

pub fn for_confinement(confinement: &Confinement) -> io::Result<OwnedFd> {
    let read = AccessFs::from_read(CONFINEMENT_ABI);
    let write = AccessFs::from_all(CONFINEMENT_ABI) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let mut rules = Rules::new(Level::Confined)?;

    let hidden: Vec<Protected> = confinement.protected.iter().filter(|it| it.is_hidden()).cloned().collect();
    for path in &confinement.runtime {
        rules.allow_around(path, read, &hidden)?;
    }
    for device in DEVICES {
        rules.allow(Path::new(device), write)?;
    }
    // The files in /proc tell of other processes. The supervisor opens those that are about the server's own.
    rules.allow(Path::new("/proc"), AccessFs::ReadDir.into())?;
    for folder in &confinement.readable {
        rules.allow(folder, read)?;
    }
    for folder in &confinement.writable {
        rules.allow(folder, write)?;
    }
    descriptor_of(rules.ruleset)
}

fn descriptor_of(ruleset: RulesetCreated) -> io::Result<OwnedFd> {
    Option::<OwnedFd>::from(ruleset).ok_or_else(|| io::Error::other("this kernel has no Landlock"))
}

struct Rules {
    ruleset: RulesetCreated,
    /// The files and folders that have a rule which allows writing.
    writable_files: HashSet<FileId>,
    /// The split folders that have a rule for reading.
    readable_folders: Vec<PathBuf>,
}

impl Rules {
    fn new(level: Level) -> io::Result<Self> {
        Ok(Self {
            ruleset: empty_ruleset(level).map_err(io::Error::other)?,
            writable_files: HashSet::new(),
            readable_folders: Vec::new(),
        })
    }

    /// Allows `access` at and below `path`, but for what is `protected`.
    fn allow_around(&mut self, path: &Path, access: BitFlags<AccessFs>, protected: &[Protected]) -> io::Result<()> {
        let mut access = access;
        for protected_path in protected.iter().filter(|it| it.covers(path)) {
            if protected_path.is_hidden() {
                return Ok(());
            }
            access &= READ;
        }
        if !protected.iter().any(|it| it.is_below(path)) {
            return self.allow(path, access);
        }
        // If all that is protected here may be read, so may whatever appears later. A new program here can then be run.
        if !protected.iter().any(|it| it.is_hidden() && it.is_below(path)) {
            self.allow(path, access & READ)?;
            self.readable_folders.push(path.into());
        }
        let mut entries = BTreeSet::new();
        entries.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()));
        // A folder such as /home may be closed to listing. The way through it is known all the same.
        for protected_path in protected {
            entries.extend(protected_path.path.ancestors().find(|it| it.parent() == Some(path)).map(PathBuf::from));
        }
        for entry in entries {
            self.allow_around(&entry, access, protected)?;
        }
        Ok(())
    }

    /// Allows `access` at and below `path`. A path that is missing, or has a link in it, gets no rule. So a link that has
    /// been put there since the path was checked allows nothing.
    fn allow(&mut self, path: &Path, access: BitFlags<AccessFs>) -> io::Result<()> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let Ok(file) = openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) else {
            return Ok(());
        };
        let Ok(status) = fstat(&file) else {
            return Ok(());
        };
        let is_folder = FileType::from_raw_mode(status.st_mode) == FileType::Directory;
        let access = if is_folder { access } else { access & AccessFs::from_file(CONFINEMENT_ABI) };
        (&mut self.ruleset).add_rule(PathBeneath::new(file, access)).map_err(io::Error::other)?;
        if access.contains(AccessFs::WriteFile) {
            self.writable_files.insert((status.st_dev, status.st_ino));
        }
        Ok(())
    }
}
