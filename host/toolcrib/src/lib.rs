//! An MCP server that runs tools as sandboxed WebAssembly components, for a program to embed.
//!
//! Make a [`Server`] from a [`Config`], and [run](Server::run) it on a [`Transport`] or mount its
//! [handler](Server::handler) in your own HTTP server. A [`Builder`] takes parts of your own.
//!
//! ```no_run
//! use toolcrib::{CancellationToken, Config, Server, mcp};
//!
//! # async fn serve() -> Result<(), Box<dyn std::error::Error>> {
//! let server = Server::new(Config::in_home("toolcrib-home").yaml("plugins: {fetch: {}}"))?;
//! for tool in server.tools().await {
//!     eprintln!("{}: {}", tool.id, tool.short_description);
//! }
//! server.run(&mcp::Stdio::default(), CancellationToken::new()).await?;
//! server.close().await;
//! # Ok(())
//! # }
//! ```
//!
//! Only what this crate exports is promised to keep working. The crates behind it are not.

mod author;
mod cli;
mod config;
mod facilities;
mod home;
mod host;
mod oversight;
mod plugins;
mod scripts;
mod search;
mod server;
mod setup;
mod sharing;
mod skills;
mod sources;
mod subprocess;
mod upstreams;
mod watch;

#[doc(hidden)]
pub use cli::main as command_line;
pub use server::{Builder, Config, Error, Server, SkillRegistry, ToolsetRegistry};
pub use subprocess::run_as_helper;
pub use toolcrib_core::{
    Authenticator, Backend, BackendKind, Call, CallContext, CallRecord, Caller, CancellationToken, Channel, Docs,
    Entrance, ErrorCode, Example, Executor, Identity, Index, IndexUpdate, Inquiry, JsonObject, Language, ListKind,
    Listed, LiveList, Middleware, Namespace, Next, Notice, Observer, Outcome, Output, Pattern, Progress, Provided,
    Query, Refusal, Rejection, ResolvedCall, Result, Runner, Scope, Script, Service, ServiceInfo, SkillInfo, SourceId,
    Step, Subject, Summary, Tool, ToolDocs, ToolError, ToolId, ToolProvider, Toolbox, Transport, TransportInfo,
    async_trait,
};
pub use toolcrib_gateway::{
    Catalog, Condition, Refresher, Skill, SkillFiles, SkillSpec, Source, SourceOptions, SourceState, SourceStatus,
    Toolset, meta,
};

/// The protocol: transports that serve a [`Server`], and a client of other servers.
pub mod mcp {
    pub use toolcrib_mcp::{
        Client, ClientOptions, Dial, Endpoint, Event, Flavor, Handler, Http, HttpOptions, Manager, McpToolset, Program,
        Refresh, Remote, Revision, State, Status, Stdio, Streams, TlsFiles,
    };

    pub use crate::server::remote;
}
