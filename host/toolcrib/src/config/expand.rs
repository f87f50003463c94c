//! Expands `${VAR}`, `${VAR:-default}` and `${file:PATH}` in values, and `~` in paths.

use std::cell::RefCell;
use std::path::{Component, Path, PathBuf};

use toolcrib_core::Secret;

use super::document::read_text;
use super::error::ConfigError;

/// How deeply defaults may nest.
const MAX_NESTING: usize = 8;

/// Expands the variables in one file's values, and records what they stood for.
pub(super) struct Variables<'a> {
    environment: &'a dyn Fn(&str) -> Option<String>,
    /// The value of `${workspaceFolder}`, and where a relative `${file:…}` starts.
    folder: &'a Path,
    may_read_files: bool,
    used: RefCell<ExpandedValues>,
}

/// What went into a file's values from outside the file.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ExpandedValues {
    /// The files that `${file:…}` read.
    pub files: Vec<PathBuf>,
    /// The contents of `files`, and the values of environment variables.
    pub values: Vec<Secret>,
}

impl<'a> Variables<'a> {
    pub fn new(environment: &'a dyn Fn(&str) -> Option<String>, folder: &'a Path, may_read_files: bool) -> Self {
        Self { environment, folder, may_read_files, used: RefCell::default() }
    }

    /// Expands every `${…}` in `text`. What a variable expands to is never expanded again.
    pub fn expand(&self, text: &str) -> Result<String, ConfigError> {
        self.expand_nested(text, MAX_NESTING)
    }

    /// Returns the files and values that have been used so far, and forgets them.
    pub fn take_used(&self) -> ExpandedValues {
        self.used.take()
    }

    fn expand_nested(&self, text: &str, levels_left: usize) -> Result<String, ConfigError> {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            // `$${` stands for a plain `${`.
            if let Some(before) = before.strip_suffix('$') {
                expanded.push_str(before);
                expanded.push_str("${");
                rest = after;
                continue;
            }
            let end = match find_closing_brace(after) {
                Some(end) if levels_left > 0 => end,
                _ => return Err(syntax_error("a `${` has no `}`, or defaults nest too deeply")),
            };
            expanded.push_str(before);
            expanded.push_str(&self.resolve(&after[..end], levels_left - 1)?);
            rest = &after[end + 1..];
        }
        expanded.push_str(rest);
        Ok(expanded)
    }

    /// Returns the value of `reference`, which is the text between `${` and `}`.
    fn resolve(&self, reference: &str, levels_left: usize) -> Result<String, ConfigError> {
        if let Some(path) = strip_scheme(reference, "file:") {
            return self.read_file(path, levels_left);
        }
        // These names and `env:` are as editors spell them, so that an editor's entries can be pasted.
        match reference {
            "userHome" => Ok(resolve_path("~", self.folder)?.to_string_lossy().into_owned()),
            "workspaceFolder" => Ok(self.folder.to_string_lossy().into_owned()),
            "workspaceFolderBasename" => Ok(self.folder.file_name().unwrap_or_default().to_string_lossy().into_owned()),
            "pathSeparator" | "/" => Ok(std::path::MAIN_SEPARATOR.into()),
            _ => self.read_variable(strip_scheme(reference, "env:").unwrap_or(reference), levels_left),
        }
    }

    fn read_file(&self, path: &str, levels_left: usize) -> Result<String, ConfigError> {
        if !self.may_read_files {
            return Err(ConfigError::new("`${file:…}` is refused in a plugin's settings file")
                .hint("move these settings under `plugins` in the config file, or use an environment variable"));
        }
        let file = resolve_path(&self.expand_nested(path, levels_left)?, self.folder)?;
        let text =
            read_text(&file).map_err(|cause| ConfigError::new(format!("cannot read {}: {cause}", file.display())))?;
        let value = text.trim_end();
        self.used.borrow_mut().files.push(file);
        self.record_value(value);
        Ok(value.to_owned())
    }

    /// `reference` is `NAME` or `NAME:-default`.
    fn read_variable(&self, reference: &str, levels_left: usize) -> Result<String, ConfigError> {
        let (name, default) = match reference.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (reference, None),
        };
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(syntax_error("a variable's name has only letters, digits and `_`"));
        }
        let value = (self.environment)(name);
        // As in a shell, a default also takes the place of an empty value.
        if let Some(default) = default
            && value.as_deref().is_none_or(str::is_empty)
        {
            return self.expand_nested(default, levels_left);
        }
        let Some(value) = value else {
            return Err(ConfigError::new(format!("the environment variable `{name}` is not set"))
                .hint(format!("set it, or give a default: `${{{name}:-default}}`")));
        };
        self.record_value(&value);
        Ok(value)
    }

    fn record_value(&self, value: &str) {
        self.used.borrow_mut().values.push(Secret::new(value));
    }
}

