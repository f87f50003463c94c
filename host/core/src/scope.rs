//! Which tools a call may see.

use std::fmt;
use std::sync::Arc;

use crate::{Tool, ToolId};

type Rule = dyn Fn(&ToolId, &Tool) -> bool + Send + Sync;

/// The part of the catalogue that exists for a call. It can be narrowed and never widened.
#[derive(Clone, Default)]
pub struct Scope(Option<Arc<Rule>>);

impl Scope {
    /// What is in this scope and also passes `rule`.
    #[must_use]
    pub fn narrow(&self, rule: impl Fn(&ToolId, &Tool) -> bool + Send + Sync + 'static) -> Self {
        let outer = self.clone();
        Self(Some(Arc::new(move |id, tool| outer.allows(id, tool) && rule(id, tool))))
    }

    /// Whether the tool may be found, described and called.
    pub fn allows(&self, id: &ToolId, tool: &Tool) -> bool {
        self.0.as_ref().is_none_or(|rule| rule(id, tool))
    }

    /// Whether nothing has narrowed it.
    pub fn is_everything(&self) -> bool {
        self.0.is_none()
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_everything() { "Scope(everything)" } else { "Scope(narrowed)" })
    }
}
