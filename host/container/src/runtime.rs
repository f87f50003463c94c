//! How a language is run.

use std::collections::BTreeMap;

use serde_json::json;
use toolcrib_core::{Language, Result, Script};

const SHELL: &str = include_str!("../runners/shell.sh");
// Both have the very code that the WebAssembly engines use for the same work.
const NODE: &str = concat!(
    "const json = {}; ((exports) => {",
    include_str!("../../../plugins/quickjs/js/json.js"),
    "})(json);",
    include_str!("../runners/node.js")
);
const PYTHON: &str = concat!(include_str!("../../../plugins/cpython/script.py"), include_str!("../runners/python.py"));

/// What runs one language.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Runtime {
    /// The image that has it.
    pub image: String,
    /// The interpreter and its arguments. The script's file comes last, or else in place of `{file}`.
    /// After a last `-c` or `-e` comes the script's text. For JavaScript and Python, it is only the interpreter.
    pub command: Vec<String>,
}

/// A runner that is about to be started.
pub(crate) struct Launch {
    pub argv: Vec<String>,
    /// The first thing on its stdin. As an argument, it would be limited in size and shown to others.
    pub script: String,
    /// What its messages on stderr start with.
    pub mark: String,
}

impl Runtime {
    /// `command` in `image`.
    pub fn new(image: impl Into<String>, command: Vec<String>) -> Self {
        Self { image: image.into(), command }
    }

    /// The languages that need no settings.
    pub fn defaults() -> BTreeMap<Language, Self> {
        let known = [
            ("bash", "bash:5", "bash"),
            ("javascript", "node:22-slim", "node"),
            ("python", "python:3.13-slim", "python3"),
            ("sh", "busybox:stable", "sh"),
        ];
        known.map(|(name, image, program)| (Language::new(name), Self::new(image, vec![program.into()]))).into()
    }

    pub(crate) fn launch(&self, Script { language, code, .. }: &Script) -> Result<Launch> {
        let (mark, command) = (format!("toolcrib-{}", crate::unique()?), self.command.iter().map(String::as_str));
        let (size, line) = (code.len().to_string(), || format!("{}\n", json!(code)));
        let (argv, script): (Vec<_>, _) = match language.as_str() {
            "javascript" => (command.chain(["-e", NODE, &mark]).collect(), line()),
            "python" => (command.chain(["-u", "-c", PYTHON, &mark]).collect(), line()),
            name => {
                (["sh", "-c", SHELL, "toolcrib", &mark, &size, name].into_iter().chain(command).collect(), code.clone())
            }
        };
        Ok(Launch { argv: argv.into_iter().map(String::from).collect(), script, mark })
    }
}
