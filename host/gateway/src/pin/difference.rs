//! What has changed in a source's tools, for a person to read.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use toolcrib_core::text::{terminal_safe, terminal_safe_json, terminal_safe_json_line};

/// One tool that is not as it was accepted.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The tool's name.
    pub name: String,
    /// `new`, `changed` or `gone`.
    pub kind: &'static str,
    /// Each value that was there starts with `-`, and each that is there now with `+`. Nothing in them is hidden.
    pub lines: Vec<String>,
}

/// Both hold definitions as JSON text, by name.
pub(super) fn between(old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) -> Vec<Difference> {
    let compare = |name: &String| {
        let (old, new, mut lines) = (old.get(name), new.get(name), Vec::new());
        let kind = match (old, new) {
            _ if old == new => return None,
            (None, _) => "new",
            (_, None) => "gone",
            _ => "changed",
        };
        let parse = |text: Option<&String>| serde_json::from_str(text.map_or("{}", String::as_str)).ok();
        new.inspect(|_| walk("", parse(old).as_ref(), parse(new).as_ref(), &mut lines));
        Some(Difference { name: name.clone(), kind, lines })
    };
    BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter().filter_map(compare).collect()
}

fn walk(path: &str, old: Option<&Value>, new: Option<&Value>, lines: &mut Vec<String>) {
    if let (Some(Value::Object(old)), Some(Value::Object(new))) = (old, new) {
        for key in BTreeSet::from_iter(old.keys().chain(new.keys())) {
            let (dot, shown) = (if path.is_empty() { "" } else { "." }, terminal_safe_json(key));
            walk(&format!("{path}{dot}{}", &shown[1..shown.len() - 1]), old.get(key), new.get(key), lines);
        }
    } else if old != new {
        for (sign, value) in [('-', old), ('+', new)].into_iter().filter_map(|(sign, it)| Some((sign, it?))) {
            let json = terminal_safe_json_line(value);
            lines.push(format!("{sign} {}: {json}", terminal_safe(path)));
        }
    }
}
