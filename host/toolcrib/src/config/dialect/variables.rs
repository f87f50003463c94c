//! Rewrites the ways in which MCP clients write variables, `${input:id}` and `$VAR`, into what toolcrib expands.

use std::collections::HashMap;

use super::super::document::{Node, Value};
use super::super::error::ConfigError;
use super::super::variable;

/// Rewrites the variables in one field of a server's entry.
pub(super) struct VariableRewriter<'a> {
    /// Gemini CLI expands `$VAR` even in the middle of a word.
    pub is_gemini: bool,
    /// Codex expands nothing, so a variable that is not set is left for the child.
    pub is_codex: bool,
    /// The defaults of VS Code's `inputs`, by ID.
    pub input_defaults: &'a HashMap<String, String>,
    /// Whether `$VAR`, without braces, is a variable in this field.
    pub expands_bare_names: bool,
    /// Variables that only the child will have, and expands by itself, as mcp-remote does.
    pub child_variables: &'a [String],
}

impl VariableRewriter<'_> {
    /// Rewrites all text in `node`, and removes the keys that have no value from its tables.
    pub fn rewrite_node(&self, node: &mut Node) -> Result<(), ConfigError> {
        let position = node.position;
        match &mut node.value {
            Value::List(items) => {
                for item in items {
                    self.rewrite_node(item)?;
                }
            }
            Value::Table(table) => {
                table.retain(|(_, child)| !child.is_null());
                for (_, child) in table {
                    self.rewrite_node(child)?;
                }
            }
            Value::Text(text) => *text = self.rewrite_text(text).map_err(|error| error.at(position))?,
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
        Ok(())
    }

    fn rewrite_text(&self, text: &str) -> Result<String, ConfigError> {
        let mut parts = text.split('$');
        let mut rewritten = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let replacement = self.rewrite_part(&rewritten, part)?;
            rewritten.push_str(&replacement);
        }
        Ok(rewritten)
    }

    /// Returns what replaces a `$` and `part`, the text from there to the next `$`. `before` is the output so far.
    fn rewrite_part(&self, before: &str, part: &str) -> Result<String, ConfigError> {
        if let Some(input) = part.strip_prefix("{input:")
            && let Some((id, after)) = input.split_once('}')
        {
            return Ok(self.resolve_input(id)? + after);
        }

        let name_length = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(part.len());
        let (name, after) = part.split_at(name_length);
        if self.is_bare_variable(before, name, after) && variable(name).is_some() {
            return Ok(reference_to(name) + after);
        }

        let is_escaped = before.ends_with('$');
        if !is_escaped
            && let Some(braced) = part.strip_prefix('{')
            && let Some((name, _)) = braced.split_once('}')
            && self.is_left_for_child(name)
        {
            // The second `$` keeps toolcrib from expanding the variable.
            return Ok(format!("$${part}"));
        }
        Ok(format!("${part}"))
    }

    /// Whether `$name`, between `before` and `after`, is meant as a variable.
    fn is_bare_variable(&self, before: &str, name: &str, after: &str) -> bool {
        if !self.expands_bare_names || name.is_empty() {
            return false;
        }
        if self.is_gemini && !before.ends_with('$') {
            return true;
        }
        // For other clients, a `$` that does not start a whole word is more likely part of a password.
        let starts_word = before.is_empty() || before.ends_with(' ');
        let ends_word = after.is_empty() || after.starts_with([' ', '/', ':']);
        starts_word && ends_word
    }

    /// Whether `${name}` is passed on as it stands, for the child to expand.
    fn is_left_for_child(&self, name: &str) -> bool {
        if variable(name).is_some() {
            return false;
        }
        let is_set_for_child = self.child_variables.iter().any(|child_variable| child_variable == name);
        is_set_for_child || (self.is_codex && !name.contains(':'))
    }

    /// Returns what replaces `${input:id}`. An editor would prompt for the value, but toolcrib has nobody to ask, so
    /// it takes an environment variable or else the input's default.
    fn resolve_input(&self, id: &str) -> Result<String, ConfigError> {
        let suffix: String =
            id.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' }).collect();
        let name = format!("TOOLCRIB_INPUT_{suffix}");
        if variable(&name).is_some() {
            return Ok(reference_to(&name));
        }
        match self.input_defaults.get(id) {
            Some(default) => Ok(default.clone()),
            None => Err(ConfigError::new(format!("it needs `${{input:{id}}}`, which only an editor can prompt for"))
                .hint(format!("set {name} to its value"))),
        }
    }
}

/// Returns `${name}`.
pub(super) fn reference_to(name: &str) -> String {
    format!("${{{name}}}")
}
