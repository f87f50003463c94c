//! Wires the crates together from a config.

use std::collections::BTreeSet;
use std::mem;
use std::path::PathBuf;
use std::sync::Arc;

use toolcrib_auth::{Auth, JwtVerifier};
use toolcrib_core::{Authenticator, BackendKind, Executor, Index, SourceId};
use toolcrib_gateway::{Answerer, Condition, Gateway, GatewayOptions, Source};
use toolcrib_sandbox::Sandbox;

use crate::config::{ClientFile, Config, ConfigError};
use crate::model_hub::StartProgress;
use crate::plugins::Plugins;
use crate::run_mode::RunMode;
use crate::scripts::Scripts;
use crate::services::{ANY_HTTPS, SharedServices, origin_of};
use crate::setup::Setup;
use crate::sources::WarningLog;
use crate::telemetry::Telemetry;
use crate::upstreams::Upstreams;
use crate::{SkillRegistry, ToolsetRegistry, search, skills, subprocess};

/// What an embedder or a command has put beside the config.
#[derive(Default)]
pub struct Additions {
    pub mode: RunMode,
    pub sources: Vec<Source>,
    pub executors: Vec<Arc<dyn Executor>>,
    /// More reasons to ask a person before a call.
    pub conditions: Vec<Condition>,
    pub toolsets: Vec<Arc<dyn ToolsetRegistry>>,
    pub skills: Vec<Arc<dyn SkillRegistry>>,
    /// Replaces the index that the config asks for.
    pub index: Option<Arc<dyn Index>>,
    /// Replaces the config's `auth`.
    pub authenticator: Option<Arc<dyn Authenticator>>,
    /// Shows how far the download of an embedding model has come.
    pub download_progress: Option<StartProgress>,
}

/// A gateway, and the sources that the config puts in its catalogue.
pub struct Host {
    pub gateway: Arc<Gateway>,
    pub plugins: Plugins,
    pub upstreams: Upstreams,
    pub scripts: Scripts,
    pub services: SharedServices,
    pub setup: Setup,
    pub config: Config,
    pub additions: Additions,
    telemetry: Telemetry,
    /// Present if the config had `auth` at the start. Should that section be taken out later, nobody gets in.
    auth: Option<Arc<Auth>>,
    /// Why files were refused at the last reload.
    reload_warnings: WarningLog,
    skill_warnings: WarningLog,
}

/// What came of applying a config.
struct Applied {
    /// The paths at which a change would matter.
    paths_to_watch: BTreeSet<PathBuf>,
    /// The upstreams that are new or edited.
    changed_upstreams: Vec<SourceId>,
}

impl Host {
    /// Lays the config over `options`, and fills the catalogue. No source begins to load yet.
    pub fn new(
        setup: Setup,
        config: Config,
        options: GatewayOptions,
        mut additions: Additions,
    ) -> Result<Self, ConfigError> {
        let services = SharedServices::new(&config, &setup.home)?;
        let mut options = config.gateway_options(options);
        options.approvals = Some(services.approvals.clone());
        // Replicas that share a store have their files in different places, so their realm is the server's name.
        options.realm = if config.state_url().is_some() { format!("server {}", options.name) } else { setup.realm() };
        let telemetry = Telemetry::new(&setup, &config, &services, &options.name)?;
        options.observers.extend(telemetry.observers());
        options.rate_limit = config.rate_limit(services.rates.clone()).map(Arc::new);

        let index = match additions.index.take() {
            Some(index) => index,
            None => search::build_index(&config, &setup, &services, additions.mode, additions.download_progress)?,
        };
        let gateway = Gateway::new(options, index);
        let sandbox =
            subprocess::sandbox(&setup.home, config.total_memory()).map_err(|cause| ConfigError::new(cause.message))?;
        if additions.mode == RunMode::Server {
            warm_up_in_background(sandbox.clone());
        }
        gateway.catalog().insert(mem::take(&mut additions.sources));

        let mut host = Self {
            plugins: Plugins::new(sandbox, services.clone(), gateway.catalog().clone()),
            upstreams: Upstreams::new(services.clone(), setup.home.clone(), gateway.catalog().clone(), additions.mode),
            scripts: Scripts::new(config.scripting()?, &setup.home, gateway.executors().clone()),
            auth: if config.auth.is_on() { Some(Arc::default()) } else { None },
            reload_warnings: WarningLog::default(),
            skill_warnings: WarningLog::default(),
            gateway,
            services,
            setup,
            config,
            additions,
            telemetry,
        };
        host.apply_config();
        Ok(host)
    }

    /// The embedder's authenticator, or else the config's, if there is either.
    pub fn authenticator(&self) -> Option<Arc<dyn Authenticator>> {
        if let Some(authenticator) = &self.additions.authenticator {
            return Some(authenticator.clone());
        }
        let auth = self.auth.clone()?;
        Some(auth)
    }

