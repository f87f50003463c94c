//! Saying why a value does not fit a schema, within a budget.
//!
//! Deciding *whether* it fits takes bounded time. But to say why, the library collects the faults
//! of every alternative, each with a copy of its part of the value, and under a recursive `anyOf`
//! that doubles with each level. So every subschema gets a keyword that pays for its visit.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{Keyword, ValidationError, Validator};
use serde_json::Value;
use toolcrib_core::text::clip;

/// How many faults an error lists.
const MAX_FAULTS: usize = 5;
/// In a value that weighs more than this, only the first fault is looked for.
const MAX_WEIGHT_FOR_ALL: usize = 10_000;
/// What any explanation may spend, and how many passes over the value it may make on top.
const BASE_BUDGET: usize = 50_000;
const PASSES: usize = 16;

const TOLL: &str = "x-toolcrib-toll";

thread_local! {
    static BUDGET: Cell<usize> = const { Cell::new(0) };
}

pub(super) struct Explainer(Validator);

impl Explainer {
    pub fn new(mut schema: Value) -> Option<Self> {
        add_tolls(&mut schema);
        super::compile(schema, jsonschema::options().with_keyword(TOLL, |_, _, _| Ok(Box::new(Toll)))).0.map(Self)
    }

    /// Each fault's place, as a JSON pointer, and its description. `None` if the budget ran out.
    pub fn faults(&self, value: &Value) -> Option<Vec<(String, String)>> {
        let weight = weight(value);
        BUDGET.set(BASE_BUDGET + PASSES * weight);
        let find = || match weight {
            ..=MAX_WEIGHT_FOR_ALL => self.0.iter_errors(value).take(MAX_FAULTS).collect(),
            _ => Vec::from_iter(self.0.validate(value).err()),
        };
        let faults = panic::catch_unwind(AssertUnwindSafe(find)).ok()?;
        Some(faults.iter().map(|fault| (clip(fault.instance_path().as_str(), 200).into(), describe(fault))).collect())
    }
}

struct Toll;

impl<'i> Keyword<'i> for Toll {
    fn validate(&self, instance: &'i Value) -> Result<(), ValidationError<'i>> {
        self.is_valid(instance);
        Ok(())
    }

    fn is_valid(&self, instance: &'i Value) -> bool {
        // Failing would only make more faults. Unwinding is the one way to stop the library, and
        // this form of it is no panic: it runs no hook and prints nothing.
        BUDGET.set(BUDGET.get().checked_sub(weight(instance)).unwrap_or_else(|| panic::resume_unwind(Box::new(()))));
        true
    }
}

fn add_tolls(schema: &mut Value) {
    const DATA: [&str; 6] = ["const", "enum", "default", "examples", "dependentRequired", "$vocabulary"];
    const BY_NAME: [&str; 6] =
        ["properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"];
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(add_tolls),
        Value::Object(keywords) => {
            for (keyword, value) in keywords.iter_mut().filter(|(keyword, _)| !DATA.contains(&keyword.as_str())) {
                match value {
                    Value::Object(named) if BY_NAME.contains(&keyword.as_str()) => {
                        named.values_mut().for_each(add_tolls)
                    }
                    _ => add_tolls(value),
                }
            }
            keywords.insert(TOLL.into(), true.into());
        }
        _ => {}
    }
}

/// Roughly what it costs to copy `value`.
fn weight(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / 64,
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(fields) => fields.iter().map(|(key, field)| key.len() / 64 + weight(field)).sum(),
        _ => 0,
    }
}

/// What was expected, with no more of the value than it takes to recognise it.
pub(super) fn describe(fault: &ValidationError<'_>) -> String {
    let text = match fault.kind() {
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            let reasons = context.iter().filter_map(|branch| branch.first()).take(MAX_FAULTS).map(|inner| {
                let below = inner.instance_path().as_str().strip_prefix(fault.instance_path().as_str());
                below
                    .filter(|it| !it.is_empty())
                    .map_or_else(|| plain(inner), |at| format!("at {at}, {}", plain(inner)))
            });
            format!("it fits none of the allowed forms ({})", reasons.collect::<Vec<_>>().join("; "))
        }
        _ => plain(fault),
    };
    clip(&text, 600).into_owned()
}

fn plain(fault: &ValidationError<'_>) -> String {
    let value = match &**fault.instance() {
        Value::Object(_) => "the object".into(),
        Value::Array(_) => "the array".into(),
        Value::String(text) => Value::from(clip(text, 60)).to_string(),
        scalar => scalar.to_string(),
    };
    match fault.kind() {
        // The library's own message names only the first few options.
        Kind::Enum { options } => format!("{value} is not one of {options}"),
        _ => fault.masked_with(value).to_string(),
    }
}
