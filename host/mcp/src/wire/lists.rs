//! The protocol's names for its four lists: tools, resources, resource templates and prompts.

use toolcrib_core::ListKind;

/// How the protocol spells what concerns one list.
pub(crate) struct ListNames {
    pub kind: ListKind,
    /// The method that requests the list.
    pub method: &'static str,
    /// The field of the result that holds the list.
    pub field: &'static str,
    /// The capability of a server that has the list.
    pub capability: &'static str,
    /// The notification that the list has changed.
    pub changed: &'static str,
    /// The field of `subscriptions/listen` that asks to be told when the list changes.
    pub filter: &'static str,
}

/// The entries are in the order of [`ListKind`]'s variants, which [`names`] relies on.
pub(crate) static LISTS: [ListNames; 4] = [
    ListNames {
        kind: ListKind::Tools,
        method: "tools/list",
        field: "tools",
        capability: "tools",
        changed: "notifications/tools/list_changed",
        filter: "toolsListChanged",
    },
    ListNames {
        kind: ListKind::Resources,
        method: "resources/list",
        field: "resources",
        capability: "resources",
        changed: "notifications/resources/list_changed",
        filter: "resourcesListChanged",
    },
    ListNames {
        kind: ListKind::Templates,
        method: "resources/templates/list",
        field: "resourceTemplates",
        capability: "resources",
        changed: "notifications/resources/list_changed",
        filter: "resourcesListChanged",
    },
    ListNames {
        kind: ListKind::Prompts,
        method: "prompts/list",
        field: "prompts",
        capability: "prompts",
        changed: "notifications/prompts/list_changed",
        filter: "promptsListChanged",
    },
];

pub(crate) fn names(kind: ListKind) -> &'static ListNames {
    &LISTS[kind as usize]
}
