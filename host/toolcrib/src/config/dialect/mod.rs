//! Translates a server's entry from the spelling of an MCP client's file to toolcrib's.

mod fields;
mod variables;

use std::collections::HashMap;
use std::path::Path;

use self::fields::{NodeBuilder, merge_field, translate_field};
use self::variables::VariableRewriter;
use super::document::{Key, Node, Table, Value};
use super::error::ConfigError;

/// Cline's timeouts go up to an hour, so a number with more digits is not one of them.
const MAX_CLINE_TIMEOUT_DIGITS: usize = 4;

/// Which client a file is from, and the settings in that file which bear on all of its entries.
pub(super) struct Dialect {
    /// Gemini CLI counts milliseconds, and expands `$VAR` everywhere.
    is_gemini: bool,
    /// Cline and its forks count seconds.
    is_cline: bool,
    /// Codex expands nothing, so a variable that is not set is left for the child.
    is_codex: bool,
    /// Gemini CLI's list of the only servers to use, if the file has one.
    allowed_servers: Option<Vec<String>>,
    /// Gemini CLI's list of servers not to use.
    excluded_servers: Vec<String>,
    /// The defaults of VS Code's `inputs`, by ID.
    input_defaults: HashMap<String, String>,
}

impl Dialect {
    pub fn detect(path: &Path, is_codex: bool, top_level: &Table) -> Self {
        let path = path.to_string_lossy();
        Self {
            is_gemini: path.contains(".gemini"),
            is_cline: path.ends_with("mcp_settings.json"),
            is_codex,
            allowed_servers: server_names(top_level, "allowed"),
            excluded_servers: server_names(top_level, "excluded").unwrap_or_default(),
            input_defaults: input_defaults(top_level),
        }
    }

    /// Recognizes a client by the keys in its entries, since a file that was copied elsewhere has lost its usual path.
    pub fn detect_from_entries(&mut self, entries: &Table) {
        for (_, entry) in entries {
            self.is_gemini |= entry.get("httpUrl").is_some() || entry.get("trust").is_some();
            self.is_cline |= entry.get("autoApprove").is_some() || entry.get("alwaysAllow").is_some();
        }
    }

    /// Returns the entry of the server `name` as toolcrib spells it. `file_text` is the text that the entry is from.
    pub fn translate(&self, name: &str, entry: Node, file_text: &str) -> Result<Node, ConfigError> {
        let position = entry.position;
        let Some(fields) = entry.into_table() else {
            return Err(ConfigError::new("the entry is not an object").at(position));
        };
        let builder = NodeBuilder { position };
        let mut fields = flatten_nested_command(fields, builder);
        fields.retain(|(key, node)| !is_unset(&key.name, node, file_text));
        if self.is_disabled(name, &fields) {
            return Ok(disabled_entry(&fields, builder));
        }

        let env_names = env_names(&fields);
        let mut translated = Table::new();
        for (key, mut node) in fields {
            self.variable_rewriter(&key.name, &env_names).rewrite_node(&mut node)?;
            let field = match self.translate_timeout(&key.name, &node, file_text) {
                Some((name, duration)) => Some((name, builder.text(duration))),
                None => translate_field(&key.name, node, builder),
            };
            if let Some((name, node)) = field {
                merge_field(&mut translated, Key { name: name.into(), position: key.position }, node);
            }
        }
        Ok(builder.table(translated))
    }

    fn is_disabled(&self, name: &str, fields: &Table) -> bool {
        let is_switched_off = fields.iter().any(|(key, node)| match node.value {
            Value::Bool(true) => key.name == "disabled",
            Value::Bool(false) => key.name == "enabled",
            _ => false,
        });
        let is_excluded = self.excluded_servers.iter().any(|server| server == name);
        let is_allowed = match &self.allowed_servers {
            Some(servers) => servers.iter().any(|server| server == name),
            None => true,
        };
        is_switched_off || is_excluded || !is_allowed
    }

