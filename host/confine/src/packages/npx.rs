//! `npx`, as an `npm install` and a program from it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::installation::{Copying, Installation, local_package, origin_of, without_password};
use crate::invocation::Invocation;
use crate::runtime::Runtime;

const DEFAULT_REGISTRY: &str = "https://registry.npmjs.org";
/// The most bytes in a `package.json` or a lock file that is read.
const MAX_JSON_BYTES: u64 = 16 << 20;
/// npm's options that take the next argument as their value, beside `--package`.
const OPTIONS_WITH_VALUE: [&str; 6] = ["--registry", "--cache", "--loglevel", "--userconfig", "--before", "--tag"];
/// The options that only say whether `npx` asks before it installs.
const CONSENT_OPTIONS: [&str; 4] = ["-y", "--yes", "--no", "--no-install"];

#[derive(Debug, Default, PartialEq)]
pub struct Npx {
    /// What `--package` names.
    packages: Vec<String>,
    /// The first argument that is no option. With `--package` it is a program, and otherwise a package.
    command: String,
    npm_options: Vec<String>,
    pub args: Vec<String>,
}

impl Npx {
    pub fn parse(args: &[String]) -> Result<Self, String> {
        let mut npx = Self::default();
        let mut args = args.iter().cloned();
        while let Some(arg) = args.next() {
            let (option, attached_value) = match arg.split_once('=') {
                Some((option, value)) => (option, Some(value.to_owned())),
                None => (arg.as_str(), None),
            };
            if !arg.starts_with('-') {
                npx.command = arg;
                npx.args = args.collect();
                return Ok(npx);
            } else if matches!(option, "-c" | "--call") {
                return Err("`npx --call` cannot be confined; name the program after `--package` instead".into());
            } else if matches!(option, "-p" | "--package") {
                npx.packages.extend(attached_value.or_else(|| args.next()));
            } else if OPTIONS_WITH_VALUE.contains(&arg.as_str()) {
                npx.npm_options.push(format!("{arg}={}", args.next().unwrap_or_default()));
            } else if arg != "--" && !CONSENT_OPTIONS.contains(&option) {
                npx.npm_options.push(arg);
            }
        }
        Err("`npx` is given no package; add one to `args`".into())
    }

    /// `npx NAME` prefers a program of that name in the project's own packages.
    pub fn in_project(&self, original: &Invocation) -> Option<Invocation> {
        if !self.packages.is_empty() || self.command.contains('/') {
            return None;
        }
        let mut programs = original.cwd.ancestors().map(|folder| folder.join("node_modules/.bin").join(&self.command));
        let program = programs.find(|program| program.is_file())?;
        Some(Invocation { command: program.to_string_lossy().into(), args: self.args.clone(), ..original.clone() })
    }

    pub async fn installation(
        &self,
        original: &mut Invocation,
        runtime: &mut Runtime,
        folder: &Path,
    ) -> Result<Installation, String> {
        let npm_beside_npx = Path::new(&original.command).with_file_name("npm");
        let npm = runtime.add_program(&npm_beside_npx.to_string_lossy(), original).await?;
        let mut installer =
            Invocation { command: npm.to_string_lossy().into(), cwd: folder.into(), ..original.clone() };

        // npm takes the last of two equal options, so the entry's come after the user's.
        let mut options = registries_of_user(original);
        options.extend_from_slice(&self.npm_options);
        let mut origins = BTreeSet::from([DEFAULT_REGISTRY.to_owned()]);
        origins.extend(options.iter().filter_map(|option| origin_of(option.split_once("registry=")?.1)));
        for (name, value) in &original.env {
            if is_registry_variable(name) {
                origins.extend(origin_of(value));
            }
        }

        let mut local_packages = Vec::new();
        let mut specs = if self.packages.is_empty() { vec![self.command.clone()] } else { self.packages.clone() };
        for spec in &mut specs {
            origins.extend(origin_of(spec));
            if let Some(path) = local_package(spec, &original.cwd) {
                *spec = path.to_string_lossy().into();
                local_packages.push(path);
            }
        }
        let own_options =
            ["install", "--prefix=.", "--install-links", "--no-audit", "--no-fund", "--no-update-notifier"];
        installer.args = own_options.map(String::from).into_iter().chain(options).chain(specs).collect();
        Ok(Installation { installer, local_packages, origins })
    }

