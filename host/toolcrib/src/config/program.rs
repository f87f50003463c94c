//! Works out the command line and the environment of an upstream that runs as a child process.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toolcrib_core::Secret;
use toolcrib_mcp::Program;

use super::document::read_text;
use super::env_file;
use super::environment::variable;
use super::error::ConfigError;
use super::expand::resolve_path;
use super::values::ConfigPath;

/// What a child gets of toolcrib's environment, beside the `LC_…` and `XDG_…_HOME` families.
const INHERITED_VARIABLES: [&str; 33] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "TMPDIR",
    "TZ",
    "LANG",
    "LANGUAGE",
    "XDG_RUNTIME_DIR",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "APPDATA",
    "LOCALAPPDATA",
    "HOMEDRIVE",
    "HOMEPATH",
    "USERPROFILE",
    "USERNAME",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "PROGRAMFILES",
    "PROCESSOR_ARCHITECTURE",
    "PATHEXT",
    "COMSPEC",
    "TEMP",
    "TMP",
];
/// This variable counts the toolcribs above a child, so that a toolcrib which is its own upstream comes to an end.
const DEPTH_VARIABLE: &str = "TOOLCRIB_DEPTH";
const MAX_DEPTH: u32 = 4;

/// The settings of an upstream that describe its child process.
pub(super) struct ProgramSettings<'a> {
    pub command: &'a str,
    pub args: &'a [String],
    pub cwd: Option<&'a ConfigPath>,
    pub env_file: Option<&'a ConfigPath>,
    pub env: &'a BTreeMap<String, Secret>,
}

impl ProgramSettings<'_> {
    /// Returns the program to start. Relative paths start at `folder`.
    pub fn resolve(&self, folder: &Path) -> Result<Program, ConfigError> {
        let mut program = Program::default();
        program.cwd = self.working_directory(folder);

        let (command, leading_args) = self.split_command(folder)?;
        program.command = match find_file(&command, folder)? {
            Some(file) => file.to_string_lossy().into_owned(),
            None => command,
        };
        let args = leading_args.iter().chain(self.args);
        program.args = args.map(|arg| expand_home(arg, folder)).collect::<Result<_, _>>()?;

        if let Some(ConfigPath(file)) = self.env_file {
            program.env.extend(read_env_file(file)?);
        }
        for (name, value) in self.env {
            program.env.insert(name.clone(), value.expose().to_owned());
        }
        if program.env.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(ConfigError::new("a key of `env` is not the name of a variable"));
        }

        let depth = child_depth()?;
        program.inherited = inherited_variables();
        program.inherited.insert(DEPTH_VARIABLE.into(), depth.to_string());
        Ok(program)
    }

    fn working_directory(&self, folder: &Path) -> Option<PathBuf> {
        match self.cwd {
            Some(ConfigPath(cwd)) => Some(cwd.clone()),
            None if folder.is_dir() => Some(folder.into()),
            None => None,
        }
    }

    /// Returns the program and the arguments that `command` holds, since some clients take a whole command line there.
    fn split_command(&self, folder: &Path) -> Result<(String, Vec<String>), ConfigError> {
        let may_be_command_line = self.args.is_empty() && find_file(self.command, folder)?.is_none();
        if may_be_command_line
            && let Some(mut words) = shlex::split(self.command)
            && words.len() > 1
        {
            let program = words.remove(0);
            return Ok((program, words));
        }
        Ok((self.command.trim().to_owned(), Vec::new()))
    }
}

/// Returns the file that `command` names, if it is a path and not a bare name, and the file exists.
fn find_file(command: &str, folder: &Path) -> Result<Option<PathBuf>, ConfigError> {
    if !command.contains(['/', std::path::MAIN_SEPARATOR]) {
        return Ok(None);
    }
    let file = resolve_path(command, folder)?;
    if file.exists() { Ok(Some(file)) } else { Ok(None) }
}

/// Expands a leading `~/`, as a shell would.
fn expand_home(arg: &str, folder: &Path) -> Result<String, ConfigError> {
    if !arg.starts_with("~/") {
        return Ok(arg.to_owned());
    }
    Ok(resolve_path(arg, folder)?.to_string_lossy().into_owned())
}

fn read_env_file(file: &Path) -> Result<Vec<(String, String)>, ConfigError> {
    let unusable =
        |reason: String| ConfigError::new(format!("its `envFile` {} cannot be used: {reason}", file.display()));
    let text = read_text(file).map_err(|cause| unusable(cause.to_string()))?;
    env_file::parse(&text)
        .map_err(|line| unusable(format!("line {line} is not NAME=value, or its quotes do not pair up")))
}

/// Returns how many toolcribs a child of this one has above it. Fails if that is too many.
fn child_depth() -> Result<u32, ConfigError> {
    let depth: u32 = variable(DEPTH_VARIABLE).and_then(|depth| depth.parse().ok()).unwrap_or(0);
    if depth >= MAX_DEPTH {
        return Err(ConfigError::new(format!("toolcrib is running {MAX_DEPTH} deep within itself"))
            .hint("remove the entry that starts it"));
    }
    Ok(depth + 1)
}

fn inherited_variables() -> BTreeMap<String, String> {
    let mut inherited = BTreeMap::new();
    for (name, value) in std::env::vars_os() {
        if let Ok(name) = name.into_string()
            && let Ok(value) = value.into_string()
            && is_inherited(&name)
        {
            inherited.insert(name, value);
        }
    }
    inherited
}

/// Whether a child gets the variable `name`, in whichever case that is written.
fn is_inherited(name: &str) -> bool {
    let name = name.to_uppercase();
    INHERITED_VARIABLES.contains(&name.as_str())
        || name.starts_with("LC_")
        || (name.starts_with("XDG_") && name.ends_with("_HOME"))
}
