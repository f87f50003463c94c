//! Lists the SDKs and the WIT, which `plugin new` and `plugin build` hand to authors.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use crate::Result;

const LEFT_OUT: [&str; 6] = ["__pycache__", "build", "dist", "node_modules", "target", "tests"];

/// The Rust source of an array, which has each file's path in the workspace and its text.
pub fn table(workspace: &Path) -> Result<String> {
    let mut table = String::from("[\n");
    for folder in ["sdk", "wit"] {
        println!("cargo::rerun-if-changed={}", workspace.join(folder).display());
        add_rows(workspace, folder, &mut table)?;
    }
    Ok(table + "]")
}

/// Adds the file at `relative`, or every file below it.
fn add_rows(workspace: &Path, relative: &str, table: &mut String) -> Result {
    let path = workspace.join(relative);
    if path.is_file() {
        return Ok(writeln!(table, "({relative:?}, {:?}),", fs::read_to_string(path)?)?);
    }
    let entries = fs::read_dir(path)?.flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| !name.starts_with('.') && !name.ends_with(".egg-info") && !LEFT_OUT.contains(&name.as_str()));
    names.sort();
    for name in names {
        add_rows(workspace, &format!("{relative}/{name}"), table)?;
    }
    Ok(())
}
