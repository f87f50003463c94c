//! Commands and flags.

use std::path::{self, PathBuf};

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use toolcrib_core::Digest;
use toolcrib_registry::Reference;
use tracing::Level;

use super::Result;
use super::stderr::LogFormat;
use crate::author::Language;
use crate::config::{TransportKind, variable};
use crate::home::Home;
use crate::setup::Setup;

/// An MCP server that runs tools as sandboxed WebAssembly components.
#[derive(Parser)]
#[command(version, after_help = "TOOLCRIB_HOME=DIR keeps config.yaml, plugins/, cache/ and state/ in DIR.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub sources: Sources,
    /// Log more; twice for debugging
    #[arg(short, long, global = true, action = ArgAction::Count, help_heading = GLOBAL)]
    verbose: u8,
    /// Log only errors
    #[arg(short, long, global = true, conflicts_with = "verbose", help_heading = GLOBAL)]
    quiet: bool,

    /// How the log is written [default: TOOLCRIB_LOG_FORMAT, or text]
    #[arg(long, global = true, value_name = "FORMAT", help_heading = GLOBAL)]
    log_format: Option<LogFormat>,
}

const GLOBAL: &str = "Options of every command";
const HTTP: &str = "Options over HTTP";

impl Cli {
    pub fn log_format(&self) -> LogFormat {
        let by_variable = || LogFormat::from_str(variable("TOOLCRIB_LOG_FORMAT")?.trim(), true).ok();
        self.log_format.or_else(by_variable).unwrap_or(LogFormat::Text)
    }

    pub fn log_level(&self) -> Level {
        match (self.quiet, self.verbose) {
            (true, _) => Level::ERROR,
            (_, 0) => Level::WARN,
            (_, 1) => Level::INFO,
            _ => Level::DEBUG,
        }
    }
}

#[derive(Args)]
pub struct Sources {
    /// The config file, in place of the home's config.yaml
    #[arg(short, long, global = true, value_name = "FILE", help_heading = GLOBAL)]
    config: Option<PathBuf>,
    /// Another plugin folder; may be repeated
    #[arg(long, global = true, value_name = "DIR", help_heading = GLOBAL)]
    plugins: Vec<PathBuf>,
    /// An MCP client's own config file, to take its servers from; may be repeated
    #[arg(long, global = true, value_name = "FILE", help_heading = GLOBAL)]
    servers: Vec<PathBuf>,
}

