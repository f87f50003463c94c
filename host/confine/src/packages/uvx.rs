//! `uvx`, as the making of a Python environment and a program from it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::installation::{Installation, local_package, origin_of, without_password};
use crate::invocation::Invocation;
use crate::runtime::Runtime;

/// PyPI, and the places from which uv gets a Python if the machine has none that fits.
const DEFAULT_ORIGINS: [&str; 5] = [
    "https://pypi.org",
    "https://files.pythonhosted.org",
    "https://releases.astral.sh",
    "https://github.com",
    "https://release-assets.githubusercontent.com",
];
/// uv's options that take the next argument as their value.
const OPTIONS_WITH_VALUE: [&str; 32] = [
    "--allow-insecure-host",
    "--build-constraints",
    "--cache-dir",
    "--color",
    "--config-file",
    "--constraints",
    "--default-index",
    "--directory",
    "--env-file",
    "--exclude-newer",
    "--extra-index-url",
    "--find-links",
    "--from",
    "--index",
    "--index-strategy",
    "--index-url",
    "--keyring-provider",
    "--link-mode",
    "--overrides",
    "--prerelease",
    "--python",
    "--python-preference",
    "--refresh-package",
    "--resolution",
    "--with",
    "--with-editable",
    "--with-requirements",
    "-c",
    "-f",
    "-i",
    "-p",
    "-w",
];
/// The variables in which uv looks for indexes. Each may hold several, with spaces between them.
const INDEX_VARIABLES: [&str; 5] =
    ["UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"];
/// What the installer runs in the environment that uv has made, in place of the server.
const PRINT_ENVIRONMENT: &str = "import sys; print(sys.prefix)";

#[derive(Debug, Default, PartialEq)]
pub struct Uvx {
    /// uv's own options, each with its value if it has one. `--from` is always among them.
    options: Vec<(String, Option<String>)>,
    program: String,
    pub args: Vec<String>,
}

impl Uvx {
    pub fn parse(args: &[String]) -> Result<Self, String> {
        let mut options = Vec::new();
        let mut args = args.iter().cloned();
        while let Some(arg) = args.next() {
            if !arg.starts_with('-') {
                return Ok(Self::new(options, &arg, args.collect()));
            } else if let Some((option, value)) = arg.split_once('=') {
                options.push((option.into(), Some(value.into())));
            } else if OPTIONS_WITH_VALUE.contains(&arg.as_str()) {
                options.push((arg, args.next()));
            } else if arg != "--" {
                options.push((arg, None));
            }
        }
        Err("`uvx` is given no package; add one to `args`".into())
    }

    /// `command` is a program's name, perhaps with extras or a version, as in `server[cli]@1.2`.
    fn new(mut options: Vec<(String, Option<String>)>, command: &str, args: Vec<String>) -> Self {
        if !options.iter().any(|(option, _)| option == "--from") {
            options.push(("--from".into(), Some(command.into())));
        }
        let program = command.split(['@', '[', '=', '<', '>', '~', '!']).next().unwrap_or(command);
        Self { options, program: program.into(), args }
    }

