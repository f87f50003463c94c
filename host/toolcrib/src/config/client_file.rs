//! An MCP client's own file, in JSON with comments or in TOML. Only its servers are taken.

use std::ops::Range;
use std::path::{Path, PathBuf};

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::dialect::Dialect;
use super::document::{Key, Node, Value, read_text_up_to};
use super::error::Position;
use super::expand::Variables;
use super::reader::{File, Reader};
use super::{ConfigError, UpstreamSettings, Used, variable};

/// Some clients keep their history in the same file.
const MAX_FILE: u64 = 64 << 20;
/// Where servers stand: at the top, or under `mcp` in VS Code's settings.
const SECTIONS: [&str; 4] = ["mcpServers", "servers", "mcp_servers", "context_servers"];
/// Nothing that matters lies deeper.
const MAX_DEPTH: usize = 8;

#[derive(Debug, Clone, PartialEq)]
pub struct ClientFile {
    pub path: PathBuf,
    /// Where its relative paths start: the project, if the file is in a client's hidden folder there.
    pub workspace: PathBuf,
    /// By name, in the file's order. An entry that cannot be read does not spoil the others.
    pub servers: Vec<(String, Result<UpstreamSettings, ConfigError>)>,
    /// The entries that start toolcrib itself.
    pub own: Vec<String>,
    pub used: Used,
}

impl ClientFile {
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let text =
            read_text_up_to(path, MAX_FILE).map_err(|why| ConfigError::new(format!("the file cannot be read: {why}")));
        text.and_then(|text| Self::parse(path, &text)).map_err(|error| error.in_file(path))
    }

    fn parse(path: &Path, text: &str) -> Result<Self, ConfigError> {
        let source = Source {
            text,
            line_starts: [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect(),
        };
        let is_toml = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"));
        let json = if is_toml { None } else { Some(source.json()) };
        let (mut top, is_toml) = match json {
            Some(Ok(top)) => (top, false),
            Some(Err(error)) => (source.toml().map_err(|_| error)?, true),
            None => (source.toml()?, true),
        };
        let mut take = |name: &str| {
            top.extract_if(.., |(key, _)| key.name == name)
                .filter_map(|(_, node)| node.into_table())
                .flatten()
                .collect::<Vec<_>>()
        };
        // Claude Code's servers for one project come before those for all.
        let (project, nested) =
            (take("projects").into_iter().filter_map(|(_, node)| node.into_table()).flatten(), take("mcp"));
        let top: Vec<_> = project.chain(top).chain(nested).collect();

        let (workspace, mut dialect) = (&workspace(path), Dialect::of(path, is_toml, &top));
        let (variables, mut entries) = (Variables::new(&variable, workspace, true), Vec::new());
        let is_section =
            |(key, node): &(Key, Node)| SECTIONS.contains(&&*key.name) && !matches!(node.value, Value::Null);
        for (Key { name, position }, node) in top.into_iter().filter(is_section) {
            let misshapen =
                || ConfigError::new(format!("`{name}` has to map each server's name to its entry")).at(position);
            entries.extend(node.into_table().ok_or_else(misshapen)?);
        }
        dialect.learn_from(&entries);

        let (file, mut servers, mut own) =
            (File { text, folder: workspace, variables: &variables }, Vec::new(), Vec::new());
        for (Key { name, .. }, entry) in entries {
            let read = |node| {
                UpstreamSettings::deserialize(Reader {
                    file: &file,
                    node: &node,
                    key: name.clone(),
                    allows_shorthand: false,
                })
            };
            match dialect.translate(&name, entry, text).and_then(read) {
                Ok(settings) if settings.is_toolcrib() => own.push(name),
                settings => servers.push((name, settings.map_err(|error| error.in_file(path)))),
            }
        }
        Ok(Self { path: path.into(), workspace: workspace.into(), servers, own, used: variables.used.take() })
    }
}

fn workspace(file: &Path) -> PathBuf {
    let folder = file.parent().unwrap_or(file);
    let is_one_of = |names: &[&str]| folder.file_name().is_some_and(|name| names.iter().any(|it| name == *it));
    let project = folder
        .parent()
        .filter(|_| is_one_of(&[".vscode", ".cursor", ".gemini", ".codex", ".roo", ".zed"]))
        .unwrap_or(folder);
    // A user's own file is for whichever project is open. `.` there must not become the whole home.
    let is_for_all = is_one_of(&[".cursor", ".gemini", ".codex"]) || file.ends_with(".claude.json");
    let open =
        std::env::current_dir().ok().filter(|_| is_for_all && etcetera::home_dir().is_ok_and(|home| home == project));
    open.unwrap_or_else(|| project.into())
}

