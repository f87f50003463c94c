//! The settings that every kind of source takes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use toolcrib_core::Example;
use toolcrib_gateway::Override;

/// Declares the settings of one kind of source: its own fields, and those that all kinds have.
///
/// serde's `flatten` would hide the shared keys from the check for unknown ones.
macro_rules! source_settings {
    ($(#[$attribute:meta])* pub struct $name:ident { $($own:tt)* }) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, Default, PartialEq, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default)]
        pub struct $name {
            $($own)*
            pub namespace: Option<toolcrib_core::Namespace>,
            pub disabled: bool,
            prefix: Option<bool>,
            require_confirmation: bool,
            confirm_when: $crate::config::values::Rule,
            tags: Vec<String>,
            include: Vec<toolcrib_core::Pattern>,
            exclude: Vec<toolcrib_core::Pattern>,
            overrides: std::collections::BTreeMap<String, $crate::config::source::OverrideSettings>,
        }

        impl $name {
            /// How the source stands in the catalogue, given the namespace that it ended up with.
            pub fn options(&self, namespace: toolcrib_core::Namespace) -> toolcrib_gateway::SourceOptions {
                let mut options = toolcrib_gateway::SourceOptions::new(namespace);
                options.tags = self.tags.clone();
                options.include = self.include.clone();
                options.exclude = self.exclude.clone();
                options.overrides = $crate::config::source::overrides(&self.overrides);
                options.prefix = self.prefix.unwrap_or(options.prefix);
                options.require_confirmation = self.require_confirmation;
                options.confirm_when = self.confirm_when.0.clone();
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

pub(super) fn overrides(settings: &BTreeMap<String, OverrideSettings>) -> BTreeMap<String, Override> {
    let convert = |(name, OverrideSettings { description, tags, notes, examples })| {
        let mut it = Override::default();
        (it.description, it.tags, it.notes, it.examples) = (description, tags, notes, examples);
        (name, it)
    };
    settings.clone().into_iter().map(convert).collect()
}
