//! The flags of `serve`. The doc comments are the text of `--help`.

use std::path::PathBuf;

use clap::Args;

use crate::config::TransportKind;

const HTTP_HEADING: &str = "Options over HTTP";

#[derive(Args)]
pub struct ServeArgs {
    /// How clients connect [default: stdio]
    #[arg(short, long)]
    pub transport: Option<TransportKind>,
    /// Show the tools whose IDs fit as tools of their own; may be repeated
    #[arg(long, value_name = "PATTERN")]
    pub direct: Vec<String>,
    /// Show only the direct tools
    #[arg(long)]
    pub no_meta_tools: bool,
    /// Confine every client to this toolset
    #[arg(long, value_name = "NAME")]
    pub toolset: Option<String>,
    /// Serve the web console too; beside stdio, on loopback
    #[arg(long)]
    pub console: bool,
    /// The address to listen on [default: 127.0.0.1]
    #[arg(long, help_heading = HTTP_HEADING)]
    pub host: Option<String>,
    /// The port; 0 picks a free one [default: 8080]
    #[arg(short, long, help_heading = HTTP_HEADING)]
    pub port: Option<u16>,
    /// The path of the streamable endpoint [default: /mcp]
    #[arg(long, help_heading = HTTP_HEADING)]
    pub path: Option<String>,
    /// Keep no sessions
    #[arg(long, help_heading = HTTP_HEADING)]
    pub stateless: bool,
    /// Answer with JSON, and not with a stream of events
    #[arg(long, help_heading = HTTP_HEADING)]
    pub json_response: bool,
    /// Serve HTTPS
    #[arg(long, help_heading = HTTP_HEADING)]
    pub tls: bool,
    /// The certificate chain, as PEM
    #[arg(long, value_name = "FILE", help_heading = HTTP_HEADING)]
    pub tls_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, value_name = "FILE", help_heading = HTTP_HEADING)]
    pub tls_key: Option<PathBuf>,
    /// Let anyone who can reach the port use every tool, this machine's other users too
    #[arg(long, help_heading = HTTP_HEADING)]
    pub allow_anonymous: bool,
}
