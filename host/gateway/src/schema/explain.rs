//! Saying why a value does not fit a schema, within a work budget.
//!
//! Deciding *whether* a value fits takes bounded time. But to say why, the library collects the faults of every
//! alternative, each with a copy of its part of the value, and under a recursive `anyOf` that doubles with each level.
//! So the faults are looked for with a copy of the schema that [`instrument`] has given two keywords, which this file
//! implements.

use std::cell::Cell;

use jsonschema::{Draft, Keyword, ValidationError, Validator};
use serde_json::Value;
use toolcrib_core::text::clip;

use super::compile::compile_leniently;
use super::instrument::{CHARGE, OVER_BUDGET, instrument};
use super::message::describe;

/// How many faults an error lists.
const MAX_FAULTS: usize = 5;
/// The length at which a JSON pointer in an error is cut off.
pub(super) const MAX_PATH: usize = 200;
/// In a value that weighs more than this, only the first fault is looked for.
const MAX_WEIGHT_FOR_ALL_FAULTS: usize = 10_000;
/// What any explanation may spend.
const BASE_BUDGET: usize = 50_000;
/// How many passes over the value an explanation may make on top of [`BASE_BUDGET`].
const PASSES: usize = 16;
/// How many bytes of text weigh as much as one value.
const BYTES_PER_UNIT: usize = 64;

thread_local! {
    /// What the explanation under way may still spend, or `None` once it has overspent. The library gives a keyword
    /// nothing but the value, so the budget cannot be handed to it.
    static REMAINING_BUDGET: Cell<Option<usize>> = const { Cell::new(None) };
}

/// One way in which a value does not fit its schema.
pub(super) struct Fault {
    /// Where in the value, as a JSON pointer.
    pub path: String,
    pub message: String,
}

/// Finds the faults of values against one schema.
pub(super) struct Explainer {
    validator: Validator,
}

impl Explainer {
    /// `draft` is the one by which `schema` has been found to compile.
    pub fn new(mut schema: Value, draft: Draft) -> Option<Self> {
        instrument(&mut schema, draft);
        let options = jsonschema::options()
            .with_keyword(CHARGE, |_, _, _| Ok(Box::new(ChargeKeyword)))
            .with_keyword(OVER_BUDGET, |_, _, _| Ok(Box::new(OverBudgetKeyword)));
        let validator = compile_leniently(schema, options).validator?;
        Some(Self { validator })
    }

    /// The first few faults of `value`, or `None` if the budget ran out.
    pub fn faults(&self, value: &Value) -> Option<Vec<Fault>> {
        let weight = weight(value);
        REMAINING_BUDGET.set(Some(BASE_BUDGET + PASSES * weight));
        let errors: Vec<_> = if weight <= MAX_WEIGHT_FOR_ALL_FAULTS {
            self.validator.iter_errors(value).take(MAX_FAULTS).collect()
        } else {
            self.validator.validate(value).err().into_iter().collect()
        };
        // Over the budget the schema no longer means what it did, so these errors cannot be trusted.
        if is_over_budget() {
            return None;
        }
        let faults = errors.iter().map(|error| Fault {
            path: clip(error.instance_path().as_str(), MAX_PATH).into_owned(),
            message: describe(error),
        });
        Some(faults.collect())
    }
}

/// Implements [`CHARGE`]. It reports no fault even over the budget, since that would only be more to collect.
struct ChargeKeyword;

impl<'i> Keyword<'i> for ChargeKeyword {
    fn validate(&self, instance: &'i Value) -> Result<(), ValidationError<'i>> {
        charge_for(instance);
        Ok(())
    }

    fn is_valid(&self, instance: &'i Value) -> bool {
        charge_for(instance);
        !is_over_budget()
    }
}

/// Implements [`OVER_BUDGET`]. It reports no fault, so the branch that it adds to a union shows in no message.
struct OverBudgetKeyword;

impl<'i> Keyword<'i> for OverBudgetKeyword {
    fn validate(&self, _instance: &'i Value) -> Result<(), ValidationError<'i>> {
        Ok(())
    }

    fn is_valid(&self, _instance: &'i Value) -> bool {
        is_over_budget()
    }
}

fn charge_for(instance: &Value) {
    // Weighing is work too, so it stops with the budget.
    if let Some(remaining) = REMAINING_BUDGET.get() {
        REMAINING_BUDGET.set(remaining.checked_sub(weight(instance)));
    }
}

fn is_over_budget() -> bool {
    REMAINING_BUDGET.get().is_none()
}

/// Roughly what it costs to copy `value`.
fn weight(value: &Value) -> usize {
    let contents = match value {
        Value::String(text) => text.len() / BYTES_PER_UNIT,
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(fields) => fields.iter().map(|(key, field)| key.len() / BYTES_PER_UNIT + weight(field)).sum(),
        _ => 0,
    };
    1 + contents
}
