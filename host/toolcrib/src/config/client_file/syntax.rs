//! Parses an MCP client's file, in JSON with comments or in TOML, into a tree of [`Node`]s.

use std::ops::Range;
use std::path::Path;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::super::document::{Key, Node, Table, Value};
use super::super::error::{ConfigError, Position};

/// The keys under which clients list their servers.
pub const SERVER_SECTIONS: [&str; 4] = ["mcpServers", "servers", "mcp_servers", "context_servers"];
/// The other top-level keys of a JSON file that bear on its servers.
const RELATED_SECTIONS: [&str; 3] = ["mcp", "inputs", "projects"];
/// JSON that is nested more deeply is read as null, since nothing that matters lies there.
const MAX_JSON_DEPTH: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    Json,
    Toml,
}

/// Returns the top level of `text`, and its syntax. A file not named `.toml` is tried as JSON first.
pub(super) fn parse(path: &Path, text: &str) -> Result<(Table, Syntax), ConfigError> {
    let parser = Parser::new(text);
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
        return Ok((parser.parse_toml()?, Syntax::Toml));
    }
    let json_error = match parser.parse_json() {
        Ok(top_level) => return Ok((top_level, Syntax::Json)),
        Err(error) => error,
    };
    match parser.parse_toml() {
        Ok(top_level) => Ok((top_level, Syntax::Toml)),
        Err(_) => Err(json_error),
    }
}

struct Parser<'a> {
    text: &'a str,
    /// The byte offset at which each line starts.
    line_starts: Vec<usize>,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Self {
        let mut line_starts = vec![0];
        line_starts.extend(text.match_indices('\n').map(|(offset, _)| offset + 1));
        Self { text, line_starts }
    }

    fn parse_json(&self) -> Result<Table, ConfigError> {
        let parsed = jsonc_parser::parse_to_ast(self.text, &Default::default(), &Default::default());
        let parsed = parsed.map_err(|cause| {
            ConfigError::new(format!("this is not valid JSON: {}", cause.kind())).at(self.position(cause.range().start))
        })?;
        let Some(ast::Value::Object(mut top_level)) = parsed.value else {
            return Err(ConfigError::new("expected a JSON object with `mcpServers` or `servers` in it"));
        };
        remove_unrelated_sections(&mut top_level);
        Ok(self.json_table(top_level, MAX_JSON_DEPTH - 1))
    }

    /// `levels_left` is how many levels of arrays and objects are read within each of the object's values.
    fn json_table(&self, object: ast::Object<'_>, levels_left: usize) -> Table {
        let mut table = Table::new();
        for property in object.properties {
            // Of a key that stands twice, clients take the last.
            table.retain(|(key, _)| key.name != property.name.as_str());
            let key = Key { position: self.position(property.range.start), name: property.name.into_string() };
            table.push((key, self.json_node(property.value, levels_left)));
        }
        table
    }

    fn json_node(&self, json: ast::Value<'_>, levels_left: usize) -> Node {
        let byte_range = json.start()..json.end();
        let value = match json {
            ast::Value::StringLit(text) => Value::Text(text.value.into()),
            ast::Value::NumberLit(literal) => match literal.value.parse() {
                Ok(number) => Value::Number(number),
                Err(_) => Value::Text(literal.value.into()),
            },
            ast::Value::BooleanLit(flag) => Value::Bool(flag.value),
            ast::Value::Array(array) if levels_left > 0 => {
                Value::List(array.elements.into_iter().map(|item| self.json_node(item, levels_left - 1)).collect())
            }
            ast::Value::Object(object) if levels_left > 0 => Value::Table(self.json_table(object, levels_left - 1)),
            _ => Value::Null,
        };
        self.node(value, byte_range)
    }

    fn parse_toml(&self) -> Result<Table, ConfigError> {
        let parsed = DeTable::parse(self.text).map_err(|cause| {
            let position = self.position(cause.span().unwrap_or_default().start);
            ConfigError::new(format!("this is not valid TOML: {}", cause.message())).at(position)
        })?;
        let top_level = parsed.into_inner();
        if top_level.is_empty() && self.text.trim().is_empty() {
            return Err(ConfigError::new("the file is empty"));
        }
        Ok(self.toml_table(top_level))
    }

    fn toml_table(&self, toml: DeTable<'_>) -> Table {
        let mut table = Table::new();
        for (name, value) in toml {
            let key = Key { position: self.position(name.span().start), name: name.into_inner().into() };
            table.push((key, self.toml_node(value)));
        }
        table
    }

    fn toml_node(&self, toml: Spanned<DeValue<'_>>) -> Node {
        let byte_range = toml.span();
        let value = match toml.into_inner() {
            DeValue::String(text) => Value::Text(text.into()),
            DeValue::Boolean(flag) => Value::Bool(flag),
            DeValue::Array(items) => Value::List(items.into_iter().map(|item| self.toml_node(item)).collect()),
            DeValue::Table(table) => Value::Table(self.toml_table(table)),
            // Numbers and dates stay text, since the reader takes numbers from text too.
            _ => Value::Text(self.text.get(byte_range.clone()).unwrap_or_default().replace('_', "")),
        };
        self.node(value, byte_range)
    }

    fn node(&self, value: Value, byte_range: Range<usize>) -> Node {
        Node { value, position: self.position(byte_range.start), byte_range: Some(byte_range) }
    }

    /// The column counts bytes and not characters, which would be slow where a whole file is one line.
    fn position(&self, offset: usize) -> Position {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        let column = offset - self.line_starts[line - 1] + 1;
        Position { line: line as u64, column: column as u64 }
    }
}

/// Removes the sections that have nothing to do with servers, and every project but the one in the working directory.
fn remove_unrelated_sections(top_level: &mut ast::Object<'_>) {
    top_level.properties.retain(|section| {
        let name = section.name.as_str();
        SERVER_SECTIONS.contains(&name) || RELATED_SECTIONS.contains(&name)
    });
    let working_directory = std::env::current_dir().unwrap_or_default();
    for section in &mut top_level.properties {
        if section.name.as_str() == "projects"
            && let ast::Value::Object(projects) = &mut section.value
        {
            projects.properties.retain(|project| Path::new(project.name.as_str()) == working_directory);
        }
    }
}
