//! Skills that are a list of steps, from the config or from a request.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolcrib_core::text::clip;
use toolcrib_core::{JsonObject, Pattern, PlannedStep, SkillInfo};

use super::{Body, Skill};
use crate::expression::Expression;
use crate::step::{self, Step};
use crate::{Flaw, toolset};

/// Whatever `max_steps` is.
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Guards {
    /// 0 sets no limit.
    pub max_steps: usize,
    pub allow_ids: Vec<Pattern>,
}

pub(super) struct Declared {
    /// In the order of the skill's `info`.
    pub steps: Vec<Step>,
    pub guards: Guards,
}

impl SkillSpec {
    pub(crate) fn named_if_not(mut self, name: &str) -> Self {
        self.name = self.name.filter(|own| !own.is_empty()).or(Some(name.into()));
        self
    }
}

impl Skill {
    /// One that runs the steps of `spec` in order.
    pub fn declared(spec: SkillSpec) -> Result<Self, Flaw> {
        let SkillSpec { name, description, toolset_id, input_schema, steps: specs, guards } = spec;
        let mut info = SkillInfo::default();
        (info.name, info.description, info.input_schema) =
            (name.unwrap_or_default(), description.unwrap_or_default(), input_schema);
        if !(1..=MAX_STEPS).contains(&specs.len()) {
            return Err(Flaw::new("steps", format!("expected 1 to {MAX_STEPS} steps")));
        }
        let mut steps = Vec::new();
        for (index, spec) in specs.into_iter().enumerate() {
            let (planned, step) = read_step(spec, &info.steps)
                .map_err(|it| Flaw { path: format!("steps[{index}].{}", it.path), ..it })?;
            info.steps.push(planned);
            steps.push(step);
        }
        let toolset = toolset_id.as_deref().filter(|id| !id.is_empty()).map(|id| toolset::name_in(id).into());
        Ok(Self { toolset, ..Self::new(info, Body::Steps(Declared { steps, guards: guards.unwrap_or_default() }))? })
    }

    /// The name of the toolset that it keeps to.
    pub fn toolset(&self) -> Option<&str> {
        self.toolset.as_deref()
    }
}

fn read_step(
    StepSpec { id, tool_id, inputs, bind }: StepSpec,
    before: &[PlannedStep],
) -> Result<(PlannedStep, Step), Flaw> {
    let is_earlier = |id: &str| before.iter().any(|step| step.id == id);
    Flaw::check_name("id", &id)?;
    if is_earlier(&id) {
        return Err(Flaw::new("id", format!("the step ID `{id}` is repeated; give each step its own")));
    }
    tool_id.parse::<toolcrib_core::ToolId>().map_err(|why| Flaw::new("tool_id", why.to_string()))?;
    let parse = |(name, source): (&String, &String)| {
        let flaw = |message| Flaw::new(format!("bind.{}", clip(name, 100)), message);
        let parsed = Expression::parse_over(source, &["input", "steps"]);
        let expression = parsed.map_err(|why| flaw(format!("this is not valid CEL: {why}")))?;
        if let Some(unknown) = expression.fields_of("steps").find(|id| !is_earlier(id)) {
            return Err(flaw(format!("no step before this one has the ID `{}`", clip(unknown, 100))));
        }
        Ok((name.clone(), expression))
    };
    let (args, sources) = (inputs.unwrap_or_default(), bind.unwrap_or_default());
    step::check_binds(sources.len()).map_err(|why| Flaw::new("bind", why))?;
    let step = Step {
        tool_id: tool_id.clone(),
        args: args.clone(),
        bind: sources.iter().map(parse).collect::<Result<_, _>>()?,
    };
    let mut planned = PlannedStep::default();
    (planned.id, planned.tool_id, planned.inputs) = (id, tool_id, args);
    planned.bind = sources.into_iter().map(|(name, source)| (name, source.into())).collect();
    Ok((planned, step))
}
