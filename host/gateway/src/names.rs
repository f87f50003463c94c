//! The names under which a client sees direct tools and prompts. Model APIs take only short ones, of few characters.

use std::collections::HashMap;

use toolcrib_core::Namespace;

use crate::META_TOOLS;

const MAX_NAME: usize = 64;
/// How many hexadecimal digits tell apart names that would otherwise be the same.
const SUFFIX: usize = 8;
const MAX_STEM: usize = MAX_NAME - 1 - SUFFIX;

/// Something that needs a name.
pub(crate) struct Candidate<'a> {
    pub namespace: &'a Namespace,
    pub name: &'a str,
    pub prefix: bool,
}

impl Candidate<'_> {
    fn wanted(&self) -> String {
        if self.prefix { format!("{}__{}", self.namespace, self.name) } else { self.name.into() }
    }

    /// It depends on nothing but the ID, so it is the same in every run and beside any others.
    pub fn suffixed(&self) -> String {
        let (mut stem, hash) =
            (plain(&self.wanted()), blake3::hash(format!("{}:{}", self.namespace, self.name).as_bytes()));
        stem.truncate(MAX_STEM);
        format!("{stem}_{}", &hash.to_hex()[..SUFFIX])
    }
}

/// A name for each, in order. Of those that collide, one keeps the name only if it alone is spelled
/// that way already, so that no newcomer can take a name over.
pub(crate) fn assign(candidates: &[Candidate<'_>]) -> Vec<String> {
    let wanted: Vec<_> = candidates.iter().map(Candidate::wanted).collect();
    // For each name, how many want it, and how many of those exactly.
    let mut claims: HashMap<_, (usize, usize)> = META_TOOLS.iter().map(|&name| (name.to_owned(), (1, 1))).collect();
    let reserved = candidates.iter().map(|candidate| (candidate.suffixed(), true));
    for (name, is_exact) in wanted.iter().map(|name| (plain(name), plain(name) == *name)).chain(reserved) {
        let (all, exact) = claims.entry(name).or_default();
        (*all, *exact) = (*all + 1, *exact + usize::from(is_exact));
    }
    let name = |(candidate, wanted): (&Candidate<'_>, String)| {
        let name = plain(&wanted);
        let is_own = matches!((claims[&name], name == wanted), ((1, _), _) | ((_, 1), true));
        if is_own && name.len() <= MAX_NAME { name } else { candidate.suffixed() }
    };
    candidates.iter().zip(wanted).map(name).collect()
}

/// Whether `name` could be that of something in `namespace`.
pub(crate) fn could_be_from(name: &str, namespace: &Namespace, prefix: bool) -> bool {
    let start = plain(&format!("{namespace}__"));
    !prefix || name.starts_with(&start[..start.len().min(MAX_STEM)])
}

pub(crate) fn plain(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn names_are_valid_distinct_and_do_not_depend_on_order(
            ids in prop::collection::btree_set(("a|a_|a\\.|b{60}", "(_|\\.|é|x|x{40}){1,3}|run_tool"), 0..12),
            prefix: bool,
        ) {
            let ids: Vec<_> = ids.iter().map(|(namespace, name)| (Namespace::new(namespace).unwrap(), name)).collect();
            let mut candidates: Vec<_> = ids.iter().map(|(namespace, name)| Candidate { namespace, name, prefix }).collect();
            let names = assign(&candidates);
            prop_assert_eq!(BTreeSet::from_iter(&names).len(), ids.len());
            for (name, candidate) in names.iter().zip(&candidates) {
                prop_assert!(name.len() <= MAX_NAME && plain(name) == *name && !META_TOOLS.contains(&&**name));
                prop_assert!(could_be_from(name, candidate.namespace, prefix));
            }
            candidates.reverse();
            prop_assert!(assign(&candidates).iter().rev().eq(&names));
        }
    }
}
