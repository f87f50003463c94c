//! From what `#[tool]` saw in the code to an MCP tool definition.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::json::{self, fits_double};
use crate::{Error, Result};

/// 2^53. Below this, a double holds every integer.
const EXACT_INTEGER_LIMIT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// A function with `#[tool]` on it.
pub trait Tool {
    /// The name by which the tool is called.
    const NAME: &'static str;

    /// All else that is known of the tool.
    fn spec() -> Spec;

    /// Runs the tool, from JSON arguments to an MCP result.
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
    /// The `T` of `Result<T, E>`.
    type Ok;
}

impl<T, E> Fallible for Result<T, E> {
    type Ok = T;
}

impl Spec {
    pub(crate) fn into_definition(self, name: &str) -> Value {
        let meta = object_without_empty_fields([
            ("toolcrib/tags", self.tags.into()),
            ("toolcrib/notes", self.notes.into()),
            ("toolcrib/examples", self.examples.into_iter().map(Example::into_json).collect()),
        ]);
        object_without_empty_fields([
            ("name", name.into()),
            ("title", self.title.into()),
            ("description", self.description.into()),
            ("inputSchema", self.input),
            ("outputSchema", self.output),
            ("annotations", self.hints.iter().copied().collect()),
            ("_meta", meta),
        ])
    }
}

impl Example {
    fn into_json(self) -> Value {
        let hint = match &self.result {
            Some(result) => result.to_string(),
            None => self.hint.to_owned(),
        };
        let mut example =
            json!({"title": self.title, "description": self.description, "args": self.args, "resultHint": hint});
        if let Some(result) = self.result {
            example["result"] = result;
        }
        example
    }
}

/// Builds a JSON object, and leaves out each field that is null or an empty string, array or object.
pub(crate) fn object_without_empty_fields<const N: usize>(fields: [(&str, Value); N]) -> Value {
    fields.into_iter().filter(|(_, value)| !is_empty(value)).collect()
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// The schema of what `T` can be read from.
pub fn input_schema<T: JsonSchema>() -> Value {
    let mut schema = generate_schema::<T>(SchemaSettings::draft2020_12().for_deserialize());
    schema.entry("properties").or_insert(json!({}));
    schema.into()
}

/// The schema of what `T` is written as.
pub fn output_schema<T: JsonSchema>() -> Value {
    generate_schema::<T>(SchemaSettings::draft2020_12().for_serialize()).into()
}

/// Types are spelled out where they are used, which models read better than references. Only a
/// recursive type still needs one.
fn generate_schema<T: JsonSchema>(mut settings: SchemaSettings) -> Map<String, Value> {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut root = settings.into_generator().into_root_schema_for::<T>();
    let mut schema = std::mem::take(root.ensure_object());
    schema.shift_remove("title");
    schema
}

/// Reads a tool's arguments.
pub fn read_args<T: DeserializeOwned>(args: &str) -> Result<T> {
    if let Ok(args) = json::read(args) {
        return Ok(args);
    }
    // The second try takes `3.0` for an integer, and finds the path of what is wrong.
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
        Value::Array(items) => {
            for item in items {
                make_whole_numbers_integers(item);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                make_whole_numbers_integers(field);
            }
        }
        Value::Number(number) => {
            if let Some(double) = number.as_f64()
                && double.fract() == 0.0
                && double.abs() < EXACT_INTEGER_LIMIT
                && fits_double(&number.to_string())
            {
                *number = (double as i64).into();
            }
        }
        _ => {}
    }
}
