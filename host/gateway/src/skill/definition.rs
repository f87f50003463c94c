//! What a skill is.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcrib_core::{Namespace, Pattern, Result, SkillInfo, Tool, ToolError, ToolId};

use super::files::{SkillFile, SkillFiles};
use crate::catalog::AddedSource;
use crate::flaw::Flaw;
use crate::names::SKILL_PREFIX;
use crate::schema::Schemas;
use crate::step::Step;

/// What a run of a skill may use. Its guards and the request can only lower it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct SkillLimits {
    /// The steps that it has.
    pub max_steps: usize,
    /// The calls that it makes, with those that these make.
    pub max_tool_calls: usize,
    /// Its time in all.
    pub timeout: Duration,
}

impl Default for SkillLimits {
    fn default() -> Self {
        Self { max_steps: 8, max_tool_calls: 32, timeout: Duration::from_secs(30) }
    }
}

/// A workflow under a name.
pub struct Skill {
    pub(crate) info: SkillInfo,
    /// The name of the toolset that it keeps to and belongs to.
    pub(super) toolset: Option<String>,
    pub(super) kind: SkillKind,
    /// Its input schema, compiled at its first run.
    schemas: OnceLock<Schemas>,
}

pub(super) enum SkillKind {
    Declared(DeclaredSteps),
    Instructions(Arc<dyn SkillFiles>),
    Component(Arc<AddedSource>),
}

pub(super) struct DeclaredSteps {
    /// These are in the same order as the steps of the skill's `info`, which have their IDs.
    pub steps: Vec<Step>,
    pub guards: Guards,
}

/// The limits that a declared skill sets itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Guards {
    /// 0 sets no limit.
    pub max_steps: usize,
    /// An empty list allows every tool.
    pub allow_ids: Vec<Pattern>,
}

impl Skill {
    /// A skill that a model follows by itself. Its files are resources, and none of them is ever run.
    pub fn instructions(info: SkillInfo, files: Arc<dyn SkillFiles>) -> Result<Self, Flaw> {
        Self::new(info, SkillKind::Instructions(files))
    }

    pub(super) fn new(info: SkillInfo, kind: SkillKind) -> Result<Self, Flaw> {
        Flaw::check_name("name", &info.name)?;
        Ok(Self { info, toolset: None, kind, schemas: OnceLock::new() })
    }

    /// What follows `skill:` in its ID.
    pub fn name(&self) -> &str {
        &self.info.name
    }

    /// The name of the toolset that it keeps to.
    pub fn toolset(&self) -> Option<&str> {
        self.toolset.as_deref()
    }

    pub(crate) fn id(&self) -> String {
        format!("{SKILL_PREFIX}{}", self.name())
    }

    /// Its `kind`, as the meta-tools show it.
    pub(crate) fn kind_name(&self) -> &'static str {
        match self.kind {
            SkillKind::Declared(_) => "steps",
            SkillKind::Instructions(_) => "instructions",
            SkillKind::Component(_) => "component",
        }
    }

    /// The files in its folder. Only a skill of instructions has any.
    pub(crate) fn files(&self) -> Vec<SkillFile> {
        match &self.kind {
            SkillKind::Instructions(files) => {
                files.paths().iter().map(|path| SkillFile::new(self.name(), path, files.clone())).collect()
            }
            SkillKind::Declared(_) | SkillKind::Component(_) => Vec::new(),
        }
    }

    pub(super) fn check_input(&self, input: &Value) -> Result<()> {
        let Some(schema) = &self.info.input_schema else {
            return Ok(());
        };
        if let Some(schemas) = self.schemas.get() {
            return schemas.check_skill_input(input);
        }
        // Schemas are compiled for tools, so the skill is dressed as one.
        let tool = Tool::new(json!({"name": self.name(), "inputSchema": schema}))?;
        let id = ToolId::new(&Namespace::new("skill").map_err(ToolError::internal)?, self.name());
        self.schemas.get_or_init(|| Schemas::compile(&id, &tool)).check_skill_input(input)
    }
}
