//! How a language is run.

use std::collections::BTreeMap;

use serde_json::json;
use toolcrib_core::{Language, Result, Script};

use crate::random::random_name;

const SHELL: &str = include_str!("../runners/shell.sh");
// The Node and Python runners have the very code that the WebAssembly engines use for the same work.
// The files in `engines/` are symbolic links to it, so that it is part of this crate's package.
const NODE: &str = concat!(
    "const json = {}; ((exports) => {",
    include_str!("../engines/json.js.link"),
    "})(json);",
    include_str!("../runners/node.js")
);
const PYTHON: &str = concat!(include_str!("../engines/script.py.link"), include_str!("../runners/python.py"));

// Where git makes no symbolic links, each of those files holds only the path of its target.
const _: () = assert!(
    include_str!("../engines/json.js.link").len() > 100,
    "this checkout has no symbolic links; clone with `git -c core.symlinks=true`"
);

/// What runs one language.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Runtime {
    /// The Docker image that has the language.
    pub image: String,
    /// The interpreter and its arguments. The script's file comes last, or else in place of `{file}`.
    /// After a last `-c` or `-e` comes the script's text. For JavaScript and Python, the command is only the
    /// interpreter.
    pub command: Vec<String>,
}

/// All that is needed to start the runner for one script.
pub(crate) struct Launch {
    pub argv: Vec<String>,
    /// The first thing on the runner's stdin. As an argument, the script would be limited in size and shown to others.
    pub script: String,
    /// The random text with which the runner's messages on stderr start.
    pub mark: String,
}

impl Runtime {
    /// A runtime that runs `command` in `image`.
    pub fn new(image: impl Into<String>, command: Vec<String>) -> Self {
        Self { image: image.into(), command }
    }

    /// The languages that need no settings.
    pub fn defaults() -> BTreeMap<Language, Self> {
        BTreeMap::from([
            (Language::new("bash"), Self::new("bash:5", vec!["bash".into()])),
            (Language::new("javascript"), Self::new("node:22-slim", vec!["node".into()])),
            (Language::new("python"), Self::new("python:3.13-slim", vec!["python3".into()])),
            (Language::new("sh"), Self::new("busybox:stable", vec!["sh".into()])),
        ])
    }

    pub(crate) fn prepare_launch(&self, script: &Script) -> Result<Launch> {
        let mark = format!("toolcrib-{}", random_name()?);
        match script.language.as_str() {
            "javascript" => Ok(self.launch_in_interpreter(&["-e", NODE], script, mark)),
            "python" => Ok(self.launch_in_interpreter(&["-u", "-c", PYTHON], script, mark)),
            _ => Ok(self.launch_in_shell(script, mark)),
        }
    }

    /// Has the interpreter run a runner in its own language, which reads the script as one line of JSON.
    fn launch_in_interpreter(&self, runner_args: &[&str], script: &Script, mark: String) -> Launch {
        let mut argv = self.command.clone();
        argv.extend(runner_args.iter().copied().map(String::from));
        argv.push(mark.clone());
        Launch { argv, script: format!("{}\n", json!(script.code)), mark }
    }

    /// Has `sh` run the shell runner, which reads the script by its size in bytes and then starts the command.
    fn launch_in_shell(&self, script: &Script, mark: String) -> Launch {
        let size = script.code.len().to_string();
        let runner_args = ["sh", "-c", SHELL, "toolcrib", &mark, &size, script.language.as_str()];
        let mut argv: Vec<String> = runner_args.into_iter().map(String::from).collect();
        argv.extend_from_slice(&self.command);
        Launch { argv, script: script.code.clone(), mark }
    }
}
