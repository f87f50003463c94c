//! `exec`, which runs a script.

use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};
use toolcrib_core::ToolError;

use super::arguments::ExecArgs;
use super::failure::{Result, fail_on};
use super::input::read_stdin;
use super::local_gateway::LocalGateway;
use super::print::{self, string_of, without_control_characters};
use super::runtime::cancel_on_signal;
use crate::config::{ConfigError, read_text};

pub async fn run(gateway: &LocalGateway, args: &ExecArgs) -> Result {
    let language = language_of(args)?;
    // A shell takes the carriage returns of a file from Windows for parts of words.
    let code = read_code(args)?.replace("\r\n", "\n");

    gateway.host.scripts.prepare();
    // Signals are caught, so that a container is removed on the way out.
    let stop = cancel_on_signal()?;
    let call = gateway.call("execute_code", json!({"language": language, "code": code}));
    let Some(outcome) = stop.run_until_cancelled(call).await else {
        return Err(ToolError::cancelled().into());
    };
    let reply = outcome?;

    let error = reply.error.clone();
    let result = Value::Object(reply.into_json());
    if args.json {
        print::json(&result)?;
    } else {
        print_output(&result)?;
    }
    fail_on(error)
}

/// The language that the flag names, or else the file's extension.
fn language_of(args: &ExecArgs) -> Result<&str> {
    let extension = args.file.as_deref().and_then(|file| file.extension()?.to_str());
    match args.language.as_deref().or(extension) {
        None => Err(ConfigError::new("the script's language is not known").hint("name it with -l").into()),
        Some("mjs" | "cjs") => Ok("js"),
        Some("mts" | "cts") => Ok("ts"),
        Some(language) => Ok(language),
    }
}

fn read_code(args: &ExecArgs) -> Result<String> {
    if let Some(code) = &args.eval {
        return Ok(code.clone());
    }
    let file = args.file.as_deref().unwrap_or(Path::new("-"));
    if file == "-" {
        return read_stdin();
    }
    read_text(file).map_err(|cause| ConfigError::new(format!("{} cannot be read: {cause}", file.display())).into())
}

/// Prints what the script printed, and then its value.
fn print_output(result: &Value) -> Result {
    let printable = |key: &str| without_control_characters(&string_of(&result[key]));
    io::stdout().write_all(printable("stdout").as_bytes())?;
    io::stderr().write_all(printable("stderr").as_bytes())?;
    io::stderr().write_all(printable("text").as_bytes())?;
    if !result["value"].is_null() {
        print::json(&result["value"])?;
    }
    Ok(())
}
