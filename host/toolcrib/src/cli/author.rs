//! `plugin new` and `plugin build`.

use std::fs;
use std::path::Path;
use std::time::Instant;

use bytesize::ByteSize;
use tokio::runtime::Builder;
use toolcrib_sandbox::Binary;

use super::arguments::{Build, Sources};
use super::{Failure, Result, print};
use crate::author::{Language, Project};
use crate::config::ConfigError;
use crate::plugins::Stamp;
use crate::sharing::Installation;
use crate::{subprocess, watch};

pub fn new(folder: &Path, language: Language) -> Result {
    let Project { name, .. } = Project::create(folder, language).map_err(ConfigError::new)?;
    let folder = folder.to_string_lossy();
    let folder = shlex::try_quote(&folder).unwrap_or_default();
    print::line(&format!("made the plugin `{name}`. To try it:"))?;
    print::line(&format!("  toolcrib plugin build {folder} --install"))?;
    print::line(&format!("  toolcrib call {name}:greet name=Ada"))
}

pub fn build(sources: &Sources, Build { dir, install, watch }: &Build) -> Result {
    let project = Project::open(dir).map_err(ConfigError::new)?;
    let setup = sources.setup()?;
    let installation = install.then(|| Installation::new(setup.plugin_folder(), &project.name, setup.config_file()));
    let load = |file: &Path| {
        let runtime = Builder::new_current_thread().enable_all().build().map_err(|why| why.to_string())?;
        let inspect = async { subprocess::sandbox(&setup.home, None)?.inspect(&Binary::File(file.into())).await };
        runtime.block_on(inspect).map(drop).map_err(|why| why.message)
    };
    let build = || {
        let started = Instant::now();
        let file = project.build(load).map_err(Failure::Failed)?;
        let component = fs::read(&file)?;
        print::line(&format!(
            "built {} ({}) in {:.1?}",
            file.display(),
            ByteSize(component.len() as u64),
            started.elapsed()
        ))?;
        installation.iter().try_for_each(|it| {
            it.put_build(&component)
                .map_err(|why| Failure::Failed(format!("{} cannot be written: {why}", it.component.display())))?;
            print::line(&format!("installed {}", it.component.display()))
        })
    };
    if !watch {
        return build();
    }

    let mut last = None;
    watch::follow_here(|| {
        let sources = project.sources();
        // The build's own files are changes too, and a folder's stamp changes with them.
        let stamps: Vec<_> = sources.iter().filter(|it| it.is_file()).map(|it| (it.clone(), Stamp::of(it))).collect();
        if last.replace(stamps) != last {
            if let Err(Failure::Failed(why)) = build() {
                tracing::error!("{why}");
            }
            tracing::info!(target: "status", "watching {} for changes", project.folder.display());
        }
        sources
    });
    Ok(())
}