/// Returns what follows `scheme`, which is `file:` or `env:`. `${file:-x}` has no scheme: it is the variable `file`
/// with the default `x`.
fn strip_scheme<'a>(reference: &'a str, scheme: &str) -> Option<&'a str> {
    reference.strip_prefix(scheme).filter(|rest| !rest.starts_with('-'))
}

/// Returns the offset of the `}` that closes a brace which was opened just before `text`.
fn find_closing_brace(text: &str) -> Option<usize> {
    let mut inner_braces = 0_usize;
    for (offset, character) in text.char_indices() {
        match character {
            '{' => inner_braces += 1,
            '}' if inner_braces == 0 => return Some(offset),
            '}' => inner_braces -= 1,
            _ => {}
        }
    }
    None
}

fn syntax_error(message: &str) -> ConfigError {
    ConfigError::new(message).hint("write `${VAR}`, `${VAR:-default}` or `${file:PATH}`, and `$${` for a plain `${`")
}

/// Returns `text` as an absolute path. `~` is the user's home, and a relative path starts at `folder`.
pub fn resolve_path(text: &str, folder: &Path) -> Result<PathBuf, ConfigError> {
    if text.trim().is_empty() {
        return Err(ConfigError::new("the path is empty").hint("write `.` for the folder that this file is in"));
    }
    let path = match Path::new(text).strip_prefix("~") {
        Ok(below_home) => {
            let home =
                etcetera::home_dir().map_err(|cause| ConfigError::new(format!("`~` has no meaning: {cause}")))?;
            home.join(below_home)
        }
        Err(_) => folder.join(text),
    };
    Ok(path.components().filter(|component| *component != Component::CurDir).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn expand(text: &str) -> Result<String, ConfigError> {
        let environment = |name: &str| match name {
            "A" => Some("${B}".into()),
            "EMPTY" => Some(String::new()),
            _ => None,
        };
        let may_read_files = false;
        Variables::new(&environment, Path::new("/"), may_read_files).expand(text)
    }

    #[test]
    fn variables_expand_once() {
        for (text, expected) in [
            ("x${A}y", "x${B}y"),
            ("${EMPTY}|${EMPTY:-d}|${B:-}|${B:-${C:-{1}}}", "|d||{1}"),
            ("$${A} $A $ {A} $$", "${A} $A $ {A} $$"),
        ] {
            assert_eq!(expand(text).unwrap(), expected);
        }
    }

    #[test]
    fn an_error_names_the_cause() {
        for (text, cause) in
            [("${B}", "`B` is not set"), ("${A", "no `}`"), ("${a b}", "name"), ("${file:x}", "refused")]
        {
            assert!(expand(text).unwrap_err().to_string().contains(cause), "{text}");
        }
        assert!(expand(&format!("{}{}", "${B:-".repeat(10_000), "}".repeat(10_000))).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_can_be_escaped(text in r"([$}{é]|\$\{|:-|A|B|file:){0,12}") {
            let _may_fail_but_not_panic = expand(&text);
            prop_assert_eq!(expand(&text.replace("${", "$${")).unwrap(), text);
        }
    }
}
