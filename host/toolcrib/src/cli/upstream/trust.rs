//! `upstream trust`. It accepts exactly the definitions that it has shown, whatever the server says meanwhile.

use super::lookup::{find_entry, new_client};
use crate::cli::failure::{Failure, Result};
use crate::cli::{input, print};
use crate::config::ConfigError;
use crate::upstreams::Upstreams;

pub async fn run(upstreams: &Upstreams, name: &str, assume_yes: bool) -> Result {
    if !find_entry(upstreams, name)?.settings.pin {
        let error = ConfigError::new(format!("upstream `{name}` is not pinned, so all its tools are offered"));
        return Err(error.hint("set `pin: true` in its entry").into());
    }
    let client = match upstreams.manager.get(name) {
        Some(client) => client,
        None => new_client(upstreams, name)?,
    };
    client.connect().await?;
    let tools = client.list_tools().await?;
    let tool_count = tools.len();
    let pins = upstreams.pins(name);
    let differences = pins.review(&tools).await?;
    if differences.is_empty() {
        return print::line(&format!("The {tool_count} tools of {name} are pinned as they are, and none is withheld."));
    }

    for difference in &differences {
        print::line(&format!("{}: {}", difference.kind, difference.name))?;
        for line in &difference.lines {
            print::line(&format!("  {line}"))?;
        }
    }
    if !assume_yes && !input::confirm("Accept these definitions?")? {
        return Err(Failure::Failed("they were not accepted, and stay withheld".into()));
    }
    pins.trust(&tools).await?;
    print::line(&format!("The {tool_count} tools of {name} are accepted."))
}
