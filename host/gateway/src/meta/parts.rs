//! The parts of the gateway that meta-tools use.

use std::sync::{Arc, Weak};

use toolcrib_core::{Docs, Runner, Toolbox};

use crate::catalog_reader::CatalogReader;
use crate::confirm::Confirmer;
use crate::executors::Executors;
use crate::limits::RequestLimits;
use crate::policy::LivePolicy;
use crate::rate_limit::RateLimit;
use crate::skill::{SkillFinder, SkillRunner};

/// What every meta-tool is handed. Each part owns its own state.
pub(crate) struct Parts {
    pub reader: Arc<CatalogReader>,
    pub docs: Arc<dyn Docs>,
    /// The pipeline, or an embedder's wrapper around it.
    pub runner: Arc<dyn Runner>,
    pub confirmer: Arc<Confirmer>,
    pub policy: LivePolicy,
    pub skill_finder: SkillFinder,
    pub skill_runner: SkillRunner,
    pub executors: Executors,
    /// The pipeline counts calls against this. `execute_code` counts the script itself.
    pub rate_limit: Option<Arc<RateLimit>>,
    pub limits: RequestLimits,
    /// These same parts, as the way by which a script reaches tools. See `toolbox.rs`.
    pub toolbox: Weak<dyn Toolbox>,
}
