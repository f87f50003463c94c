//! Wires the crates together from a config.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use toolcrib_auth::{Auth, Tokens};
use toolcrib_core::{Authenticator, BackendKind, Executor, Index};
use toolcrib_gateway::{Answerer, Condition, Gateway, GatewayOptions, Source};

use crate::config::{ClientFile, Config, ConfigError};
use crate::facilities::{ANY_HTTPS, Facilities, origin_of};
use crate::oversight::Oversight;
use crate::plugins::Plugins;
use crate::scripts::Scripts;
use crate::setup::Setup;
use crate::sources::Warnings;
use crate::upstreams::Upstreams;
use crate::{SkillRegistry, ToolsetRegistry, search, skills, subprocess};

/// What an embedder or a command has put beside the config.
#[derive(Default)]
pub struct Additions {
    /// Whether it asks one thing and ends.
    pub is_a_command: bool,
    pub sources: Vec<Source>,
    pub executors: Vec<Arc<dyn Executor>>,
    pub conditions: Vec<Condition>,
    pub toolsets: Vec<Arc<dyn ToolsetRegistry>>,
    pub skills: Vec<Arc<dyn SkillRegistry>>,
    pub index: Option<Arc<dyn Index>>,
    pub authenticator: Option<Arc<dyn Authenticator>>,
}

/// A gateway, and the sources that the config puts in its catalogue. None of them has loaded yet.
pub struct Host {
    pub gateway: Arc<Gateway>,
    pub plugins: Plugins,
    pub upstreams: Upstreams,
    pub scripts: Scripts,
    pub facilities: Facilities,
    pub setup: Setup,
    pub config: Config,
    pub additions: Additions,
    oversight: Oversight,
    /// If the config had `auth` at the start. Should that be taken out, nobody gets in.
    auth: Option<Arc<Auth>>,
    /// Why files were last refused.
    refusals: Warnings,
    skill_warnings: Warnings,
}

impl Host {
    /// The config is laid over `options`.
    pub fn new(
        setup: Setup,
        config: Config,
        options: GatewayOptions,
        mut additions: Additions,
    ) -> Result<Self, ConfigError> {
        let (facilities, mut options) = (Facilities::new(&config, &setup.home)?, config.gateway(options));
        options.approvals = Some(facilities.approvals.clone());
        // Replicas have their files in different places.
        options.realm = if config.state_url().is_some() { format!("server {}", options.name) } else { setup.realm() };
        let oversight = Oversight::new(&setup, &config, &facilities, &mut options)?;
        let index = additions
            .index
            .take()
            .unwrap_or_else(|| search::index(&config, &setup, &facilities, additions.is_a_command));
        let gateway = Gateway::new(options, index);
        let sandbox =
            subprocess::sandbox(&setup.home, config.total_memory()).map_err(|cause| ConfigError::new(cause.message))?;
        if !additions.is_a_command {
            // What the first call needs is made while the client shakes hands.
            let sandbox = sandbox.clone();
            tokio::task::spawn_blocking(move || (sandbox.warm_up(), toolcrib_core::schema::warm_up()));
        }
        gateway.catalog().insert(std::mem::take(&mut additions.sources));
        let mut host = Self {
            plugins: Plugins::new(sandbox, facilities.clone(), gateway.catalog().clone()),
            upstreams: Upstreams::new(facilities.clone(), gateway.catalog().clone(), additions.is_a_command),
            scripts: Scripts::new(config.scripting()?, &setup.home, gateway.executors().clone()),
            auth: config.auth.is_on().then(Arc::default),
            refusals: Warnings::default(),
            skill_warnings: Warnings::default(),
            gateway,
            facilities,
            setup,
            config,
            additions,
            oversight,
        };
        host.apply();
        Ok(host)
    }

    pub fn authenticator(&self) -> Option<Arc<dyn Authenticator>> {
        self.additions.authenticator.clone().or_else(|| Some(self.auth.clone()? as _))
    }

