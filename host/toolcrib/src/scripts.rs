//! Which executors `execute_code` has, and in which order.

use std::sync::Arc;

use toolcrib_container::{Docker, Subprocess};
use toolcrib_core::Executor;
use toolcrib_gateway::Executors;

use crate::config::{Placement, Profile, Scripting};
use crate::home::Home;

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

    /// Whether scripts run with no sandbox. Whoever names a backend too has asked for a sandbox, and gets it.
    pub fn is_unconfined(&self) -> bool {
        (self.settings.profile, self.settings.placement) == (Profile::Dev, Placement::Auto)
    }

    /// What the operator has to know about the `dev` profile, if that is asked for.
    pub fn warning(&self) -> Option<&'static str> {
        (self.settings.profile == Profile::Dev).then(|| match self.is_unconfined() {
            true => "the `dev` profile runs scripts with no sandbox: whoever sends code can do all that this user can",
            false => "the `dev` profile is not used, since a backend is named too; scripts stay in their sandbox",
        })
    }

    /// For a command that will run scripts.
    pub fn start(&self) {
        self.warning().inspect(|warning| tracing::warn!("{warning}"));
        self.docker.sweep();
    }

    /// An embedder's `own` come first.
    pub fn apply(&self, own: Vec<Arc<dyn Executor>>, mut plugins: Vec<Arc<dyn Executor>>) {
        match self.settings.placement {
            _ if self.is_unconfined() => plugins.insert(0, Arc::new(Subprocess::new(self.settings.runtimes.clone()))),
            Placement::Auto => plugins.push(Arc::new(self.docker.clone())),
            Placement::Docker => plugins = vec![Arc::new(self.docker.clone())],
            Placement::Wasm => {}
        }
        self.executors.replace([own, plugins].concat());
    }
}
