//! What a sandbox tells toolcrib while its server runs.

use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A message from a sandbox.
#[derive(Debug)]
pub enum Report {
    /// The server has been refused something.
    Refused(Refusal),
    /// The server has connected to [`PROXY_ADDRESS`](crate::PROXY_ADDRESS). This is the proxy's end of the connection.
    ProxyConnection(TcpStream),
}

/// Something that a server has tried and may not do.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Refusal {
    /// Reading or running a file, or listing a folder.
    Read(PathBuf),
    /// Making, changing or removing a file or a folder.
    Write(PathBuf),
    /// Running a program that a guard cannot allow until the server starts again, because its folder is new.
    RunNewProgram(PathBuf),
    /// Connecting to a Unix socket.
    UnixSocket(PathBuf),
    /// Connecting to a TCP address.
    Tcp(SocketAddr),
}
