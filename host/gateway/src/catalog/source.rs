//! A source of tools, and what the operator says about it. Every kind of source takes the same settings.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use toolcrib_core::{Backend, Example, LiveList, Namespace, Pattern, SourceId, Tool, ToolId};

use crate::condition::Condition;

/// The most tools that one source may offer.
const MAX_TOOLS: usize = 100_000;
/// How many variants [`ListKind`](toolcrib_core::ListKind) has, for arrays that are indexed by it.
pub(super) const LIST_KINDS: usize = 4;

/// A backend, with the name and settings under which it joins the catalogue.
pub struct Source {
    /// Adding a source replaces the one with the same ID.
    pub id: SourceId,
    /// What the operator says about it.
    pub options: SourceOptions,
    /// What lists and runs its tools.
    pub backend: Arc<dyn Backend>,
}

/// The settings that every kind of source takes.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct SourceOptions {
    /// The namespace of its tools.
    pub namespace: Namespace,
    /// Added to the tags of each tool.
    pub tags: Vec<String>,
    /// If not empty, only the tools, resources and prompts whose name or ID fits one of these exist.
    pub include: Vec<Pattern>,
    /// Tools, resources and prompts whose name or ID fits one of these do not exist, whatever `include` says.
    pub exclude: Vec<Pattern>,
    /// More patterns for `include`, which cover tools alone.
    pub include_tools: Vec<Pattern>,
    /// More patterns for `exclude`, which cover tools alone.
    pub exclude_tools: Vec<Pattern>,
    /// The operator's own documentation, by tool name.
    pub overrides: BTreeMap<String, Override>,
    /// The time limit of one call, in place of the gateway's.
    pub timeout: Option<Duration>,
    /// Whether the names of its direct tools and prompts start with the namespace.
    pub prefix: bool,
    /// Whether a person is asked before every call.
    pub require_confirmation: bool,
    /// Decides for each call whether a person is asked, in place of `require_confirmation`.
    pub confirm_when: Option<Condition>,
}

/// The operator's documentation of one tool. Each part that is set replaces the source's.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Override {
    /// What the tool does.
    pub description: Option<String>,
    /// Its tags.
    pub tags: Option<Vec<String>>,
    /// Longer guidance.
    pub notes: Option<String>,
    /// Calls that work.
    pub examples: Option<Vec<Example>>,
}

impl SourceOptions {
    /// All of a source's tools as they are, in `namespace`.
    pub fn new(namespace: Namespace) -> Self {
        Self {
            namespace,
            tags: Vec::new(),
            include: Vec::new(),
            exclude: Vec::new(),
            include_tools: Vec::new(),
            exclude_tools: Vec::new(),
            overrides: BTreeMap::new(),
            timeout: None,
            prefix: true,
            require_confirmation: false,
            confirm_when: None,
        }
    }

    /// Whether a person may be asked before a call to one of the source's tools.
    pub(crate) fn has_rule(&self) -> bool {
        self.require_confirmation || self.confirm_when.is_some()
    }

    /// Whether `pattern` fits the name, or the ID that it makes, in the wide sense of a pattern that denies.
    pub(super) fn matches_widely(&self, pattern: &Pattern, name: &str) -> bool {
        if pattern.matches(name) {
            return true;
        }
        // A pattern without a colon is about names alone, or `note*` would take all of `notes`.
        pattern.has_colon() && pattern.matches(ToolId::new(&self.namespace, name).as_str())
    }

    /// Whether `pattern` fits the name, or the ID that it makes, in the narrow sense of a pattern that allows.
    fn matches_narrowly(&self, pattern: &Pattern, name: &str) -> bool {
        let text = pattern.to_string();
        let Some((before_colon, _)) = text.split_once(':') else {
            return pattern.matches(name);
        };
        if pattern.allows(ToolId::new(&self.namespace, name).as_str()) {
            return true;
        }
        // `wipe:read` may spell out a name that has a colon, but the `*` of `*:read` stands for a namespace.
        let may_be_a_name = !before_colon.contains('*');
        may_be_a_name && pattern.matches(name)
    }

