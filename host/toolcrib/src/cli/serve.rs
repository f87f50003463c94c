//! `serve`.

use std::io::{self, IsTerminal};
use std::{fs, path, thread};

use tokio::runtime::{Builder, Handle};
use toolcrib_core::{Pattern, Transport};
use toolcrib_gateway::META_TOOLS;
use toolcrib_mcp::{Flavor, Http, HttpOptions, Stdio};

use super::arguments::Serve;
use super::{Result, block_on, cancelled_by_signals, shell};
use crate::config::{Config, ConfigError, TransportKind, check_toolset};
use crate::host::{Host, Setup};
use crate::watch;

pub fn run(setup: Setup, arguments: &Serve) -> Result {
    let config = setup.read_config()?;
    if let Some(name) = &arguments.toolset {
        check_toolset(&config.policy()?, name).map_err(|error| error.about("--toolset"))?;
    }
    match arguments.transport.unwrap_or(config.transport.kind) {
        TransportKind::Stdio => {
            let Serve { host, port, path, stateless, json_response, tls, tls_cert, .. } = arguments;
            if [host.is_some(), port.is_some(), path.is_some(), *stateless, *json_response, *tls, tls_cert.is_some()]
                .contains(&true)
            {
                tracing::warn!("serving on stdio, where the flags for HTTP mean nothing; add `-t streamable` for HTTP");
            }
            block_on(
                Builder::new_current_thread(),
                serve(setup, config, arguments, &Stdio::new(arguments.toolset.clone())),
            )
        }
        kind => {
            let options = http_options(&setup, config.clone(), arguments, kind)?;
            block_on(Builder::new_multi_thread(), async {
                serve(setup, config, arguments, &Http::bind(options)?).await
            })
        }
    }
}

fn http_options(setup: &Setup, mut config: Config, arguments: &Serve, kind: TransportKind) -> Result<HttpOptions> {
    let [cert, key] =
        [&arguments.tls_cert, &arguments.tls_key].map(|file| file.as_ref().map(path::absolute).transpose());
    let (cert, key) = (cert?, key?);
    // Whoever names a certificate does not mean plain HTTP.
    if arguments.tls || cert.is_some() || key.is_some() {
        config.transport.enable_tls(cert.as_deref(), key.as_deref());
    }
    let mut options = config.http(setup.config_file())?;
    options.flavor = if kind == TransportKind::Sse { Flavor::Sse } else { Flavor::Streamable };
    options.host = arguments.host.clone().unwrap_or(options.host);
    options.port = arguments.port.unwrap_or(options.port);
    options.path = arguments.path.clone().unwrap_or(options.path);
    options.toolset.clone_from(&arguments.toolset);
    options.stateless |= arguments.stateless;
    options.json_response |= arguments.json_response;
    options.check().map_err(|why| ConfigError::new(why.to_string()))?;
    if !options.is_loopback() && !arguments.allow_anonymous {
        let error =
            ConfigError::new(format!("anyone who can reach {} could use every tool, with no sign-in", options.host));
        return Err(error
            .hint("listen on 127.0.0.1, or add --allow-anonymous if something else guards the port")
            .into());
    }
    Ok(options)
}

async fn serve(setup: Setup, config: Config, arguments: &Serve, transport: &dyn Transport) -> Result {
    // So that there is somewhere to drop plugins. A read-only home is no reason to stop.
    let _ = fs::create_dir_all(&setup.home.plugins);
    let mut options = config.gateway();
    options.direct.extend(arguments.direct.iter().map(|pattern| Pattern::new(pattern)));
    options.disabled.extend(META_TOOLS.into_iter().filter(|_| arguments.no_meta_tools).map(String::from));
    if options.direct.is_empty() && options.disabled.len() == META_TOOLS.len() {
        tracing::warn!(
            "clients will see no tools, since there are no meta-tools; name some with --direct or `expose.direct`"
        );
    }
    for pattern in options.direct.iter().filter(|it| !it.has_colon() && !it.to_string().contains('*')) {
        tracing::warn!("the direct pattern `{pattern}` fits no tool ID; did you mean `{pattern}:*`?");
    }

    let runs_scripts = !options.disabled.contains("execute_code");
    let mut host = Host::new(setup, config, options)?;
    if runs_scripts {
        host.scripts.start();
    }
    let (gateway, upstreams, runtime) = (host.gateway.clone(), host.upstreams.manager.clone(), Handle::current());
    host.start();
    thread::Builder::new().name("watcher".into()).spawn(move || {
        let _inside = runtime.enter();
        watch::follow(|| host.reload())
    })?;
    if io::stderr().is_terminal() {
        tokio::spawn(shell::show_loading(gateway.catalog().clone()));
    }

    let stop = cancelled_by_signals()?;
    transport.info().url.inspect(|url| tracing::info!(target: "address", "listening on {url}"));
    let served = transport.serve(gateway.clone(), stop).await;
    tokio::join!(gateway.catalog().close(), gateway.executors().close(), upstreams.disconnect());
    Ok(served?)
}
