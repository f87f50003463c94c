//! `serve`.

use std::io::{self, IsTerminal};
use std::path;

use toolcrib_core::{CancellationToken, Pattern, Transport};
use toolcrib_gateway::{GatewayOptions, META_TOOLS};
use toolcrib_mcp::{Flavor, Http, HttpOptions, Stdio};

use super::arguments::ServeArgs;
use super::console_token::{self, LogReader};
use super::failure::Result;
use super::progress::{show_loading, start_download_bar};
use super::runtime::{block_on, block_on_all_cores, cancel_on_signal};
use crate::config::{Config, ConfigError, TransportKind, check_toolset};
use crate::host::Additions;
use crate::server::{HttpUse, Server};
use crate::services::origin_of;
use crate::setup::Setup;

/// The port that asks the system for a free one.
const ANY_FREE_PORT: u16 = 0;

pub fn run(setup: Setup, args: &ServeArgs) -> Result {
    let mut config = setup.read_config()?;
    config.console.enabled |= args.console;
    if let Some(name) = &args.toolset {
        check_toolset(&config.policy()?, name).map_err(|error| error.about("--toolset"))?;
    }
    match args.transport.unwrap_or(config.transport.kind) {
        TransportKind::Stdio => serve_stdio(setup, config, args),
        TransportKind::Sse => serve_http(setup, config, args, Flavor::Sse),
        TransportKind::Streamable => serve_http(setup, config, args, Flavor::Streamable),
    }
}

fn serve_stdio(setup: Setup, config: Config, args: &ServeArgs) -> Result {
    if has_flags_only_for_http(&config, args) {
        tracing::warn!("serving on stdio, where the flags for HTTP mean nothing; add `-t streamable` for HTTP");
    }
    block_on(async {
        let console = if config.console.enabled { Some(Http::bind(console_options(&config, args))?) } else { None };
        let transport = Stdio::new(args.toolset.clone());
        serve(setup, config, args, &transport, console).await
    })
}

fn has_flags_only_for_http(config: &Config, args: &ServeArgs) -> bool {
    // Beside stdio, the port is the console's.
    let has_unused_port = args.port.is_some() && !config.console.enabled;
    has_unused_port
        || args.host.is_some()
        || args.path.is_some()
        || args.stateless
        || args.json_response
        || args.tls
        || args.tls_cert.is_some()
        || args.tls_key.is_some()
}

/// The options of the listener that serves only the console, beside stdio.
fn console_options(config: &Config, args: &ServeArgs) -> HttpOptions {
    let mut options = HttpOptions::default();
    // Each client starts a server of its own, so unless a port is asked for, the server takes a free one.
    options.port = args.port.or(config.transport.port()).unwrap_or(ANY_FREE_PORT);
    options.is_console_only = true;
    options.allows_anonymous = args.allow_anonymous;
    options
}

fn serve_http(mut setup: Setup, config: Config, args: &ServeArgs, flavor: Flavor) -> Result {
    let options = http_options(&setup, config.clone(), args, flavor)?;
    refuse_open_access(&config, &options)?;
    setup.tls_key = options.tls.as_ref().map(|tls| tls.key.clone());
    block_on_all_cores(async {
        let transport = Http::bind(options)?;
        serve(setup, config, args, &transport, None).await
    })
}

/// What the config says about HTTP, with the flags laid over it.
fn http_options(setup: &Setup, mut config: Config, args: &ServeArgs, flavor: Flavor) -> Result<HttpOptions> {
    let cert = args.tls_cert.as_ref().map(path::absolute).transpose()?;
    let key = args.tls_key.as_ref().map(path::absolute).transpose()?;
    // Whoever names a certificate does not mean plain HTTP.
    if args.tls || cert.is_some() || key.is_some() {
        config.transport.enable_tls(cert.as_deref(), key.as_deref());
    }
    let mut options = config.http(setup.config_file())?;
    options.flavor = flavor;
    options.host = args.host.clone().unwrap_or(options.host);
    options.port = args.port.unwrap_or(options.port);
    options.path = args.path.clone().unwrap_or(options.path);
    options.toolset.clone_from(&args.toolset);
    options.stateless |= args.stateless;
    options.json_response |= args.json_response;
    options.allows_anonymous = args.allow_anonymous;
    options.check().map_err(|reason| ConfigError::new(reason.to_string()))?;
    Ok(options)
}

