//! `skill`.

use serde_json::{Value, json};
use toolcrib_core::BackendKind;

use super::arguments::{SkillCall, SkillCommand};
use super::input::Given;
use super::shell::Shell;
use super::{Result, print};

pub async fn run(shell: &Shell, command: &SkillCommand) -> Result {
    shell.load(|source| source.id.kind != BackendKind::Mcp).await;
    match command {
        SkillCommand::List(format) => list(shell, format.json).await,
        SkillCommand::Describe { id } => {
            print::json(&shell.ask("describe_skill", json!({"skill_id": id}), false).await?["skill"])
        }
        SkillCommand::Plan(call) => perform(shell, "plan_skill", call).await,
        SkillCommand::Run(call) => perform(shell, "run_skill", call).await,
    }
}

async fn list(shell: &Shell, json: bool) -> Result {
    for (name, source) in shell.host.gateway.hidden_skills() {
        tracing::warn!("the skill `{name}` of {source} is not used, since another has its name");
    }
    let skills = shell.list("list_skills", "skills", json).await?;
    if json {
        return print::json(&json!({"skills": skills}));
    }
    let row = |skill: &Value| ["id", "kind", "description"].map(|key| print::text(&skill[key]));
    print::table(["SKILL", "KIND", "DESCRIPTION"], skills.iter().map(row))
}

/// The results so far are printed after a failure too.
async fn perform(shell: &Shell, meta_tool: &str, SkillCall { id, input, json }: &SkillCall) -> Result {
    let types = async {
        let described = shell.ask("describe_skill", json!({"skill_id": id}), *json).await?;
        let properties = described["skill"]["input_schema"]["properties"].as_object().into_iter().flatten();
        Ok(properties.map(|(name, schema)| (name.clone(), schema["type"].clone())).collect())
    };
    let input = Given::read(input)?.typed(types).await?;
    let reply = shell.call(meta_tool, json!({"skill_id": id, "input": input})).await?;
    let (error, has_any) = (reply.error.clone(), !reply.structured.is_empty());
    if *json || has_any {
        print::json(&if *json { reply.into_json() } else { reply.structured }.into())?;
    }
    error.map_or(Ok(()), |error| Err(error.into()))
}
