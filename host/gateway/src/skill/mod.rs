//! Skills: steps that are declared, instructions with files, and the code of sources, in one registry.

mod declared;
mod files;
mod run;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::json;
use toolcrib_core::text::{clip, nearest};
use toolcrib_core::{
    BackendKind, CallContext, ErrorCode, Namespace, Result, Scope, SkillInfo, Tool, ToolError, ToolId,
};

use self::declared::Declared;
pub use self::declared::SkillSpec;
pub use self::files::SkillFiles;
use crate::catalog::{OpenSource, Snapshot};
use crate::gateway::FIRST_LISTING_WAIT;
use crate::schema::Schemas;
use crate::{Flaw, Gateway, Policy};

pub(crate) const PREFIX: &str = "skill:";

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
    pub(crate) toolset: Option<String>,
    body: Body,
    schemas: OnceLock<Schemas>,
}

enum Body {
    Steps(Declared),
    Instructions(Arc<dyn SkillFiles>),
    Code(Arc<OpenSource>),
}

impl Skill {
    /// One that a model follows by itself. Its files are resources, and none of them is ever run.
    pub fn instructions(info: SkillInfo, files: Arc<dyn SkillFiles>) -> Result<Self, Flaw> {
        Self::new(info, Body::Instructions(files))
    }

    fn new(info: SkillInfo, body: Body) -> Result<Self, Flaw> {
        Flaw::check_name("name", &info.name)?;
        Ok(Self { info, toolset: None, body, schemas: OnceLock::new() })
    }

    /// What follows `skill:` in its ID.
    pub fn name(&self) -> &str {
        &self.info.name
    }

    pub(crate) fn id(&self) -> String {
        format!("{PREFIX}{}", self.name())
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self.body {
            Body::Steps(_) => "steps",
            Body::Instructions(_) => "instructions",
            Body::Code(_) => "component",
        }
    }

    fn check_input(&self, input: &serde_json::Value) -> Result<()> {
        let Some(schema) = &self.info.input_schema else { return Ok(()) };
        if self.schemas.get().is_none() {
            let as_tool = Tool::new(json!({"name": self.name(), "inputSchema": schema}))?;
            let id = ToolId::new(&Namespace::new("skill").map_err(ToolError::internal)?, self.name());
            self.schemas.get_or_init(|| Schemas::compile(&id, &as_tool));
        }
        self.schemas.get().into_iter().try_for_each(|schemas| schemas.check_skill_input(input))
    }

    /// A confined caller has the skills of its toolsets, and those of no toolset whose every tool it has.
    fn is_visible(&self, policy: &Policy, snapshot: &Snapshot, context: &CallContext) -> bool {
        let (scope, steps) = (context.scope(), &self.info.steps);
        // The steps of a component are its own word, which says nothing of what else it was granted.
        let has_effects =
            matches!(&self.body, Body::Code(it) if it.backend.skills().is_some_and(|it| it.have_effects()));
        let has_its_tools =
            || !steps.is_empty() && steps.iter().all(|it| snapshot.routes(&it.tool_id, scope).next().is_some());
        let is_outside =
            |id| [scope, &Scope::default()].map(|scope| snapshot.routes(id, scope).next().is_some()) == [false, true];
        match &self.toolset {
            Some(name) => scope.has_toolset(name) && !steps.iter().any(|it| is_outside(&it.tool_id)),
            None => {
                scope.is_everything()
                    || policy.visible_toolsets(context).any(|it| it.lists_skill(self.name()))
                    || !has_effects && has_its_tools()
            }
        }
    }
}

impl Gateway {
    /// The caller's skills, by name.
    pub(crate) async fn skills(&self, context: &CallContext) -> Vec<Arc<Skill>> {
        let (pause, is_confined) = (context.pause(), !context.scope().is_everything());
        let _ = tokio::time::timeout(FIRST_LISTING_WAIT, self.catalog.load(|it| it.id.kind != BackendKind::Mcp)).await;
        let snapshot = if is_confined { self.listing(context).await } else { self.catalog.snapshot() };
        drop(pause);

        let policy = self.policy.load();
        let mut all = policy.skills.clone();
        all.extend(snapshot.open.iter().flat_map(skills_of));
        // Stable, so that of two with one name the first stays.
        all.sort_by(|a, b| a.name().cmp(b.name()));
        all.dedup_by(|later, first| later.name() == first.name());
        all.retain(|skill| skill.is_visible(&policy, &snapshot, context));
        all
    }

    pub(crate) async fn find_skill(&self, id: &str, context: &CallContext) -> Result<Arc<Skill>> {
        let (name, policy) = (id.strip_prefix(PREFIX).unwrap_or(id), self.policy.load_full());
        // One of the operator's own has no need to wait for plugins.
        let own = policy.skills.iter().find(|skill| skill.name() == name);
        if let Some(skill) = own.filter(|it| it.is_visible(&policy, &self.catalog.snapshot(), context)) {
            return Ok(skill.clone());
        }
        let all = self.skills(context).await;
        all.iter().find(|skill| skill.name() == name).cloned().ok_or_else(|| {
            let hint = match nearest(name, all.iter().map(|skill| skill.name())) {
                Some(near) => format!("Did you mean `{PREFIX}{near}`?"),
                None => "list_skills has those that there are.".into(),
            };
            ToolError::new(ErrorCode::SkillNotFound, format!("there is no skill `{}`. {hint}", clip(id, 200)))
        })
    }

    /// For each skill of a source that another of the same name hides: that name, and the source.
    pub fn hidden_skills(&self) -> Vec<(String, toolcrib_core::SourceId)> {
        let mut names: std::collections::HashSet<_> =
            self.policy.load().skills.iter().map(|it| it.name().to_owned()).collect();
        let snapshot = self.catalog.snapshot();
        let all = snapshot
            .open
            .iter()
            .flat_map(|source| skills_of(source).map(|it| (it.name().to_owned(), source.id.clone())));
        all.filter(|(name, _)| !names.insert(name.clone())).collect()
    }
}

fn skills_of(source: &Arc<OpenSource>) -> impl Iterator<Item = Arc<Skill>> {
    let all = source.backend.skills().into_iter().flat_map(|it| it.skills());
    let admitted = all.filter(|info| source.options.admits(&info.name));
    admitted.filter_map(|info| Skill::new(info, Body::Code(source.clone())).ok().map(Arc::new))
}
