//! What has changed in a source's tools, for a person to read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;
use toolcrib_core::text::{terminal_safe, terminal_safe_json, terminal_safe_json_line};

/// One tool that is not as it was accepted.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The tool's name.
    pub name: String,
    /// What has happened to it.
    pub kind: DifferenceKind,
    /// Each value that was there starts with `-`, and each that is there now with `+`. Nothing in them is hidden.
    pub lines: Vec<String>,
}

/// What has happened to a tool since it was accepted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum DifferenceKind {
    New,
    Changed,
    Gone,
}

impl fmt::Display for DifferenceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::New => "new",
            Self::Changed => "changed",
            Self::Gone => "gone",
        })
    }
}

/// The tools that differ between `old` and `new`, by name. Both map a tool's name to its definition as JSON text.
pub(super) fn between(old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) -> Vec<Difference> {
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let mut differences = Vec::new();
    for name in names {
        let name = name.clone();
        let difference = match (old.get(&name), new.get(&name)) {
            (Some(old), Some(new)) if old == new => continue,
            (Some(old), Some(new)) => {
                Difference { name, kind: DifferenceKind::Changed, lines: changed_lines(old, new) }
            }
            (None, Some(new)) => Difference { name, kind: DifferenceKind::New, lines: changed_lines("{}", new) },
            (_, None) => Difference { name, kind: DifferenceKind::Gone, lines: Vec::new() },
        };
        differences.push(difference);
    }
    differences
}

fn changed_lines(old_definition: &str, new_definition: &str) -> Vec<String> {
    let old: Option<Value> = serde_json::from_str(old_definition).ok();
    let new: Option<Value> = serde_json::from_str(new_definition).ok();
    let mut lines = Vec::new();
    compare("", old.as_ref(), new.as_ref(), &mut lines);
    lines
}

/// Adds to `lines` how the values at `path` differ. Two objects are compared field by field, and anything else whole.
fn compare(path: &str, old: Option<&Value>, new: Option<&Value>, lines: &mut Vec<String>) {
    if let (Some(Value::Object(old)), Some(Value::Object(new))) = (old, new) {
        let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        for key in keys {
            compare(&path_of_field(path, key), old.get(key), new.get(key), lines);
        }
        return;
    }
    if old == new {
        return;
    }
    if let Some(old) = old {
        lines.push(format!("- {}: {}", terminal_safe(path), terminal_safe_json_line(old)));
    }
    if let Some(new) = new {
        lines.push(format!("+ {}: {}", terminal_safe(path), terminal_safe_json_line(new)));
    }
}

/// Joins `key` to `parent` with a dot. The key is escaped as in JSON, so that it cannot hide any of its characters.
fn path_of_field(parent: &str, key: &str) -> String {
    let quoted = terminal_safe_json(&key);
    let escaped = &quoted[1..quoted.len() - 1];
    if parent.is_empty() { escaped.into() } else { format!("{parent}.{escaped}") }
}
