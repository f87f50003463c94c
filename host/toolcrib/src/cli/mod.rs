//! The command line.

mod arguments;
mod browse;
mod call;
mod plugin;
mod print;
mod serve;
mod shell;
mod stderr;

use std::io;
use std::process::ExitCode;

use clap::Parser;
use serde_json::json;
use toolcrib_core::ToolError;

use self::arguments::{Cli, Command, ConfigCommand, PluginCommand};
use crate::config::ConfigError;
use crate::host::Setup;

/// Why a command did not succeed.
enum Failure {
    /// Wrong usage or config: status 2.
    Usage(Vec<ConfigError>),
    /// The call or check failed: status 1.
    Failed(String),
    /// Whoever read the output has seen enough.
    OutputClosed,
}

type Result<T = ()> = std::result::Result<T, Failure>;

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::Usage(vec![error])
    }
}

impl From<ToolError> for Failure {
    fn from(error: ToolError) -> Self {
        Self::Failed(format!("{}: {error}", error.code))
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe { Self::OutputClosed } else { Self::Failed(error.to_string()) }
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let log = stderr::Log::install(cli.log_level());
    // One thread, so that a call never waits for another to wake. Long work moves off it by itself.
    let outcome =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Failure::from).and_then(|runtime| {
            let outcome = runtime.block_on(run(cli));
            // What still blocks a thread, such as a name lookup, is not worth waiting for.
            runtime.shutdown_background();
            outcome
        });
    let status = match outcome {
        Ok(()) | Err(Failure::OutputClosed) => 0,
        Err(Failure::Failed(message)) => {
            log.error(&message);
            1
        }
        Err(Failure::Usage(errors)) => {
            errors.iter().for_each(|error| log.error(&format!("{error:#}")));
            2
        }
    };
    log.finish();
    ExitCode::from(status)
}

async fn run(cli: Cli) -> Result {
    let setup = || cli.sources.setup();
    match &cli.command {
        Command::Serve(arguments) => serve::run(setup()?, arguments).await,
        Command::Tools(arguments) => browse::tools(setup()?, arguments).await,
        Command::Search(arguments) => browse::search(setup()?, arguments).await,
        Command::Describe(arguments) => browse::describe(setup()?, arguments).await,
        Command::Call(arguments) => call::run(setup()?, arguments).await,
        Command::Plugin(PluginCommand::List(format)) => plugin::list(setup()?, format).await,
        Command::Plugin(PluginCommand::Inspect { plugin, format }) => plugin::inspect(setup()?, plugin, format).await,
        Command::Config(ConfigCommand::Validate) => validate(&setup()?),
        Command::Version(format) => version(format.json),
    }
}

/// Reads the config and every settings file. It compiles, starts and contacts nothing.
fn validate(setup: &Setup) -> Result {
    let config = setup.read_config()?;
    crate::plugins::Facilities::new(&config, &setup.home)?;
    let plan = setup.plan(&config);
    plan.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let enabled: Vec<_> = plan.plugins.values().filter(|plugin| !plugin.settings.disabled).collect();
    let faults: Vec<_> = enabled.iter().filter_map(|plugin| Some(plugin.fault.as_ref()?.error().clone())).collect();
    if !faults.is_empty() {
        return Err(Failure::Usage(faults));
    }
    let file = setup.config_file();
    let verdict = if file.exists() { "is valid" } else { "does not exist, so the defaults are valid and apply" };
    print::line(&format!("{} {verdict}; plugins: {}", file.display(), enabled.len()))
}

fn version(json: bool) -> Result {
    let (name, version) = (env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
    if json {
        return print::json(&json!({"name": name, "version": version, "plugin_interface": "toolcrib:plugin@0.1.0"}));
    }
    print::line(&format!("{name} {version}"))
}
