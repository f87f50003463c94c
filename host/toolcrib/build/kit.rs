//! Lists the SDKs and the WIT, which `plugin new` and `plugin build` hand to authors.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use crate::{Result, repository};

const LEFT_OUT: [&str; 6] = ["__pycache__", "build", "dist", "node_modules", "target", "tests"];

/// An array of each file's path in the repository, and its text.
pub fn table() -> Result<String> {
    let (root, mut table) = (repository()?, String::from("[\n"));
    for folder in ["sdk", "wit"] {
        println!("cargo::rerun-if-changed={}", root.join(folder).display());
        list(&root, folder, &mut table)?;
    }
    Ok(table + "]")
}

fn list(root: &Path, relative: &str, table: &mut String) -> Result {
    let path = root.join(relative);
    if path.is_file() {
        return Ok(writeln!(table, "({relative:?}, include_str!({path:?})),")?);
    }
    let mut names: Vec<_> = fs::read_dir(path)?.flatten().filter_map(|it| it.file_name().into_string().ok()).collect();
    names.retain(|name| !name.starts_with('.') && !name.ends_with(".egg-info") && !LEFT_OUT.contains(&name.as_str()));
    names.sort();
    names.iter().try_for_each(|name| list(root, &format!("{relative}/{name}"), table))
}
