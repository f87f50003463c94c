//! `plugin new` and `plugin build`.

use std::fs;
use std::path::Path;
use std::time::Instant;

use bytesize::ByteSize;
use tokio::runtime::Builder;
use toolcrib_sandbox::Binary;

use super::component::read_outline;
use crate::author::{Language, Project, build_project, create_project};
use crate::cli::arguments::{BuildArgs, SetupFlags};
use crate::cli::failure::{Failure, Result};
use crate::cli::print;
use crate::config::ConfigError;
use crate::home::Home;
use crate::plugins::FileStamp;
use crate::sharing::Installation;
use crate::watch::watch_forever;

pub fn new(folder: &Path, language: Language) -> Result {
    let name = create_project(folder, language).map_err(ConfigError::new)?.name;
    let folder = folder.to_string_lossy();
    let quoted_folder = shlex::try_quote(&folder).unwrap_or_default();
    print::line(&format!("made the plugin `{name}`. To try it:"))?;
    print::line(&format!("  toolcrib plugin build {quoted_folder} --install"))?;
    print::line(&format!("  toolcrib call {name}:greet name=Ada"))
}

pub fn build(flags: &SetupFlags, args: &BuildArgs) -> Result {
    let project = Project::open(&args.dir).map_err(ConfigError::new)?;
    let setup = flags.to_setup()?;
    let installation = if args.install {
        Some(Installation::new(setup.install_folder(), &project.name, setup.config_file()))
    } else {
        None
    };
    if args.watch {
        build_after_each_edit(&project, &setup.home, installation.as_ref());
        return Ok(());
    }
    build_once(&project, &setup.home, installation.as_ref())
}

/// Builds the project, and installs the component if there is an `installation` to put it in.
fn build_once(project: &Project, home: &Home, installation: Option<&Installation>) -> Result {
    let started = Instant::now();
    let file = build_project(project, |file| check_loads(home, file)).map_err(Failure::Failed)?;
    let component = fs::read(&file)?;
    let size = ByteSize(component.len() as u64);
    print::line(&format!("built {} ({size}) in {:.1?}", file.display(), started.elapsed()))?;

    let Some(installation) = installation else { return Ok(()) };
    let target = installation.component.display();
    installation
        .install_build(&component)
        .map_err(|cause| Failure::Failed(format!("{target} cannot be written: {cause}")))?;
    print::line(&format!("installed {target}"))
}

fn check_loads(home: &Home, file: &Path) -> std::result::Result<(), String> {
    let runtime = Builder::new_current_thread().enable_all().build().map_err(|cause| cause.to_string())?;
    let binary = Binary::File(file.into());
    runtime.block_on(read_outline(home, &binary)).map_err(|error| error.message)?;
    Ok(())
}

fn build_after_each_edit(project: &Project, home: &Home, installation: Option<&Installation>) {
    let mut last_stamps = None;
    watch_forever(|| {
        let paths = project.source_paths();
        // Folders are left out: the build's own files are changes too, and a folder's stamp changes with them.
        let files = paths.iter().filter(|path| path.is_file());
        let stamps: Vec<_> = files.map(|file| (file.clone(), FileStamp::of(file))).collect();
        if last_stamps.as_ref() != Some(&stamps) {
            last_stamps = Some(stamps);
            if let Err(Failure::Failed(message)) = build_once(project, home, installation) {
                tracing::error!("{message}");
            }
            tracing::info!(target: "status", "watching {} for changes", project.folder.display());
        }
        paths
    });
}
