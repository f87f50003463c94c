//! Which tools a call may see.

use std::sync::Arc;
use std::{fmt, iter};

use crate::{Namespace, Tool, ToolId};

/// One of the limits on a [`Scope`], such as a toolset or a grant. Any `Fn(&ToolId, &Tool) -> bool` is a boundary.
pub trait Boundary: Send + Sync {
    /// Whether the tool lies within the boundary.
    fn allows(&self, id: &ToolId, tool: &Tool) -> bool;

    /// Whether the caller may be told about a source in `namespace` while that source has no tools to judge by.
    fn reaches(&self, _namespace: &Namespace) -> bool {
        false
    }

    /// Whether the caller may be told about the toolset called `name`.
    fn has_toolset(&self, _name: &str) -> bool {
        true
    }
}

impl<F: Fn(&ToolId, &Tool) -> bool + Send + Sync> Boundary for F {
    fn allows(&self, id: &ToolId, tool: &Tool) -> bool {
        self(id, tool)
    }
}

/// The part of the catalogue that exists for a call. A scope can be narrowed and never widened. The default scope is
/// the whole catalogue.
#[derive(Clone, Default)]
pub struct Scope {
    innermost: Option<Arc<Layer>>,
}

/// One boundary, and the scope that it narrows.
struct Layer {
    boundary: Box<dyn Boundary>,
    outer: Scope,
}

impl Scope {
    /// Returns the scope that has the whole catalogue.
    pub fn everything() -> Self {
        Self::default()
    }

    /// Returns the scope of the tools that are in this scope and also within `boundary`.
    #[must_use]
    pub fn narrow(&self, boundary: impl Boundary + 'static) -> Self {
        let layer = Layer { boundary: Box::new(boundary), outer: self.clone() };
        Self { innermost: Some(Arc::new(layer)) }
    }

    /// Whether the tool may be found, described and called.
    pub fn allows(&self, id: &ToolId, tool: &Tool) -> bool {
        self.boundaries().all(|boundary| boundary.allows(id, tool))
    }

    /// Whether the caller may be told about a source in `namespace` while that source is loading or down.
    pub fn reaches(&self, namespace: &Namespace) -> bool {
        self.boundaries().all(|boundary| boundary.reaches(namespace))
    }

    /// Whether the toolset of that name exists for the call.
    pub fn has_toolset(&self, name: &str) -> bool {
        self.boundaries().all(|boundary| boundary.has_toolset(name))
    }

    /// Whether the scope is the whole catalogue, with no boundary.
    pub fn is_everything(&self) -> bool {
        self.innermost.is_none()
    }

    fn boundaries(&self) -> impl Iterator<Item = &dyn Boundary> {
        let layers = iter::successors(self.innermost.as_deref(), |layer| layer.outer.innermost.as_deref());
        layers.map(|layer| &*layer.boundary)
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_everything() { "Scope(everything)" } else { "Scope(narrowed)" })
    }
}