    /// Returns the rewriter for the value of the key `field`. `env_names` are the variables that the entry sets.
    fn variable_rewriter<'a>(&'a self, field: &str, env_names: &'a [String]) -> VariableRewriter<'a> {
        VariableRewriter {
            is_gemini: self.is_gemini,
            is_codex: self.is_codex,
            input_defaults: &self.input_defaults,
            expands_bare_names: self.is_gemini || matches!(field, "env" | "headers"),
            child_variables: if field == "args" { env_names } else { &[] },
        }
    }

    /// Returns toolcrib's key and a duration with its unit, if the field is a timeout whose unit the client implies.
    fn translate_timeout(&self, field: &str, node: &Node, file_text: &str) -> Option<(&'static str, String)> {
        let number = scalar_text(node, file_text).filter(|text| text.parse::<f64>().is_ok())?;
        match field {
            "timeout" if self.is_gemini => Some(("timeout", format!("{number}ms"))),
            "timeout" if self.is_cline && number.len() <= MAX_CLINE_TIMEOUT_DIGITS => {
                Some(("timeout", format!("{number}s")))
            }
            "tool_timeout_sec" => Some(("timeout", format!("{number}s"))),
            "startup_timeout_sec" => Some(("startup_timeout", format!("{number}s"))),
            "startup_timeout_ms" => Some(("startup_timeout", format!("{number}ms"))),
            _ => None,
        }
    }
}

/// Returns the names in the list under the key `list`, or `None` if there is no such key.
fn server_names(top_level: &Table, list: &str) -> Option<Vec<String>> {
    let (_, names) = top_level.iter().find(|(key, _)| key.name == list)?;
    Some(names.items().iter().filter_map(Node::as_text).map(String::from).collect())
}

fn input_defaults(top_level: &Table) -> HashMap<String, String> {
    let mut defaults = HashMap::new();
    for (_, inputs) in top_level.iter().filter(|(key, _)| key.name == "inputs") {
        for input in inputs.items() {
            if let Some(id) = input.get("id").and_then(Node::as_text)
                && let Some(default) = input.get("default").and_then(Node::as_text)
            {
                defaults.insert(id.to_owned(), default.to_owned());
            }
        }
    }
    defaults
}

/// Flattens the form of older versions of Zed, which nest the program's `path`, `args` and `env` under `command`.
fn flatten_nested_command(fields: Table, builder: NodeBuilder) -> Table {
    let mut flat = Table::new();
    let mut nested = Table::new();
    for (key, node) in fields {
        match node.value {
            Value::Table(command) if key.name == "command" => nested.extend(command),
            _ => flat.push((key, node)),
        }
    }
    for (key, node) in nested {
        let key = if key.name == "path" { builder.key("command") } else { key };
        flat.push((key, node));
    }
    flat
}

/// Whether a field has a value by which clients mean that it is not set.
fn is_unset(field: &str, node: &Node, file_text: &str) -> bool {
    if node.is_null() {
        return field != "allow";
    }
    match field {
        "cwd" => scalar_text(node, file_text) == Some(""),
        "timeout" => scalar_text(node, file_text) == Some("0"),
        _ => false,
    }
}

/// Returns the value of a string, and any other value as it was typed.
fn scalar_text<'a>(node: &'a Node, file_text: &'a str) -> Option<&'a str> {
    node.as_text().or(node.as_written(file_text))
}

/// A disabled entry may need variables that are not set, so its fields are dropped. Only a URL without variables is
/// kept, since signing out of the server takes that.
fn disabled_entry(fields: &Table, builder: NodeBuilder) -> Node {
    let mut entry = vec![(builder.key("disabled"), builder.node(Value::Bool(true)))];
    if let Some((_, url)) = fields.iter().find(|(key, _)| key.name.to_lowercase().ends_with("url"))
        && let Some(url) = url.as_text()
        && !url.contains('$')
    {
        entry.push((builder.key("url"), builder.text(url)));
    }
    builder.table(entry)
}

/// Returns the names of the variables that the entry's `env` sets.
fn env_names(fields: &Table) -> Vec<String> {
    let mut names = Vec::new();
    for (_, env) in fields.iter().filter(|(key, _)| key.name == "env") {
        names.extend(env.entries().iter().map(|(key, _)| key.name.clone()));
    }
    names
}
