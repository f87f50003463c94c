//! Acting on what a sandbox reports: serving the connections to its proxy, and recording its refusals.

use std::io;
use std::process::Command;
use std::sync::Arc;

use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use toolcrib_confine::{Policy, Report, Sandbox};
use toolcrib_egress::{OriginGrant, Proxy};
use toolcrib_mcp::Program;

use super::refusals::RefusalLog;
use super::server::SandboxedServer;
use crate::subprocess;

/// How many connections to the proxy one server may have. A further one is closed.
const MAX_PROXY_CONNECTIONS: usize = 256;

/// A sandbox whose reports are being served. Dropping it closes all its connections.
pub(super) struct ServedSandbox {
    sandbox: Arc<Sandbox>,
    _serving: AbortOnDropHandle<()>,
}

impl ServedSandbox {
    /// `origins` are those that the sandbox's proxy reaches.
    pub fn new(server: &SandboxedServer, origins: Vec<OriginGrant>) -> io::Result<Self> {
        let sandbox = Arc::new(Sandbox::new()?);
        let refusals = server.refusals.clone();
        let proxy = Proxy::new(server.network.clone(), origins, move |error| refusals.add_request(error));
        let serving = tokio::spawn(serve(sandbox.clone(), Arc::new(proxy), server.refusals.clone()));
        Ok(Self { sandbox, _serving: AbortOnDropHandle::new(serving) })
    }

    /// The command that starts a keeper for `program`, which enforces `policy` and reports here.
    pub fn keeper_of(&self, program: &Program, policy: Policy) -> io::Result<Command> {
        let mut keeper = subprocess::keeper_of(program)?.ok_or(io::ErrorKind::Unsupported)?;
        self.sandbox.hand_to_keeper(&mut keeper, policy)?;
        Ok(keeper)
    }
}

async fn serve(sandbox: Arc<Sandbox>, proxy: Arc<Proxy>, refusals: Arc<RefusalLog>) {
    let mut connections = JoinSet::new();
    while let Ok(report) = sandbox.next_report().await {
        while connections.try_join_next().is_some() {}
        match report {
            Report::Refused(refusal) => refusals.add(&refusal),
            Report::ProxyConnection(connection) if connections.len() < MAX_PROXY_CONNECTIONS => {
                connections.spawn(serve_connection(proxy.clone(), connection));
            }
            Report::ProxyConnection(_) => {}
        }
    }
}

async fn serve_connection(proxy: Arc<Proxy>, connection: std::net::TcpStream) -> io::Result<()> {
    connection.set_nonblocking(true)?;
    proxy.serve(tokio::net::TcpStream::from_std(connection)?).await;
    Ok(())
}
