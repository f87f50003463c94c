//! Any text can be escaped, a variable's value is not expanded again, and no YAML stops the reader.

#![no_main]

mod config;

libfuzzer_sys::fuzz_target!(|text: &str| {
    config::expand(text);
    config::read_yaml(text);
    if !text.contains("$${") && !text.ends_with('$') {
        let escaped = text.replace("${", "$${") + "${A}";
        assert_eq!(config::expand(&escaped), Some(format!("{text}${{E}}é")));
    }
});
