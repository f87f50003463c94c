//! A pattern matches as the plainest reading of `*` does, and never rules out a namespace that it matches in.

#![no_main]

use toolcrib_core::{Namespace, Pattern, ToolId};

fn plainly(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split('*');
    let (first, last) = (parts.next().unwrap_or_default(), parts.next_back());
    let Some(last) = last else { return pattern == text };
    let middle = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle.and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((own, text)) = input.split_once(' ') else { return };
    let pattern = Pattern::new(own);
    assert_eq!(pattern.matches(text), plainly(own, text));
    if let Ok(id) = text.parse::<ToolId>()
        && let Ok(namespace) = Namespace::new(id.namespace())
    {
        assert!(!pattern.matches(ToolId::new(&namespace, id.name()).as_str()) || pattern.could_match_in(&namespace));
    }
});
