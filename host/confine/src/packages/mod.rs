//! `npx` and `uvx`, for a confined server.
//!
//! Those commands install a package and then run it. For a confined server these are two steps, in two sandboxes. The
//! installer can reach the package index and write the server's own folder of packages, but has none of its folders or
//! sockets. The server can only read its packages, and cannot reach the index.

mod npx;
mod uvx;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use url::Url;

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

/// How to install a command's packages.
pub struct Installation {
    /// The installer, which has to succeed.
    pub installer: Invocation,
    /// What the installer may read, beside the runtime. These are packages that are named by their paths.
    pub local_packages: Vec<PathBuf>,
    /// The origins of the package indexes.
    pub origins: BTreeSet<String>,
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

    /// The server's own command, once the installer has filled `folder` and has printed `output`.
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

/// The origin of an index's URL.
fn origin_of(url: &str) -> Option<String> {
    let url = Url::parse(url.trim()).ok()?;
    if matches!(url.scheme(), "http" | "https") { Some(url.origin().ascii_serialization()) } else { None }
}

/// Whether `url` can be shown to a package's install scripts, which a password of the user's must not reach.
fn has_no_password(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| url.username().is_empty() && url.password().is_none())
}

/// The absolute path of a package that `spec` names by its path.
fn local_package(spec: &str, cwd: &Path) -> Option<PathBuf> {
    let path = spec.strip_prefix("file:").unwrap_or(spec);
    if path.starts_with(['/', '.']) { cwd.join(path).canonicalize().ok() } else { None }
}
