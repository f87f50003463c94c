//! Builds a plugin in JavaScript or TypeScript, with Node.

use super::error::Result;
use super::project::Project;
use super::steps::{command_in, install_dependencies, run, run_sdk_builder};

const INSTALL_HINT: &str = "install Node 20.6 or later from https://nodejs.org, or with `brew install node`";
const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };

/// Returns the component's bytes.
pub fn build(project: &Project) -> Result<Vec<u8>> {
    install_dependencies(project, "package.json", "node_modules", || npm_install(project))?;
    run_sdk_builder(project, command_in(project, "node").arg(".toolcrib/sdk/build.js"), INSTALL_HINT)
}

fn npm_install(project: &Project) -> Result {
    run(command_in(project, NPM).args(["install", "--include=dev", "--no-audit", "--no-fund"]), INSTALL_HINT)?;
    Ok(())
}
