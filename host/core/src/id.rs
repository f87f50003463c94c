//! How tools are named.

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

/// The part of a tool ID before the colon. It holds only `A-Za-z0-9_.-`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Namespace(Arc<str>);

impl Namespace {
    /// The most characters that a namespace may have.
    pub const MAX_LEN: usize = 128;
    const LOCAL: &str = "local";

    /// The namespace for a source called `name`. Characters that it cannot hold become `-`.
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

/// `namespace:name`, split at the first colon. IDs sort as their text does.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct ToolId(Arc<str>);

impl ToolId {
    /// The ID of the tool `name`, spelled as its source spells it.
    pub fn new(namespace: &Namespace, name: &str) -> Self {
        Self([namespace.as_str(), name].join(":").into())
    }

    /// The part before the first colon.
    pub fn namespace(&self) -> &str {
        self.parts().0
    }

    /// The part after the first colon.
    pub fn name(&self) -> &str {
        self.parts().1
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
    /// Any text is a pattern.
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    /// Whether the whole of `text` fits.
    pub fn matches(&self, text: &str) -> bool {
        fits(&self.0, text)
    }

    /// Whether the tool ID `id` fits, where fitting grants something. The pattern is split at its first colon as the
    /// ID is, so a `*` in its namespace cannot reach into a name: `*:read` does not allow `up:wipe:read`.
    pub fn allows(&self, id: &str) -> bool {
        let Some((namespace_pattern, name_pattern)) = self.0.split_once(':') else {
            return fits(&self.0, id);
        };
        let Some((namespace, name)) = id.split_once(':') else {
            return false;
        };
        fits(namespace_pattern, namespace) && fits(name_pattern, name)
    }

    /// Whether an ID in `namespace` could fit, with a name that has no colon.
    #[doc(hidden)]
    pub fn could_match_in(&self, namespace: &Namespace) -> bool {
        self.0.split_once(':').is_none_or(|(start, _)| fits(start, namespace.as_str()))
    }

    /// Whether it spells out the colon of an ID.
    #[doc(hidden)]
    pub fn has_colon(&self) -> bool {
        self.0.contains(':')
    }
}

/// The globbing libraries all give a meaning to some other character too.
fn fits(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split('*');
    let (Some(first), Some(last)) = (parts.next(), parts.next_back()) else { return pattern == text };
    let middle = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle.and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self::new(&text)
    }
}

impl Serialize for Pattern {
    fn serialize<S: serde::Serializer>(&self, writer: S) -> Result<S::Ok, S::Error> {
        writer.collect_str(self)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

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
        for (pattern, text, fits) in [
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
            assert_eq!(Pattern::new(pattern).matches(text), fits, "{pattern} against {text}");
        }
    }
}