    /// Reads the files again and applies them. Returns the paths at which a change would matter.
    pub fn reload(&mut self) -> BTreeSet<PathBuf> {
        self.reread_files();
        let Applied { paths_to_watch, changed_upstreams } = self.apply_config();
        // An upstream usually starts on need, but whoever has just edited its entry wants to know whether it works.
        self.gateway
            .catalog()
            .start(|source| source.id.kind != BackendKind::Mcp || changed_upstreams.contains(&source.id));
        paths_to_watch
    }

    /// Ends once any child or container has gone, and the last spans have been sent.
    ///
    /// The future does not borrow the host, so a lock on the host need not be held while it runs.
    pub fn close(&self) -> impl Future<Output = ()> + use<> {
        let gateway = self.gateway.clone();
        let upstreams = self.upstreams.manager.clone();
        let flush_traces = self.telemetry.flush_traces();
        async move {
            tokio::join!(gateway.executors().close(), upstreams.disconnect(), flush_traces);
        }
    }

    fn apply_config(&mut self) -> Applied {
        self.setup.require_config_file_if_present();
        let (mut plan, upstream_plan) = self.setup.plan(&self.config);
        let mut paths_to_watch = mem::take(&mut plan.inputs);
        self.telemetry.redact_secrets(&self.config, &plan, &upstream_plan);
        paths_to_watch.extend(self.apply_policy());
        self.apply_auth();
        self.plugins.apply(plan);
        self.scripts.apply(self.additions.executors.clone(), self.plugins.executors());
        let changed_upstreams = self.upstreams.apply(upstream_plan);
        Applied { paths_to_watch, changed_upstreams }
    }

    /// Hands the gateway its toolsets, skills and confirmation rules. Returns the paths that skills were read from.
    pub fn apply_policy(&mut self) -> Vec<PathBuf> {
        // This does not fail in practice, since a config's policy is checked as the config is read.
        let Ok((mut policy, skill_folders)) = skills::policy(&self.config) else { return Vec::new() };
        policy.toolsets.extend(self.additions.toolsets.iter().flat_map(|registry| registry.toolsets()));
        policy.skills.extend(self.additions.skills.iter().flat_map(|registry| registry.skills()));
        policy.confirmation.when.extend(self.additions.conditions.iter().cloned());
        let default_answerer = if self.authenticator().is_some() { Answerer::Operator } else { Answerer::Client };
        policy.confirmation.by = self.config.answerer().unwrap_or(default_answerer);
        self.gateway.apply(policy);
        self.skill_warnings.replace(skill_folders.warnings);
        skill_folders.inputs.into_iter().collect()
    }

    fn apply_auth(&self) {
        let Some(auth) = &self.auth else { return };
        let tokens = self.config.auth.issuer().map(|issuer| {
            let egress = match &issuer.jwks_url {
                Some(url) => self.services.egress_to([origin_of(url)]),
                // The issuer's metadata says where its keys are, which may be at another origin.
                None => self.services.egress_to([origin_of(&issuer.name), ANY_HTTPS]),
            };
            JwtVerifier::new(issuer, egress)
        });
        auth.accept(self.config.auth.keys(), tokens);
    }

    /// Reads the config file and the clients' files. One that no longer parses stays as it was, whatever the others do.
    fn reread_files(&mut self) {
        let mut errors = Vec::new();
        match self.setup.read_config_file() {
            Ok(mut config) => {
                self.warn_if_restart_is_needed(&config);
                config.client_files = mem::take(&mut self.config.client_files);
                self.config = config;
            }
            Err(error) => errors.push(error),
        }
        for file in &mut self.config.client_files {
            match ClientFile::read(&file.path) {
                Ok(newer) => *file = newer,
                Err(error) => errors.push(error),
            }
        }
        let warnings = errors.iter().map(|error| format!("the last good config stays in force: {error}"));
        self.reload_warnings.replace(warnings.collect());
    }

    fn warn_if_restart_is_needed(&self, new_config: &Config) {
        let is_auth_newly_on = new_config.auth.is_on() && !self.config.auth.is_on();
        if self.auth.is_none() && is_auth_newly_on {
            tracing::error!("this server started without `auth`, and asks nobody to sign in until it is restarted");
        } else if self.config.needs_restart_for(new_config) {
            tracing::warn!(
                "the config has changed; all but its sources, toolsets, skills, confirmation, keys and roles \
                 will follow at the next start"
            );
        }
    }
}

/// Makes what the first call needs while the client shakes hands.
fn warm_up_in_background(sandbox: Sandbox) {
    tokio::task::spawn_blocking(move || {
        sandbox.warm_up();
        toolcrib_core::schema::warm_up();
    });
}
