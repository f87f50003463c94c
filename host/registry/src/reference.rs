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
    /// Of the manifest.
    pub(crate) digest: Option<Digest>,
}

impl Reference {
    /// The last part of its repository.
    pub fn name(&self) -> &str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }

    /// What the registry is asked for. A digest counts before a tag.
    pub(crate) fn version(&self) -> String {
        self.digest.as_ref().map(Digest::to_string).or_else(|| self.tag.clone()).unwrap_or("latest".into())
    }
}

impl FromStr for Reference {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let (registry, rest) = text.strip_prefix("oci://").unwrap_or(text).split_once('/').ok_or(FORM)?;
        let (rest, digest) = rest.split_once('@').map_or((rest, None), |(rest, digest)| (rest, Some(digest)));
        let (repository, tag) = rest.split_once(':').map_or((rest, None), |(rest, tag)| (rest, Some(tag)));

        let is_word = |text: &str, others: &str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '[' && others.contains('['))
                && text.len() <= 255
                && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        let is_valid = is_word(registry, ".-:[]")
            && repository.split('/').all(|part| is_word(part, "._-") && part == part.to_ascii_lowercase())
            && tag.is_none_or(|tag| is_word(tag, "._-"));
        is_valid.then_some(()).ok_or(FORM)?;
        Ok(Self {
            registry: registry.to_ascii_lowercase(),
            repository: repository.into(),
            tag: tag.map(String::from),
            digest: digest.map(str::parse).transpose()?,
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}/{}", self.registry, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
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
