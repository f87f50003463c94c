//! Shows how a component that is about to be added differs from the one that is installed.
//!
//! A line starts with `+` for what is new, `-` for what is gone, and `~` for what has changed.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use toolcrib_sandbox::Outline;

use super::component::list_roles;
use crate::cli::failure::Result;
use crate::cli::print::{self, string_of};
use crate::plugin_folder::AccessRequest;
use crate::sharing::requests;

/// `old` is the outline of the installed version, if there is one.
pub fn print_role_and_tool_changes(old: Option<&Outline>, new: &Outline) -> Result {
    let mut roles = list_roles(new);
    if let Some(old) = old
        && old.roles != new.roles
    {
        roles += &format!(" (it was {})", list_roles(old));
    }
    print::line(&format!("roles: {roles}"))?;

    let old_tools = old.map(tools_by_name).unwrap_or_default();
    let new_tools = tools_by_name(new);
    if old.is_some() && old_tools == new_tools {
        return print::line("tools: no change");
    }
    print::line("tools:")?;
    for name in old_tools.keys() {
        if !new_tools.contains_key(name) {
            print::line(&format!("  - {name}"))?;
        }
    }
    for (name, new_tool) in &new_tools {
        let Some(old_tool) = old_tools.get(name) else {
            print::line(&format!("  + {name}"))?;
            continue;
        };
        let changed = changed_fields(old_tool, new_tool);
        if !changed.is_empty() {
            print::line(&format!("  ~ {name}: {}", changed.join(", ")))?;
        }
    }
    Ok(())
}

fn tools_by_name(outline: &Outline) -> BTreeMap<String, &Value> {
    outline.tools.iter().map(|tool| (string_of(&tool["name"]), tool)).collect()
}

/// The fields in which two definitions of a tool differ, in alphabetical order.
fn changed_fields<'a>(old: &'a Value, new: &'a Value) -> Vec<&'a str> {
    let mut all_fields: BTreeSet<&str> = BTreeSet::new();
    for definition in [old, new] {
        if let Some(object) = definition.as_object() {
            all_fields.extend(object.keys().map(String::as_str));
        }
    }
    all_fields.into_iter().filter(|&field| old[field] != new[field]).collect()
}

/// `old` is what the installed version asked for. It is empty if there is no such version.
pub fn print_request_changes(old: &[AccessRequest], new: &[AccessRequest]) -> Result {
    print::line(if new.is_empty() { "asks for: nothing" } else { "asks for:" })?;
    for request in old {
        if !new.contains(request) {
            print::line(&format!("  - {}", requests::describe(request)?))?;
        }
    }
    for request in new {
        let sign = if old.contains(request) { ' ' } else { '+' };
        print::line(&format!("  {sign} {}", requests::describe(request)?))?;
    }
    Ok(())
}
