//! `npx` and `uvx`, for a confined server.
//!
//! Those commands install a package and then run it. For a confined server these are two steps, in two sandboxes. The
//! installer can reach the package index and write the server's own folder of packages, but has none of its folders or
//! sockets. The server cannot reach the index. Nor can it change the installer's packages, or it could have the next
//! installer run its code. Many npm packages keep data in their own folder, so such a server runs from a copy.

mod installation;
mod npx;
mod uvx;

use std::path::Path;

pub use self::installation::{Copying, Installation};
use self::npx::Npx;
use self::uvx::Uvx;
use crate::invocation::Invocation;
use crate::runtime::Runtime;

/// A command that fetches a package and runs a program from it.
pub struct PackageCommand {
    tool: Tool,
    /// The command as the entry has it.
    original: Invocation,
}

enum Tool {
    Npx(Npx),
    Uvx(Uvx),
}

impl PackageCommand {
    /// Recognises `npx`, `uvx` and `uv tool run`. An error says what is wrong with the command's arguments.
    pub fn parse(invocation: &Invocation) -> Result<Option<Self>, String> {
        let tool = match (invocation.name(), invocation.args.as_slice()) {
            ("npx", args) => Tool::Npx(Npx::parse(args)?),
            ("uvx", args) => Tool::Uvx(Uvx::parse(args)?),
            ("uv", [tool, run, args @ ..]) if tool == "tool" && run == "run" => Tool::Uvx(Uvx::parse(args)?),
            _ => return Ok(None),
        };
        Ok(Some(Self { tool, original: invocation.clone() }))
    }

    /// The program that the command would run without installing anything, because the project has it already.
    pub fn already_installed(&self) -> Option<Invocation> {
        match &self.tool {
            Tool::Npx(npx) => npx.in_project(&self.original),
            Tool::Uvx(_) => None,
        }
    }

    /// The folders, within the user's home, in which the command installs when it is not confined.
    pub fn usual_folders(&self) -> &'static [&'static str] {
        match self.tool {
            Tool::Npx(_) => &[".npm"],
            Tool::Uvx(_) => &[".cache/uv", ".local/share/uv"],
        }
    }

    /// Finds the runtime of the installer, which is also that of the server, and says how to install into `folder`.
    pub async fn installation(&mut self, folder: &Path) -> Result<(Runtime, Installation), String> {
        let mut runtime = Runtime::of(&mut self.original).await?;
        let installation = match &self.tool {
            Tool::Npx(npx) => npx.installation(&mut self.original, &mut runtime, folder).await?,
            Tool::Uvx(uvx) => uvx.installation(&mut self.original, &mut runtime, folder).await?,
        };
        Ok((runtime, installation))
    }

    /// How to bring `copy` up to date with the packages in `folder`, if the server is to run from a copy of its own.
    pub fn copying(&self, folder: &Path, copy: &Path) -> Option<Copying> {
        match self.tool {
            Tool::Npx(_) => Some(npx::copying(&self.original, folder, copy)),
            Tool::Uvx(_) => None,
        }
    }

    /// The server's own command, once its packages are in `folder`. `output` is what the installer has printed.
    pub fn server(&self, folder: &Path, output: &str) -> Result<Invocation, String> {
        let (program, args) = match &self.tool {
            Tool::Npx(npx) => (npx.program(folder)?, &npx.args),
            Tool::Uvx(uvx) => (uvx.program(folder, output)?, &uvx.args),
        };
        let mut server = self.original.clone();
        server.search_first_in(program.parent().unwrap_or(folder));
        server.command = program.to_string_lossy().into_owned();
        server.args.clone_from(args);
        Ok(server)
    }
}
