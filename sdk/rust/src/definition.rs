//! From what `#[tool]` saw in the code to an MCP tool definition.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::json::{self, fits_double};
use crate::{Error, Result};

/// A function with `#[tool]` on it.
pub trait Tool {
    /// The name by which it is called.
    const NAME: &'static str;

    /// All else that is known of it.
    fn spec() -> Spec;

    /// Runs it, from JSON arguments to an MCP result.
    fn call(args: &str) -> Result<String>;
}

/// What the code says about a tool. An empty string stands for none.
#[expect(missing_docs, reason = "only the macro names these")]
pub struct Spec {
    pub title: &'static str,
    pub description: &'static str,
    pub notes: &'static str,
    pub tags: &'static [&'static str],
    pub hints: &'static [(&'static str, bool)],
    pub examples: Vec<Example>,
    pub input: Value,
    pub output: Value,
}

/// One `#[example]`.
#[expect(missing_docs, reason = "only the macro names these")]
pub struct Example {
    pub title: &'static str,
    pub description: &'static str,
    pub hint: &'static str,
    pub args: Value,
    pub result: Option<Value>,
}

/// Names the success type of a `Result`, under whatever alias.
pub trait Fallible {
    /// That type.
    type Ok;
}

impl<T, E> Fallible for Result<T, E> {
    type Ok = T;
}

impl Spec {
    pub(crate) fn into_definition(self, name: &str) -> Value {
        let example = |Example { title, description, hint, args, result }| {
            let hint = result.as_ref().map_or_else(|| hint.into(), Value::to_string);
            let mut example = json!({"title": title, "description": description, "args": args, "resultHint": hint});
            result.into_iter().for_each(|result| example["result"] = result);
            example
        };
        without_empty([
            ("name", name.into()),
            ("title", self.title.into()),
            ("description", self.description.into()),
            ("inputSchema", self.input),
            ("outputSchema", self.output),
            ("annotations", self.hints.iter().copied().collect()),
            (
                "_meta",
                without_empty([
                    ("toolcrib/tags", self.tags.into()),
                    ("toolcrib/notes", self.notes.into()),
                    ("toolcrib/examples", self.examples.into_iter().map(example).collect()),
                ]),
            ),
        ])
    }
}

pub(crate) fn without_empty<const N: usize>(fields: [(&str, Value); N]) -> Value {
    let is_empty = |value: &Value| match value {
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other.is_null(),
    };
    fields.into_iter().filter(|(_, value)| !is_empty(value)).collect()
}

/// The schema of what `T` can be read from.
pub fn input_schema<T: JsonSchema>() -> Value {
    let mut schema = schema::<T>(SchemaSettings::draft2020_12().for_deserialize());
    schema.entry("properties").or_insert(json!({}));
    schema.into()
}

/// The schema of what `T` is written as.
pub fn output_schema<T: JsonSchema>() -> Value {
    schema::<T>(SchemaSettings::draft2020_12().for_serialize()).into()
}

/// Types are spelled out where they are used, which models read better than references. Only a
/// recursive type still needs one.
fn schema<T: JsonSchema>(mut settings: SchemaSettings) -> Map<String, Value> {
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let mut schema = std::mem::take(settings.into_generator().into_root_schema_for::<T>().ensure_object());
    schema.shift_remove("title");
    schema
}

/// Reads a tool's arguments.
pub fn read_args<T: DeserializeOwned>(args: &str) -> Result<T> {
    if let Ok(args) = json::read(args) {
        return Ok(args);
    }
    // The second try takes `3.0` for an integer, and finds the path of a fault.
    let mut args: Value = json::read(args).map_err(Error::invalid_input)?;
    make_whole_numbers_integers(&mut args);
    let text = args.to_string();
    if let Err(cause) = serde_path_to_error::deserialize::<_, T>(args) {
        return Err(Error::invalid_input(format!("the arguments are not valid: {cause}")));
    }
    json::read(&text).map_err(Error::invalid_input)
}

/// To JSON Schema `3.0` is an integer, and to serde it is not.
fn make_whole_numbers_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_whole_numbers_integers),
        Value::Object(fields) => fields.values_mut().for_each(make_whole_numbers_integers),
        Value::Number(number) => {
            let whole = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 2_f64.powi(53));
            if let Some(whole) = whole
                && fits_double(&number.to_string())
            {
                *number = (whole as i64).into();
            }
        }
        _ => {}
    }
}
