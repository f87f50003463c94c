//! `serve`.

use std::io::{self, IsTerminal};
use std::{fs, thread};

use tokio::runtime::Handle;
use toolcrib_core::{CancellationToken, Transport};
use toolcrib_mcp::Stdio;

use super::arguments::Serve;
use super::{Result, shell};
use crate::config::TransportKind;
use crate::host::{Host, Setup};
use crate::watch;

pub async fn run(setup: Setup, arguments: &Serve) -> Result {
    let config = setup.read_config()?;
    let transport = match arguments.transport.unwrap_or(config.transport.kind) {
        TransportKind::Stdio => Stdio::default(),
    };
    // So that there is somewhere to drop plugins. A read-only home is no reason to stop.
    let _ = fs::create_dir_all(&setup.home.plugins);

    let options = config.gateway();
    let mut host = Host::new(setup, config, options)?;
    let gateway = host.gateway.clone();
    gateway.catalog().start(|_| true);
    let runtime = Handle::current();
    thread::Builder::new().name("watcher".into()).spawn(move || {
        let _inside = runtime.enter();
        watch::follow(|| host.reload())
    })?;
    if io::stderr().is_terminal() {
        tokio::spawn(shell::show_loading(gateway.catalog().clone()));
    }

    let served = transport.serve(gateway.clone(), cancelled_by_signals()?).await;
    gateway.catalog().close().await;
    Ok(served?)
}

fn cancelled_by_signals() -> io::Result<CancellationToken> {
    let stop = CancellationToken::new();
    #[cfg(unix)]
    for kind in [tokio::signal::unix::SignalKind::terminate(), tokio::signal::unix::SignalKind::interrupt()] {
        let (mut signal, stop) = (tokio::signal::unix::signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
    #[cfg(not(unix))]
    {
        let stop = stop.clone();
        tokio::spawn(async move { tokio::signal::ctrl_c().await.map(|()| stop.cancel()) });
    }
    Ok(stop)
}