impl Sources {
    pub fn setup(&self) -> Result<Setup> {
        Ok(Setup {
            config_file: self.config.as_ref().map(path::absolute).transpose()?,
            plugin_folders: self.plugins.iter().map(path::absolute).collect::<std::io::Result<_>>()?,
            client_files: self.servers.iter().map(path::absolute).collect::<std::io::Result<_>>()?,
            ..Setup::new(Home::locate()?)
        })
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Serve the catalogue over MCP
    Serve(Serve),
    /// List every tool
    Tools(Format),
    /// Find the tools for a task
    Search(Search),
    /// Show what a tool does and takes
    Describe(Describe),
    /// Call a tool, and print its result as JSON
    Call(Call),
    /// Run a script that calls tools, and print its output and then its value
    Exec(Exec),
    /// List, plan and run skills
    #[command(subcommand)]
    Skill(SkillCommand),
    /// Answer the calls that wait for a person
    #[command(subcommand)]
    Approvals(ApprovalsCommand),
    /// Write, install, share and look at plugins
    #[command(subcommand)]
    Plugin(PluginCommand),
    /// Look at upstream MCP servers, and sign in to them
    #[command(subcommand)]
    Upstream(UpstreamCommand),
    /// Print the entry that adds toolcrib to an MCP client
    Connect(Connect),
    /// Check the config
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Say what works on this machine, and how to fix what does not
    Doctor(Format),
    /// Print the script that completes these commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the version
    Version(Format),
}

#[derive(Subcommand)]
pub enum SkillCommand {
    /// List the skills
    List(Format),
    /// Show a skill's steps, input and instructions, as JSON
    Describe {
        /// skill:name, or the name
        id: String,
    },
    /// Show the calls that a skill would make, as JSON, and make none
    Plan(SkillCall),
    /// Run a skill, and print its results as JSON
    Run(SkillCall),
}

#[derive(Args)]
pub struct SkillCall {
    /// skill:name, or the name
    pub id: String,
    /// One JSON object, `-` to read it from stdin, or key=value pairs, typed by the skill's schema
    #[arg(value_name = "JSON | KEY=VALUE")]
    pub input: Vec<String>,
    /// Print the whole result of the meta-tool, an error too
    #[arg(long)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum ApprovalsCommand {
    /// List the calls that wait
    List(Format),
    /// Show a call, ask, and let it run once
    Approve(Verdict),
    /// Refuse a call
    Deny(Verdict),
}

#[derive(Args)]
pub struct Verdict {
    /// As `approvals list` shows it
    pub id: String,
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Subcommand)]
pub enum PluginCommand {
    /// Make a folder with a small working plugin in it
    New {
        /// The folder, whose name is the plugin's
        name: PathBuf,
        /// The language to write it in
        #[arg(short, long, ignore_case = true)]
        lang: Language,
    },
    /// Build the plugin in a folder, as NAME.wasm there
    Build(Build),
    /// Check a component's tools, and run their examples in the sandbox
    Test {
        /// A .wasm file
        file: PathBuf,
        /// Settings to run it with, as in NAME.yaml. Without them it has no config and no grants
        #[arg(long, value_name = "FILE")]
        settings: Option<PathBuf>,
        #[command(flatten)]
        format: Format,
    },
    /// Install or upgrade a plugin, and choose what it is granted
    Add(Add),
    /// Take a plugin out of its folder
    Remove {
        /// As `plugin list` shows it
        name: String,
        /// It asks nothing, so this changes nothing
        #[arg(short, long, hide = true)]
        yes: bool,
    },
    /// Publish a component in an OCI registry
    Push {
        /// A .wasm file
        file: PathBuf,
        /// oci://REGISTRY/NAME:TAG
        reference: Reference,
        /// A wassette policy to publish with it
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
    },
    /// List the plugins, and say why any did not load
    List(Format),
    /// Show a component's roles, tools and the access that it asks for, or why it will not load
    Inspect {
        /// A .wasm file, builtin:NAME, or the name of an installed plugin
        plugin: String,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(Args)]
pub struct Build {
    /// The plugin's folder
    #[arg(default_value = ".")]
    pub dir: PathBuf,
    /// Also put it in the plugin folder
    #[arg(long)]
    pub install: bool,
    /// Build again after each edit
    #[arg(long)]
    pub watch: bool,
}

#[derive(Args)]
pub struct Add {
    /// A .wasm file, an HTTPS URL, or oci://REGISTRY/NAME:TAG
    pub source: String,
    /// What to call it [default: the last part of the source]
    #[arg(long)]
    pub name: Option<String>,
    /// The SHA-256 that the component has to have
    #[arg(long, alias = "sha256")]
    pub digest: Option<Digest>,
    /// A wassette policy that says what it asks for, in place of one that comes with it
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Agree to all that it asks for, and to an upgrade
    #[arg(short, long)]
    pub yes: bool,
    /// Grant nothing new, whatever it asks for
    #[arg(long)]
    pub no_grants: bool,
}

#[derive(Subcommand)]
pub enum UpstreamCommand {
    /// Connect to each upstream, and say how it is or why it does not work
    List {
        /// Only this one, waited for as long as it may take, with the end of its stderr
        name: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Sign in to a remote upstream with OAuth, in a browser
    Login {
        /// The upstream's name
        name: String,
        /// Only print the address to visit
        #[arg(long)]
        no_browser: bool,
    },
    /// Show how a pinned upstream's tools have changed, and accept them as they are now
    Trust {
        /// The upstream's name
        name: String,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
    /// Erase the tokens of an upstream
    Logout {
        /// The upstream's name
        name: String,
    },
}

#[derive(Args)]
pub struct Connect {
    /// The client to add it to
    #[arg(ignore_case = true)]
    pub client: super::connect::ClientApp,
    /// Where a toolcrib is listening already, in place of one that the client starts
    #[arg(long)]
    pub url: Option<String>,
}

#[derive(Subcommand)]
pub enum ConfigCommand {
    /// Check the config and the files that it names, without starting or contacting anything
    Validate,
    /// Print the JSON Schema of the config file, for an editor
    Schema {
        /// That of a plugin's NAME.yaml instead
        #[arg(long)]
        plugin: bool,
    },
}

#[derive(Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Serve {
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
    #[arg(long, help_heading = HTTP)]
    pub host: Option<String>,
    /// The port; 0 picks a free one [default: 8080]
    #[arg(short, long, help_heading = HTTP)]
    pub port: Option<u16>,
    /// The path of the streamable endpoint [default: /mcp]
    #[arg(long, help_heading = HTTP)]
    pub path: Option<String>,
    /// Keep no sessions
    #[arg(long, help_heading = HTTP)]
    pub stateless: bool,
    /// Answer with JSON, and not with a stream of events
    #[arg(long, help_heading = HTTP)]
    pub json_response: bool,
    /// Serve HTTPS
    #[arg(long, help_heading = HTTP)]
    pub tls: bool,
    /// The certificate chain, as PEM
    #[arg(long, value_name = "FILE", help_heading = HTTP)]
    pub tls_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, value_name = "FILE", help_heading = HTTP)]
    pub tls_key: Option<PathBuf>,
    /// Let anyone who can reach the port use every tool, this machine's other users too
    #[arg(long, help_heading = HTTP)]
    pub allow_anonymous: bool,
}

#[derive(Args)]
pub struct Search {
    /// What you want to do, in a few words
    #[arg(required = true)]
    pub query: Vec<String>,
    /// The most tools to show, up to 100 [default: 20]
    #[arg(short = 'n', long)]
    pub limit: Option<u32>,
    /// Search only this namespace
    #[arg(long)]
    pub namespace: Option<String>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Describe {
    /// namespace:name
    pub id: String,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Call {
    /// namespace:name
    pub id: String,
    /// One JSON object, `-` to read it from stdin, or key=value pairs, typed by the tool's schema
    #[arg(value_name = "JSON | KEY=VALUE")]
    pub args: Vec<String>,
    /// A CEL expression over `result`, whose value is printed instead
    #[arg(long, value_name = "CEL")]
    pub select: Option<String>,
    /// Print the whole result of run_tool, an error too
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Exec {
    /// javascript, typescript, python, or any other that is set up [default: by the file's extension]
    #[arg(short, long, value_name = "LANG", required_unless_present = "file")]
    pub language: Option<String>,
    /// The script itself
    #[arg(short, long, value_name = "CODE", allow_hyphen_values = true, required_unless_present = "file")]
    pub eval: Option<String>,
    /// The script's file, or `-` for stdin
    #[arg(conflicts_with = "eval")]
    pub file: Option<PathBuf>,
    /// Print the whole result of execute_code, an error too
    #[arg(long)]
    pub json: bool,
}
