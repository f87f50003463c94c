//! The one way from a host function to its plugin's grants.

use std::fmt::Display;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use toolcrib_core::{ErrorCode, JournalEntry, JsonObject, Result, ToolError};

use super::declaration::{Capability, RefusalHint, Replay};
use crate::guest::Violations;
use crate::limits::Limits;
use crate::settings::PluginSpec;

/// Hands out one guest's grants, and applies each capability's rules as it does so.
#[derive(Clone)]
pub(crate) struct Gate {
    /// Private, so that no host function can read a grant without [`Gate::use_capability`].
    plugin: Arc<PluginSpec>,
    /// The call's part of the journal. There is one only if the run may have to stop for a confirmation.
    journal_entry: Option<JournalEntry>,
    pub violations: Violations,
}

impl Gate {
    pub fn new(plugin: Arc<PluginSpec>, journal_entry: Option<JournalEntry>, violations: Violations) -> Self {
        Self { plugin, journal_entry, violations }
    }

    /// Moves on to the next call of an instance that is kept.
    pub fn begin_call(&mut self, journal_entry: Option<JournalEntry>) {
        self.journal_entry = journal_entry;
        self.violations.clear();
    }

    pub fn plugin_name(&self) -> &str {
        &self.plugin.name
    }

    pub fn limits(&self) -> &Limits {
        &self.plugin.settings.limits
    }

    pub fn config(&self) -> &JsonObject {
        &self.plugin.settings.config
    }

    /// Gives the plugin's grant of `C` and applies the replay rule of `C`, or refuses if there is no such grant.
    pub fn use_capability<C: Capability>(&self) -> Result<Granted<C>> {
        self.admit::<C>().ok_or_else(|| self.refuse_ungranted::<C>(None))
    }

    /// Works as [`Gate::use_capability`] does, but a refusal names `target`, which the guest wants to reach.
    /// Whether a grant covers `target` is for the capability to check.
    pub fn use_capability_for<C: Capability>(&self, target: impl Display) -> Result<Granted<C>> {
        self.admit::<C>().ok_or_else(|| self.refuse_ungranted::<C>(Some(&target.to_string())))
    }

    /// Applies the replay rule of `C` to a change that the guest makes with it.
    pub fn record_change<C: Capability>(&self) {
        match C::REPLAY {
            Replay::Forbidden { reason } | Replay::ForbiddenAfterChange { reason } => self.forbid_replay(reason),
            Replay::Repeatable | Replay::Journaled => {}
        }
    }

    /// Logs `refusal` with its remedy for the operator, and gives the error for the guest. The guest, and so the model,
    /// learns only that something is not granted.
    pub fn refuse<C: Capability>(&self, refusal: RefusalHint) -> ToolError {
        let RefusalHint { what, value_to_grant } = refusal;
        let key = C::KEY;
        let advice =
            format!("was refused {what}; to grant it, add to its settings: allow: {{{key}: {value_to_grant}}}");
        let error = not_granted(&what);
        self.violations.record_refusal(error.clone(), &advice);
        error
    }

    fn admit<C: Capability>(&self) -> Option<Granted<C>> {
        C::grant(&self.plugin.settings.grants)?;
        match C::REPLAY {
            Replay::Forbidden { reason } => self.forbid_replay(reason),
            Replay::Repeatable | Replay::Journaled | Replay::ForbiddenAfterChange { .. } => {}
        }
        Some(Granted { plugin: self.plugin.clone(), capability: PhantomData })
    }

    fn refuse_ungranted<C: Capability>(&self, target: Option<&str>) -> ToolError {
        match C::refusal(target) {
            Some(refusal) => self.refuse::<C>(refusal),
            None => not_granted(C::KEY),
        }
    }

    fn forbid_replay(&self, reason: &'static str) {
        if let Some(entry) = &self.journal_entry {
            entry.forbid_replay(reason);
        }
    }
}

fn not_granted(what: &str) -> ToolError {
    ToolError::new(ErrorCode::PermissionDenied, format!("the plugin has not been granted {what}"))
}

/// A plugin's grant of the capability `C`, to which it dereferences. It borrows nothing, so a task can take it along.
pub(crate) struct Granted<C> {
    plugin: Arc<PluginSpec>,
    capability: PhantomData<C>,
}

impl<C: Capability> Deref for Granted<C> {
    type Target = C::Grant;

    fn deref(&self) -> &Self::Target {
        C::grant(&self.plugin.settings.grants).expect("the gate has found this grant, and grants never change")
    }
}
