//! Finding the skills that a caller has, among the policy's and the sources'.

use std::collections::HashSet;
use std::sync::Arc;

use toolcrib_core::text::{clip, nearest};
use toolcrib_core::{BackendKind, CallContext, ErrorCode, JsonObject, Result, Scope, SourceId, ToolError};

use super::definition::{Skill, SkillKind};
use super::files::{self, SkillFile};
use crate::catalog::{AddedSource, Snapshot};
use crate::catalog_reader::{CatalogReader, FIRST_LISTING_WAIT};
use crate::names::SKILL_PREFIX;
use crate::policy::{LivePolicy, Policy};

pub(crate) struct SkillFinder {
    reader: Arc<CatalogReader>,
    policy: LivePolicy,
}

impl SkillFinder {
    pub fn new(reader: Arc<CatalogReader>, policy: LivePolicy) -> Self {
        Self { reader, policy }
    }

    /// The caller's skills, by name.
    pub async fn all(&self, context: &CallContext) -> Vec<Arc<Skill>> {
        let paused = context.pause();
        // Upstreams have no skills, so they are waited for only if it matters which tools the caller has.
        let load_plugins = self.reader.catalog.load(|source| source.id.kind != BackendKind::Mcp);
        let _ = tokio::time::timeout(FIRST_LISTING_WAIT, load_plugins).await;
        let is_confined = !context.scope().is_everything();
        let snapshot = if is_confined { self.reader.listing(context).await } else { self.reader.catalog.snapshot() };
        drop(paused);

        let policy = self.policy.load();
        let mut skills = policy.skills.clone();
        skills.extend(snapshot.added_sources.iter().flat_map(skills_of));
        // The sort is stable, so of two skills with one name the first stays.
        skills.sort_by(|one, other| one.name().cmp(other.name()));
        skills.dedup_by(|later, first| later.name() == first.name());
        skills.retain(|skill| is_visible(skill, &policy, &snapshot, context));
        skills
    }

    /// The caller's skill with that name or ID.
    pub async fn find(&self, id: &str, context: &CallContext) -> Result<Arc<Skill>> {
        let name = id.strip_prefix(SKILL_PREFIX).unwrap_or(id);
        // A skill of the policy hides any other of its name, so there is no need to wait for plugins.
        let policy = self.policy.load_full();
        if let Some(skill) = policy.skills.iter().find(|skill| skill.name() == name)
            && is_visible(skill, &policy, &self.reader.catalog.snapshot(), context)
        {
            return Ok(skill.clone());
        }
        let skills = self.all(context).await;
        if let Some(skill) = skills.iter().find(|skill| skill.name() == name) {
            return Ok(skill.clone());
        }
        let hint = match nearest(name, skills.iter().map(|skill| skill.name())) {
            Some(near) => format!("Did you mean `{SKILL_PREFIX}{near}`?"),
            None => "list_skills has those that there are.".into(),
        };
        Err(ToolError::new(ErrorCode::SkillNotFound, format!("there is no skill `{}`. {hint}", clip(id, 200))))
    }

    /// For each skill of a source that another of the same name hides: that name, and the source.
    pub fn hidden(&self) -> Vec<(String, SourceId)> {
        let mut names: HashSet<_> = self.policy.load().skills.iter().map(|skill| skill.name().to_owned()).collect();
        let mut hidden = Vec::new();
        for source in &self.reader.catalog.snapshot().added_sources {
            for skill in skills_of(source) {
                let is_first = names.insert(skill.name().to_owned());
                if !is_first {
                    hidden.push((skill.name().to_owned(), source.id.clone()));
                }
            }
        }
        hidden
    }

    /// The files of the caller's skills, as items of `resources/list`.
    pub fn resources(&self, context: &CallContext) -> Vec<JsonObject> {
        let mut resources = Vec::new();
        for skill in self.skills_with_files(context) {
            resources.extend(skill.files().iter().map(|file| file.definition(skill.name())));
        }
        resources
    }

    /// The file at `uri`. Only a file that is listed is found, so no path leads anywhere else.
    pub fn find_file(&self, uri: &str, context: &CallContext) -> Option<SkillFile> {
        let (skill_name, path) = files::parse_uri(uri)?;
        let skill = self.skills_with_files(context).into_iter().find(|skill| skill.name() == skill_name)?;
        let mut file = skill.files().into_iter().find(|file| file.path == path)?;
        // The client may have escaped the URI in another way, and expects its own spelling back.
        file.uri = uri.into();
        Some(file)
    }

    fn skills_with_files(&self, context: &CallContext) -> Vec<Arc<Skill>> {
        let policy = self.policy.load();
        let snapshot = self.reader.catalog.snapshot();
        let with_files = policy.skills.iter().filter(|skill| matches!(skill.kind, SkillKind::Instructions(_)));
        with_files.filter(|skill| is_visible(skill, &policy, &snapshot, context)).cloned().collect()
    }
}

/// The skills of `source` that its filters let through.
fn skills_of(source: &Arc<AddedSource>) -> Vec<Arc<Skill>> {
    let Some(component) = source.backend.skills() else {
        return Vec::new();
    };
    let mut skills = Vec::new();
    for info in component.skills() {
        if source.options.admits(&info.name)
            && let Ok(skill) = Skill::new(info, SkillKind::Component(source.clone()))
        {
            skills.push(Arc::new(skill));
        }
    }
    skills
}

/// A confined caller has the skills of its toolsets, and the skills of no toolset whose every tool it has.
fn is_visible(skill: &Skill, policy: &Policy, snapshot: &Snapshot, context: &CallContext) -> bool {
    let scope = context.scope();
    let steps = &skill.info.steps;
    let caller_has = |tool_id: &str| snapshot.routes(tool_id, scope).next().is_some();
    let exists = |tool_id: &str| snapshot.routes(tool_id, &Scope::everything()).next().is_some();

    if let Some(toolset) = skill.toolset() {
        let uses_hidden_tool = || steps.iter().any(|step| !caller_has(&step.tool_id) && exists(&step.tool_id));
        return scope.has_toolset(toolset) && !uses_hidden_tool();
    }
    if scope.is_everything() || policy.visible_toolsets(context).any(|toolset| toolset.lists_skill(skill.name())) {
        return true;
    }
    // A component only claims its steps. If it has grants of its own, it can do more than call those tools.
    if let SkillKind::Component(source) = &skill.kind
        && source.backend.skills().is_some_and(|skills| skills.have_effects())
    {
        return false;
    }
    !steps.is_empty() && steps.iter().all(|step| caller_has(&step.tool_id))
}