    /// Follows the files as they are now, and gives the paths at which a change would matter.
    pub fn reload(&mut self) -> BTreeSet<PathBuf> {
        self.reread();
        let (inputs, edited) = self.apply();
        // Whoever has just edited an entry wants to know whether it works.
        self.gateway.catalog().start(|source| source.id.kind != BackendKind::Mcp || edited.contains(&source.id));
        inputs
    }

    /// Ends once any child or container has gone, and the last spans have been sent.
    pub fn close(&self) -> impl Future<Output = ()> + use<> {
        let (gateway, upstreams, traces) =
            (self.gateway.clone(), self.upstreams.manager.clone(), self.oversight.traces.clone());
        async move {
            let flushed = futures_util::future::OptionFuture::from(traces.map(|it| it.close()));
            tokio::join!(gateway.executors().close(), upstreams.disconnect(), flushed);
        }
    }

    /// Gives the paths at which a change would matter, and the upstreams that are new or edited.
    fn apply(&mut self) -> (BTreeSet<PathBuf>, Vec<toolcrib_core::SourceId>) {
        self.setup.hold_to_config_file();
        let (mut plan, roster) = self.setup.plan(&self.config);
        let mut inputs = std::mem::take(&mut plan.inputs);
        self.oversight.conceal(&self.config, &plan, &roster);
        inputs.extend(self.apply_policy());
        self.apply_auth();
        self.plugins.apply(plan);
        self.scripts.apply(self.additions.executors.clone(), self.plugins.executors());
        (inputs, self.upstreams.apply(roster))
    }

    /// Gives the files of the skills.
    pub fn apply_policy(&mut self) -> Vec<PathBuf> {
        // A config is checked as it is read, so it has one.
        let Ok((mut policy, survey)) = skills::policy(&self.config) else { return Vec::new() };
        policy.toolsets.extend(self.additions.toolsets.iter().flat_map(|registry| registry.toolsets()));
        policy.skills.extend(self.additions.skills.iter().flat_map(|registry| registry.skills()));
        policy.confirmation.when.extend(self.additions.conditions.iter().cloned());
        let usual = if self.authenticator().is_some() { Answerer::Operator } else { Answerer::Client };
        policy.confirmation.by = self.config.answerer().unwrap_or(usual);
        self.gateway.apply(policy);
        self.skill_warnings.replace(survey.warnings);
        survey.inputs.into_iter().collect()
    }

    fn apply_auth(&self) {
        let tokens = self.config.auth.issuer().map(|issuer| {
            let egress = match &issuer.jwks_url {
                Some(url) => self.facilities.gate([origin_of(url)]),
                None => self.facilities.gate([origin_of(&issuer.name), ANY_HTTPS]),
            };
            Tokens::new(issuer, egress)
        });
        self.auth.as_ref().inspect(|auth| auth.accept(self.config.auth.keys(), tokens));
    }

    /// Each file that no longer parses stays as it was, whatever the others do.
    fn reread(&mut self) {
        let mut refusals = Vec::new();
        let mut refuse = |error| refusals.push(format!("the last good config stays in force: {error}"));
        match self.setup.read_config_file() {
            Ok(mut config) => {
                if self.auth.is_none() && config.auth.is_on() && !self.config.auth.is_on() {
                    tracing::error!(
                        "this server started without `auth`, and asks nobody to sign in until it is restarted"
                    );
                } else if self.config.needs_restart_for(&config) {
                    tracing::warn!(
                        "the config has changed; all but its sources, toolsets, skills, confirmation, keys and roles \
                         will follow at the next start"
                    );
                }
                config.client_files = std::mem::take(&mut self.config.client_files);
                self.config = config;
            }
            Err(error) => refuse(error),
        }
        for file in &mut self.config.client_files {
            ClientFile::read(&file.path).map_or_else(&mut refuse, |newer| *file = newer);
        }
        self.refusals.replace(refusals);
    }
}
