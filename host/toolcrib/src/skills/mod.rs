//! Skills that are folders with a SKILL.md.

mod folder;
mod front_matter;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::SkillInfo;
use toolcrib_gateway::{Policy, Skill};

use self::folder::{SkillFolder, is_hidden};
use crate::config::{Config, ConfigError, ConfigPath, read_text};

/// The names that a skill's main file may have, in their order of precedence.
const MAIN_FILE_NAMES: [&str; 3] = ["SKILL.md", "skill.md", "Skill.md"];
/// The most skills that are read from all the folders.
const MAX_SKILLS: usize = 1000;

/// What reading `skill_dirs` found, beside the skills.
#[derive(Default)]
pub struct SkillScan {
    /// Why some skills or files are left out.
    pub warnings: Vec<String>,
    /// The files and folders to watch, since a change in them could change the skills.
    pub inputs: BTreeSet<PathBuf>,
}

/// Returns the config's policy, with the skills in `skill_dirs` after those that the config declares.
pub fn policy(config: &Config) -> Result<(Policy, SkillScan), ConfigError> {
    let mut policy = config.policy()?;
    let mut scan = SkillScan::default();
    let mut main_files = Vec::new();
    for ConfigPath(root) in &config.skill_dirs {
        main_files.extend(scan.find_main_files(root));
    }
    if main_files.len() > MAX_SKILLS {
        scan.warnings.push(format!("`skill_dirs` have over {MAX_SKILLS} skills, and the rest are left out"));
        main_files.truncate(MAX_SKILLS);
    }
    for file in main_files {
        let added = scan.read_skill(&file).and_then(|skill| add_skill(&mut policy, skill));
        if let Err(reason) = added {
            scan.warnings.push(format!("the skill in {} is left out: {reason}", file.display()));
        }
    }
    Ok((policy, scan))
}

fn add_skill(policy: &mut Policy, skill: Skill) -> Result<(), String> {
    if policy.skills.iter().any(|other| other.name() == skill.name()) {
        return Err(format!("there is another skill called `{}`; rename one", skill.name()));
    }
    policy.skills.push(Arc::new(skill));
    Ok(())
}

impl SkillScan {
    /// Returns the SKILL.md of `root` if it has one, or else those of the folders in `root`.
    fn find_main_files(&mut self, root: &Path) -> Vec<PathBuf> {
        self.inputs.insert(root.into());
        if let Some(file) = main_file_of(root) {
            return vec![file];
        }
        let entries = match fs::read_dir(root) {
            Ok(entries) => entries,
            Err(cause) => {
                self.warnings.push(format!("the skill folder {} cannot be read: {cause}", root.display()));
                return Vec::new();
            }
        };
        let paths = entries.flatten().map(|entry| entry.path());
        let mut folders: Vec<PathBuf> = paths.filter(|path| path.is_dir() && !is_hidden(path)).collect();
        folders.sort();
        self.inputs.extend(folders.iter().take(MAX_SKILLS).cloned());
        folders.iter().filter_map(|folder| main_file_of(folder)).collect()
    }

    /// Reads the skill whose SKILL.md is `main_file`. The error says why the skill is left out.
    fn read_skill(&mut self, main_file: &Path) -> Result<Skill, String> {
        self.inputs.insert(main_file.into());
        let root = main_file.parent().unwrap_or(main_file);
        let folder = SkillFolder::open(root, main_file).map_err(|cause| cause.to_string())?;
        let real_file = folder.resolve(main_file).map_err(|cause| cause.to_string())?;
        let text = read_text(&real_file).map_err(|cause| cause.to_string())?;
        let parsed = front_matter::parse(&text)?;
        self.inputs.extend(folder.folders.iter().cloned());
        self.warn_of_omitted_files(root, &folder);

        let mut info = SkillInfo::default();
        info.name = parsed.name.unwrap_or_else(|| root.file_name().unwrap_or_default().to_string_lossy().into());
        info.description = parsed.description;
        info.instructions = parsed.instructions;
        Skill::instructions(info, Arc::new(folder)).map_err(|flaw| format!("`{}`: {}", flaw.path, flaw.message))
    }

    fn warn_of_omitted_files(&mut self, root: &Path, folder: &SkillFolder) {
        if folder.is_truncated {
            self.warnings.push(format!("{} has too many files, and some are left out", root.display()));
        }
        for path in &folder.skipped {
            let reason = "it leads out of the skill's folder, is no plain file, or has a name that is not UTF-8";
            self.warnings.push(format!("{} is left out of its skill: {reason}", path.display()));
        }
    }
}

fn main_file_of(folder: &Path) -> Option<PathBuf> {
    MAIN_FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}
