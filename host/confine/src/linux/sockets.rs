//! A confined server's sockets.
//!
//! The supervisor makes each socket, and keeps a copy of it until it is connected or listens. It connects that copy itself,
//! to an address that it has read and checked. So the server cannot change the address, or the socket, after the check.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use rustix::fs::{Mode, OFlags, fstat};
use rustix::io::Errno;
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, connect, getsockname, listen, socket_with};

use super::answer::{Answer, Outcome};
use super::channel::Reporter;
use super::location::{Location, PathArgument, path_of_descriptor};
use super::process::Process;
use crate::policy::{Confinement, PROXY_ADDRESS};
use crate::report::Refusal;

/// How many sockets may be waiting to connect or listen. Beyond that, the oldest can do neither.
const MAX_UNUSED_SOCKETS: usize = 256;
/// The size of `struct sockaddr_storage`.
const MAX_ADDRESS_BYTES: usize = 128;
/// The bits of `socket`'s second argument that hold the type. The others are flags.
const SOCKET_TYPE_MASK: i32 = 0xf;
/// How long a connection to the proxy may take. It never leaves this machine.
const PROXY_TIMEOUT: Duration = Duration::from_secs(5);
/// The C library tries the name services here, and does without them. Such refusals are not reported.
const UNREPORTED_FOLDERS: [&str; 2] = ["/run/nscd", "/run/systemd"];

pub struct Sockets {
    tcp_addresses: Vec<SocketAddr>,
    unix_sockets: Vec<PathBuf>,
    /// The server may connect to the sockets that it has made in these folders.
    private_folders: Vec<PathBuf>,
    /// The sockets that have not been used yet, by their inodes, oldest first.
    unused: VecDeque<(u64, OwnedFd)>,
    reporter: Arc<Reporter>,
}

/// An address as the server has written it.
#[derive(Debug, PartialEq)]
enum Address {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

/// An address that the server may connect to.
enum Destination {
    /// The address is [`PROXY_ADDRESS`], perhaps in the form for an IPv6 socket.
    Proxy(SocketAddr),
    Tcp(SocketAddr),
    /// The file of a Unix socket.
    Unix(OwnedFd),
}

impl Sockets {
    pub fn new(confinement: &Confinement, private_folders: Vec<PathBuf>, reporter: Arc<Reporter>) -> Self {
        Self {
            tcp_addresses: confinement.tcp_addresses.clone(),
            unix_sockets: confinement.unix_sockets.clone(),
            private_folders,
            unused: VecDeque::new(),
            reporter,
        }
    }

    /// Answers `socket`.
    pub fn create(&mut self, process: &Process<'_>) -> Outcome {
        let (family, socket_type) = allowed_kind(process)?;
        let flags = SocketFlags::from_bits_truncate((process.int_argument(1) & !SOCKET_TYPE_MASK) as u32);
        let socket = socket_with(family, socket_type, flags | SocketFlags::CLOEXEC, None)?;
        if self.unused.len() == MAX_UNUSED_SOCKETS {
            self.unused.pop_front();
        }
        self.unused.push_back((fstat(&socket)?.st_ino, socket.try_clone()?));
        Ok(Answer::File { file: socket, close_on_exec: flags.contains(SocketFlags::CLOEXEC) })
    }

    /// Answers `socketpair`. The arguments that are checked are not in memory, so the server cannot change them.
    pub fn check_pair(&self, process: &Process<'_>) -> Outcome {
        allowed_kind(process)?;
        Ok(Answer::Proceed)
    }

    /// Answers `connect`.
    pub fn connect(&mut self, process: &Process<'_>) -> Outcome {
        let mut bytes = [0; MAX_ADDRESS_BYTES];
        let bytes = bytes.get_mut(..process.int_argument(2) as usize).ok_or(Errno::INVAL)?;
        process.read_argument(1, bytes)?;
        let socket = self.take_unused(process)?;
        let destination = match parse_address(bytes).ok_or(Errno::ACCESS)? {
            Address::Tcp(address) => self.admit_tcp(address)?,
            Address::Unix(path) => self.admit_unix(process, path)?,
        };
        let socket = socket.ok_or(Errno::ISCONN)?;
        process.check_still_waiting()?;

        let reporter = self.reporter.clone();
        Ok(Answer::Later(Box::new(move || {
            match destination {
                Destination::Proxy(address) => connect_to_proxy(&socket, address, &reporter)?,
                Destination::Tcp(address) => connect(&socket, &address)?,
                Destination::Unix(file) => connect(&socket, &SocketAddrUnix::new(path_of_descriptor(file.as_fd()))?)?,
            }
            Ok(Answer::Done)
        })))
    }

    /// Answers `listen`. Only a Unix socket with a path may listen, and Landlock has judged where that path is.
    pub fn listen(&mut self, process: &Process<'_>) -> Outcome {
        let socket = self.take_unused(process)?.ok_or(Errno::INVAL)?;
        let address = SocketAddrUnix::try_from(getsockname(&socket)?);
        if !address.is_ok_and(|address| address.path().is_some()) {
            return Err(Errno::ACCESS.into());
        }
        listen(&socket, process.int_argument(1))?;
        Ok(Answer::Done)
    }

