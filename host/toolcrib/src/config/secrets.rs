//! Which of an upstream's settings must not turn up in its errors and logs.

use std::collections::BTreeSet;
use std::path::Path;

use toolcrib_core::Secret;

/// A shorter value would match in too many innocent places.
const MIN_LENGTH: usize = 6;
const TELLTALES: [&str; 6] = ["key", "token", "secret", "pass", "auth", "credential"];

/// Passwords in URLs, and the values of options and headers that are named like secrets.
pub(super) fn in_arguments(args: &[String]) -> impl Iterator<Item = String> {
    let is_telltale = |name: &str| TELLTALES.iter().any(|word| name.to_lowercase().contains(word));
    let after_flags =
        args.windows(2).filter(move |pair| pair[0].starts_with('-') && is_telltale(&pair[0]) && !pair[0].contains('='));
    let named = args
        .iter()
        .filter_map(move |arg| arg.split_once(['=', ':']).filter(|(name, _)| is_telltale(name))?.1.rsplit(' ').next());
    let passwords = args.iter().filter_map(|arg| Some(arg.split_once("://")?.1.rsplit_once('@')?.0.split_once(':')?.1));
    after_flags.map(|pair| &*pair[1]).chain(named).chain(passwords).map(String::from)
}

/// stderr is read by the line, so each line counts alone. A path stays, since it is what makes an error useful.
pub fn sift<'a>(values: impl Iterator<Item = &'a str>) -> Vec<Secret> {
    // Only its first folder is looked at. The rest may come and go, and a change here restarts the upstream.
    let is_path = |text: &str| {
        text.strip_prefix('/').and_then(|it| it.split('/').next()).is_some_and(|top| Path::new("/").join(top).is_dir())
    };
    let lines = values.flat_map(str::lines).map(str::trim).filter(|line| line.len() >= MIN_LENGTH && !is_path(line));
    BTreeSet::from_iter(lines).into_iter().map(Secret::new).collect()
}
