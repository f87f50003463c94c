//! Finds the values in an upstream's settings that must not turn up in its errors and logs.

use std::collections::BTreeSet;
use std::path::Path;

use toolcrib_core::Secret;

/// A shorter value would match in too many innocent places.
const MIN_SECRET_LENGTH: usize = 6;
/// An option or header whose name has one of these words is taken to hold a secret.
const SECRET_WORDS: [&str; 6] = ["key", "token", "secret", "pass", "auth", "credential"];

/// Returns the passwords in URLs, and the values of options and headers that are named like secrets.
pub(super) fn find_in_arguments(args: &[String]) -> Vec<&str> {
    let mut secrets = Vec::new();
    for (index, arg) in args.iter().enumerate() {
        if is_secret_flag(arg)
            && let Some(value) = args.get(index + 1)
        {
            secrets.push(value.as_str());
        }
        secrets.extend(value_after_secret_name(arg));
        secrets.extend(password_in_url(arg));
    }
    secrets
}

fn is_named_like_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// Whether `arg` is a flag such as `--token`, whose value is the next argument.
fn is_secret_flag(arg: &str) -> bool {
    arg.starts_with('-') && is_named_like_secret(arg) && !arg.contains('=')
}

/// Returns the `VALUE` of an argument such as `--token=VALUE` or `Authorization: Bearer VALUE`.
fn value_after_secret_name(arg: &str) -> Option<&str> {
    let (name, value) = arg.split_once(['=', ':'])?;
    if !is_named_like_secret(name) {
        return None;
    }
    value.rsplit(' ').next()
}

fn password_in_url(arg: &str) -> Option<&str> {
    let (_scheme, after_scheme) = arg.split_once("://")?;
    let (user_info, _host) = after_scheme.rsplit_once('@')?;
    let (_user, password) = user_info.split_once(':')?;
    Some(password)
}

/// Returns the parts of `values` that are worth redacting, sorted and each once.
///
/// Each line counts alone, since a child's stderr is read by the line. A path is not redacted, since it is what makes
/// an error useful.
pub fn redactable_secrets<'a>(values: impl Iterator<Item = &'a str>) -> Vec<Secret> {
    let lines = values.flat_map(str::lines).map(str::trim);
    let secrets: BTreeSet<&str> = lines.filter(|line| line.len() >= MIN_SECRET_LENGTH && !is_path(line)).collect();
    secrets.into_iter().map(Secret::new).collect()
}

/// Whether `text` starts with a top-level folder that exists. The rest of the path is not looked at, since it may come
/// and go, and a change in an upstream's secrets restarts the upstream.
fn is_path(text: &str) -> bool {
    let Some(below_root) = text.strip_prefix('/') else {
        return false;
    };
    let top_folder = below_root.split('/').next().unwrap_or_default();
    Path::new("/").join(top_folder).is_dir()
}