    /// The supervisor's copy of the socket that is the call's first argument, unless that socket has been used.
    fn take_unused(&mut self, process: &Process<'_>) -> io::Result<Option<OwnedFd>> {
        let link = process.proc_path(&format!("fd/{}", process.int_argument(0)));
        let inode = fs::metadata(link).map_err(|_| Errno::BADF)?.ino();
        let Some(index) = self.unused.iter().position(|(unused_inode, _)| *unused_inode == inode) else {
            return Ok(None);
        };
        Ok(self.unused.remove(index).map(|(_, socket)| socket))
    }

    fn admit_tcp(&self, address: SocketAddr) -> io::Result<Destination> {
        let plain_address = SocketAddr::new(address.ip().to_canonical(), address.port());
        if plain_address == PROXY_ADDRESS {
            return Ok(Destination::Proxy(address));
        }
        if self.tcp_addresses.contains(&plain_address) {
            return Ok(Destination::Tcp(address));
        }
        self.reporter.refused(Refusal::Tcp(plain_address));
        Err(Errno::ACCESS.into())
    }

    fn admit_unix(&self, process: &Process<'_>, path: PathBuf) -> io::Result<Destination> {
        let location = Location::find(process, &PathArgument { start: libc::AT_FDCWD, path, follows_link: true })?;
        let file = location.open(OFlags::PATH, Mode::empty())?;
        let is_own = self.private_folders.iter().any(|folder| location.path.starts_with(folder));
        if is_own || self.unix_sockets.contains(&location.path) {
            location.verify()?;
            return Ok(Destination::Unix(file));
        }
        if !UNREPORTED_FOLDERS.iter().any(|folder| location.path.starts_with(folder)) {
            self.reporter.refused(Refusal::UnixSocket(location.path));
        }
        Err(Errno::ACCESS.into())
    }
}

/// Only sockets that have to connect are allowed. One for datagrams could send to any address without a `connect`.
fn allowed_kind(process: &Process<'_>) -> io::Result<(AddressFamily, SocketType)> {
    let family = process.int_argument(0);
    let socket_type = process.int_argument(1) & SOCKET_TYPE_MASK;
    let protocol = process.int_argument(2);
    match (family, socket_type, protocol) {
        (libc::AF_INET, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => Ok((AddressFamily::INET, SocketType::STREAM)),
        (libc::AF_INET6, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => Ok((AddressFamily::INET6, SocketType::STREAM)),
        (libc::AF_UNIX, libc::SOCK_STREAM, _) => Ok((AddressFamily::UNIX, SocketType::STREAM)),
        (libc::AF_UNIX, libc::SOCK_SEQPACKET, _) => Ok((AddressFamily::UNIX, SocketType::SEQPACKET)),
        _ => Err(Errno::ACCESS.into()),
    }
}

/// Reads a `sockaddr_in`, a `sockaddr_in6`, or a `sockaddr_un` that has a path. An abstract socket has none.
fn parse_address(bytes: &[u8]) -> Option<Address> {
    let (family, rest) = bytes.split_first_chunk()?;
    let family = i32::from(u16::from_ne_bytes(*family));
    if family == libc::AF_UNIX {
        let path = rest.split(|&byte| byte == 0).next()?;
        return if path.is_empty() { None } else { Some(Address::Unix(OsStr::from_bytes(path).into())) };
    }
    let (port, rest) = rest.split_first_chunk()?;
    let ip = match family {
        libc::AF_INET => Ipv4Addr::from(*rest.first_chunk::<4>()?).into(),
        libc::AF_INET6 => {
            let (_flow_label, rest) = rest.split_first_chunk::<4>()?;
            Ipv6Addr::from(*rest.first_chunk::<16>()?).into()
        }
        _ => return None,
    };
    Some(Address::Tcp(SocketAddr::new(ip, u16::from_be_bytes(*port))))
}

/// Connects `socket` to a listener that exists only for this connection, and hands the other end to toolcrib.
fn connect_to_proxy(socket: &OwnedFd, requested: SocketAddr, reporter: &Reporter) -> io::Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    set_socket_timeout(&listener, Timeout::Recv, Some(PROXY_TIMEOUT))?;
    let mut address = listener.local_addr()?;
    if requested.is_ipv6() {
        address.set_ip(Ipv4Addr::LOCALHOST.to_ipv6_mapped().into());
    }
    match connect(socket, &address) {
        Ok(()) | Err(Errno::INPROGRESS) => {}
        Err(errno) => return Err(errno.into()),
    }
    let own_port = SocketAddr::try_from(getsockname(socket)?)?.port();
    let (connection, peer) = listener.accept()?;
    // Another process may have been quicker.
    if peer != SocketAddr::from((Ipv4Addr::LOCALHOST, own_port)) {
        return Err(Errno::CONNREFUSED.into());
    }
    reporter.hand_to_proxy(&connection)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_address_is_read_whole_or_not_at_all(ip: [u8; 16], port: u16, length in 0..28_usize) {
            let family = (libc::AF_INET6 as u16).to_ne_bytes();
            let bytes = [&family[..], &port.to_be_bytes(), &[0; 4], &ip, &[0; 4]].concat();
            let expected = if length >= 24 { Some(Address::Tcp((ip, port).into())) } else { None };
            prop_assert_eq!(parse_address(&bytes[..length]), expected);
        }
    }
}
