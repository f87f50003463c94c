//! Namespaces, tool IDs, and the patterns that match them.

use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A namespace or tool ID that cannot be used, and why.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InvalidName(String);

impl fmt::Display for InvalidName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for InvalidName {}

/// The part of a tool ID before the colon. A namespace holds only the characters `A-Za-z0-9_.-`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Namespace(Arc<str>);

impl Namespace {
    /// The most characters that a namespace may have.
    pub const MAX_LEN: usize = 128;
    const LOCAL: &str = "local";

    /// Creates the namespace for a source called `name`. Characters that a namespace cannot hold become `-`. Fails if
    /// the name is empty, too long, or the reserved name `local`.
    pub fn new(name: &str) -> Result<Self, InvalidName> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-');
        let text: String = name.chars().map(|c| if allowed(c) { c } else { '-' }).collect();
        if text.is_empty() || text.len() > Self::MAX_LEN {
            return Err(InvalidName(format!("a namespace has 1 to {} characters", Self::MAX_LEN)));
        }
        if text == Self::LOCAL {
            return Err(InvalidName("the namespace `local` is reserved for toolcrib's own tools".into()));
        }
        Ok(Self(text.into()))
    }

    /// The namespace of the host's own tools, which [`Namespace::new`] refuses to give.
    pub fn local() -> Self {
        Self(Self::LOCAL.into())
    }

    /// The namespace as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Namespace {
    type Error = InvalidName;

    fn try_from(name: String) -> Result<Self, InvalidName> {
        Self::new(&name)
    }
}

impl Borrow<str> for Namespace {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A tool's ID, of the form `namespace:name`. An ID splits at its first colon, and IDs sort as their text does.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct ToolId(Arc<str>);

impl ToolId {
    /// Creates the ID of the tool `name` in `namespace`. The name keeps the spelling that its source gave it.
    pub fn new(namespace: &Namespace, name: &str) -> Self {
        Self([namespace.as_str(), name].join(":").into())
    }

    /// The namespace, which is the part before the first colon.
    pub fn namespace(&self) -> &str {
        let (namespace, _name) = self.parts();
        namespace
    }

    /// The tool's name, which is the part after the first colon.
    pub fn name(&self) -> &str {
        let (_namespace, name) = self.parts();
        name
    }

    /// The whole ID.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn parts(&self) -> (&str, &str) {
        self.0.split_once(':').unwrap_or(("", &self.0))
    }
}

impl FromStr for ToolId {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        match text.split_once(':') {
            Some((namespace, name)) if !namespace.is_empty() && !name.is_empty() => Ok(Self(text.into())),
            _ => Err(InvalidName("a tool ID has the form `namespace:name`".into())),
        }
    }
}

impl fmt::Display for ToolId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A tool ID or name in which `*` stands for any run of characters. Nothing else is special.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(from = "String")]
pub struct Pattern(Box<str>);

impl Pattern {
    /// Creates a pattern. Any text is a valid pattern.
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    /// Whether the pattern matches the whole of `text`.
    pub fn matches(&self, text: &str) -> bool {
        wildcard_match(&self.0, text)
    }

    /// Whether the pattern matches the tool ID `id`, for uses in which a match grants something. The pattern is split
    /// at its first colon as the ID is, so a `*` in its namespace cannot reach into a name: `*:read` does not allow
    /// `up:wipe:read`.
    pub fn allows(&self, id: &str) -> bool {
        let Some((namespace_pattern, name_pattern)) = self.0.split_once(':') else {
            return wildcard_match(&self.0, id);
        };
        let Some((namespace, name)) = id.split_once(':') else {
            return false;
        };
        wildcard_match(namespace_pattern, namespace) && wildcard_match(name_pattern, name)
    }

    /// Whether the pattern could match an ID in `namespace` whose name has no colon.
    #[doc(hidden)]
    pub fn could_match_in(&self, namespace: &Namespace) -> bool {
        match self.0.split_once(':') {
            Some((namespace_pattern, _)) => wildcard_match(namespace_pattern, namespace.as_str()),
            None => true,
        }
    }

    /// Whether the pattern spells out the colon of an ID.
    #[doc(hidden)]
    pub fn has_colon(&self) -> bool {
        self.0.contains(':')
    }
}

/// Whether `pattern` matches the whole of `text`, with `*` standing for any run of characters. This is written by hand
/// because the globbing libraries all give a meaning to some other character too.
fn wildcard_match(pattern: &str, text: &str) -> bool {
    let Some((prefix, after_prefix)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, suffix) = after_prefix.rsplit_once('*').unwrap_or(("", after_prefix));
    let Some(mut rest) = text.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix)) else {
        return false;
    };
    // The literal parts between the stars have to occur in order.
    for literal in middle.split_terminator('*') {
        let Some((_, after_literal)) = rest.split_once(literal) else {
            return false;
        };
        rest = after_literal;
    }
    true
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self::new(&text)
    }
}

impl Serialize for Pattern {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

crate::schema_of_text!(Namespace, Pattern);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_splits_at_its_first_colon() {
        let id: ToolId = "git:log:short".parse().unwrap();
        assert_eq!((id.namespace(), id.name()), ("git", "log:short"));
        for text in ["", "git", ":log", "git:"] {
            assert!(text.parse::<ToolId>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_namespace_replaces_what_it_cannot_hold_and_is_never_local() {
        assert_eq!(Namespace::new("my plugin:ü_1.0").unwrap().as_str(), "my-plugin--_1.0");
        for name in ["", "local", &"x".repeat(Namespace::MAX_LEN + 1)] {
            assert!(Namespace::new(name).is_err(), "{name}");
        }
    }

    #[test]
    fn only_the_star_is_special_in_a_pattern() {
        for (pattern, text, expected) in [
            ("git:*", "git:log", true),
            ("*:delete_*", "files:delete_all", true),
            ("git:*", "gitlab:log", false),
            ("git:lo?", "git:log", false),
            ("git:lo?", "git:lo?", true),
            ("git:lo\0", "git:log", false),
            ("log", "git:log", false),
            ("ab*ba", "aba", false),
            ("a**é*é", "aéé", true),
            ("*", "", true),
        ] {
            assert_eq!(Pattern::new(pattern).matches(text), expected, "{pattern} against {text}");
        }
    }
}
