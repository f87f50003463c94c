//! The skill role.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::definition::{input_schema, read_args};
use crate::result::begin_call;
use crate::{Error, Result, tools};

/// A workflow that can branch and loop. List the type after `skills:` in [`plugin!`](crate::plugin).
///
/// The host may stop a run to ask a person about a call, and run it again from the start, answering the
/// calls that it had made from a journal. A skill notices nothing of that, unless it has used HTTP,
/// storage or file writes: then it can go on only where the host can wait for the answer.
pub trait Skill {
    /// What follows `skill:` in its ID.
    const NAME: &str;
    /// What the skill is for.
    const DESCRIPTION: &str;
    /// Longer guidance for a model.
    const INSTRUCTIONS: &str = "";

    /// What the skill is given. The type's schema is shown to callers, and checked by the host.
    type Input: DeserializeOwned + JsonSchema;

    /// The skill's usual steps, whatever the input.
    fn outline() -> Vec<Step> {
        Vec::new()
    }

    /// What [`Skill::run`] would do, as far as that can be known. Planning can look tools up, and do nothing else.
    fn plan(_input: Self::Input) -> Result<Vec<Step>> {
        Ok(Self::outline())
    }

    /// Carries the skill out. The caller is given what is in `steps`, after a failure too.
    fn run(input: Self::Input, steps: &mut Steps) -> Result<()>;
}

/// A call that a skill means to make.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Step {
    id: String,
    tool_id: String,
    inputs: Value,
}

impl Step {
    /// `inputs` is an object, with those of the arguments that are known.
    pub fn new(id: impl Into<String>, tool_id: impl Into<String>, inputs: Value) -> Self {
        Self { id: id.into(), tool_id: tool_id.into(), inputs }
    }
}

/// The results of a run so far.
#[derive(Debug, Default)]
pub struct Steps {
    results: Vec<Value>,
}

impl Steps {
    /// Calls a tool as the step `id`, and notes how that ends. Use [`tools::call`] for one whose result
    /// the caller need not see.
    pub fn call(&mut self, id: &str, tool_id: &str, args: impl Serialize) -> Result<Value> {
        self.note(id, tools::call(tool_id, args))
    }

    /// Notes how the step `id` has ended, and gives that back.
    pub fn note(&mut self, id: &str, outcome: Result<Value>) -> Result<Value> {
        let result = match &outcome {
            Ok(value) => json!({"step_id": id, "value": value}),
            Err(error) => json!({"step_id": id, "error": error_to_json(error)}),
        };
        self.results.push(result);
        outcome
    }

    /// Each result is `{step_id, value}` or `{step_id, error}`.
    pub fn results(&self) -> &[Value] {
        &self.results
    }
}

fn error_to_json(error: &Error) -> Value {
    let mut object = json!({"code": error.code, "message": error.message});
    if let Some(details) = &error.details {
        object["details"] = json!(details);
    }
    object
}

/// A skill with its type erased.
pub struct SkillEntry {
    name: &'static str,
    describe: fn() -> Value,
    plan: fn(&str) -> Result<Value>,
    run: fn(&str) -> Result<Value>,
}

impl SkillEntry {
    /// The entry of the skill `S`.
    pub const fn of<S: Skill>() -> Self {
        Self { name: S::NAME, describe: describe_as_json::<S>, plan: plan_as_json::<S>, run: run_as_json::<S> }
    }
}

fn describe_as_json<S: Skill>() -> Value {
    json!({
        "name": S::NAME,
        "description": S::DESCRIPTION,
        "instructions": S::INSTRUCTIONS,
        "inputSchema": input_schema::<S::Input>(),
        "steps": S::outline(),
    })
}

fn plan_as_json<S: Skill>(input: &str) -> Result<Value> {
    let steps = S::plan(read_args(input)?)?;
    Ok(json!({"steps": steps}))
}

/// A run that fails still gives `Ok`, so that the caller sees the results of the steps before the failure.
fn run_as_json<S: Skill>(input: &str) -> Result<Value> {
    let input = read_args(input)?;
    let mut steps = Steps::default();
    let error = S::run(input, &mut steps).err();
    Ok(json!({"results": steps.results, "error": error.as_ref().map(error_to_json)}))
}

/// The export `skill.describe`.
pub fn describe_skills(skills: &[SkillEntry]) -> Vec<String> {
    skills.iter().map(|skill| (skill.describe)().to_string()).collect()
}

/// The export `skill.plan`.
pub fn plan_skill(skills: &[SkillEntry], name: &str, input: &str) -> Result<String> {
    begin_call();
    let skill = find_skill(skills, name)?;
    let plan = (skill.plan)(input)?;
    Ok(plan.to_string())
}

/// The export `skill.run`.
pub fn run_skill(skills: &[SkillEntry], name: &str, input: &str) -> Result<String> {
    begin_call();
    let skill = find_skill(skills, name)?;
    let outcome = (skill.run)(input)?;
    Ok(outcome.to_string())
}

fn find_skill<'a>(skills: &'a [SkillEntry], name: &str) -> Result<&'a SkillEntry> {
    skills
        .iter()
        .find(|skill| skill.name == name)
        .ok_or_else(|| Error::new(format!("this plugin has no skill `{name}`")))
}
