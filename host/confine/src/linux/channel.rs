//! The way from toolcrib to a keeper, which is a variable, and the way back, which is a socket.

use std::collections::HashMap;
use std::io;
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::process::Command;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::io::Interest;

use super::system::{receive_with_descriptor, send_with_descriptor};
use crate::policy::Policy;
use crate::report::{Refusal, Report};

/// The variable in which a keeper finds its [`Orders`].
const ORDERS_VARIABLE: &str = "TOOLCRIB_SANDBOX";
/// The most bytes in a report. That is enough for the longest path with some of its characters escaped.
const MAX_REPORT_BYTES: usize = 8 << 10;
/// How many different refusals a keeper reports in one period. A server that walks the whole disk must not flood toolcrib.
const MAX_REFUSALS: usize = 100;
const REPORTING_PERIOD: Duration = Duration::from_mins(1);
/// How long a keeper waits for toolcrib to take a report.
const SEND_TIMEOUT: Duration = Duration::from_secs(2);

/// What a keeper is to do.
#[derive(Serialize, Deserialize)]
pub(super) struct Orders {
    pub policy: Policy,
    pub report_to: ReportAddress,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ReportAddress {
    /// The name of an abstract socket.
    socket_name: String,
    /// Any process can send to an abstract socket, so a message counts only if it has this token.
    token: String,
}

#[derive(Serialize, Deserialize)]
struct Message {
    token: String,
    /// A message without a refusal brings a connection for the proxy.
    refusal: Option<Refusal>,
}

impl Orders {
    /// The orders that this keeper was started with, if there are any.
    pub fn from_environment() -> io::Result<Option<Self>> {
        match std::env::var_os(ORDERS_VARIABLE) {
            Some(json) => Ok(Some(serde_json::from_slice(json.as_encoded_bytes())?)),
            None => Ok(None),
        }
    }
}

/// toolcrib's end of a sandbox. It serves any number of keepers.
pub struct Sandbox {
    socket: tokio::net::UnixDatagram,
    address: ReportAddress,
}

impl Sandbox {
    /// Opens the socket for reports. This has to be called within a Tokio runtime.
    pub fn new() -> io::Result<Self> {
        let address = ReportAddress { socket_name: format!("toolcrib-{}", random_text()?), token: random_text()? };
        let socket = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&address.socket_name)?)?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket: tokio::net::UnixDatagram::from_std(socket)?, address })
    }

    /// Has the keeper that `keeper` starts enforce `policy`, and send its reports here.
    pub fn hand_to_keeper(&self, keeper: &mut Command, policy: Policy) -> io::Result<()> {
        let orders = Orders { policy, report_to: self.address.clone() };
        keeper.env(ORDERS_VARIABLE, serde_json::to_string(&orders)?);
        Ok(())
    }

    /// Waits for the next report.
    pub async fn next_report(&self) -> io::Result<Report> {
        let mut buffer = vec![0; MAX_REPORT_BYTES];
        loop {
            let receive = || receive_with_descriptor(self.socket.as_fd(), &mut buffer);
            let (length, descriptor) = self.socket.async_io(Interest::READABLE, receive).await?;
            let Ok(message) = serde_json::from_slice::<Message>(&buffer[..length]) else {
                continue;
            };
            if message.token != self.address.token {
                continue;
            }
            if let Some(refusal) = message.refusal {
                return Ok(Report::Refused(refusal));
            }
            if let Some(connection) = descriptor {
                return Ok(Report::ProxyConnection(connection.into()));
            }
        }
    }
}

/// A keeper's way to send reports.
pub(super) struct Reporter {
    socket: UnixDatagram,
    token: String,
    /// The refusals that have lately been reported, and when.
    reported: Mutex<HashMap<Refusal, Instant>>,
}

impl Reporter {
    pub fn connect(address: ReportAddress) -> io::Result<Self> {
        let socket = UnixDatagram::unbound()?;
        socket.connect_addr(&SocketAddr::from_abstract_name(&address.socket_name)?)?;
        socket.set_write_timeout(Some(SEND_TIMEOUT))?;
        Ok(Self { socket, token: address.token, reported: Mutex::default() })
    }

    /// Reports `refusal`, unless it has lately been reported. The refusal holds even if the report is lost.
    pub fn refused(&self, refusal: Refusal) {
        let mut reported = self.reported.lock();
        reported.retain(|_, time| time.elapsed() < REPORTING_PERIOD);
        if reported.len() < MAX_REFUSALS && !reported.contains_key(&refusal) {
            reported.insert(refusal.clone(), Instant::now());
            let _ = self.send(Some(refusal), None);
        }
    }

    pub fn hand_to_proxy(&self, connection: &TcpStream) -> io::Result<()> {
        self.send(None, Some(connection.as_fd()))
    }

    fn send(&self, refusal: Option<Refusal>, descriptor: Option<BorrowedFd<'_>>) -> io::Result<()> {
        let message = serde_json::to_vec(&Message { token: self.token.clone(), refusal })?;
        send_with_descriptor(self.socket.as_fd(), &message, descriptor)
    }
}

fn random_text() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}
