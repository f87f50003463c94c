//! From what a plugin's settings allow to what the sandbox is handed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_egress::Gate;
use toolcrib_sandbox::{Binary, FolderGrant, Limits, Settings};

use super::guard::Guard;
use super::{Planned, Stamp, built_in};
use crate::config::{ConfigError, PluginSettings, resolve_path, variable};
use crate::facilities::Facilities;

/// The files that a plugin may reach, once the guard has admitted them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FileAccess {
    folders: Vec<FolderGrant>,
    /// The document of `builtin:openapi`. When it changes, so does the plugin.
    spec: Option<(PathBuf, Option<Stamp>)>,
}

impl FileAccess {
    pub fn admit(
        settings: &PluginSettings,
        spec: Option<&Path>,
        guard: &Guard,
        writable: &[PathBuf],
    ) -> Result<Self, ConfigError> {
        let folders =
            settings.allow.files.iter().map(|rule| guard.admit(rule, writable)).collect::<Result<Vec<_>, _>>()?;
        let mut mounts = HashSet::new();
        if let Some(FolderGrant { mount, .. }) = folders.iter().find(|folder| !mounts.insert(&folder.mount)) {
            return Err(
                ConfigError::new(format!("two folders are granted as {mount}")).hint("give each a `mount` of its own")
            );
        }
        for inner in folders.iter().filter(|folder| !folder.write) {
            if let Some(outer) =
                folders.iter().find(|it| it.write && it.path != inner.path && inner.path.starts_with(&it.path))
            {
                let (inner, outer) = (inner.path.display(), outer.path.display());
                let error = ConfigError::new(format!(
                    "{inner} cannot be read-only, since it is in {outer}, which may be written"
                ));
                return Err(error.hint("move it out, or grant writing only to the folders beside it"));
            }
        }
        let spec = spec.map(|file| guard.admit_file(file, writable).map(|real| (real, Stamp::of(file)))).transpose()?;
        Ok(Self { folders, spec })
    }

    /// The file that `builtin:openapi` is configured to read, unless that is a URL.
    pub fn spec_of(binary: &Binary, settings: &PluginSettings, folder: &Path) -> Option<PathBuf> {
        let spec = settings.config.get("spec")?.as_str().filter(|spec| !spec.contains("://"))?;
        resolve_path(spec, folder).ok().filter(|_| built_in::named("openapi").as_ref() == Some(binary))
    }
}

impl Facilities {
    pub fn equip(&self, Planned { binary, settings, files, pinned, .. }: &Planned) -> Settings {
        let mut limits = Limits::default();
        // Agents send several edits of one file at once, and mean them in that order.
        if built_in::named("files").as_ref() == Some(binary) && files.folders.iter().any(|folder| folder.write) {
            limits.concurrency = 1;
        }
        let (allow, mut equipped) = (&settings.allow, settings.for_sandbox(limits));
        equipped.pinned.clone_from(pinned);
        if let (Some(reference), Binary::File(file)) = (settings.reference().cloned(), binary.clone()) {
            let web = self.web();
            equipped.supply =
                Some(Arc::new(move || Box::pin(crate::sharing::supply(web.clone(), reference.clone(), file.clone()))));
        }
        let grants = &mut equipped.grants;
        grants.files = files.folders.clone();
        grants.listing_input = files.spec.as_ref().map(|(file, _)| file.clone());
        grants.env = allow.env.iter().filter_map(|name| Some((name.0.clone(), variable(&name.0)?))).collect();
        if built_in::named("time").as_ref() == Some(binary) {
            let zone = variable("TZ").or_else(|| iana_time_zone::get_timezone().ok());
            grants.env.extend(zone.map(|zone| ("TZ".into(), zone)));
        }
        grants.tools = allow.tools.clone().unwrap_or_default();
        grants.storage = allow.storage.then(|| self.values.clone());
        let origins = Some(allow.origins()).filter(|origins| !origins.is_empty());
        grants.http =
            origins.map(|origins| Arc::new(Gate::new(self.network.clone(), origins, settings.credentials())) as _);
        equipped
    }
}
