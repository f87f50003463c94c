//! Skills that are a list of steps, from the config or from a request.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolcrib_core::text::clip;
use toolcrib_core::{JsonObject, PlannedStep, SkillInfo, ToolId};

use super::definition::{DeclaredSteps, Guards, Skill, SkillKind};
use crate::expression::Expression;
use crate::flaw::Flaw;
use crate::step::{self, Step};
use crate::toolset;

/// The most steps that a skill may declare, whatever `max_steps` is.
const MAX_STEPS: usize = 1000;

// Doc comments here would become part of the meta-tools' schemas.
#[expect(missing_docs)]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillSpec {
    name: Option<String>,
    #[schemars(skip)]
    description: Option<String>,
    toolset_id: Option<String>,
    #[schemars(skip)]
    input_schema: Option<JsonObject>,
    steps: Vec<StepSpec>,
    #[schemars(skip)]
    guards: Option<Guards>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StepSpec {
    id: String,
    tool_id: String,
    inputs: Option<JsonObject>,
    /// Arguments from CEL over `input` and `steps.<id>`.
    bind: Option<BTreeMap<String, String>>,
}

impl SkillSpec {
    /// Gives the skill the name `default`, unless it has one.
    pub(crate) fn with_default_name(mut self, default: &str) -> Self {
        if self.name.as_ref().is_none_or(String::is_empty) {
            self.name = Some(default.into());
        }
        self
    }
}

impl Skill {
    /// A skill that runs the steps of `spec` in order.
    pub fn declared(spec: SkillSpec) -> Result<Self, Flaw> {
        if !(1..=MAX_STEPS).contains(&spec.steps.len()) {
            return Err(Flaw::new("steps", format!("expected 1 to {MAX_STEPS} steps")));
        }
        let mut info = SkillInfo::default();
        info.name = spec.name.unwrap_or_default();
        info.description = spec.description.unwrap_or_default();
        info.input_schema = spec.input_schema;

        let mut steps = Vec::new();
        for (index, step_spec) in spec.steps.into_iter().enumerate() {
            match step_spec.parse(&info.steps) {
                Ok(step) => steps.push(step),
                Err(flaw) => return Err(Flaw::new(format!("steps[{index}].{}", flaw.path), flaw.message)),
            }
            info.steps.push(step_spec.into_planned());
        }

        let guards = spec.guards.unwrap_or_default();
        let mut skill = Self::new(info, SkillKind::Declared(DeclaredSteps { steps, guards }))?;
        if let Some(id) = &spec.toolset_id
            && !id.is_empty()
        {
            skill.toolset = Some(toolset::name_in(id).into());
        }
        Ok(skill)
    }
}

impl StepSpec {
    /// Checks the step, which comes after the steps `earlier`, and parses its expressions.
    fn parse(&self, earlier: &[PlannedStep]) -> Result<Step, Flaw> {
        let is_earlier = |id: &str| earlier.iter().any(|step| step.id == id);
        Flaw::check_name("id", &self.id)?;
        if is_earlier(&self.id) {
            return Err(Flaw::new("id", format!("the step ID `{}` is repeated; give each step its own", self.id)));
        }
        if let Err(reason) = self.tool_id.parse::<ToolId>() {
            return Err(Flaw::new("tool_id", reason.to_string()));
        }
        let sources = self.bind.clone().unwrap_or_default();
        step::check_binds(sources.len()).map_err(|reason| Flaw::new("bind", reason))?;

        let mut bind = Vec::new();
        for (name, source) in sources {
            let path = format!("bind.{}", clip(&name, 100));
            let expression = match Expression::parse_with_variables(&source, &["input", "steps"]) {
                Ok(expression) => expression,
                Err(reason) => return Err(Flaw::new(path, format!("this is not valid CEL: {reason}"))),
            };
            if let Some(unknown) = expression.fields_of("steps").find(|id| !is_earlier(id)) {
                return Err(Flaw::new(path, format!("no step before this one has the ID `{}`", clip(unknown, 100))));
            }
            bind.push((name, expression));
        }
        Ok(Step { tool_id: self.tool_id.clone(), args: self.inputs.clone().unwrap_or_default(), bind })
    }

    /// The step as `describe_skill` and `plan_skill` show it.
    fn into_planned(self) -> PlannedStep {
        let mut planned = PlannedStep::default();
        planned.id = self.id;
        planned.tool_id = self.tool_id;
        planned.inputs = self.inputs.unwrap_or_default();
        planned.bind = self.bind.unwrap_or_default().into_iter().map(|(name, source)| (name, source.into())).collect();
        planned
    }
}
