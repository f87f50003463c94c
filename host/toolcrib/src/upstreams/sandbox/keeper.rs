//! Making the command that starts an upstream's keeper, with the policy of its sandbox.

use std::io;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use tokio::sync::OnceCell;
use toolcrib_confine::{Guard, Invocation, Level, PackageCommand, Policy, Runtime, Unsupported};
use toolcrib_core::async_trait;
use toolcrib_egress::{Network, OriginGrant};
use toolcrib_mcp::{Keeper, Program};

use super::confined::{confine, grant_tcp, invocation_of};
use super::folders::ServerFolders;
use super::installer;
use super::refusals::RefusalLog;
use super::reports::ServedSandbox;
use crate::config::{ServerAllow, ServerSandbox};
use crate::subprocess;
use crate::upstreams::access::ServerAccess;

/// Words in a server's stderr which suggest that its sandbox has stopped it. They only choose the advice that a person sees.
const SIGNS_OF_REFUSAL: [&str; 9] =
    ["permission denied", "not permitted", "eacces", "eperm", "privileges", "setuid", "sudo", "namespace", "sandbox"];

/// Starts one upstream's processes.
pub struct SandboxedKeeper {
    name: String,
    sandbox: ServerSandbox,
    access: ServerAccess,
    folders: ServerFolders,
    network: Arc<Network>,
    refusals: Arc<RefusalLog>,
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
        let name = &self.name;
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
    pub fn new(
        name: &str,
        sandbox: ServerSandbox,
        access: ServerAccess,
        folders: ServerFolders,
        network: Arc<Network>,
        refusals: RefusalLog,
    ) -> Self {
        Self {
            name: name.into(),
            sandbox,
            access,
            folders,
            network,
            refusals: Arc::new(refusals),
            served: OnceCell::new(),
        }
    }

    async fn guarded(&self, program: &Program) -> io::Result<Option<Command>> {
        if let Err(reason) = check_support(Level::Guarded) {
            let name = &self.name;
            tracing::warn!(
                "upstream `{name}` cannot be guarded, so it can read toolcrib's config and secrets: {reason}"
            );
            return subprocess::keeper_of(program);
        }
        create_usual_package_folders(&invocation_of(program)?);
        let guard = Guard { protected: self.access.protected.clone(), workspace: self.folders.create("").ok() };
        let served = self.served(Vec::new()).await?;
        keeper_in(served, program, Policy::Guarded(guard)).map(Some)
    }

    async fn confined(&self, entry: &Program, allow: &ServerAllow) -> io::Result<Command> {
        if let Err(reason) = check_support(Level::Confined) {
            return Err(io::Error::other(format!(
                "it has `allow`, and cannot be confined here: {reason}. Without `allow`, it would run unconfined"
            )));
        }
        let mut invocation = invocation_of(entry)?;
        let mut package_command = PackageCommand::parse(&invocation).map_err(io::Error::other)?;
        if let Some(installed) = package_command.as_ref().and_then(PackageCommand::already_installed) {
            invocation = installed;
            package_command = None;
        }
        let mut packages = None;
        let runtime = match package_command {
            Some(command) => {
                let folder = packages.insert(self.folders.create(installer::PACKAGES)?);
                let (server, runtime) = self.install(command, folder, entry, allow).await?;
                invocation = server;
                runtime
            }
            None => Runtime::of(&mut invocation).await.map_err(io::Error::other)?,
        };

        let origins = allow.origins();
        if !origins.is_empty() {
            // In the versions of Node that have it, this also covers `node:http` and `node:https`.
            invocation.env.insert("NODE_USE_ENV_PROXY".into(), "1".into());
        }
        let home = self.folders.create("home")?;
        let (program, mut confinement) =
            confine(invocation, runtime, &home, entry, &self.folders, &self.access.protected)?;
        confinement.readable.extend(packages);
        confinement.readable.extend_from_slice(&self.access.readable);
        confinement.writable.extend_from_slice(&self.access.writable);
        confinement.unix_sockets.extend_from_slice(&self.access.unix_sockets);
        grant_tcp(&mut confinement, allow, &self.network).await?;
        keeper_in(self.served(origins).await?, &program, Policy::Confined(confinement))
    }

    /// Installs the command's packages in `folder`. Gives the server's own command, and its runtime.
    async fn install(
        &self,
        mut command: PackageCommand,
        folder: &Path,
        entry: &Program,
        allow: &ServerAllow,
    ) -> io::Result<(Invocation, Runtime)> {
        let (mut runtime, installation) = command.installation(folder).await.map_err(io::Error::other)?;
        let request =
            serde_json::json!([installation.installer.args, installation.origins, runtime.programs]).to_string();

        // The operator has named the indexes, so they may be on a private network.
        let mut origins = allow.origins();
        for mut index in installation.origins.iter().filter_map(|origin| origin.parse::<OriginGrant>().ok()) {
            index.private = true;
            origins.push(index);
        }
        let served = ServedSandbox::new(self.network.clone(), origins, self.refusals.clone())?;

        let mut installer_runtime = runtime.clone();
        installer_runtime.readable.extend(installation.local_packages);
        let home = self.folders.create("installer-home")?;
        let protected = &self.access.protected;
        let (program, mut confinement) =
            confine(installation.installer, installer_runtime, &home, entry, &self.folders, protected)?;
        confinement.writable.push(folder.into());
        // An installer looks for projects in every folder above its own, and no grant of the server's would apply to it.
        confinement.reports_files = false;
        let keeper = keeper_in(&served, &program, Policy::Confined(confinement))?;

        let output = installer::install(&self.folders, &request, &self.name, keeper).await?;
        let server = command.server(folder, &output).map_err(|reason| {
            installer::forget(&self.folders);
            io::Error::other(reason)
        })?;
        runtime.add_script_of(&server);
        Ok((server, runtime))
    }

    async fn served(&self, origins: Vec<OriginGrant>) -> io::Result<&ServedSandbox> {
        let serve = async || ServedSandbox::new(self.network.clone(), origins, self.refusals.clone());
        self.served.get_or_try_init(serve).await
    }
}

fn keeper_in(sandbox: &ServedSandbox, program: &Program, policy: Policy) -> io::Result<Command> {
    let mut keeper = subprocess::keeper_of(program)?.ok_or(io::ErrorKind::Unsupported)?;
    sandbox.hand_to_keeper(&mut keeper, policy)?;
    Ok(keeper)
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