    /// Whether the filters let the tool called `name` exist.
    pub(crate) fn admits(&self, name: &str) -> bool {
        let includes_everything = self.include.is_empty() && self.include_tools.is_empty();
        let mut include = self.include.iter().chain(&self.include_tools);
        let mut exclude = self.exclude.iter().chain(&self.exclude_tools);
        let is_included = includes_everything || include.any(|pattern| self.matches_narrowly(pattern, name));
        is_included && !exclude.any(|pattern| self.matches_widely(pattern, name))
    }

    /// Whether the filters may leave out any of the source's resources and prompts.
    pub(crate) fn filters_resources_and_prompts(&self) -> bool {
        !self.include.is_empty() || !self.exclude.is_empty()
    }

    /// Whether the filters let the resource, template or prompt called `name` exist.
    pub(crate) fn admits_resource_or_prompt(&self, name: &str) -> bool {
        let is_included =
            self.include.is_empty() || self.include.iter().any(|pattern| self.matches_narrowly(pattern, name));
        is_included && !self.exclude.iter().any(|pattern| self.matches_widely(pattern, name))
    }

    /// Gives `tool` the operator's documentation and tags.
    fn apply_overrides(&self, mut tool: Tool) -> Tool {
        let Override { description, tags, notes, examples } =
            self.overrides.get(tool.name()).cloned().unwrap_or_default();
        if let Some(description) = description {
            tool = tool.with_description(&description);
        }
        if notes.is_some() || examples.is_some() {
            let mut docs = tool.docs().clone();
            docs.notes = notes.or(docs.notes);
            docs.examples = examples.unwrap_or(docs.examples);
            tool = tool.with_docs(docs);
        }
        // The operator's tags come first, so that a source cannot crowd them out.
        let tool_tags = tags.unwrap_or_else(|| tool.tags().to_vec());
        tool.with_tags(self.tags.iter().chain(&tool_tags))
    }
}

impl Source {
    /// Filters and documents the tools that the backend listed, as the source's options say.
    pub(super) fn apply_options(&self, listed: Vec<Tool>) -> Vec<Tool> {
        let Self { id, options, .. } = self;

        let mut seen_names = HashSet::new();
        let mut tools = Vec::with_capacity(listed.len());
        for tool in listed {
            let is_repeat = !seen_names.insert(tool.name().to_owned());
            if is_repeat {
                tracing::warn!("{id} lists `{}` twice; the first is used", tool.name());
            } else if options.admits(tool.name()) {
                tools.push(tool);
            }
        }
        if tools.len() > MAX_TOOLS {
            tracing::warn!("{id} has over {MAX_TOOLS} tools, and the rest are left out; choose with `include`");
            tools.truncate(MAX_TOOLS);
        }
        tools.into_iter().map(|tool| options.apply_overrides(tool)).collect()
    }
}

/// A source in the catalogue. Calls under way hold it, so it is closed after the last of them.
pub(crate) struct AddedSource {
    pub source: Source,
    /// The edition of the source's tools that the catalogue has. The lock is held while the tools are read.
    pub(super) loaded_edition: tokio::sync::Mutex<Option<u64>>,
    /// A cell for each kind of list, which is set once a listing has waited for the source's list of that kind.
    pub first_listing_waits: [tokio::sync::OnceCell<()>; LIST_KINDS],
}

impl AddedSource {
    pub(super) fn new(source: Source) -> Self {
        Self { source, loaded_edition: Default::default(), first_listing_waits: Default::default() }
    }

    /// The edition of the tools that the backend has now. A list that never changes is always edition 0.
    pub(super) fn edition(&self) -> u64 {
        self.backend.live_list().map_or(0, LiveList::edition)
    }
}

impl std::ops::Deref for AddedSource {
    type Target = Source;

    fn deref(&self) -> &Source {
        &self.source
    }
}

impl Drop for AddedSource {
    fn drop(&mut self) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let backend = self.backend.clone();
            runtime.spawn(async move { backend.close().await });
        }
    }
}
