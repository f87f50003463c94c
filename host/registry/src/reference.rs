//! Where an artifact is.

use std::fmt;
use std::str::FromStr;

use toolcrib_core::Digest;

const FORM: &str = "expected `oci://REGISTRY/NAME`, in lower case, and then `:TAG`, `@sha256:DIGEST` or both";

/// `oci://ghcr.io/me/notes:1.0`. With neither a tag nor a digest, the tag is `latest`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference {
    /// A host, and perhaps a port.
    pub(crate) registry: String,
    pub(crate) repository: String,
    pub(crate) tag: Option<String>,
    /// The digest of its manifest.
    pub(crate) digest: Option<Digest>,
}

impl Reference {
    /// The last part of its repository.
    pub fn name(&self) -> &str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }

    /// What the registry is asked for. A digest counts before a tag.
    pub(crate) fn version(&self) -> String {
        match (&self.digest, &self.tag) {
            (Some(digest), _) => digest.to_string(),
            (None, Some(tag)) => tag.clone(),
            (None, None) => "latest".into(),
        }
    }

    /// The host that serves its registry. Docker's own goes by another name than its host's.
    pub(crate) fn host(&self) -> &str {
        if self.registry == "docker.io" { "registry-1.docker.io" } else { &self.registry }
    }
}

impl FromStr for Reference {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let (registry, rest) = text.strip_prefix("oci://").unwrap_or(text).split_once('/').ok_or(FORM)?;
        let (rest, digest) = split_suffix(rest, '@');
        let (repository, tag) = split_suffix(rest, ':');

        let is_valid_registry =
            is_name(registry.strip_prefix("[::").or(registry.strip_prefix('[')).unwrap_or(registry), ".-:[]");
        let is_valid_repository =
            repository.split('/').all(|part| is_name(part, "._-") && part == part.to_ascii_lowercase());
        let is_valid_tag = tag.is_none_or(|tag| is_name(tag, "._-"));
        if !is_valid_registry || !is_valid_repository || !is_valid_tag {
            return Err(FORM);
        }
        Ok(Self {
            registry: registry.to_ascii_lowercase(),
            repository: repository.into(),
            tag: tag.map(String::from),
            digest: digest.map(str::parse).transpose()?,
        })
    }
}

/// What stands before `separator` and, if that is there, what follows it.
fn split_suffix(text: &str, separator: char) -> (&str, Option<&str>) {
    match text.split_once(separator) {
        Some((before, suffix)) => (before, Some(suffix)),
        None => (text, None),
    }
}

/// Whether `text` starts with a letter or a digit, and has only those and `punctuation`.
fn is_name(text: &str, punctuation: &str) -> bool {
    const MAX_NAME: usize = 255;
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.len() <= MAX_NAME
        && text.chars().all(|character| character.is_ascii_alphanumeric() || punctuation.contains(character))
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}/{}", self.registry, self.repository)?;
        if let Some(tag) = &self.tag {
            write!(f, ":{tag}")?;
        }
        if let Some(digest) = &self.digest {
            write!(f, "@{digest}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_reference_is_shown_as_it_was_written(
            text in "oci://(ghcr\\.io|\\[::1\\]:5000|a:1)(/[a-z0-9][a-z._-]{0,4}){1,3}(:[vV1][.0-9_]{0,4})?(@sha256:[0-9a-f]{64})?",
        ) {
            prop_assert_eq!(text.parse::<Reference>().unwrap().to_string(), text);
        }

        #[test]
        fn none_leads_out_of_its_repository(text in "oci://a/([a.:@/?#%\\\\é]|\\.\\./){0,8}") {
            if let Ok(reference) = text.parse::<Reference>() {
                let path = format!("/v2/{}/manifests/{}", reference.repository, reference.version());
                prop_assert_eq!(url::Url::parse(&format!("https://a{path}")).unwrap().path().to_owned(), path);
            }
        }
    }
}
