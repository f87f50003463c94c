//! Which executors `execute_code` has, and in which order.

use std::sync::Arc;

use toolcrib_container::{Docker, Subprocess};
use toolcrib_core::Executor;
use toolcrib_gateway::Executors;

use crate::config::{Placement, Profile, Scripting};
use crate::home::Home;

/// The settings for scripts, and the gateway's list of executors, which this keeps in line with them.
pub struct Scripts {
    pub settings: Scripting,
    pub docker: Docker,
    executors: Executors,
}

impl Scripts {
    pub fn new(settings: Scripting, home: &Home, executors: Executors) -> Self {
        let docker = Docker::new(settings.runtimes.clone(), settings.limits, home.state.join("containers"));
        Self { settings, docker, executors }
    }

    /// Whether scripts run with no sandbox. An operator who names a backend beside the `dev` profile has asked for
    /// a sandbox, and gets one.
    pub fn is_unsandboxed(&self) -> bool {
        self.settings.profile == Profile::Dev && self.settings.placement == Placement::Auto
    }

    /// What the operator has to know about the `dev` profile, if that is asked for.
    pub fn dev_profile_warning(&self) -> Option<&'static str> {
        if self.settings.profile != Profile::Dev {
            return None;
        }
        if self.is_unsandboxed() {
            Some("the `dev` profile runs scripts with no sandbox: whoever sends code can do all that this user can")
        } else {
            Some("the `dev` profile is not used, since a backend is named too; scripts stay in their sandbox")
        }
    }

    /// Warns of the `dev` profile, and removes dead servers' containers. Only a process that runs scripts calls this.
    pub fn prepare(&self) {
        if let Some(warning) = self.dev_profile_warning() {
            tracing::warn!("{warning}");
        }
        self.docker.sweep();
    }

    /// Replaces the gateway's executors. A script goes to the first that has its language.
    pub fn apply(&self, from_embedder: Vec<Arc<dyn Executor>>, from_plugins: Vec<Arc<dyn Executor>>) {
        let mut executors = from_embedder;
        match self.settings.placement {
            Placement::Auto if self.is_unsandboxed() => {
                executors.push(Arc::new(Subprocess::new(self.settings.runtimes.clone())));
                executors.extend(from_plugins);
            }
            Placement::Auto => {
                executors.extend(from_plugins);
                executors.push(Arc::new(self.docker.clone()));
            }
            Placement::Docker => executors.push(Arc::new(self.docker.clone())),
            Placement::Wasm => executors.extend(from_plugins),
        }
        self.executors.replace(executors);
    }
}