impl Node {
    pub(super) fn into_table(self) -> Option<Vec<(Key, Node)>> {
        if let Value::Table(table) = self.value { Some(table) } else { None }
    }
}

struct Source<'a> {
    text: &'a str,
    line_starts: Vec<usize>,
}

impl Source<'_> {
    fn json(&self) -> Result<Vec<(Key, Node)>, ConfigError> {
        let parsed = jsonc_parser::parse_to_ast(self.text, &Default::default(), &Default::default());
        let parsed = parsed.map_err(|cause| {
            ConfigError::new(format!("this is not valid JSON: {}", cause.kind())).at(self.position(cause.range().start))
        })?;
        let expected = || ConfigError::new("expected a JSON object with `mcpServers` or `servers` in it");
        match parsed.value {
            Some(ast::Value::Object(mut top)) => {
                top.properties.retain(|it| {
                    SECTIONS.contains(&it.name.as_str()) || ["mcp", "inputs", "projects"].contains(&it.name.as_str())
                });
                let here = std::env::current_dir().unwrap_or_default();
                for property in top.properties.iter_mut().filter(|it| it.name.as_str() == "projects") {
                    if let ast::Value::Object(projects) = &mut property.value {
                        projects.properties.retain(|project| Path::new(project.name.as_str()) == here);
                    }
                }
                self.json_node(ast::Value::Object(top), MAX_DEPTH).into_table().ok_or_else(expected)
            }
            _ => Err(expected()),
        }
    }

    fn json_node(&self, json: ast::Value<'_>, depth: usize) -> Node {
        let range = json.start()..json.end();
        let value = match json {
            ast::Value::StringLit(text) => Value::Text(text.value.into()),
            ast::Value::NumberLit(number) => {
                number.value.parse().map_or_else(|_| Value::Text(number.value.into()), Value::Number)
            }
            ast::Value::BooleanLit(flag) => Value::Bool(flag.value),
            ast::Value::Array(list) if depth > 0 => {
                Value::List(list.elements.into_iter().map(|it| self.json_node(it, depth - 1)).collect())
            }
            ast::Value::Object(object) if depth > 0 => {
                let mut table = Vec::<(Key, Node)>::new();
                for property in object.properties {
                    // Of a key that stands twice, clients take the last.
                    table.retain(|(key, _)| key.name != property.name.as_str());
                    let key = Key { position: self.position(property.range.start), name: property.name.into_string() };
                    table.push((key, self.json_node(property.value, depth - 1)));
                }
                Value::Table(table)
            }
            _ => Value::Null,
        };
        self.node(value, range)
    }

    fn toml(&self) -> Result<Vec<(Key, Node)>, ConfigError> {
        let invalid = |cause: toml::de::Error| {
            ConfigError::new(format!("this is not valid TOML: {}", cause.message()))
                .at(self.position(cause.span().unwrap_or_default().start))
        };
        let top = DeTable::parse(self.text).map_err(invalid)?.into_inner();
        if top.is_empty() && self.text.trim().is_empty() {
            return Err(ConfigError::new("the file is empty"));
        }
        Ok(self.toml_table(top))
    }

    fn toml_table(&self, table: DeTable<'_>) -> Vec<(Key, Node)> {
        let key = |key: Spanned<std::borrow::Cow<'_, str>>| Key {
            position: self.position(key.span().start),
            name: key.into_inner().into(),
        };
        table.into_iter().map(|(name, value)| (key(name), self.toml_node(value))).collect()
    }

    fn toml_node(&self, toml: Spanned<DeValue<'_>>) -> Node {
        let range = toml.span();
        let value = match toml.into_inner() {
            DeValue::String(text) => Value::Text(text.into()),
            DeValue::Boolean(flag) => Value::Bool(flag),
            DeValue::Array(items) => Value::List(items.into_iter().map(|item| self.toml_node(item)).collect()),
            DeValue::Table(table) => Value::Table(self.toml_table(table)),
            // The reader takes numbers from text too.
            _ => Value::Text(self.text.get(range.clone()).unwrap_or_default().replace('_', "")),
        };
        self.node(value, range)
    }

    fn node(&self, value: Value, range: Range<usize>) -> Node {
        Node { value, position: self.position(range.start), source: Some(range) }
    }

    /// The column counts bytes, since a whole file may be one line.
    fn position(&self, at: usize) -> Position {
        let line = self.line_starts.partition_point(|&start| start <= at);
        (line as u64, (at - self.line_starts[line - 1] + 1) as u64)
    }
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
            prop_assert!(file.servers.len() == 2 && file.servers[1].1.is_ok());
        }
    }
}
