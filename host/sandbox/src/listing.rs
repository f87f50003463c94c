//! Asking a component what it offers under one plugin's config and grants.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use bytes::Bytes;
use toolcrib_core::text::is_terminal_control;
use toolcrib_core::{CallContext, Caller, CancellationToken, ErrorCode, Result, SkillInfo, Tool, ToolError};

use crate::bindings::backend;
use crate::blocking::run_blocking;
use crate::component::Component;
use crate::instance::{Instance, InstanceSpec};
use crate::limits::{limit_exceeded, parse_json};
use crate::outline::{Role, parse_tool_definition};
use crate::runtime::WasmRuntime;
use crate::settings::PluginSpec;

/// How long a backend may take to list its tools or to say how it is.
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// The most skills that one plugin may have.
const MAX_SKILLS: usize = 1000;
const MAX_SKILL_NAME_BYTES: usize = 128;

/// What a plugin offers.
pub(crate) struct Listing {
    pub tools: Vec<Tool>,
    /// For each tool of the backend role, the data that it was listed with, which each call hands back.
    pub backend_data: HashMap<String, Arc<[u8]>>,
    pub skills: Vec<SkillInfo>,
}

/// The context for a question that the host asks a plugin of its own accord.
pub(crate) fn listing_context(cancel: &CancellationToken) -> CallContext {
    CallContext::new(Caller::Local, cancel.clone()).with_timeout(TIME_LIMIT)
}

pub(crate) async fn list_tools_and_skills(
    runtime: &Arc<WasmRuntime>,
    plugin: &Arc<PluginSpec>,
    component: &Component,
    cancel: &CancellationToken,
) -> Result<Listing> {
    let outline = &component.outline;
    let mut tools: Vec<_> = outline.fixed_tools().collect();
    let mut backend_data = HashMap::new();
    if outline.roles.contains(&Role::Backend) {
        for listed in list_backend_tools(runtime, plugin, component, cancel).await? {
            match parse_tool_definition(&listed.definition) {
                Ok(tool) => {
                    backend_data.entry(tool.name().to_owned()).or_insert_with(|| listed.data.into());
                    tools.push(tool);
                }
                Err(error) => tracing::warn!("plugin `{}`: {error}", plugin.name),
            }
        }
        // Of two tools with one name, the catalogue keeps the first, which is the fixed one.
        for fixed in outline.fixed_tools() {
            backend_data.remove(fixed.name());
        }
    }
    let mut skills = Vec::new();
    if outline.roles.contains(&Role::Skill) {
        let code = component.code(runtime).await?;
        let spec = InstanceSpec::new(code, &plugin.with_only_tools(&[]), &listing_context(cancel));
        let descriptions = runtime.run_once(spec, Instance::describe_skills).await?;
        skills = parse_skills(&plugin.name, &descriptions);
    }
    Ok(Listing { tools, backend_data, skills })
}

async fn list_backend_tools(
    runtime: &Arc<WasmRuntime>,
    plugin: &Arc<PluginSpec>,
    component: &Component,
    cancel: &CancellationToken,
) -> Result<Vec<backend::Tool>> {
    let settings = &plugin.settings;
    let code = component.code(runtime).await?;
    let mut spec = InstanceSpec::new(code, plugin, &listing_context(cancel));
    if let Some(file) = settings.grants.listing_input.clone() {
        let max_bytes = settings.limits.response;
        spec.stdin = Some(run_blocking(move || read_listing_input(&file, max_bytes)).await?);
    }
    let mut listed = runtime.run_once(spec, Instance::list_backend_tools).await;
    // What the plugin lists may come from a server that is only down for now.
    if let Err(error) = &mut listed
        && settings.grants.http.is_some()
        && error.code != ErrorCode::PermissionDenied
    {
        error.retryable = true;
    }
    listed
}

fn read_listing_input(file: &Path, max_bytes: usize) -> Result<Bytes> {
    let unreadable = |cause: io::Error| ToolError::failed(format!("{} cannot be read: {cause}", file.display()));
    let metadata = fs::metadata(file).map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(unreadable(io::Error::other("it is not a regular file")));
    }
    if metadata.len() > max_bytes as u64 {
        return Err(limit_exceeded("response", max_bytes));
    }
    fs::read(file).map(Bytes::from).map_err(unreadable)
}

/// Reads what the skill role's `describe` gave. A skill that cannot be read is left out, with a warning.
fn parse_skills(plugin_name: &str, descriptions: &[String]) -> Vec<SkillInfo> {
    if descriptions.len() > MAX_SKILLS {
        tracing::warn!("plugin `{plugin_name}` has over {MAX_SKILLS} skills, and the rest are left out");
    }
    let mut skills = Vec::new();
    for description in descriptions.iter().take(MAX_SKILLS) {
        match parse_skill(description) {
            Ok(skill) => skills.push(skill),
            Err(reason) => tracing::warn!("plugin `{plugin_name}`: one of its skills is left out: {reason}"),
        }
    }
    skills
}

fn parse_skill(description: &str) -> Result<SkillInfo, String> {
    let parsed = parse_json::<SkillInfo>(description).map_err(|too_large| too_large.message)?;
    let skill = parsed.map_err(|cause| cause.to_string())?;
    let has_valid_length = (1..=MAX_SKILL_NAME_BYTES).contains(&skill.name.trim().len());
    let has_forbidden_character = skill.name.contains(|c| is_terminal_control(c) || c == '/');
    if !has_valid_length || has_forbidden_character {
        return Err(format!("its `name` is not 1 to {MAX_SKILL_NAME_BYTES} bytes of text with no `/`"));
    }
    Ok(skill)
}
