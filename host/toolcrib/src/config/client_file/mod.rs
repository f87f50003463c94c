//! An MCP client's own file, in JSON with comments or in TOML. Only its servers are taken.

mod syntax;

use std::path::{Path, PathBuf};

use serde::Deserialize;

pub(super) use self::syntax::SERVER_SECTIONS;
use self::syntax::Syntax;
use super::dialect::Dialect;
use super::document::{Node, Table, read_text_up_to};
use super::error::ConfigError;
use super::expand::{ExpandedValues, Variables};
use super::reader::{File, Reader};
use super::{UpstreamSettings, variable};

/// The limit is high because some clients keep their history in the same file.
pub(super) const MAX_FILE_BYTES: u64 = 64 << 20;
/// The hidden folders in a project where clients keep their files.
const PROJECT_FOLDERS: [&str; 6] = [".vscode", ".cursor", ".gemini", ".codex", ".roo", ".zed"];
/// The hidden folders in the user's home where clients keep a file for all projects.
const USER_FOLDERS: [&str; 3] = [".cursor", ".gemini", ".codex"];

#[derive(Debug, Clone, PartialEq)]
pub struct ClientFile {
    pub path: PathBuf,
    /// Where the file's relative paths start: the project, if the file is in a client's hidden folder there.
    pub workspace: PathBuf,
    /// The servers by name, in the file's order. An entry that cannot be read does not spoil the others.
    pub servers: Vec<(String, Result<UpstreamSettings, ConfigError>)>,
    /// The names of the entries that start toolcrib itself.
    pub own: Vec<String>,
    pub used: ExpandedValues,
}

impl ClientFile {
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let text = read_text_up_to(path, MAX_FILE_BYTES).map_err(|cause| ConfigError::unreadable(path, &cause))?;
        Self::parse(path, &text).map_err(|error| error.in_file(path))
    }

    /// Reads `text` as if it were the file at `path`.
    pub fn parse(path: &Path, text: &str) -> Result<Self, ConfigError> {
        let (top_level, syntax) = syntax::parse(path, text)?;
        let top_level = lift_nested_sections(top_level);
        let workspace = workspace_of(path);

        // Codex is the only client whose file is TOML.
        let is_codex = syntax == Syntax::Toml;
        let mut dialect = Dialect::detect(path, is_codex, &top_level);
        let entries = server_entries(top_level)?;
        dialect.detect_from_entries(&entries);

        let may_read_files = true;
        let variables = Variables::new(&variable, &workspace, may_read_files);
        let file = File { text, folder: &workspace, variables: &variables };
        let mut servers = Vec::new();
        let mut toolcrib_entries = Vec::new();
        for (key, entry) in entries {
            match read_entry(&key.name, entry, &dialect, &file) {
                Ok(settings) if settings.is_toolcrib() => toolcrib_entries.push(key.name),
                Ok(settings) => servers.push((key.name, Ok(settings))),
                Err(error) => servers.push((key.name, Err(error.in_file(path)))),
            }
        }
        let used = variables.take_used();
        Ok(Self { path: path.into(), workspace, servers, own: toolcrib_entries, used })
    }
}

fn read_entry(name: &str, entry: Node, dialect: &Dialect, file: &File<'_>) -> Result<UpstreamSettings, ConfigError> {
    let translated = dialect.translate(name, entry, file.text)?;
    UpstreamSettings::deserialize(Reader::new(file, &translated, name.to_owned()))
}

/// Moves to the top level what Claude Code keeps under `projects`, and what VS Code's settings keep under `mcp`.
fn lift_nested_sections(top_level: Table) -> Table {
    let mut of_project = Table::new();
    let mut at_top = Table::new();
    let mut under_mcp = Table::new();
    for (key, node) in top_level {
        match key.name.as_str() {
            "projects" => {
                for (_, project) in node.into_table().unwrap_or_default() {
                    of_project.extend(project.into_table().unwrap_or_default());
                }
            }
            "mcp" => under_mcp.extend(node.into_table().unwrap_or_default()),
            _ => at_top.push((key, node)),
        }
    }
    // Claude Code's servers for one project come before those for all projects.
    of_project.into_iter().chain(at_top).chain(under_mcp).collect()
}

/// Returns the entries of all the sections that hold servers.
fn server_entries(top_level: Table) -> Result<Table, ConfigError> {
    let mut entries = Table::new();
    for (key, section) in top_level {
        if !SERVER_SECTIONS.contains(&key.name.as_str()) || section.is_null() {
            continue;
        }
        let Some(servers) = section.into_table() else {
            let error = ConfigError::new(format!("`{}` has to map each server's name to its entry", key.name));
            return Err(error.at(key.position));
        };
        entries.extend(servers);
    }
    Ok(entries)
}

/// Returns the folder where the relative paths in `file` start.
fn workspace_of(file: &Path) -> PathBuf {
    let folder = file.parent().unwrap_or(file);
    let project = if is_named_one_of(folder, &PROJECT_FOLDERS) { folder.parent().unwrap_or(folder) } else { folder };

    // A file in the user's home is for whichever project is open. `.` there must not become the whole home.
    let may_be_for_all_projects = is_named_one_of(folder, &USER_FOLDERS) || file.ends_with(".claude.json");
    if may_be_for_all_projects
        && etcetera::home_dir().is_ok_and(|home| home == project)
        && let Ok(open_project) = std::env::current_dir()
    {
        return open_project;
    }
    project.into()
}

fn is_named_one_of(folder: &Path, names: &[&str]) -> bool {
    folder.file_name().is_some_and(|folder_name| names.iter().any(|name| folder_name == *name))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_entry_of_any_shape_never_spoils_its_neighbour(
            key in "command|args|env|url|timeout|type|oauth|env_vars|bearer_token_env_var|enabled",
            value in r#"null|1e999|-1|true|"é?\$\{?(input:|env:)?é?\}?"|\[(1|"a"|\[\])?\]|\{("a":(1|null|\{\}))?\}"#,
        ) {
            let text = format!(r#"{{"servers": {{"odd": {{"{key}": {value}}}, "good": {{"command": "x"}}}}}}"#);
            let file = ClientFile::parse(Path::new("/mcp.json"), &text).unwrap();
            prop_assert_eq!(file.servers.len(), 2);
            let (_, good_entry) = &file.servers[1];
            prop_assert!(good_entry.is_ok());
        }
    }
}
