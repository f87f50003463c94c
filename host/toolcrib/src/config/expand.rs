//! `${VAR}`, `${VAR:-default}` and `${file:PATH}` in values, and `~` in paths.

use std::cell::RefCell;
use std::path::{Component, Path, PathBuf};

use toolcrib_core::Secret;

use super::document::read_text;
use super::error::ConfigError;

/// How deeply defaults may nest.
const MAX_NESTING: usize = 8;

/// Where the values of variables come from.
pub(super) struct Variables<'a> {
    environment: &'a dyn Fn(&str) -> Option<String>,
    /// What `${workspaceFolder}` is, and where `${file:…}` starts from.
    folder: &'a Path,
    may_read_files: bool,
    pub used: RefCell<Used>,
}

/// What went into a file's values from outside it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Used {
    /// The files that `${file:…}` read.
    pub files: Vec<PathBuf>,
    /// Their contents, and the values of variables.
    pub values: Vec<Secret>,
}

impl<'a> Variables<'a> {
    pub fn new(environment: &'a dyn Fn(&str) -> Option<String>, folder: &'a Path, may_read_files: bool) -> Self {
        Self { environment, folder, may_read_files, used: RefCell::default() }
    }

    /// What a variable expands to is never expanded again.
    pub fn expand(&self, text: &str) -> Result<String, ConfigError> {
        self.expand_within(text, MAX_NESTING)
    }

    fn expand_within(&self, mut text: &str, nesting: usize) -> Result<String, ConfigError> {
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                expanded.extend([before, "${"]);
                text = after;
                continue;
            }
            let end = closing_brace(after).filter(|_| nesting > 0);
            let end = end.ok_or_else(|| malformed("a `${` has no `}`, or defaults nest too deeply"))?;
            expanded.extend([before, &self.value(&after[..end], nesting - 1)?]);
            text = &after[end + 1..];
        }
        Ok(expanded + text)
    }

    fn value(&self, reference: &str, nesting: usize) -> Result<String, ConfigError> {
        if let Some(file) = reference.strip_prefix("file:").filter(|file| !file.starts_with('-')) {
            let folder = self.may_read_files.then_some(self.folder).ok_or_else(|| {
                ConfigError::new("`${file:…}` is refused in a plugin's settings file")
                    .hint("move these settings under `plugins` in the config file, or use an environment variable")
            })?;
            let file = path(&self.expand_within(file, nesting)?, folder)?;
            let text =
                read_text(&file).map_err(|why| ConfigError::new(format!("cannot read {}: {why}", file.display())))?;
            self.used.borrow_mut().files.push(file);
            return Ok(self.note(text.trim_end().into()));
        }
        // These are as editors spell them, so that their entries can be pasted.
        let shown = |path: &Path| Ok(path.to_string_lossy().into_owned());
        let reference = match reference {
            "userHome" => return shown(&path("~", self.folder)?),
            "workspaceFolder" => return shown(self.folder),
            "workspaceFolderBasename" => return shown(self.folder.file_name().unwrap_or_default().as_ref()),
            "pathSeparator" | "/" => return Ok(std::path::MAIN_SEPARATOR.into()),
            other => other.strip_prefix("env:").filter(|name| !name.starts_with('-')).unwrap_or(other),
        };
        let (name, default) = reference.split_once(":-").map_or((reference, None), |(name, it)| (name, Some(it)));
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(malformed("a variable's name has only letters, digits and `_`"));
        }
        match ((self.environment)(name), default) {
            (Some(value), None) => Ok(self.note(value)),
            (Some(value), _) if !value.is_empty() => Ok(self.note(value)),
            (_, Some(default)) => self.expand_within(default, nesting),
            (None, None) => Err(ConfigError::new(format!("the environment variable `{name}` is not set"))
                .hint(format!("set it, or give a default: `${{{name}:-default}}`"))),
        }
    }

    fn note(&self, value: String) -> String {
        self.used.borrow_mut().values.push(Secret::new(&value));
        value
    }
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 1_usize;
    text.find(|c| {
        depth = depth + usize::from(c == '{') - usize::from(c == '}');
        depth == 0
    })
}

fn malformed(message: &str) -> ConfigError {
    ConfigError::new(message).hint("write `${VAR}`, `${VAR:-default}` or `${file:PATH}`, and `$${` for a plain `${`")
}

/// `text` as an absolute path. `~` is the user's home, and a relative path starts at `folder`.
pub fn path(text: &str, folder: &Path) -> Result<PathBuf, ConfigError> {
    if text.trim().is_empty() {
        return Err(ConfigError::new("the path is empty").hint("write `.` for the folder that this file is in"));
    }
    let path = match Path::new(text).strip_prefix("~") {
        Ok(rest) => {
            etcetera::home_dir().map_err(|why| ConfigError::new(format!("`~` has no meaning: {why}")))?.join(rest)
        }
        Err(_) => folder.join(text),
    };
    Ok(path.components().filter(|part| *part != Component::CurDir).collect())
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
        Variables::new(&environment, Path::new("/"), false).expand(text)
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
