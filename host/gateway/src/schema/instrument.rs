//! Rewrites a schema so that the search for a value's faults winds down once its work budget is spent.
//!
//! The library cannot be interrupted, and while it collects faults it visits every keyword whatever the others say.
//! So the schema itself has to steer it away from more work. Three additions do that, and none changes the faults that
//! are found within the budget:
//!
//! - Every subschema gets [`CHARGE`], which pays for the visit.
//! - Every reference goes through a guard, which follows it only within the budget. References are the only way for
//!   the work to grow exponentially.
//! - Every `anyOf` and `oneOf` gets a last branch that fits only over the budget. From then on each union fits, so the
//!   faults of its branches are not collected.
//!
//! No subschema moves, so the JSON pointers in references stay right.

use jsonschema::Draft;
use serde_json::{Value, json};
use toolcrib_core::JsonObject;

/// The keyword that pays for a visit. A value fits it for as long as the budget lasts.
pub(super) const CHARGE: &str = "x-toolcrib-charge";
/// The keyword that a value fits only once the budget is spent. It costs nothing.
pub(super) const OVER_BUDGET: &str = "x-toolcrib-over-budget";
/// The keyword under which a schema holds the guards of the references in it, by number.
const GUARDS: &str = "x-toolcrib-guards";

/// The keywords whose values are data, and not schemas.
const DATA_KEYWORDS: [&str; 6] = ["const", "enum", "default", "examples", "dependentRequired", "$vocabulary"];
/// The keywords whose values map names to schemas.
const MAP_KEYWORDS: [&str; 6] =
    ["properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"];

/// Makes the additions to `schema`, which is read by the rules of `draft`.
pub(super) fn instrument(schema: &mut Value, draft: Draft) {
    let Value::Object(keywords) = schema else {
        return;
    };
    let mut guards = Vec::new();
    instrument_keywords(keywords, draft, &mut guards);
    attach_guards(keywords, &guards, 0);
}

fn instrument_subschemas(value: &mut Value, outer_draft: Draft, guards: &mut Vec<Value>) {
    let draft = outer_draft.detect(value);
    match value {
        Value::Array(subschemas) => {
            for subschema in subschemas {
                instrument_subschemas(subschema, draft, guards);
            }
        }
        Value::Object(keywords) => {
            let first_guard = guards.len();
            instrument_keywords(keywords, draft, guards);
            // The `#` of a reference may mean the nearest subschema that has an ID, so that needs the guards too.
            if keywords.get(draft.id_keyword()).is_some_and(Value::is_string) {
                attach_guards(keywords, guards, first_guard);
            }
        }
        _ => {}
    }
}

fn instrument_keywords(keywords: &mut JsonObject, draft: Draft, guards: &mut Vec<Value>) {
    for (keyword, value) in keywords.iter_mut() {
        // No faults are collected under `not`, and its message quotes its subschema, which must show no additions.
        if keyword == "not" || DATA_KEYWORDS.contains(&keyword.as_str()) {
            continue;
        }
        match value {
            Value::Object(by_name) if MAP_KEYWORDS.contains(&keyword.as_str()) => {
                for subschema in by_name.values_mut() {
                    instrument_subschemas(subschema, draft, guards);
                }
            }
            _ => instrument_subschemas(value, draft, guards),
        }
    }
    add_over_budget_branches(keywords);
    guard_references(keywords, draft, guards);
    keywords.insert(CHARGE.into(), true.into());
}

fn add_over_budget_branches(keywords: &mut JsonObject) {
    for union in ["anyOf", "oneOf"] {
        // An empty union is a mistake that compiling leaves out, and a branch would hide that.
        if let Some(Value::Array(branches)) = keywords.get_mut(union)
            && !branches.is_empty()
        {
            branches.push(json!({OVER_BUDGET: true}));
        }
    }
}

/// Moves a subschema's references into a new guard, and refers to that guard in their place.
fn guard_references(keywords: &mut JsonObject, draft: Draft, guards: &mut Vec<Value>) {
    let reference_keywords: &[&str] =
        if draft >= Draft::Draft201909 { &["$ref", "$dynamicRef", "$recursiveRef"] } else { &["$ref"] };
    let mut references = JsonObject::new();
    for &keyword in reference_keywords {
        if keywords.get(keyword).is_some_and(Value::is_string)
            && let Some(reference) = keywords.shift_remove(keyword)
        {
            references.insert(keyword.into(), reference);
        }
    }
    if references.is_empty() {
        return;
    }

    // Over the budget nothing fits the guard, so that a `oneOf` of references is left with just its last branch.
    let mut guard = json!({"if": {OVER_BUDGET: true}, "then": {CHARGE: true}, "else": references});
    if draft < Draft::Draft7 {
        // Earlier drafts have no `if`, but the library lets a subschema name a draft of its own.
        guard["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        guard = json!({"allOf": [guard]});
    }
    keywords.insert("$ref".into(), format!("#/{GUARDS}/{}", guards.len()).into());
    guards.push(guard);
}

/// Gives a schema the guards from number `first` on.
fn attach_guards(keywords: &mut JsonObject, guards: &[Value], first: usize) {
    let mut by_number = JsonObject::new();
    for (number, guard) in guards.iter().enumerate().skip(first) {
        by_number.insert(number.to_string(), guard.clone());
    }
    keywords.insert(GUARDS.into(), by_number.into());
}
