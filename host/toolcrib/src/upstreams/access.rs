//! Checks what an upstream's entry grants it, and works out what its sandbox protects.

use std::path::{Path, PathBuf};

use toolcrib_confine::Protected;

use crate::config::{ConfigError, ServerAllow, SocketAddress, SocketRule};
use crate::protected::{Grantee, Guard, ResolvedPath};

/// The names of sockets whose services run any program for whoever connects.
const HOST_SOCKETS: [(&str, &str); 6] = [
    ("docker.sock", "a Docker engine"),
    ("podman.sock", "a Podman engine"),
    ("containerd.sock", "a container engine"),
    ("bus", "the session's D-Bus"),
    ("system_bus_socket", "the system's D-Bus"),
    ("systemd/private", "systemd"),
];

/// The paths in a server's sandbox, with links resolved. When these change, the server is started again.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ServerAccess {
    pub protected: Vec<Protected>,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    pub unix_sockets: Vec<PathBuf>,
}

impl ServerAccess {
    /// Checks the folders and Unix sockets in `allow`. `program` is the server's own, and `writable` has every folder that
    /// any plugin or server may write, with links resolved.
    pub fn admit(
        &mut self,
        allow: &ServerAllow,
        program: &Path,
        guard: &Guard,
        writable: &[PathBuf],
    ) -> Result<(), ConfigError> {
        let mut folders = Vec::new();
        for rule in &allow.files {
            folders.push(guard.admit_folder(rule, Grantee::Server { program }, writable)?);
        }
        crate::protected::check_read_only_folders_are_not_writable(&folders)?;
        for folder in folders {
            if folder.write {
                self.writable.push(folder.path);
            } else {
                self.readable.push(folder.path);
            }
        }
        for rule in &allow.sockets {
            if let SocketAddress::Unix(path) = &rule.address {
                self.unix_sockets.push(admit_socket(path, rule, writable)?);
            }
        }
        Ok(())
    }
}

/// The socket need not exist, since its service may start later.
fn admit_socket(path: &Path, rule: &SocketRule, writable: &[PathBuf]) -> Result<PathBuf, ConfigError> {
    let trail = ResolvedPath::of(path);
    if trail.end.is_dir() {
        let error = ConfigError::new(format!("the granted socket {} is a folder", path.display()));
        return Err(error.hint("name the socket in it"));
    }
    let mut exposure = trail.changeable_link(writable);
    if let Some(service) = service_with_the_host(path).or(service_with_the_host(&trail.end)) {
        exposure = Some(format!("is the socket of {service}, which can run any program"));
    }
    match exposure {
        Some(exposure) if !rule.exposes_host => {
            let message = format!("the grant of {} would hand over the host: it {exposure}", path.display());
            Err(ConfigError::new(message)
                .hint("if you trust the server fully, write `{address: …, exposes_host: true}`"))
        }
        _ => Ok(trail.end),
    }
}

/// What listens at `socket`, if connecting there is as good as having no sandbox.
pub fn service_with_the_host(socket: &Path) -> Option<&'static str> {
    let (_, service) = HOST_SOCKETS.iter().find(|(name, _)| socket.ends_with(name))?;
    Some(service)
}
