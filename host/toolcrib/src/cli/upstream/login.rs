//! `upstream login` and `upstream logout`.

use std::path::Path;
use std::process::{Command, Stdio};

use super::lookup::new_client;
use crate::cli::failure::{Failure, Result};
use crate::cli::print;
use crate::config::variable;
use crate::upstreams::Upstreams;

pub async fn log_in(upstreams: &Upstreams, name: &str, no_browser: bool) -> Result {
    let client = new_client(upstreams, name)?;
    let login = client.login().await.map_err(Failure::without_code)?;
    tracing::info!(target: "address", "to sign in to `{name}`, visit {}", login.url());
    if !no_browser {
        open_browser(login.url());
    }
    login.finish().await.map_err(Failure::without_code)?;
    print::line(&format!("Signed in to {name}."))
}

pub async fn log_out(upstreams: &Upstreams, name: &str) -> Result {
    let had_tokens = new_client(upstreams, name)?.logout().await.map_err(Failure::without_code)?;
    if had_tokens {
        print::line(&format!("Signed out of {name}."))
    } else {
        print::line(&format!("There was no sign-in to {name}."))
    }
}

/// The URL is one argument, and no shell sees it. A failure is ignored, since the URL has been printed.
fn open_browser(url: &str) {
    let mut words = browser_from_environment().unwrap_or_else(default_browser);
    // `BROWSER` may mark the place of the URL with `%s`. Here the URL always comes last.
    words.retain(|word| word != "%s");
    let Some((program, arguments)) = words.split_first() else { return };
    let mut command = Command::new(program);
    command.args(arguments).arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let _ = command.spawn();
}

/// The words of the command in `BROWSER`, which may also be a program's path with spaces in it.
fn browser_from_environment() -> Option<Vec<String>> {
    let command_line = variable("BROWSER")?;
    if Path::new(&command_line).is_file() {
        return Some(vec![command_line]);
    }
    shlex::split(&command_line).filter(|words| !words.is_empty())
}

fn default_browser() -> Vec<String> {
    match std::env::consts::OS {
        "macos" => vec!["open".into()],
        "windows" => vec!["rundll32".into(), "url.dll,FileProtocolHandler".into()],
        _ => vec!["xdg-open".into()],
    }
}
