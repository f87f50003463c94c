//! Which executors `execute_code` has, and in which order.

use std::sync::Arc;

#[cfg(feature = "docker")]
use toolcrib_container::Docker;
use toolcrib_container::Subprocess;
use toolcrib_core::Executor;
use toolcrib_gateway::Executors;

use crate::config::{Profile, ScriptBackend, Scripting};
use crate::home::Home;

/// The settings for scripts, and the gateway's list of executors, which this keeps in line with them.
pub struct Scripts {
    pub settings: Scripting,
    #[cfg(feature = "docker")]
    pub docker: Docker,
    executors: Executors,
}

impl Scripts {
    #[cfg_attr(not(feature = "docker"), expect(unused_variables, reason = "only Docker keeps anything in the home"))]
    pub fn new(settings: Scripting, home: &Home, executors: Executors) -> Self {
        #[cfg(not(feature = "docker"))]
        if settings.placement == ScriptBackend::Docker {
            tracing::warn!("no script can run in Docker: this program was built without toolcrib's feature `docker`");
        }
        Self {
            #[cfg(feature = "docker")]
            docker: Docker::new(settings.runtimes.clone(), settings.limits, home.state.join("containers")),
            settings,
            executors,
        }
    }

    /// Whether scripts run with no sandbox. An operator who names a backend beside the `dev` profile has asked for
    /// a sandbox, and gets one.
    pub fn is_unsandboxed(&self) -> bool {
        self.settings.profile == Profile::Dev && self.settings.placement == ScriptBackend::Auto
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
        #[cfg(feature = "docker")]
        self.docker.remove_orphans();
    }

    /// Replaces the gateway's executors. A script goes to the first that has its language.
    pub fn apply(&self, from_embedder: Vec<Arc<dyn Executor>>, from_plugins: Vec<Arc<dyn Executor>>) {
        let mut executors = from_embedder;
        match self.settings.placement {
            ScriptBackend::Auto if self.is_unsandboxed() => {
                executors.push(Arc::new(Subprocess::new(self.settings.runtimes.clone())));
                executors.extend(from_plugins);
            }
            ScriptBackend::Auto => {
                executors.extend(from_plugins);
                #[cfg(feature = "docker")]
                executors.push(Arc::new(self.docker.clone()));
            }
            ScriptBackend::Docker => {
                #[cfg(feature = "docker")]
                executors.push(Arc::new(self.docker.clone()));
            }
            ScriptBackend::Wasm => executors.extend(from_plugins),
        }
        self.executors.replace(executors);
    }
}
