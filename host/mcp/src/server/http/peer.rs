//! Who is at the other end of a connection.

use std::io;
use std::net::SocketAddr;

use tokio::net::TcpStream;

/// What is known of a connection's other end. The listener puts it in the extensions of each request.
#[derive(Debug, Clone)]
pub(super) struct PeerInfo {
    pub address: Option<SocketAddr>,
    /// Why the peer is not served, if the server serves only its own user and the peer is not known to be that user.
    pub refusal: Option<String>,
}

impl PeerInfo {
    /// Describes a peer of a server that serves whoever can connect or sign in.
    pub fn new(stream: &TcpStream) -> Self {
        Self { address: stream.peer_addr().ok(), refusal: None }
    }

    /// Describes a peer of a server that serves only processes of its own user.
    pub fn requiring_same_user(stream: &TcpStream) -> Self {
        let advice = "set `auth` in its config to let others sign in, or start it with --allow-anonymous";
        let refusal = match is_same_user(stream) {
            Ok(true) => None,
            Ok(false) => Some(format!("this server serves only the user that runs it; {advice}")),
            Err(cause) => Some(format!("this server cannot tell which user is calling ({cause}); {advice}")),
        };
        Self { address: stream.peer_addr().ok(), refusal }
    }
}

/// Whether the process at the other end of `stream` runs as the same user as this one.
#[cfg(target_os = "linux")]
fn is_same_user(stream: &TcpStream) -> io::Result<bool> {
    let owner = sock_diag::owner(stream.peer_addr()?, stream.local_addr()?)?;
    Ok(owner == Some(rustix::process::geteuid().as_raw()))
}

#[cfg(not(target_os = "linux"))]
fn is_same_user(_: &TcpStream) -> io::Result<bool> {
    Err(io::Error::other("only Linux says that"))
}

/// Asks the kernel about one TCP socket, as `ss` does. The messages are those of `linux/inet_diag.h`. Unlike reading
/// `/proc/net/tcp`, this takes the same time however many connections there are.
#[cfg(target_os = "linux")]
mod sock_diag {
    use std::io;
    use std::net::{IpAddr, SocketAddr};

    use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    const NLM_F_REQUEST: u16 = 1;
    const IPPROTO_TCP: u8 = 6;
    const TCP_LISTEN: u8 = 10;

    /// The size of a `nlmsghdr` with an `inet_diag_req_v2` after it.
    const REQUEST_SIZE: u32 = 72;
    /// The answer fits in this many bytes.
    const ANSWER_BUFFER_SIZE: usize = 512;
    /// Where the answer has `nlmsg_type`.
    const TYPE_OFFSET: usize = 4;
    /// Where the answer has the `idiag_state` of its `inet_diag_msg`.
    const STATE_OFFSET: usize = 17;
    /// Where the answer has the `idiag_uid` of its `inet_diag_msg`.
    const UID_OFFSET: usize = 80;
    /// Where the answer has the `idiag_inode` of its `inet_diag_msg`.
    const INODE_OFFSET: usize = 84;

    /// The user whose socket is bound to `from` and connected to `to`, if a process of this machine still has it open.
    pub fn owner(from: SocketAddr, to: SocketAddr) -> io::Result<Option<u32>> {
        let kernel = rustix::net::socket_with(
            AddressFamily::NETLINK,
            SocketType::DGRAM,
            SocketFlags::CLOEXEC,
            Some(netlink::SOCK_DIAG),
        )?;
        rustix::net::send(&kernel, &encode_request(from, to), SendFlags::empty())?;
        // The kernel has answered by the time that `send` returns.
        let mut answer = [0; ANSWER_BUFFER_SIZE];
        rustix::net::recv(&kernel, &mut answer, RecvFlags::DONTWAIT)?;

        if read_u16(&answer, TYPE_OFFSET) != SOCK_DIAG_BY_FAMILY {
            return Err(io::Error::other("the kernel knows no such socket, or has no `tcp_diag`"));
        }
        // A socket that has been closed is said to be root's, and has no inode. With no connection at all, the kernel
        // names a listener on that port.
        if read_u32(&answer, INODE_OFFSET) == 0 || answer[STATE_OFFSET] == TCP_LISTEN {
            return Ok(None);
        }
        Ok(Some(read_u32(&answer, UID_OFFSET)))
    }

    fn read_u16(bytes: &[u8], offset: usize) -> u16 {
        u16::from_ne_bytes([bytes[offset], bytes[offset + 1]])
    }

    fn read_u32(bytes: &[u8], offset: usize) -> u32 {
        u32::from_ne_bytes([bytes[offset], bytes[offset + 1], bytes[offset + 2], bytes[offset + 3]])
    }

    fn encode_request(from: SocketAddr, to: SocketAddr) -> Vec<u8> {
        let family = if from.ip().to_canonical().is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
        let mut bytes = Vec::new();
        bytes.extend(REQUEST_SIZE.to_ne_bytes());
        bytes.extend(SOCK_DIAG_BY_FAMILY.to_ne_bytes());
        bytes.extend(NLM_F_REQUEST.to_ne_bytes());
        bytes.extend([0; 8]); // The sequence number and the sender's port.
        bytes.extend([family.as_raw() as u8, IPPROTO_TCP, 0, 0]);
        bytes.extend(u32::MAX.to_ne_bytes()); // In any state.
        bytes.extend(from.port().to_be_bytes());
        bytes.extend(to.port().to_be_bytes());
        bytes.extend(encode_address(from.ip()));
        bytes.extend(encode_address(to.ip()));
        bytes.extend([0; 4]); // On any interface.
        bytes.extend([0xff; 8]); // With any cookie.
        bytes
    }

    fn encode_address(ip: IpAddr) -> [u8; 16] {
        let mut bytes = [0; 16];
        match ip.to_canonical() {
            IpAddr::V4(ip) => bytes[..4].copy_from_slice(&ip.octets()),
            IpAddr::V6(ip) => bytes = ip.octets(),
        }
        bytes
    }
}
