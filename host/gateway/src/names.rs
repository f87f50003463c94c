//! The names under which a client sees direct tools and prompts, and the names that the gateway keeps for itself.
//! Model APIs take only short names, of few characters.

use std::collections::HashMap;

use toolcrib_core::Namespace;

/// The names of the meta-tools, in the order in which clients see them.
pub const META_TOOLS: [&str; 14] = [
    "search_tools",
    "list_tools",
    "list_namespaces",
    "describe_tool",
    "list_tool_examples",
    "run_tool",
    "run_chain",
    "execute_code",
    "list_toolsets",
    "describe_toolset",
    "list_skills",
    "describe_skill",
    "plan_skill",
    "run_skill",
];

/// What the ID of a skill starts with.
pub(crate) const SKILL_PREFIX: &str = "skill:";

/// The longest name that model APIs take.
const MAX_NAME: usize = 64;
/// How many hexadecimal digits tell apart names that would otherwise be the same.
const HASH_DIGITS: usize = 8;
/// How much of a name is kept before an underscore and those digits.
const MAX_STEM: usize = MAX_NAME - 1 - HASH_DIGITS;

/// A tool or a prompt that needs a name.
pub(crate) struct Candidate<'a> {
    pub namespace: &'a Namespace,
    pub name: &'a str,
    /// Whether its name is to start with the namespace.
    pub prefix: bool,
}

impl Candidate<'_> {
    /// The name that the candidate would get if there were no rules for names and no other candidates.
    fn preferred_name(&self) -> String {
        if self.prefix { format!("{}__{}", self.namespace, self.name) } else { self.name.into() }
    }

    /// The name to fall back on, which ends in a hash. It depends on nothing but the ID, so it is the same in every
    /// run and beside any other candidates.
    pub fn fallback_name(&self) -> String {
        let mut stem = sanitize(&self.preferred_name());
        stem.truncate(MAX_STEM);
        let hash = blake3::hash(format!("{}:{}", self.namespace, self.name).as_bytes());
        format!("{stem}_{}", &hash.to_hex()[..HASH_DIGITS])
    }
}

/// How many claim one name.
#[derive(Default)]
struct Claims {
    total: usize,
    /// Those that are spelled that way already, with no character replaced.
    exact: usize,
}

/// A name for each candidate, in order. Of those that collide, one keeps the name only if it alone is spelled
/// that way already, so that no newcomer can take a name over.
pub(crate) fn assign(candidates: &[Candidate<'_>]) -> Vec<String> {
    let claims = count_claims(candidates);
    let mut names = Vec::with_capacity(candidates.len());
    for candidate in candidates {
        let preferred = candidate.preferred_name();
        let name = sanitize(&preferred);
        let Claims { total, exact } = claims[&name];
        let is_only_claim = total == 1;
        let is_only_exact_claim = exact == 1 && name == preferred;
        if (is_only_claim || is_only_exact_claim) && name.len() <= MAX_NAME {
            names.push(name);
        } else {
            names.push(candidate.fallback_name());
        }
    }
    names
}

fn count_claims(candidates: &[Candidate<'_>]) -> HashMap<String, Claims> {
    let mut claims_by_name: HashMap<String, Claims> = HashMap::new();
    for name in META_TOOLS {
        claims_by_name.insert(name.into(), Claims { total: 1, exact: 1 });
    }
    for candidate in candidates {
        let preferred = candidate.preferred_name();
        let name = sanitize(&preferred);
        let is_exact = name == preferred;
        let claims = claims_by_name.entry(name).or_default();
        claims.total += 1;
        if is_exact {
            claims.exact += 1;
        }

        // A candidate's fallback is reserved for it, whether or not it comes to need that.
        let fallback_claims = claims_by_name.entry(candidate.fallback_name()).or_default();
        fallback_claims.total += 1;
        fallback_claims.exact += 1;
    }
    claims_by_name
}

/// Whether `name` could have been assigned to something in `namespace`. `prefix` says whether the names from there
/// start with the namespace.
pub(crate) fn could_be_from(name: &str, namespace: &Namespace, prefix: bool) -> bool {
    if !prefix {
        return true;
    }
    let mut start = sanitize(&format!("{namespace}__"));
    start.truncate(MAX_STEM);
    name.starts_with(&start)
}

/// `name` with an underscore in place of each character that model APIs do not take.
pub(crate) fn sanitize(name: &str) -> String {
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
                prop_assert!(name.len() <= MAX_NAME && sanitize(name) == *name && !META_TOOLS.contains(&&**name));
                prop_assert!(could_be_from(name, candidate.namespace, prefix));
            }
            candidates.reverse();
            prop_assert!(assign(&candidates).iter().rev().eq(&names));
        }
    }
}
