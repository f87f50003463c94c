//! What a confined server has to read in order to run: the system, its program, that program's runtime, and its script.
//!
//! A server may have been able to change the files that this is worked out from. So a link, or a script's first line, is
//! only ever followed to code: to a program, to a script, or to a folder of packages.

mod programs;
mod scripts;
mod system_files;
mod version_managers;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::invocation::Invocation;

/// A script for `NODE_OPTIONS=--require`, which has Node's `fetch` use the proxy that the environment names.
pub const NODE_PROXY_SCRIPT: &str = include_str!("node_proxy.cjs");

/// How many programs may stand in a row, each being the interpreter of the one before or the target of its shim.
const MAX_INTERPRETERS: usize = 8;
/// The variables that name certificates to trust.
const CERTIFICATE_VARIABLES: [&str; 5] =
    ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];

/// The paths that a confined server may read with no grant.
#[derive(Debug, Clone, Default)]
pub struct Runtime {
    /// Files and folders to read, with no links in their paths.
    pub readable: BTreeSet<PathBuf>,
    /// Folders whose names may be listed.
    pub listable: BTreeSet<PathBuf>,
    /// The programs and interpreters, with links resolved. Packages that were installed with others may not fit these.
    pub programs: BTreeSet<PathBuf>,
    /// The folders that the operator has named, on `PATH` or in `command`. A version manager runs outside the sandbox, so
    /// its shims count only there, and never in a folder that a script's first line names.
    shim_folders: Vec<PathBuf>,
}

impl Runtime {
    /// Finds the runtime of `invocation`, which has the user's own `HOME` and `PATH`. If a version manager's shim stands
    /// for a program, the real program's folder is put first on the invocation's `PATH`.
    pub async fn of(invocation: &mut Invocation) -> Result<Self, String> {
        let mut runtime = Self { shim_folders: invocation.search_path(), ..Self::default() };
        runtime.shim_folders.extend(invocation.cwd.join(&invocation.command).parent().map(PathBuf::from));
        for path in system_files::paths() {
            runtime.add(&path);
        }
        for variable in CERTIFICATE_VARIABLES {
            if let Some(path) = invocation.env.get(variable) {
                runtime.add(Path::new(path));
            }
        }
        let program = runtime.add_program(&invocation.command.clone(), invocation).await?;
        invocation.command = program.to_string_lossy().into_owned();
        runtime.add_script_of(invocation);
        if invocation.name() == "uv" {
            runtime.add_environment_of_project(invocation).await?;
        }
        Ok(runtime)
    }

    /// Adds the program that `command` names, and the interpreters that run it. Gives the program's path.
    pub(crate) async fn add_program(&mut self, command: &str, invocation: &mut Invocation) -> Result<PathBuf, String> {
        let program = self.find_real_program(command, invocation).await?;
        let mut current = program.clone();
        for _ in 0..MAX_INTERPRETERS {
            self.programs.extend(current.canonicalize());
            self.readable.extend(programs::installed_files(&current, invocation.home()));
            let Some(interpreter) = programs::interpreter_of(&current) else {
                break;
            };
            self.add_script(&current, &interpreter, invocation.home());
            current = self
                .find_real_program(&interpreter, invocation)
                .await
                .map_err(|reason| format!("{} is a script, and {reason}", current.display()))?;
        }
        Ok(program)
    }

    /// Adds the virtual environment that `uv run` uses. uv is told not to update it, since the index is out of reach.
    async fn add_environment_of_project(&mut self, invocation: &mut Invocation) -> Result<(), String> {
        let Some(script) = scripts::script_in_arguments(invocation) else {
            return Ok(());
        };
        let Some(python) = script.ancestors().map(|folder| folder.join(".venv/bin/python")).find(|it| it.exists())
        else {
            return Ok(());
        };
        self.add_program(&python.to_string_lossy(), invocation).await?;
        invocation.env.entry("UV_NO_SYNC".into()).or_insert("1".into());
        Ok(())
    }

    /// Adds the script that the arguments name, if the command is an interpreter.
    pub fn add_script_of(&mut self, invocation: &Invocation) {
        if let Some(script) = scripts::script_in_arguments(invocation) {
            self.add_script(&script, invocation.name(), invocation.home());
        }
    }

    fn add_script(&mut self, script: &Path, interpreter: &str, user_home: Option<&Path>) {
        let files = scripts::files_of(script, interpreter, user_home);
        self.readable.extend(files.readable);
        self.listable.extend(files.listable);
    }

    /// Adds what `path` leads to, if that exists. The path has to come from the operator or from toolcrib.
    pub fn add(&mut self, path: &Path) {
        if let Ok(real_path) = path.canonicalize() {
            self.readable.insert(real_path);
        }
    }

    async fn find_real_program(&self, command: &str, invocation: &mut Invocation) -> Result<PathBuf, String> {
        let Some(program) = programs::find(command, invocation) else {
            return Err(format!(
                "the program `{command}` was not found; install it, or give its whole path as `command`"
            ));
        };
        if !self.shim_folders.iter().any(|folder| program.parent() == Some(folder)) {
            return Ok(program);
        }
        let Some(manager) = version_managers::manager_of(&program, invocation) else {
            return Ok(program);
        };
        let real_program = version_managers::ask(&manager, &program, invocation).await?;
        if let Some(folder) = real_program.parent() {
            invocation.search_first_in(folder);
        }
        Ok(real_program)
    }
}
