//! Making the command that starts an upstream's keeper, with the policy of its sandbox.

use std::io;
use std::process::Command;

use tokio::sync::OnceCell;
use toolcrib_confine::{Guard, Invocation, Level, PackageCommand, Policy, Unsupported};
use toolcrib_core::async_trait;
use toolcrib_egress::OriginGrant;
use toolcrib_mcp::{Keeper, Program};

use super::confined::{confine, grant_tcp, invocation_of};
use super::packages::{PackageFolder, Provided, Provider};
use super::reports::ServedSandbox;
use super::server::SandboxedServer;
use crate::config::{ServerAllow, ServerSandbox};
use crate::subprocess;

/// Words in a server's stderr which suggest that its sandbox has stopped it. They only choose the advice that a person sees.
const SIGNS_OF_REFUSAL: [&str; 9] =
    ["permission denied", "not permitted", "eacces", "eperm", "privileges", "setuid", "sudo", "namespace", "sandbox"];

/// Starts one upstream's processes.
pub struct SandboxedKeeper {
    server: SandboxedServer,
    sandbox: ServerSandbox,
    /// Made at the first start, and kept for the later ones.
    served: OnceCell<ServedSandbox>,
}

/// Fails if this program, on this system, cannot make a sandbox of that level.
pub fn check_support(level: Level) -> Result<(), Unsupported> {
    if !subprocess::can_run_helpers() {
        return Err(Unsupported("this program does not call `toolcrib::run_as_helper` first in `main`".into()));
    }
    toolcrib_confine::check(level)
}

/// The level at which a server runs here, as users see it.
pub fn describe_level(sandbox: &ServerSandbox) -> &'static str {
    match sandbox {
        ServerSandbox::Confined(_) => "confined",
        ServerSandbox::Guarded if check_support(Level::Guarded).is_ok() => "guarded",
        ServerSandbox::Guarded | ServerSandbox::Off => "off",
    }
}

#[async_trait]
impl Keeper for SandboxedKeeper {
    async fn command(&self, program: &Program) -> io::Result<Option<Command>> {
        match &self.sandbox {
            ServerSandbox::Off => subprocess::keeper_of(program),
            ServerSandbox::Guarded => self.guarded(program).await,
            ServerSandbox::Confined(allow) => self.confined(program, allow).await.map(Some),
        }
    }

    fn advice(&self, stderr: &[String]) -> Option<String> {
        let stderr = stderr.join("\n").to_lowercase();
        if !SIGNS_OF_REFUSAL.iter().any(|sign| stderr.contains(sign)) || self.served.get().is_none() {
            return None;
        }
        let name = &self.server.name;
        match self.sandbox {
            ServerSandbox::Off => None,
            ServerSandbox::Guarded => Some(
                "It runs guarded. If it needs toolcrib's own files, a setuid program such as sudo, or a sandbox of its \
                 own, set `sandbox: off` in its entry"
                    .into(),
            ),
            ServerSandbox::Confined(_) => {
                Some(format!("It runs confined, and `toolcrib upstream list {name}` shows what it was refused"))
            }
        }
    }
}

impl SandboxedKeeper {
    pub fn new(server: SandboxedServer, sandbox: ServerSandbox) -> Self {
        Self { server, sandbox, served: OnceCell::new() }
    }

    async fn guarded(&self, program: &Program) -> io::Result<Option<Command>> {
        let server = &self.server;
        if let Err(reason) = check_support(Level::Guarded) {
            let name = &server.name;
            tracing::warn!(
                "upstream `{name}` cannot be guarded, so it can read toolcrib's config and secrets: {reason}"
            );
            return subprocess::keeper_of(program);
        }
        create_usual_package_folders(&invocation_of(program)?);
        let guard = Guard { protected: server.access.protected.clone(), workspace: server.folders.create("").ok() };
        let keeper = self.served(Vec::new()).await?.keeper_of(program, Policy::Guarded(guard))?;
        Ok(Some(keeper))
    }

    async fn confined(&self, entry: &Program, allow: &ServerAllow) -> io::Result<Command> {
        if let Err(reason) = check_support(Level::Confined) {
            return Err(io::Error::other(format!(
                "it has `allow`, and cannot be confined here: {reason}. Without `allow`, it would run unconfined"
            )));
        }
        let server = &self.server;
        let Provided { mut invocation, runtime, packages } = Provider { server, entry, allow }.provide().await?;
        let origins = allow.origins();
        if !origins.is_empty() {
            // In the versions of Node that have it, this also covers `node:http` and `node:https`.
            invocation.env.insert("NODE_USE_ENV_PROXY".into(), "1".into());
        }

        let (program, mut confinement) = confine(server, entry, invocation, runtime, "home")?;
        match packages {
            Some(PackageFolder::Installed(folder)) => confinement.readable.push(folder),
            Some(PackageFolder::Copy(folder)) => confinement.writable.push(folder),
            None => {}
        }
        confinement.readable.extend_from_slice(&server.access.readable);
        confinement.writable.extend_from_slice(&server.access.writable);
        confinement.unix_sockets.extend_from_slice(&server.access.unix_sockets);
        grant_tcp(&mut confinement, allow, &server.network).await?;
        self.served(origins).await?.keeper_of(&program, Policy::Confined(confinement))
    }

    async fn served(&self, origins: Vec<OriginGrant>) -> io::Result<&ServedSandbox> {
        self.served.get_or_try_init(async || ServedSandbox::new(&self.server, origins)).await
    }
}

/// A guarded server cannot run a program from a folder that another process makes in the user's home after the server has
/// started. That would befall the second of two `npx` servers that start together on a new machine.
fn create_usual_package_folders(invocation: &Invocation) {
    if let Ok(Some(command)) = PackageCommand::parse(invocation)
        && let Some(home) = invocation.home()
    {
        for folder in command.usual_folders() {
            let _ = std::fs::create_dir_all(home.join(folder));
        }
    }
}
