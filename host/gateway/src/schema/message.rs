//! Putting a validation error into words.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;
use toolcrib_core::text::clip;

/// For how many branches of an `anyOf` or `oneOf` a reason is given.
const MAX_BRANCHES: usize = 5;
/// The length at which a description is cut off.
const MAX_DESCRIPTION: usize = 600;
/// The length at which a string that a description quotes is cut off.
const MAX_QUOTED: usize = 60;

/// What was expected, with no more of the value than it takes to recognise it.
pub(super) fn describe(error: &ValidationError<'_>) -> String {
    let text = match error.kind() {
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            let first_errors = context.iter().filter_map(|branch| branch.first()).take(MAX_BRANCHES);
            let reasons: Vec<_> = first_errors.map(|first| describe_branch(first, error)).collect();
            format!("it fits none of the allowed forms ({})", reasons.join("; "))
        }
        _ => describe_briefly(error),
    };
    clip(&text, MAX_DESCRIPTION).into_owned()
}

/// Describes why a branch of `union` failed, and says where if that is deeper in the value than `union` is.
fn describe_branch(error: &ValidationError<'_>, union: &ValidationError<'_>) -> String {
    let description = describe_briefly(error);
    match error.instance_path().as_str().strip_prefix(union.instance_path().as_str()) {
        None | Some("") => description,
        Some(relative_path) => format!("at {relative_path}, {description}"),
    }
}

/// Describes `error` without going into the branches of a union.
fn describe_briefly(error: &ValidationError<'_>) -> String {
    let value = match &**error.instance() {
        Value::Object(_) => "the object".into(),
        Value::Array(_) => "the array".into(),
        Value::String(text) => Value::from(clip(text, MAX_QUOTED)).to_string(),
        scalar => scalar.to_string(),
    };
    match error.kind() {
        // The library's own message names only the first few options.
        ValidationErrorKind::Enum { options } => format!("{value} is not one of {options}"),
        _ => error.masked_with(value).to_string(),
    }
}