/// Refuses to serve other machines with no sign-in, unless the operator has asked for just that.
fn refuse_open_access(config: &Config, options: &HttpOptions) -> Result {
    if options.is_loopback() || options.allows_anonymous || config.auth.is_on() {
        return Ok(());
    }
    let message = format!("anyone who can reach {} could use every tool, with no sign-in", options.host);
    let hint =
        "listen on 127.0.0.1, set `auth` in the config, or add --allow-anonymous if something else guards the port";
    Err(ConfigError::new(message).hint(hint).into())
}

/// Serves clients on `transport`. `console` is a listener for the console alone, where the transport is not HTTP.
async fn serve(
    setup: Setup,
    mut config: Config,
    args: &ServeArgs,
    transport: &dyn Transport,
    console: Option<Http>,
) -> Result {
    warn_of_likely_mistakes(&config, args);
    let is_http = transport.info().url.is_some();
    let url = match &console {
        Some(console) => console.info().url,
        None => transport.info().url,
    };
    // The file with the console's token, if there is one, lasts as long as the server.
    let _token_file = match &url {
        Some(url) if config.console.enabled => {
            let log_reader = if is_http { LogReader::Operator } else { LogReader::Client };
            console_token::announce(origin_of(url), &mut config, log_reader, &setup.home.state)?
        }
        _ => None,
    };

    let additions = Additions { download_progress: Some(start_download_bar), ..Additions::default() };
    let http_use = if is_http { HttpUse::Possible } else { HttpUse::Never };
    let server = Server::start(setup, config, gateway_options(args), additions, http_use)?;
    if io::stderr().is_terminal() {
        tokio::spawn(show_loading(server.catalog().clone()));
    }
    let stop = cancel_on_signal()?;
    if let Some(url) = url {
        tracing::info!(target: "address", "listening on {url}");
    }
    let served = run_transports(&server, transport, console.as_ref(), &stop).await;
    server.close().await;
    Ok(served?)
}

/// Runs until `stop` fires or the clients' transport ends, which ends the console too.
async fn run_transports(
    server: &Server,
    transport: &dyn Transport,
    console: Option<&Http>,
    stop: &CancellationToken,
) -> io::Result<()> {
    let serve_clients = async {
        let _stop_console_on_drop = stop.clone().drop_guard();
        server.run(transport, stop.clone()).await
    };
    let serve_console = async {
        if let Some(console) = console {
            let _ = server.run(console, stop.clone()).await;
        }
    };
    let (served, ()) = tokio::join!(serve_clients, serve_console);
    served
}

fn gateway_options(args: &ServeArgs) -> GatewayOptions {
    let mut options = GatewayOptions::default();
    options.direct.extend(args.direct.iter().map(|pattern| Pattern::new(pattern)));
    if args.no_meta_tools {
        options.disabled.extend(META_TOOLS.map(String::from));
    }
    options
}

fn warn_of_likely_mistakes(config: &Config, args: &ServeArgs) {
    let configured = config.gateway_options(GatewayOptions::default());
    let mut direct_patterns: Vec<_> = configured.direct.iter().map(Pattern::to_string).collect();
    direct_patterns.extend(args.direct.iter().cloned());
    let has_no_meta_tools = args.no_meta_tools || configured.disabled.len() == META_TOOLS.len();
    if direct_patterns.is_empty() && has_no_meta_tools {
        tracing::warn!(
            "clients will see no tools, since there are no meta-tools; name some with --direct or `expose.direct`"
        );
    }
    for pattern in &direct_patterns {
        if !pattern.contains([':', '*']) {
            tracing::warn!("the direct pattern `{pattern}` fits no tool ID; did you mean `{pattern}:*`?");
        }
    }
}
