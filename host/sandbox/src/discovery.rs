//! Working out the [`Outline`] of a component that has just been compiled.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use toolcrib_core::{CallContext, Result, ToolError};
use wasmtime::component::types::ComponentItem;

use crate::instance::{Instance, InstanceSpec};
use crate::limits::parse_json;
use crate::link::LinkedComponent;
use crate::outline::{Manifest, Outline, Role, parse_tool_definition};
use crate::plain;
use crate::runtime::WasmRuntime;
use crate::settings::PluginSpec;

/// How long a plugin may take to describe itself.
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// The outline of `code`, which was compiled from `bytes`. An error's message goes after the name of its file.
pub(crate) async fn discover_outline(
    runtime: &Arc<WasmRuntime>,
    code: &Arc<LinkedComponent>,
    bytes: &[u8],
) -> Result<Outline> {
    let component_type = code.component().component_type();
    let mut outline = Outline {
        roles: roles_of(code),
        tools: plain::tool_definitions(&code.functions, code.component(), bytes),
        imports: component_type.imports(&runtime.engine).map(|(name, _)| name.into()).collect(),
        warnings: code.warnings.clone(),
        ..Outline::default()
    };
    if outline.roles.is_empty() {
        return Err(explain_lack_of_roles(code));
    }
    if outline.roles == [Role::Plain] {
        return Ok(outline);
    }
    if let Err(cause) = add_self_description(&mut outline, runtime, code).await {
        let mut error = ToolError::failed(format!("could not describe itself: {cause}"));
        error.retryable = cause.retryable;
        return Err(error);
    }
    Ok(outline)
}

fn roles_of(code: &LinkedComponent) -> Vec<Role> {
    let mut roles = Vec::new();
    if code.roles.tool_provider.is_some() {
        roles.push(Role::ToolProvider);
    }
    if code.roles.backend.is_some() {
        roles.push(Role::Backend);
    }
    if code.roles.executor.is_some() {
        roles.push(Role::Executor);
    }
    if code.roles.skill.is_some() {
        roles.push(Role::Skill);
    }
    if !code.functions.is_empty() {
        roles.push(Role::Plain);
    }
    roles
}

fn explain_lack_of_roles(code: &LinkedComponent) -> ToolError {
    let component = code.component();
    let component_type = component.component_type();
    let is_wit_package =
        component_type.exports(component.engine()).any(|(_, export)| matches!(export.ty, ComponentItem::Component(_)));
    if is_wit_package {
        return ToolError::failed(
            "is a WIT package: it describes interfaces and has no code; use a component that implements them",
        );
    }
    let reasons: String = code.warnings.iter().map(|warning| format!("; {warning}")).collect();
    ToolError::failed(format!("exports no function that can be a tool{reasons}"))
}

/// Runs the component with no config and no grants, and adds its manifest, fixed tools and languages to `outline`.
async fn add_self_description(
    outline: &mut Outline,
    runtime: &Arc<WasmRuntime>,
    code: &Arc<LinkedComponent>,
) -> Result<()> {
    let context = CallContext::default().with_timeout(TIME_LIMIT);
    let spec = InstanceSpec::new(code, &Arc::new(PluginSpec::anonymous()), &context);
    let description = runtime.run_once(spec, Instance::describe).await?;

    if let Some(text) = &description.manifest {
        outline.manifest = Some(parse_manifest(text)?);
    }
    for text in &description.tools {
        if let Err(error) = parse_tool_definition(text) {
            outline.left_out.push(error.message.clone());
            outline.warnings.push(error.message);
        } else if let Ok(definition) = serde_json::from_str(text) {
            outline.tools.push(definition);
        }
    }
    outline.languages = description.languages.iter().filter_map(|text| language_name(text)).collect();
    Ok(())
}

fn parse_manifest(text: &str) -> Result<Manifest> {
    parse_json(text)?.map_err(|cause| ToolError::failed(format!("its manifest is not valid: {cause}")))
}

fn language_name(description: &str) -> Option<String> {
    let description: Value = serde_json::from_str(description).ok()?;
    Some(description["name"].as_str()?.to_owned())
}