    /// The program to run, once the packages are in `folder`.
    pub fn program(&self, folder: &Path) -> Result<PathBuf, String> {
        let name = if self.packages.is_empty() { self.default_program(folder)? } else { self.command.clone() };
        let program = folder.join("node_modules/.bin").join(&name);
        if name.contains('/') || !program.is_file() {
            return Err(format!("its packages have no program `{name}`; check the name in `args`"));
        }
        Ok(program)
    }

    /// `npx` runs a package's only program, or else the one that is named like the package.
    fn default_program(&self, folder: &Path) -> Result<String, String> {
        let installed = read_json(&folder.join("package.json"));
        let package = installed["dependencies"].as_object().and_then(|packages| packages.keys().next());
        let package = package.map_or("", String::as_str);
        let manifest = read_json(&folder.join("node_modules").join(package).join("package.json"));
        let unscoped_name = package.rsplit('/').next().unwrap_or(package);
        match &manifest["bin"] {
            Value::String(_) => return Ok(unscoped_name.into()),
            Value::Object(programs) if programs.contains_key(unscoped_name) => return Ok(unscoped_name.into()),
            Value::Object(programs) => {
                if let Some((name, file)) = programs.iter().next()
                    && programs.values().all(|other_file| other_file == file)
                {
                    return Ok(name.clone());
                }
            }
            _ => {}
        }
        let package = &self.command;
        Err(format!("`{package}` has no program, or several; name one, as in `npx --package {package} PROGRAM`"))
    }
}

pub fn copying(original: &Invocation, folder: &Path, copy: &Path) -> Copying {
    let mut args = vec!["-e".into(), include_str!("copy_packages.cjs").into()];
    args.extend([folder, copy].map(|path| path.to_string_lossy().into_owned()));
    let copier = Invocation { command: "node".into(), args, cwd: copy.into(), ..original.clone() };
    Copying { copier, edition: read_json(&folder.join("package-lock.json")).to_string() }
}

/// The registries in the user's `.npmrc`, as options. Its tokens stay out of the sandbox.
fn registries_of_user(original: &Invocation) -> Vec<String> {
    let Some(Ok(settings)) = original.home().map(|home| fs::read_to_string(home.join(".npmrc"))) else {
        return Vec::new();
    };
    let entry_names_registry = original.env.keys().any(|name| name.eq_ignore_ascii_case("npm_config_registry"));
    let mut options = Vec::new();
    for (key, url) in settings.lines().filter_map(|line| line.split_once('=')) {
        let key = key.trim();
        let url = url.trim().trim_matches('"');
        let is_for_scope = key.starts_with('@') && key.ends_with(":registry");
        let is_default = key == "registry" && !entry_names_registry;
        if is_for_scope || is_default {
            options.push(format!("--{key}={}", without_password(url)));
        }
    }
    options
}

fn is_registry_variable(name: &str) -> bool {
    let name = name.to_lowercase();
    name.starts_with("npm_config_") && name.ends_with("registry")
}

/// Gives null if the file cannot be read.
fn read_json(file: &Path) -> Value {
    if !file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_JSON_BYTES) {
        return Value::Null;
    }
    serde_json::from_slice(&fs::read(file).unwrap_or_default()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_arguments_after_the_package_reach_the_server_unchanged(
            options in "(-y |--yes |-q |--registry r |--registry=r |-p a |--package=b |-- ){0,4}",
            args in prop::collection::vec("-y|-p|--|-c|a=b|x", 0..5),
        ) {
            let mut line: Vec<String> = options.split_whitespace().map(String::from).collect();
            line.push("@scope/server@>=1".into());
            line.extend(args.clone());
            let npx = Npx::parse(&line).unwrap();
            prop_assert_eq!(npx.command, "@scope/server@>=1");
            prop_assert_eq!(npx.args, args);
        }
    }
}
