//! The functions that an expression may call.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use cel::common::types::{self, CelBool, CelString};
use cel::common::value::CowVal;
use cel::{DeclarationError, Env, ExecutionError, extensions};
use regex_lite::{Regex, RegexBuilder};

use super::{budget, long_number};

/// The functions whose work is in proportion to their arguments, which is how the budget is charged. `replace`,
/// `distinct` and their like are left out because their work is not.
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
const MAX_REGEX_BYTES: usize = 16 << 10;
/// What compiling a pattern takes out of the budget.
const REGEX_COMPILE_COST: usize = 1000;
/// How many bytes of text are matched for one unit of the budget.
const MATCHED_BYTES_PER_UNIT: usize = 4;

thread_local! {
    /// The patterns of the evaluation under way, since one in a loop is usually the same each time.
    static COMPILED_PATTERNS: RefCell<HashMap<String, Regex>> = RefCell::default();
}

/// CEL's standard library and extensions, with a `matches` that keeps to the budget.
pub(super) fn environment() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.add_extension(extensions::strings)?;
    env.add_extension(extensions::lists)?;
    env.add_member_overload("matches", "matches", types::STRING_TYPE, vec![types::STRING_TYPE], matches)?;
    long_number::declare_conversions(&mut env)?;
    Ok(env)
}

/// Refuses a call to a function that is not among the [`ALLOWED`].
pub(super) fn check_allowed(name: &str) -> Result<(), String> {
    // Operators have names like `_+_` and `@in`.
    let is_operator = !name.starts_with(|c: char| c.is_ascii_alphabetic());
    if !is_operator && !ALLOWED.contains(&name) {
        let allowed = ALLOWED.join(", ");
        return Err(format!(
            "there is no function `{name}`; there are has, map, filter, all, exists, exists_one, {allowed}"
        ));
    }
    Ok(())
}

/// Frees the patterns that an evaluation on this thread has compiled.
pub(super) fn forget_compiled_patterns() {
    COMPILED_PATTERNS.take();
}

/// `text.matches(pattern)`.
fn matches<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let mut strings = args.iter().filter_map(|arg| arg.downcast_ref::<CelString>()).map(CelString::inner);
    let (Some(text), Some(pattern)) = (strings.next(), strings.next()) else {
        return Err(ExecutionError::function_error("matches", "it takes a string"));
    };
    budget::spend(text.len() / MATCHED_BYTES_PER_UNIT)?;
    COMPILED_PATTERNS.with_borrow_mut(|compiled| {
        let regex = match compiled.entry(pattern.into()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(compile_pattern(pattern)?),
        };
        Ok(CowVal::owned(CelBool::from(regex.is_match(text))))
    })
}

fn compile_pattern(pattern: &str) -> Result<Regex, ExecutionError> {
    budget::spend(REGEX_COMPILE_COST)?;
    let compiled = RegexBuilder::new(pattern).size_limit(MAX_REGEX_BYTES).build();
    compiled.map_err(|error| ExecutionError::function_error("matches", error))
}
