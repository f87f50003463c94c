//! The functions that an expression may call.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use cel::common::types::{self, CelBool, CelString};
use cel::common::value::CowVal;
use cel::{DeclarationError, Env, ExecutionError, extensions};
use regex_lite::{Regex, RegexBuilder};

use super::cost;

/// Those whose work is in proportion to their arguments, which is how [`cost`] charges. `replace`,
/// `distinct` and their like are left out because theirs is not.
const ALLOWED: [&str; 30] = [
    "bool",
    "bytes",
    "charAt",
    "contains",
    "double",
    "dyn",
    "endsWith",
    "flatten",
    "hasValue",
    "int",
    "join",
    "lowerAscii",
    "matches",
    "none",
    "of",
    "or",
    "orValue",
    "reverse",
    "size",
    "slice",
    "sort",
    "split",
    "startsWith",
    "string",
    "substring",
    "trim",
    "type",
    "uint",
    "upperAscii",
    "value",
];

/// The most bytes in a compiled pattern. Matching takes time in proportion to it.
const MAX_REGEX: usize = 16 << 10;
const REGEX_COMPILE_COST: usize = 1000;

thread_local! {
    /// The patterns of the evaluation under way, since one in a loop is usually the same each time.
    static COMPILED: RefCell<HashMap<String, Regex>> = RefCell::default();
}

pub(super) fn environment() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.add_extension(extensions::strings)?;
    env.add_extension(extensions::lists)?;
    env.add_member_overload("matches", "matches", types::STRING_TYPE, vec![types::STRING_TYPE], matches)?;
    super::long_number::declare_conversions(&mut env)?;
    Ok(env)
}

/// Operators have names like `_+_` and `@in`.
pub(super) fn check(name: &str) -> Result<(), String> {
    let is_operator = !name.starts_with(|c: char| c.is_ascii_alphabetic());
    if is_operator || ALLOWED.contains(&name) {
        return Ok(());
    }
    Err(format!(
        "there is no function `{name}`; there are has, map, filter, all, exists, exists_one, {}",
        ALLOWED.join(", ")
    ))
}

pub(super) fn end_evaluation() {
    COMPILED.take();
}

fn matches<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let fail = |why: &dyn std::fmt::Display| ExecutionError::function_error("matches", why);
    let mut strings = args.iter().filter_map(|arg| arg.downcast_ref::<CelString>()).map(CelString::inner);
    let (text, pattern) = strings.next().zip(strings.next()).ok_or_else(|| fail(&"it takes a string"))?;
    cost::spend(text.len() / 4)?;
    COMPILED.with_borrow_mut(|compiled| {
        let regex = match compiled.entry(pattern.into()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                cost::spend(REGEX_COMPILE_COST)?;
                new.insert(RegexBuilder::new(pattern).size_limit(MAX_REGEX).build().map_err(|why| fail(&why))?)
            }
        };
        Ok(CowVal::owned(CelBool::from(regex.is_match(text))))
    })
}
