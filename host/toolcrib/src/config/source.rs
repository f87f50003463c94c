//! The settings that every kind of source takes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use toolcrib_core::Example;
use toolcrib_gateway::Override;

/// Declares the settings of one kind of source: its own fields, and those that all kinds have.
///
/// The type has to have a method `timeout`. This is a macro because serde's `flatten` would hide the shared keys from
/// the check for unknown ones.
macro_rules! source_settings {
    ($(#[$attribute:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, Default, PartialEq, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default)]
        pub struct $name {
            $($fields)*
            pub namespace: Option<toolcrib_core::Namespace>,
            pub disabled: bool,
            prefix: Option<bool>,
            require_confirmation: bool,
            confirm_when: $crate::config::values::ConfirmationRule,
            tags: Vec<String>,
            include: Vec<toolcrib_core::Pattern>,
            exclude: Vec<toolcrib_core::Pattern>,
            overrides: std::collections::BTreeMap<String, $crate::config::source::OverrideSettings>,
        }

        impl $name {
            /// Returns the source's options in the catalogue, given the namespace that it ended up with.
            pub fn options(&self, namespace: toolcrib_core::Namespace) -> toolcrib_gateway::SourceOptions {
                let mut options = toolcrib_gateway::SourceOptions::new(namespace);
                options.tags = self.tags.clone();
                options.include = self.include.clone();
                options.exclude = self.exclude.clone();
                options.overrides = $crate::config::source::to_overrides(&self.overrides);
                options.prefix = self.prefix.unwrap_or(options.prefix);
                options.require_confirmation = self.require_confirmation;
                options.confirm_when = self.confirm_when.condition.clone();
                options.timeout = self.timeout();
                options
            }
        }
    };
}
pub(super) use source_settings;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct OverrideSettings {
    description: Option<String>,
    tags: Option<Vec<String>>,
    notes: Option<String>,
    examples: Option<Vec<Example>>,
}

impl OverrideSettings {
    fn to_override(&self) -> Override {
        let mut tool = Override::default();
        tool.description = self.description.clone();
        tool.tags = self.tags.clone();
        tool.notes = self.notes.clone();
        tool.examples = self.examples.clone();
        tool
    }
}

pub(super) fn to_overrides(by_tool: &BTreeMap<String, OverrideSettings>) -> BTreeMap<String, Override> {
    by_tool.iter().map(|(name, settings)| (name.clone(), settings.to_override())).collect()
}
