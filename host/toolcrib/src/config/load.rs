//! Loads typed settings from a YAML file, or from its text.

use std::path::Path;

use serde::de::DeserializeOwned;

use super::document::{Node, read_text};
use super::environment::variable;
use super::error::ConfigError;
use super::expand::{ExpandedValues, Variables};
use super::reader::{File, Reader};

/// Whether a file's values may use `${file:PATH}`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FileReferences {
    Allowed,
    Refused,
}

/// Finds the mistakes that lie between one value and another, which reading each value alone cannot find.
type Check<T> = fn(&T) -> Result<(), ConfigError>;

/// Returns the settings in `file`, and what their values took from outside the file.
pub(super) fn from_file<T: DeserializeOwned>(
    file: &Path,
    references: FileReferences,
    check: Check<T>,
) -> Result<(T, ExpandedValues), ConfigError> {
    let text = read_text(file).map_err(|cause| ConfigError::unreadable(file, &cause))?;
    from_text(&text, file, references, check)
}

/// Returns the settings in `text`, read as if it were in `file`, and what their values took from outside the text.
pub(super) fn from_text<T: DeserializeOwned>(
    text: &str,
    file: &Path,
    references: FileReferences,
    check: Check<T>,
) -> Result<(T, ExpandedValues), ConfigError> {
    let folder = file.parent().unwrap_or(file);
    let may_read_files = references == FileReferences::Allowed;
    let variables = Variables::new(&variable, folder, may_read_files);
    let contents = File { text, folder, variables: &variables };
    let settings = deserialize_and_check(&contents, check).map_err(|error| error.in_file(file))?;
    Ok((settings, variables.take_used()))
}

/// Reads YAML that is not the operator's, so that nothing in it is expanded.
pub fn parse_literal<T: DeserializeOwned>(text: &str) -> Result<T, ConfigError> {
    if text.contains("${") {
        return Err(ConfigError::new("it has a `${…}`, and only the operator's own files can use variables"));
    }
    let folder = Path::new("/");
    let may_read_files = false;
    let variables = Variables::new(&empty_environment, folder, may_read_files);
    deserialize_and_check(&File { text, folder, variables: &variables }, |_| Ok(()))
}

fn empty_environment(_name: &str) -> Option<String> {
    None
}

fn deserialize_and_check<T: DeserializeOwned>(file: &File<'_>, check: Check<T>) -> Result<T, ConfigError> {
    let root = Node::parse(file.text)?;
    let settings = T::deserialize(Reader::new(file, &root, String::new()))?;
    let Err(mut error) = check(&settings) else {
        return Ok(settings);
    };
    // A check sees only typed settings, so it names a key. The tree knows where that key stands.
    match error.take_key() {
        Some(key) => Err(error.at(root.locate(&key))),
        None => Err(error),
    }
}
