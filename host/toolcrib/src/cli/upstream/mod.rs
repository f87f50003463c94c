//! `upstream list`, `allow`, `login`, `logout` and `trust`.

mod allow;

mod list;
mod login;
mod lookup;
mod trust;

use super::arguments::UpstreamCommand;
use super::failure::Result;
use super::local_gateway::LocalGateway;

pub async fn run(gateway: &LocalGateway, command: &UpstreamCommand) -> Result {
    let upstreams = &gateway.host.upstreams;
    match command {
        UpstreamCommand::List { name, format } => list::run(gateway, name.as_deref(), *format).await,
        UpstreamCommand::Allow { name, grants } => allow::run(&gateway.host, name, grants),
        UpstreamCommand::Login { name, no_browser } => login::log_in(upstreams, name, *no_browser).await,
        UpstreamCommand::Logout { name } => login::log_out(upstreams, name).await,
        UpstreamCommand::Trust { name, yes } => trust::run(upstreams, name, *yes).await,
    }
}