    pub async fn installation(
        &self,
        original: &mut Invocation,
        runtime: &mut Runtime,
        folder: &Path,
    ) -> Result<Installation, String> {
        // `uvx` runs the `uv` that is beside it.
        let uvx = Path::new(&original.command).canonicalize().map_err(|cause| cause.to_string())?;
        let uv = runtime.add_program(&uvx.with_file_name("uv").to_string_lossy(), original).await?;
        add_pythons(original, runtime).await;

        let mut installer = Invocation { command: uv.to_string_lossy().into(), cwd: folder.into(), ..original.clone() };
        installer.set_path_variable("UV_CACHE_DIR", &folder.join("cache"));
        installer.set_path_variable("UV_PYTHON_INSTALL_DIR", &folder.join("python"));
        installer.set_path_variable("UV_TOOL_DIR", &folder.join("tools"));
        installer.env.insert("UV_NO_CONFIG".into(), "1".into());
        // The server cannot write its packages, so it would otherwise compile them at every start.
        installer.env.insert("UV_COMPILE_BYTECODE".into(), "1".into());
        if let Some(index) = index_of_user(original)
            && !INDEX_VARIABLES.iter().any(|variable| installer.env.contains_key(*variable))
        {
            installer.env.insert("UV_INDEX_URL".into(), index);
        }

        let mut origins = BTreeSet::from(DEFAULT_ORIGINS.map(String::from));
        for indexes in INDEX_VARIABLES.iter().filter_map(|variable| installer.env.get(*variable)) {
            origins.extend(indexes.split_whitespace().filter_map(origin_in));
        }
        let mut local_packages = Vec::new();
        installer.args = vec!["tool".into(), "run".into()];
        for (option, value) in &self.options {
            installer.args.push(option.clone());
            let Some(value) = value else { continue };
            origins.extend(origin_in(value));
            match local_package(value, &original.cwd) {
                Some(path) => {
                    installer.args.push(path.to_string_lossy().into());
                    local_packages.push(path);
                }
                None => installer.args.push(value.clone()),
            }
        }
        installer.args.extend(["python", "-c", PRINT_ENVIRONMENT].map(String::from));
        Ok(Installation { installer, local_packages, origins })
    }

    /// The program to run, once the installer has printed where in `folder` the environment is.
    pub fn program(&self, folder: &Path, output: &str) -> Result<PathBuf, String> {
        let environment = Path::new(output.lines().last().unwrap_or_default());
        let program = environment.join("bin").join(&self.program);
        if !environment.starts_with(folder) || !program.is_file() {
            let name = &self.program;
            return Err(format!("its package has no program `{name}`; name one, as in `uvx --from {name} PROGRAM`"));
        }
        Ok(program)
    }
}

/// Lets uv use the Python on `PATH`, and those that it has installed for the user.
async fn add_pythons(original: &mut Invocation, runtime: &mut Runtime) {
    // If there is none, uv fetches one or says so.
    let _ = runtime.add_program("python3", original).await;

    let Some(data_folder) = user_folder(original, "XDG_DATA_HOME", ".local/share") else {
        return;
    };
    let pythons = data_folder.join("uv/python");
    runtime.add(&pythons);
    let mut search_path = original.search_path();
    for entry in fs::read_dir(&pythons).into_iter().flatten().flatten() {
        search_path.push(entry.path().join("bin"));
    }
    original.set_search_path(search_path);
}

/// The default index in the user's `uv.toml`.
fn index_of_user(original: &Invocation) -> Option<String> {
    let text = fs::read_to_string(user_folder(original, "XDG_CONFIG_HOME", ".config")?.join("uv/uv.toml")).ok()?;
    let settings: toml::Table = text.parse().ok()?;
    let mut url = settings.get("index-url");
    for index in settings.get("index").and_then(toml::Value::as_array).into_iter().flatten() {
        if index.get("default").and_then(toml::Value::as_bool) == Some(true) {
            url = index.get("url");
        }
    }
    Some(without_password(url?.as_str()?))
}

fn user_folder(original: &Invocation, variable: &str, default_in_home: &str) -> Option<PathBuf> {
    match original.env.get(variable) {
        Some(folder) => Some(folder.into()),
        None => Some(original.home()?.join(default_in_home)),
    }
}

/// The origin of the URL in a value such as `git+https://…` or `name=https://…`.
fn origin_in(value: &str) -> Option<String> {
    let start = value.find("https://").or_else(|| value.find("http://"))?;
    origin_of(&value[start..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_package_and_the_program_are_told_apart() {
        for (line, package, program) in [
            ("server --from x", "server", "server"),
            ("-p 3.12 --quiet server[cli]@1.2 --from x", "server[cli]@1.2", "server"),
            ("--from=git+https://example.org/a.git tool --from x", "git+https://example.org/a.git", "tool"),
            ("--with extra server==1 --from x", "server==1", "server"),
        ] {
            let uvx = Uvx::parse(&line.split(' ').map(String::from).collect::<Vec<_>>()).unwrap();
            assert!(uvx.options.contains(&("--from".into(), Some(package.into()))), "{line}");
            assert_eq!(uvx.program, program);
            assert_eq!(uvx.args, ["--from", "x"]);
        }
    }
}
