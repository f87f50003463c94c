//! `serve`.

use std::io::{self, IsTerminal};
use std::path;

use futures_util::future::OptionFuture;
use tokio::runtime::Builder;
use toolcrib_core::{Pattern, Transport};
use toolcrib_gateway::{GatewayOptions, META_TOOLS};
use toolcrib_mcp::{Flavor, Http, HttpOptions, Stdio};

use super::arguments::Serve;
use super::console_token::{self, LogReader};
use super::{Result, block_on, cancelled_by_signals, shell};
use crate::Server;
use crate::config::{Config, ConfigError, TransportKind, check_toolset};
use crate::facilities::origin_of;
use crate::setup::Setup;

pub fn run(mut setup: Setup, arguments: &Serve) -> Result {
    let mut config = setup.read_config()?;
    config.console.enabled |= arguments.console;
    if let Some(name) = &arguments.toolset {
        check_toolset(&config.policy()?, name).map_err(|error| error.about("--toolset"))?;
    }
    match arguments.transport.unwrap_or(config.transport.kind) {
        TransportKind::Stdio => {
            let Serve { host, port, path, stateless, json_response, tls, tls_cert, .. } = arguments;
            let has_port = port.is_some() && !config.console.enabled;
            if [host.is_some(), has_port, path.is_some(), *stateless, *json_response, *tls, tls_cert.is_some()]
                .contains(&true)
            {
                tracing::warn!("serving on stdio, where the flags for HTTP mean nothing; add `-t streamable` for HTTP");
            }
            block_on(Builder::new_current_thread(), async {
                // Each client starts a server of its own, so unless a port is asked for, it takes a free one.
                let mut options = HttpOptions::default();
                (options.port, options.is_console_only) = (port.or(config.transport.port()).unwrap_or(0), true);
                options.allows_anonymous = arguments.allow_anonymous;
                let console = config.console.enabled.then(|| Http::bind(options)).transpose()?;
                serve(setup, config, arguments, &Stdio::new(arguments.toolset.clone()), console).await
            })
        }
        kind => {
            let options = http_options(&setup, config.clone(), arguments, kind)?;
            setup.tls_key = options.tls.as_ref().map(|tls| tls.key.clone());
            block_on(Builder::new_multi_thread(), async {
                serve(setup, config, arguments, &Http::bind(options)?, None).await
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
    options.allows_anonymous = arguments.allow_anonymous;
    options.check().map_err(|why| ConfigError::new(why.to_string()))?;
    if !options.is_loopback() && !options.allows_anonymous && !config.auth.is_on() {
        let error =
            ConfigError::new(format!("anyone who can reach {} could use every tool, with no sign-in", options.host));
        return Err(error
            .hint("listen on 127.0.0.1, set `auth` in the config, or add --allow-anonymous if something else guards the port")
            .into());
    }
    Ok(options)
}

async fn serve(
    setup: Setup,
    mut config: Config,
    arguments: &Serve,
    transport: &dyn Transport,
    console: Option<Http>,
) -> Result {
    let mut options = GatewayOptions::default();
    options.direct.extend(arguments.direct.iter().map(|pattern| Pattern::new(pattern)));
    options.disabled.extend(META_TOOLS.into_iter().filter(|_| arguments.no_meta_tools).map(String::from));
    warn_of_slips(&config, arguments);
    let url = transport.info().url.or_else(|| console.as_ref()?.info().url);
    let reader = if transport.info().url.is_some() { LogReader::Operator } else { LogReader::Client };
    let _token_file = match &url {
        Some(url) if config.console.enabled => {
            console_token::announce(origin_of(url), &mut config, reader, &setup.home.state)?
        }
        _ => None,
    };

    let server = Server::start(setup, config, options, Default::default(), transport.info().url.is_some())?;
    if io::stderr().is_terminal() {
        tokio::spawn(shell::show_loading(server.catalog().clone()));
    }
    let stop = cancelled_by_signals()?;
    url.inspect(|url| tracing::info!(target: "address", "listening on {url}"));
    let clients = async {
        let _console_ends_too = stop.clone().drop_guard();
        server.run(transport, stop.clone()).await
    };
    let (served, _) =
        tokio::join!(clients, OptionFuture::from(console.as_ref().map(|it| server.run(it, stop.clone()))));
    server.close().await;
    Ok(served?)
}

fn warn_of_slips(config: &Config, arguments: &Serve) {
    let own = config.gateway(GatewayOptions::default());
    let direct: Vec<_> = own.direct.iter().map(Pattern::to_string).chain(arguments.direct.iter().cloned()).collect();
    if direct.is_empty() && (arguments.no_meta_tools || own.disabled.len() == META_TOOLS.len()) {
        tracing::warn!(
            "clients will see no tools, since there are no meta-tools; name some with --direct or `expose.direct`"
        );
    }
    for pattern in direct.iter().filter(|it| !it.contains([':', '*'])) {
        tracing::warn!("the direct pattern `{pattern}` fits no tool ID; did you mean `{pattern}:*`?");
    }
}
