//! The command line.

mod add;
mod approvals;
mod arguments;
mod author;
mod browse;
mod call;
mod connect;
mod console_token;
mod doctor;
mod examine;
mod exec;
mod input;
mod plugin;
mod print;
mod serve;
mod shell;
mod skill;
mod stderr;
mod upstream;
mod verdict;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use serde_json::json;
use tokio::runtime::Builder;
use toolcrib_core::{CancellationToken, ToolError};

use self::arguments::{Cli, Command, ConfigCommand};
use self::shell::Shell;
pub use self::stderr::Transfer;
use crate::config::ConfigError;
use crate::facilities::Facilities;
use crate::setup::Setup;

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

impl From<crate::Error> for Failure {
    fn from(crate::Error(error): crate::Error) -> Self {
        error.into()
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

/// The whole `toolcrib` program.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let log = stderr::Log::install(cli.log_level(), cli.log_format());
    let outcome = run(&cli);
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

fn run(cli: &Cli) -> Result {
    let setup = || cli.sources.setup();
    match &cli.command {
        Command::Serve(arguments) => serve::run(setup()?, arguments),
        Command::Tools(arguments) => Shell::run(setup()?, async |shell| browse::tools(shell, arguments).await),
        Command::Search(arguments) => Shell::run(setup()?, async |shell| browse::search(shell, arguments).await),
        Command::Describe(arguments) => Shell::run(setup()?, async |shell| browse::describe(shell, arguments).await),
        Command::Call(arguments) => Shell::run(setup()?, async |shell| call::run(shell, arguments).await),
        Command::Exec(arguments) => Shell::run(setup()?, async |shell| exec::run(shell, arguments).await),
        Command::Skill(command) => Shell::run(setup()?, async |shell| skill::run(shell, command).await),
        Command::Approvals(command) => block_on(Builder::new_current_thread(), approvals::run(&setup()?, command)),
        Command::Doctor(format) => Shell::run(setup()?, async |shell| doctor::run(shell, format).await),
        Command::Plugin(command) => plugin::run(&cli.sources, command),
        Command::Upstream(command) => Shell::run(setup()?, async |shell| upstream::run(shell, command).await),
        Command::Connect(arguments) => connect::run(&setup()?, arguments),
        Command::Config(ConfigCommand::Validate) => validate(&setup()?),
        Command::Config(ConfigCommand::Schema { plugin }) => print::json(&crate::config::schema(*plugin)),
        Command::Completions { shell } => completions(*shell),
        Command::Version(format) => version(format.json),
    }
}

/// All but a server of many clients run on one thread, so that a call never waits for another to wake.
/// Long work moves off it by itself.
fn block_on(mut runtime: Builder, work: impl Future<Output = Result>) -> Result {
    let runtime = runtime.enable_all().build()?;
    let outcome = runtime.block_on(work);
    // What still blocks a thread, such as a name lookup, is not worth waiting for.
    runtime.shutdown_background();
    outcome
}

fn cancelled_by_signals() -> io::Result<CancellationToken> {
    let stop = CancellationToken::new();
    #[cfg(unix)]
    for kind in [tokio::signal::unix::SignalKind::terminate(), tokio::signal::unix::SignalKind::interrupt()] {
        let (mut signal, stop) = (tokio::signal::unix::signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
    #[cfg(not(unix))]
    {
        let stop = stop.clone();
        tokio::spawn(async move { tokio::signal::ctrl_c().await.map(|()| stop.cancel()) });
    }
    Ok(stop)
}

/// Reads the config and every file that it names. It compiles, starts and contacts nothing.
fn validate(setup: &Setup) -> Result {
    let (config, file) = (setup.read_config()?, setup.config_file());
    Facilities::new(&config, &setup.home)?;
    config.scripting().map_err(|error| error.in_file(file))?;
    config.http(file)?.check().map_err(|why| ConfigError::new(why.to_string()).in_file(file))?;
    let (plan, roster) = setup.plan(&config);
    let (_, skills) = crate::skills::policy(&config)?;
    plan.warnings
        .iter()
        .chain(&roster.warnings)
        .chain(&skills.warnings)
        .for_each(|warning| tracing::warn!("{warning}"));

    let plugins: Vec<_> = plan.plugins.values().filter(|plugin| !plugin.settings.disabled).collect();
    let mut faults: Vec<_> = plugins.iter().filter_map(|plugin| Some(plugin.fault.as_ref()?.error().clone())).collect();
    for (name, entry, fault) in roster.faults() {
        if entry.is_borrowed {
            tracing::warn!("upstream `{name}` is skipped: {fault}");
        } else {
            faults.push(fault.clone().about(&format!("upstream `{name}`")));
        }
    }
    if !faults.is_empty() {
        return Err(Failure::Usage(faults));
    }
    let upstreams = roster.upstreams.values().filter(|entry| entry.namespace.is_some() && entry.launch.is_ok()).count();
    let verdict = if file.exists() { "is valid" } else { "does not exist, so the defaults are valid and apply" };
    let plugins = plugins.iter().filter(|plugin| !plugin.is_engine()).count();
    print::line(&format!("{} {verdict}; plugins: {plugins}; upstreams: {upstreams}", file.display()))
}

fn completions(shell: clap_complete::Shell) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "toolcrib", &mut script);
    Ok(io::Write::write_all(&mut io::stdout(), &script)?)
}

fn version(json: bool) -> Result {
    let (name, version) = (env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
    if json {
        return print::json(&json!({"name": name, "version": version, "plugin_interface": "toolcrib:plugin@0.1.0"}));
    }
    print::line(&format!("{name} {version}"))
}
