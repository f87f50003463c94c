//! Finding a program, its interpreter, and the files that were installed with it.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::invocation::Invocation;

/// What a runtime keeps beside its `bin` folder. That holds for Node, Python, Ruby and Java, and for a virtual environment.
const INSTALLED_BESIDE_BIN: [&str; 11] = [
    "bin",
    "conf/security",
    "include",
    "lib",
    "lib64",
    "libexec",
    "pyvenv.cfg",
    "share",
    "ssl/cacert.pem",
    "ssl/cert.pem",
    "ssl/openssl.cnf",
];
/// As many links as the system follows in one path.
const MAX_LINKS: usize = 40;
/// As much of a script's first line as the system reads.
const MAX_FIRST_LINE_BYTES: u64 = 256;

/// Finds the program that `command` names, as starting it would.
pub fn find(command: &str, invocation: &Invocation) -> Option<PathBuf> {
    let folders = if command.contains('/') { vec![invocation.cwd.clone()] } else { invocation.search_path() };
    folders.into_iter().map(|folder| folder.join(command)).find(|path| is_executable(path))
}

pub fn is_executable(path: &Path) -> bool {
    let Ok(metadata) = path.metadata() else {
        return false;
    };
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o111 == 0 {
        return false;
    }
    metadata.is_file()
}

/// The command that a script's first line names. With `env`, that is the command after it.
pub fn interpreter_of(program: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(program).ok()?.take(MAX_FIRST_LINE_BYTES).read_to_end(&mut start).ok()?;
    parse_first_line(String::from_utf8_lossy(&start).lines().next()?).map(String::from)
}

fn parse_first_line(line: &str) -> Option<&str> {
    let mut words = line.strip_prefix("#!")?.split_whitespace();
    let interpreter = words.next()?;
    if !interpreter.ends_with("/env") {
        return Some(interpreter);
    }
    words.find(|word| !word.starts_with('-') && !word.contains('='))
}

/// The program's file, and the runtime around it and around each link on the way to it.
pub fn installed_files(program: &Path, user_home: Option<&Path>) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut current = program.to_path_buf();
    for _ in 0..MAX_LINKS {
        let (Some(Ok(folder)), Some(name)) = (current.parent().map(Path::canonicalize), current.file_name()) else {
            break;
        };
        files.extend(installed_beside(&folder, user_home));
        match fs::read_link(&current) {
            Ok(target) => current = folder.join(target),
            Err(_) => {
                files.push(folder.join(name));
                break;
            }
        }
    }
    files.retain(|file| file.exists());
    files
}

/// The rest of the runtime, if `folder` is the `bin` of one. These paths may be links, which a sandbox does not follow.
fn installed_beside(folder: &Path, user_home: Option<&Path>) -> Vec<PathBuf> {
    let Some(prefix) = folder.parent() else {
        return Vec::new();
    };
    if !folder.ends_with("bin") || is_home_or_above(prefix, user_home) {
        return Vec::new();
    }
    // `~/.local/share` has every application's data. `pip install --user` puts packages in `~/.local/lib`.
    if prefix.ends_with(".local") {
        return vec![prefix.join("lib")];
    }
    INSTALLED_BESIDE_BIN.iter().map(|name| prefix.join(name)).collect()
}

/// Whether `folder` holds the user's files in general, and so is no one program's own.
pub fn is_home_or_above(folder: &Path, user_home: Option<&Path>) -> bool {
    let real_home = user_home.and_then(|home| home.canonicalize().ok());
    folder.parent().is_none() || real_home.is_some_and(|home| home.starts_with(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_first_line_names_its_interpreter() {
        for (line, interpreter) in [
            ("#!/bin/sh", Some("/bin/sh")),
            ("#! /usr/bin/python3 -u", Some("/usr/bin/python3")),
            ("#!/usr/bin/env node", Some("node")),
            ("#!/usr/bin/env -S NODE_ENV=production node --no-warnings", Some("node")),
            ("#!/usr/bin/env", None),
            ("\u{7f}ELF", None),
        ] {
            assert_eq!(parse_first_line(line), interpreter, "{line}");
        }
    }
}
