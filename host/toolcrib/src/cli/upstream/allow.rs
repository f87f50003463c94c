//! `upstream allow`, which adds grants to an entry in the file that has it.

use std::path::{self, Path};

use serde_json::{Value, json};
use toolcrib_egress::OriginGrant;

use super::lookup::find_entry;
use crate::cli::arguments::GrantFlags;
use crate::cli::failure::{Failure, Result};
use crate::cli::print;
use crate::config::edit::{EditedFile, Syntax};
use crate::config::{ClientFile, Config, ConfigError, ServerAllow, SocketAddress};
use crate::host::Host;
use crate::upstreams::{UpstreamEntry, UpstreamPlan};

/// An item for one of the lists under `allow`.
struct NewGrant {
    list: &'static str,
    item: Value,
}

/// The entry that is being changed.
struct Editor<'a> {
    host: &'a Host,
    name: &'a str,
    entry: &'a UpstreamEntry,
}

pub fn run(host: &Host, name: &str, flags: &GrantFlags) -> Result {
    let entry = find_entry(&host.upstreams, name)?;
    let new_grants = parse_flags(flags)?;
    let path = entry.file.display();
    let cannot_change = |cause| Failure::Failed(format!("{path} cannot be changed: {cause}"));
    let mut file = EditedFile::open(&entry.file).map_err(cannot_change)?;

    let editor = Editor { host, name, entry };
    let grants_before = editor.grants_in(&editor.plan_with(&file.text)?);
    for grant in &new_grants {
        file.text = editor.add(&file.text, grant)?;
    }
    let plan = editor.plan_with(&file.text)?;
    if let Some(UpstreamEntry { launch: Err(error), .. }) = plan.upstreams.get(name) {
        return Err(error.clone().about(&format!("the entry of `{name}` is left as it was")).into());
    }
    let grants = editor.grants_in(&plan);
    if grants == grants_before {
        return print::line(&format!("{name} has these grants already."));
    }
    file.save().map_err(cannot_change)?;

    let is_newly_confined = entry.settings.allow.is_none();
    let verb = if is_newly_confined { "is now confined, and may only do this" } else { "may now do this" };
    print::line(&format!("{name} {verb}:"))?;
    for grant in grants {
        print::line(&format!("  {grant}"))?;
    }
    print::line(&format!("The grants are in {path}. A toolcrib that is running starts {name} again with them."))
}

impl Editor<'_> {
    /// Returns `text` with `grant` in the entry, or unchanged if the entry has that grant. An edit counts only if reading
    /// it back shows one more grant, and no other change.
    fn add(&self, text: &str, grant: &NewGrant) -> Result<String> {
        let before = self.plan_with(text)?;
        let grants_before = self.grants_in(&before);
        let syntax = if self.entry.is_from_client_file { Syntax::of_client_file(text) } else { Syntax::Yaml };
        for route in syntax.routes_to_server(text, self.name) {
            let Some(edited) = syntax.add_grant(text, &route, grant.list, &grant.item) else {
                continue;
            };
            let Ok(after) = self.plan_with(&edited) else {
                continue;
            };
            let grants = self.grants_in(&after);
            let has_one_more =
                grants.len() == grants_before.len() + 1 && grants_before.iter().all(|it| grants.contains(it));
            if has_one_more && self.differ_only_in_grants(&before, &after) {
                let is_new = grants.iter().any(|it| !grants_before.contains(it));
                return Ok(if is_new { edited } else { text.to_owned() });
            }
        }
        let error = ConfigError::new(format!(
            "the entry of `{}` is written in a way that this command cannot change",
            self.name
        ));
        let hint = format!("add this under its `allow` by hand: {}: [{}]", grant.list, grant.item);
        Err(error.in_file(&self.entry.file).hint(hint).into())
    }

    /// The upstreams that there would be if the entry's file had `text`.
    fn plan_with(&self, text: &str) -> Result<UpstreamPlan> {
        let path = &self.entry.file;
        let mut config = self.host.setup.read_config()?;
        if self.entry.is_from_client_file {
            for file in config.client_files.iter_mut().filter(|file| file.path == *path) {
                *file = ClientFile::parse(path, text)?;
            }
        } else {
            let client_files = config.client_files;
            config = Config::parse(text, path)?;
            config.client_files = client_files;
        }
        let (_, upstream_plan) = self.host.setup.plan(&config);
        Ok(upstream_plan)
    }

    fn grants_in(&self, plan: &UpstreamPlan) -> Vec<String> {
        let allow = plan.upstreams.get(self.name).and_then(|entry| entry.settings.allow.as_ref());
        allow.map(ServerAllow::describe).unwrap_or_default()
    }

    /// Through a YAML anchor, an edit of one entry could also reach others.
    fn differ_only_in_grants(&self, before: &UpstreamPlan, after: &UpstreamPlan) -> bool {
        before.upstreams.len() == after.upstreams.len()
            && before.upstreams.iter().zip(after.upstreams.values()).all(|((name, old), new)| {
                let mut expected = old.settings.clone();
                if name == self.name {
                    expected.allow.clone_from(&new.settings.allow);
                }
                expected == new.settings
            })
    }
}

fn parse_flags(flags: &GrantFlags) -> Result<Vec<NewGrant>> {
    let mut grants = Vec::new();
    for value in &flags.files {
        let item = match value.strip_suffix(":rw") {
            Some(folder) => json!({"path": path_in_file(folder)?, "write": true}),
            None => path_in_file(value.strip_suffix(":ro").unwrap_or(value))?.into(),
        };
        grants.push(NewGrant { list: "files", item });
    }
    for origin in &flags.http {
        origin.parse::<OriginGrant>().map_err(|reason| ConfigError::new(reason).about("--http"))?;
        grants.push(NewGrant { list: "http", item: origin.trim().into() });
    }
    for socket in &flags.socket {
        let is_relative_path = socket.starts_with('.');
        let socket = if is_relative_path { path_in_file(socket)? } else { escape_variables(socket) };
        socket.parse::<SocketAddress>().map_err(|reason| ConfigError::new(reason).about("--socket"))?;
        grants.push(NewGrant { list: "sockets", item: socket.into() });
    }
    Ok(grants)
}

/// A path from the command line, as a file has to spell it.
fn path_in_file(text: &str) -> Result<String> {
    if Path::new(text).starts_with("~") {
        return Ok(escape_variables(text));
    }
    let absolute =
        path::absolute(text).map_err(|cause| ConfigError::new(format!("`{text}` is not a path: {cause}")))?;
    Ok(escape_variables(&absolute.to_string_lossy()))
}

/// A refusal suggests a path that the server has chosen, so a `${…}` in it must stay text.
fn escape_variables(text: &str) -> String {
    text.replace("${", "$${")
}
