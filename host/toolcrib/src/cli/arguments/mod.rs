//! Commands and flags. The doc comments on clap's types are the text of `--help`.

mod output_format;
mod plugin;
mod serve;

use std::io;
use std::path::{self, PathBuf};

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use tracing::Level;

pub use self::output_format::OutputFormat;
pub use self::plugin::{AddArgs, BuildArgs, PluginCommand};
pub use self::serve::ServeArgs;
use super::failure::Result;
use super::log::LogFormat;
use crate::config::variable;
use crate::home::Home;
use crate::setup::Setup;

/// An MCP server that runs tools as sandboxed WebAssembly components.
#[derive(Parser)]
#[command(version, after_help = "TOOLCRIB_HOME=DIR keeps config.yaml, plugins/, cache/ and state/ in DIR.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub setup_flags: SetupFlags,
    /// Log more; twice for debugging
    #[arg(short, long, global = true, action = ArgAction::Count, help_heading = GLOBAL_HEADING)]
    verbose: u8,
    /// Log only errors
    #[arg(short, long, global = true, conflicts_with = "verbose", help_heading = GLOBAL_HEADING)]
    quiet: bool,

    /// How the log is written [default: TOOLCRIB_LOG_FORMAT, or text]
    #[arg(long, global = true, value_name = "FORMAT", help_heading = GLOBAL_HEADING)]
    log_format: Option<LogFormat>,
}

const GLOBAL_HEADING: &str = "Options of every command";

impl Cli {
    pub fn log_format(&self) -> LogFormat {
        self.log_format.or_else(log_format_from_environment).unwrap_or(LogFormat::Text)
    }

    pub fn log_level(&self) -> Level {
        if self.quiet {
            return Level::ERROR;
        }
        match self.verbose {
            0 => Level::WARN,
            1 => Level::INFO,
            _ => Level::DEBUG,
        }
    }
}

fn log_format_from_environment() -> Option<LogFormat> {
    let name = variable("TOOLCRIB_LOG_FORMAT")?;
    let ignore_case = true;
    LogFormat::from_str(name.trim(), ignore_case).ok()
}

#[derive(Args)]
pub struct SetupFlags {
    /// The config file, in place of the home's config.yaml
    #[arg(short, long, global = true, value_name = "FILE", help_heading = GLOBAL_HEADING)]
    config: Option<PathBuf>,
    /// Another plugin folder; may be repeated
    #[arg(long, global = true, value_name = "DIR", help_heading = GLOBAL_HEADING)]
    plugins: Vec<PathBuf>,
    /// An MCP client's own config file, to take its servers from; may be repeated
    #[arg(long, global = true, value_name = "FILE", help_heading = GLOBAL_HEADING)]
    servers: Vec<PathBuf>,
}

impl SetupFlags {
    /// Where the config and the plugins are, by these flags and the environment.
    pub fn to_setup(&self) -> Result<Setup> {
        Ok(Setup {
            config_file: self.config.as_ref().map(path::absolute).transpose()?,
            plugin_folders: self.plugins.iter().map(path::absolute).collect::<io::Result<_>>()?,
            client_files: self.servers.iter().map(path::absolute).collect::<io::Result<_>>()?,
            ..Setup::new(Home::locate()?)
        })
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Serve the catalogue over MCP
    Serve(ServeArgs),
    /// List every tool
    Tools(OutputFormat),
    /// Find the tools for a task
    Search(SearchArgs),
    /// Show what a tool does and takes
    Describe(DescribeArgs),
    /// Call a tool, and print its result as JSON
    Call(CallArgs),
    /// Run a script that calls tools, and print its output and then its value
    Exec(ExecArgs),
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
    Connect(ConnectArgs),
    /// Check the config
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Say what works on this machine, and how to fix what does not
    Doctor(OutputFormat),
    /// Print the script that completes these commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the version
    Version(OutputFormat),
}

#[derive(Subcommand)]
pub enum SkillCommand {
    /// List the skills
    List(OutputFormat),
    /// Show a skill's steps, input and instructions, as JSON
    Describe {
        /// skill:name, or the name
        id: String,
    },
    /// Show the calls that a skill would make, as JSON, and make none
    Plan(SkillArgs),
    /// Run a skill, and print its results as JSON
    Run(SkillArgs),
}

#[derive(Args)]
pub struct SkillArgs {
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
    List(OutputFormat),
    /// Show a call, ask, and let it run once
    Approve(AnswerArgs),
    /// Refuse a call
    Deny(AnswerArgs),
}

#[derive(Args)]
pub struct AnswerArgs {
    /// As `approvals list` shows it
    pub id: String,
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Subcommand)]
pub enum UpstreamCommand {
    /// Connect to each upstream, and say how it is or why it does not work
    List {
        /// Only this one, waited for as long as it may take, with the end of its stderr
        name: Option<String>,
        #[command(flatten)]
        format: OutputFormat,
    },
    /// Add grants to an upstream's entry. An upstream that has grants is confined to them
    Allow {
        /// The upstream's name
        name: String,
        #[command(flatten)]
        grants: GrantFlags,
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
#[group(required = true, multiple = true)]
pub struct GrantFlags {
    /// A folder to read, or with `:rw` to read and write
    #[arg(long, value_name = "PATH[:rw]")]
    pub files: Vec<String>,
    /// An origin to send requests to, like https://api.github.com
    #[arg(long, value_name = "ORIGIN")]
    pub http: Vec<String>,
    /// The path of a Unix socket, or a host and a port, like 127.0.0.1:5432
    #[arg(long, value_name = "SOCKET")]
    pub socket: Vec<String>,
}

#[derive(Args)]
pub struct ConnectArgs {
    /// The client to add it to
    #[arg(ignore_case = true)]
    pub client: ClientApp,
    /// Where a toolcrib is listening already, in place of one that the client starts
    #[arg(long)]
    pub url: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum ClientApp {
    #[value(alias = "claude")]
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    #[value(alias = "vs-code", alias = "code")]
    Vscode,
    Codex,
    #[value(alias = "gemini-cli")]
    Gemini,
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
pub struct SearchArgs {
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
    pub format: OutputFormat,
}

#[derive(Args)]
pub struct DescribeArgs {
    /// namespace:name
    pub id: String,
    #[command(flatten)]
    pub format: OutputFormat,
}

#[derive(Args)]
pub struct CallArgs {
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
pub struct ExecArgs {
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
