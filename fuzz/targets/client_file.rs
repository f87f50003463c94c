//! Any bytes as an MCP client's file give its servers, or an error that can be shown.

#![no_main]

mod config;

use std::sync::LazyLock;

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // `${file:…}` would read whatever path the fuzzer came up with.
    if bytes.iter().filter(|&&byte| byte != 0).copied().collect::<Vec<_>>().windows(4).any(|it| it == b"file") {
        return;
    }
    for name in ["settings.json", "config.toml"] {
        let path = FOLDER.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        let errors = match config::client_file::ClientFile::read(&path) {
            Ok(file) => file.servers.into_iter().filter_map(|(_, entry)| entry.err()).collect(),
            Err(error) => vec![error],
        };
        assert!(errors.iter().all(|error| format!("{error:#}").contains(name)));
    }
});
