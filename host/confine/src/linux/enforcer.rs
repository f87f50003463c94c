//! Starting a server inside its sandbox.

use std::fs::Permissions;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;

use rustix::fs::{Access, access};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use tempfile::TempDir;

use super::channel::{Orders, Reporter};
use super::confined_files::ConfinedFiles;
use super::guarded_files::GuardedFiles;
use super::sockets::Sockets;
use super::spare_folders::SpareFolders;
use super::supervisor::Supervisor;
use super::system::Restrictions;
use super::{file_rules, filter};
use crate::policy::{Confinement, Guard, Policy};

/// The capabilities that a guarded server of root's keeps. The others would let it read another process's memory, or
/// reach files around the guard.
const GUARDED_CAPABILITIES: [CapabilitySet; 16] = [
    CapabilitySet::AUDIT_WRITE,
    CapabilitySet::CHOWN,
    CapabilitySet::DAC_OVERRIDE,
    CapabilitySet::FOWNER,
    CapabilitySet::FSETID,
    CapabilitySet::IPC_LOCK,
    CapabilitySet::KILL,
    CapabilitySet::NET_ADMIN,
    CapabilitySet::NET_BIND_SERVICE,
    CapabilitySet::NET_RAW,
    CapabilitySet::SETFCAP,
    CapabilitySet::SETGID,
    CapabilitySet::SETPCAP,
    CapabilitySet::SETUID,
    CapabilitySet::SYS_CHROOT,
    CapabilitySet::SYS_NICE,
];

/// The keeper's end of a sandbox. Dropping it removes the sandbox's temporary folder.
#[derive(Default)]
pub struct Enforcer {
    temporary_folder: Option<TempDir>,
}

/// A sandbox that is ready for its server.
struct Prepared {
    landlock_ruleset: OwnedFd,
    filters: filter::Filters,
    supervisor: Supervisor,
}

impl Enforcer {
    /// Starts `server` under the policy that this keeper was handed, or with no sandbox if it was handed none. If any part
    /// of the policy cannot be applied, the server does not start.
    ///
    /// Call this before the keeper has any other thread, since a thread keeps the capabilities that it started with.
    pub fn spawn(&mut self, server: &mut Command) -> io::Result<Child> {
        if let Some(orders) = Orders::from_environment()? {
            let outcome = self.restrict(server, orders);
            outcome.map_err(|cause| io::Error::other(format!("its sandbox cannot be set up: {cause}")))?;
        }
        server.spawn()
    }

    fn restrict(&mut self, server: &mut Command, orders: Orders) -> io::Result<()> {
        let reporter = Arc::new(Reporter::connect(orders.report_to)?);
        let prepared = match orders.policy {
            Policy::Guarded(guard) => self.prepare_guard(guard, reporter)?,
            Policy::Confined(confinement) => self.prepare_confinement(confinement, reporter, server)?,
        };
        let (to_supervisor, from_child) = UnixStream::pair()?;
        prepared.supervisor.start(from_child.into())?;
        let restrictions = Restrictions {
            landlock_ruleset: prepared.landlock_ruleset,
            refusing_filters: prepared.filters.refusing,
            supervising_filter: prepared.filters.supervising,
            to_supervisor: to_supervisor.into(),
        };
        restrictions.apply_at_start_of(server);
        Ok(())
    }

    fn prepare_guard(&mut self, mut guard: Guard, reporter: Arc<Reporter>) -> io::Result<Prepared> {
        keep_only(CapabilitySet::from_iter(GUARDED_CAPABILITIES))?;
        // Protecting a path has a cost for the others in its folder, such as all the programs in /usr/bin.
        guard.protected.retain(|it| it.is_hidden() || could_user_change(&it.path));
        // A guard works without spare folders, so a full disk does not stop the server.
        self.temporary_folder = guard.workspace.and_then(|folder| private_folder_builder().tempdir_in(folder).ok());
        let spare_folders = match &self.temporary_folder {
            Some(folder) => SpareFolders::make_in(folder.path()),
            None => SpareFolders::default(),
        };
        let (landlock_ruleset, coverage) = file_rules::for_guard(&guard.protected, spare_folders.paths())?;
        let files = GuardedFiles::new(guard.protected, coverage, spare_folders, reporter);
        Ok(Prepared { landlock_ruleset, filters: filter::for_guard()?, supervisor: Supervisor::Guard(files) })
    }

    fn prepare_confinement(
        &mut self,
        mut confinement: Confinement,
        reporter: Arc<Reporter>,
        server: &mut Command,
    ) -> io::Result<Prepared> {
        keep_only(CapabilitySet::empty())?;
        // This is not in the server's home, whose path may be too long for a Unix socket.
        let temporary_folder =
            self.temporary_folder.insert(private_folder_builder().tempdir()?).path().canonicalize()?;
        for variable in ["TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR"] {
            server.env(variable, &temporary_folder);
        }
        let private_folders = vec![confinement.home.clone(), temporary_folder];
        confinement.writable.extend_from_slice(&private_folders);

        let landlock_ruleset = file_rules::for_confinement(&confinement)?;
        let sockets = Sockets::new(&confinement, private_folders, reporter.clone());
        let supervisor = Supervisor::Confinement(ConfinedFiles::new(confinement, reporter), sockets);
        Ok(Prepared { landlock_ruleset, filters: filter::for_confinement()?, supervisor })
    }
}

/// Whether this user may write, or owns, `path` or any folder on the way to it.
fn could_user_change(path: &Path) -> bool {
    let user = rustix::process::geteuid().as_raw();
    path.ancestors().any(|it| {
        it.symlink_metadata().is_ok_and(|metadata| metadata.uid() == user) || access(it, Access::WRITE_OK).is_ok()
    })
}

fn private_folder_builder() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("toolcrib-").permissions(Permissions::from_mode(0o700));
    builder
}

/// Drops all other capabilities, for the server and for the supervisor, which must have no more power than the server.
/// The server cannot regain them, since it runs with `no_new_privs`.
fn keep_only(kept: CapabilitySet) -> io::Result<()> {
    let mut sets = capabilities(None)?;
    sets.effective &= kept;
    sets.permitted &= kept;
    sets.inheritable &= kept;
    Ok(set_capabilities(None, sets)?)
}
