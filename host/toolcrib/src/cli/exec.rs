//! `exec`.

use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};
use toolcrib_core::ToolError;

use super::arguments::Exec;
use super::input::read_stdin;
use super::shell::Shell;
use super::{Result, cancelled_by_signals, print};
use crate::config::{ConfigError, read_text};

pub async fn run(shell: &Shell, Exec { language, eval, file, json }: &Exec) -> Result {
    let file = file.as_deref().unwrap_or(Path::new("-"));
    let unknown = || ConfigError::new("the script's language is not known").hint("name it with -l");
    let language = language.as_deref().or_else(|| file.extension()?.to_str()).ok_or_else(unknown)?;
    let language = match language {
        "mjs" | "cjs" => "js",
        "mts" | "cts" => "ts",
        other => other,
    };
    let code = match eval {
        Some(code) => code.clone(),
        None if file == "-" => read_stdin()?,
        None => read_text(file).map_err(|why| ConfigError::new(format!("{} cannot be read: {why}", file.display())))?,
    };

    shell.host.scripts.start();
    // A shell takes the carriage returns of a file from Windows for parts of words.
    let run = shell.call("execute_code", json!({"language": language, "code": code.replace("\r\n", "\n")}));
    // Caught, so that a container is removed on the way out.
    let reply = cancelled_by_signals()?.run_until_cancelled(run).await.ok_or_else(ToolError::cancelled)??;
    let (error, result) = (reply.error.clone(), Value::Object(reply.into_json()));
    if *json {
        print::json(&result)?;
    } else {
        io::stdout().write_all(print::lines(&print::text(&result["stdout"])).as_bytes())?;
        io::stderr().write_all(print::lines(&print::text(&result["stderr"])).as_bytes())?;
        io::stderr().write_all(print::lines(&print::text(&result["text"])).as_bytes())?;
        Some(&result["value"]).filter(|value| !value.is_null()).map_or(Ok(()), print::json)?;
    }
    error.map_or(Ok(()), |error| Err(error.into()))
}
