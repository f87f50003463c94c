//! Providing what a confined server needs in order to run: its runtime, and for `npx` and `uvx` its packages.

use std::io;
use std::path::{Path, PathBuf};

use toolcrib_confine::{Copying, Installation, Invocation, PackageCommand, Policy, Runtime};
use toolcrib_egress::OriginGrant;
use toolcrib_mcp::Program;

use super::confined::{confine, invocation_of};
use super::installer::{self, InstallLock};
use super::reports::ServedSandbox;
use super::server::SandboxedServer;
use crate::config::ServerAllow;

/// A server that is ready to start.
pub(super) struct Provided {
    pub invocation: Invocation,
    pub runtime: Runtime,
    pub packages: Option<PackageFolder>,
}

pub(super) enum PackageFolder {
    /// The installer's folder, which the server may only read.
    Installed(PathBuf),
    /// The server's own copy, which it may change.
    Copy(PathBuf),
}

/// Provides for one server. Each helper that this starts has a sandbox of its own.
pub(super) struct Provider<'a> {
    pub server: &'a SandboxedServer,
    pub entry: &'a Program,
    pub allow: &'a ServerAllow,
}

impl Provider<'_> {
    pub async fn provide(&self) -> io::Result<Provided> {
        let mut invocation = invocation_of(self.entry)?;
        if let Some(command) = PackageCommand::parse(&invocation).map_err(io::Error::other)? {
            match command.already_installed() {
                Some(installed) => invocation = installed,
                None => return self.provide_packages(command).await,
            }
        }
        let runtime = Runtime::of(&mut invocation).await.map_err(io::Error::other)?;
        Ok(Provided { invocation, runtime, packages: None })
    }

    async fn provide_packages(&self, mut command: PackageCommand) -> io::Result<Provided> {
        let folders = &self.server.folders;
        let installed = folders.create(installer::PACKAGES)?;
        let (mut runtime, installation) = command.installation(&installed).await.map_err(io::Error::other)?;

        let lock = InstallLock::acquire(folders).await?;
        let output = self.install(&lock, installation, &runtime, &installed).await?;
        let copy = folders.create("own-packages")?;
        let (invocation, packages) = match command.copying(&installed, &copy) {
            Some(copying) => {
                self.copy(&lock, copying, &runtime, &installed, &copy).await?;
                (command.server(&copy, &output), PackageFolder::Copy(copy))
            }
            None => (command.server(&installed, &output), PackageFolder::Installed(installed)),
        };
        let invocation = match invocation {
            Ok(invocation) => invocation,
            Err(reason) => {
                lock.forget_installation();
                return Err(io::Error::other(reason));
            }
        };
        runtime.add_script_of(&invocation);
        Ok(Provided { invocation, runtime, packages: Some(packages) })
    }

    /// Gives what the installer has printed.
    async fn install(
        &self,
        lock: &InstallLock<'_>,
        installation: Installation,
        runtime: &Runtime,
        folder: &Path,
    ) -> io::Result<String> {
        let request = serde_json::json!([installation.installer.args, installation.origins, runtime.programs]);
        // The operator has named the indexes, so they may be on a private network.
        let mut origins = self.allow.origins();
        for mut index in installation.origins.iter().filter_map(|origin| origin.parse::<OriginGrant>().ok()) {
            index.private = true;
            origins.push(index);
        }
        let sandbox = ServedSandbox::new(self.server, origins)?;

        let mut runtime = runtime.clone();
        runtime.readable.extend(installation.local_packages);
        let (program, mut confinement) =
            confine(self.server, self.entry, installation.installer, runtime, "installer-home")?;
        confinement.writable.push(folder.into());
        // An installer looks for projects in every folder above its own, and no grant of the server's would apply to it.
        confinement.reports_files = false;
        let keeper = sandbox.keeper_of(&program, Policy::Confined(confinement))?;
        lock.install(&request.to_string(), &self.server.name, keeper).await
    }

    async fn copy(
        &self,
        lock: &InstallLock<'_>,
        copying: Copying,
        runtime: &Runtime,
        from: &Path,
        to: &Path,
    ) -> io::Result<()> {
        let sandbox = ServedSandbox::new(self.server, Vec::new())?;
        // The server can steer the copier through links, so the copier gets the server's home and not the installer's.
        let (program, mut confinement) = confine(self.server, self.entry, copying.copier, runtime.clone(), "home")?;
        confinement.readable.push(from.into());
        confinement.writable.push(to.into());
        confinement.reports_files = false;
        lock.copy(&copying.edition, sandbox.keeper_of(&program, Policy::Confined(confinement))?).await
    }
}
