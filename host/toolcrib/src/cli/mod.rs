//! The command line.

mod approvals;
mod arguments;
mod browse;
mod call;
mod checks;
mod connect;
mod console_token;
mod doctor;
mod exec;
mod failure;
mod input;
mod local_gateway;
mod log;
mod plugin;
mod print;
mod progress;
mod runtime;
mod serve;
mod skill;
mod tool_arguments;
mod upstream;
mod validate;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use serde_json::json;

use self::arguments::{Cli, Command, ConfigCommand, OutputFormat};
use self::failure::{Failure, Result};
use self::local_gateway::with_gateway;
use self::log::Log;
use self::runtime::block_on;

/// The exit status after wrong usage or config.
const USAGE_STATUS: u8 = 2;

/// The whole `toolcrib` program.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let log = Log::install(cli.log_level(), cli.log_format());
    let status = match run(&cli) {
        Ok(()) | Err(Failure::OutputClosed) => ExitCode::SUCCESS,
        Err(Failure::Failed(message)) => {
            log.error(&message);
            ExitCode::FAILURE
        }
        Err(Failure::Usage(errors)) => {
            for error in errors {
                log.error(&format!("{error:#}"));
            }
            ExitCode::from(USAGE_STATUS)
        }
    };
    log.finish();
    status
}

fn run(cli: &Cli) -> Result {
    // Some commands work without a home, so it is located only for those that need one.
    let setup = || cli.setup_flags.to_setup();
    match &cli.command {
        Command::Serve(args) => serve::run(setup()?, args),
        Command::Tools(format) => with_gateway(setup()?, async |gateway| browse::tools(gateway, *format).await),
        Command::Search(args) => with_gateway(setup()?, async |gateway| browse::search(gateway, args).await),
        Command::Describe(args) => with_gateway(setup()?, async |gateway| browse::describe(gateway, args).await),
        Command::Call(args) => with_gateway(setup()?, async |gateway| call::run(gateway, args).await),
        Command::Exec(args) => with_gateway(setup()?, async |gateway| exec::run(gateway, args).await),
        Command::Skill(command) => with_gateway(setup()?, async |gateway| skill::run(gateway, command).await),
        Command::Approvals(command) => block_on(approvals::run(&setup()?, command)),
        Command::Doctor(format) => with_gateway(setup()?, async |gateway| doctor::run(gateway, *format).await),
        Command::Plugin(command) => plugin::run(&cli.setup_flags, command),
        Command::Upstream(command) => with_gateway(setup()?, async |gateway| upstream::run(gateway, command).await),
        Command::Connect(args) => connect::run(&setup()?, args),
        Command::Config(ConfigCommand::Validate) => validate::run(&setup()?),
        Command::Config(ConfigCommand::Schema { plugin }) => print::json(&crate::config::schema(*plugin)),
        Command::Completions { shell } => print_completions(*shell),
        Command::Version(format) => print_version(*format),
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result {
    // The generator would panic if it wrote to a closed stdout itself.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "toolcrib", &mut script);
    io::stdout().write_all(&script)?;
    Ok(())
}

fn print_version(format: OutputFormat) -> Result {
    let name = env!("CARGO_PKG_NAME");
    let version = env!("CARGO_PKG_VERSION");
    if format.json {
        return print::json(&json!({"name": name, "version": version, "plugin_interface": "toolcrib:plugin@0.1.0"}));
    }
    print::line(&format!("{name} {version}"))
}
