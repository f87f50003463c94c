//! A pattern matches as a library's does, and never rules out a namespace that it matches in.

#![no_main]

use toolcrib_core::{Namespace, Pattern, ToolId};
use wildmatch::WildMatchPattern;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((own, text)) = input.split_once(' ') else { return };
    let pattern = Pattern::new(own);
    // The library's wildcard for one character is the space, which this pattern cannot hold.
    assert_eq!(pattern.matches(text), WildMatchPattern::<'*', ' '>::new(own).matches(text));
    if let Ok(id) = text.parse::<ToolId>()
        && let Ok(namespace) = Namespace::new(id.namespace())
        && !id.name().contains(':')
    {
        assert!(!pattern.matches(ToolId::new(&namespace, id.name()).as_str()) || pattern.could_match_in(&namespace));
    }
});
