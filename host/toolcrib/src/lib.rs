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
//! What this reference shows is promised to keep working. Hidden items and the crates behind this one are not.

#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, reason = "the commands use more of the host"))]

mod atomic_file;
#[cfg(feature = "cli")]
mod author;
#[cfg(feature = "cli")]
mod cli;
mod config;
mod home;
mod host;
pub mod mcp;
mod model_hub;
mod plugin_folder;
mod plugins;
mod protected;
mod pulled;
mod run_mode;
mod scripts;
mod search;
mod server;
mod services;
mod setup;
#[cfg(feature = "cli")]
mod sharing;
mod skills;
mod sources;
mod subprocess;
mod telemetry;
mod upstreams;
mod watch;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as command_line;
pub use server::{Builder, Config, Error, Server, SkillRegistry, ToolsetRegistry};
pub use subprocess::run_as_helper;
pub use toolcrib_core::{
    Authenticator, Backend, BackendKind, Boundary, Call, CallContext, CallRecord, Caller, CancellationToken, Channel,
    Docs, Entrance, ErrorCode, Example, Executor, Identity, Index, IndexUpdate, Inquiry, InvalidName, JsonObject,
    Language, ListKind, Listed, LiveList, Middleware, Namespace, Next, Notice, Observer, Outcome, Output, Pattern,
    Pause, PlannedStep, Progress, Provided, Query, Refusal, Rejection, ResolvedCall, Result, Runner, Scope, Script,
    Service, ServiceInfo, SkillInfo, SourceFilter, SourceId, Span, Step, StepReport, Subject, Subscription, Summary,
    Tool, ToolDocs, ToolError, ToolId, ToolProvider, Toolbox, Transcript, Transport, TransportInfo, async_trait,
};
pub use toolcrib_gateway::{
    Catalog, Condition, Flaw, Override, Refresher, Skill, SkillFiles, SkillSpec, Source, SourceOptions, SourceState,
    SourceStatus, Toolset, meta,
};
