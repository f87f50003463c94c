//! Which tools a call may see.

use std::sync::Arc;
use std::{fmt, iter};

use crate::{Namespace, Tool, ToolId};

/// One of the limits on a [`Scope`]. A function of a tool and its ID is one.
pub trait Boundary: Send + Sync {
    /// Whether the tool lies within.
    fn allows(&self, id: &ToolId, tool: &Tool) -> bool;

    /// Whether a source in `namespace` may be spoken of while it has no tools to go by.
    fn reaches(&self, _namespace: &Namespace) -> bool {
        false
    }

    /// Whether the toolset of that name may be spoken of.
    fn has_toolset(&self, _name: &str) -> bool {
        true
    }
}

impl<F: Fn(&ToolId, &Tool) -> bool + Send + Sync> Boundary for F {
    fn allows(&self, id: &ToolId, tool: &Tool) -> bool {
        self(id, tool)
    }
}

/// The part of the catalogue that exists for a call. It can be narrowed and never widened.
#[derive(Clone, Default)]
pub struct Scope(Option<Arc<(Box<dyn Boundary>, Self)>>);

impl Scope {
    /// What is in this scope and also within `boundary`.
    #[must_use]
    pub fn narrow(&self, boundary: impl Boundary + 'static) -> Self {
        Self(Some(Arc::new((Box::new(boundary), self.clone()))))
    }

    /// Whether the tool may be found, described and called.
    pub fn allows(&self, id: &ToolId, tool: &Tool) -> bool {
        self.boundaries().all(|it| it.allows(id, tool))
    }

    /// Whether a source in `namespace` may be spoken of while it is loading or down.
    pub fn reaches(&self, namespace: &Namespace) -> bool {
        self.boundaries().all(|it| it.reaches(namespace))
    }

    /// Whether the toolset of that name exists for the call.
    pub fn has_toolset(&self, name: &str) -> bool {
        self.boundaries().all(|it| it.has_toolset(name))
    }

    /// Whether nothing has narrowed it.
    pub fn is_everything(&self) -> bool {
        self.0.is_none()
    }

    fn boundaries(&self) -> impl Iterator<Item = &dyn Boundary> {
        iter::successors(self.0.as_deref(), |(_, outer)| outer.0.as_deref()).map(|(boundary, _)| &**boundary)
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_everything() { "Scope(everything)" } else { "Scope(narrowed)" })
    }
}
