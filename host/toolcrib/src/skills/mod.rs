//! Skills that are folders with a SKILL.md.

mod folder;
mod front_matter;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::SkillInfo;
use toolcrib_gateway::{Policy, Skill};

use self::folder::Folder;
use crate::config::{Config, ConfigError, ConfigPath, read_text};

const FILE: &str = "SKILL.md";
/// The most skills that are read from all the folders.
const MAX_SKILLS: usize = 1000;

/// What came of reading `skill_dirs`.
#[derive(Default)]
pub struct Survey {
    /// Why some are left out.
    pub warnings: Vec<String>,
    /// Where a change could make for other skills.
    pub inputs: BTreeSet<PathBuf>,
}

/// The config's policy, with the skills of its folders after its own.
pub fn policy(config: &Config) -> Result<(Policy, Survey), ConfigError> {
    let (mut policy, mut survey) = (config.policy()?, Survey::default());
    let folders: Vec<_> = config.skill_dirs.iter().flat_map(|ConfigPath(root)| survey.folders_in(root)).collect();
    if folders.len() > MAX_SKILLS {
        survey.warnings.push(format!("`skill_dirs` have over {MAX_SKILLS} skills, and the rest are left out"));
    }
    for file in folders.into_iter().take(MAX_SKILLS) {
        let taken = |skill: Skill| match policy.skills.iter().any(|other| other.name() == skill.name()) {
            true => Err(format!("there is another skill called `{}`; rename one", skill.name())),
            false => Ok(skill),
        };
        match survey.read(&file).and_then(taken) {
            Ok(skill) => policy.skills.push(Arc::new(skill)),
            Err(why) => survey.warnings.push(format!("the skill in {} is left out: {why}", file.display())),
        }
    }
    Ok((policy, survey))
}

impl Survey {
    /// The SKILL.md of `root` if it has one, or else those of the folders in it.
    fn folders_in(&mut self, root: &Path) -> Vec<PathBuf> {
        self.inputs.insert(root.into());
        let mut folders: Vec<_> = match fs::read_dir(root) {
            _ if let Some(own) = main_file(root) => return vec![own],
            Ok(entries) => {
                entries.flatten().map(|entry| entry.path()).filter(|it| it.is_dir() && !folder::is_hidden(it)).collect()
            }
            Err(cause) => {
                self.warnings.push(format!("the skill folder {} cannot be read: {cause}", root.display()));
                return Vec::new();
            }
        };
        folders.sort();
        self.inputs.extend(folders.iter().take(MAX_SKILLS).cloned());
        folders.iter().filter_map(|folder| main_file(folder)).collect()
    }

    fn read(&mut self, file: &Path) -> Result<Skill, String> {
        self.inputs.insert(file.into());
        let root = file.parent().unwrap_or(file);
        let folder = Folder::open(root, file).map_err(|why| why.to_string())?;
        let text = folder.locate(file).and_then(|file| read_text(&file)).map_err(|why| why.to_string())?;
        let parsed = front_matter::parse(&text)?;
        self.inputs.extend(folder.subfolders.iter().cloned());
        self.warnings
            .extend(folder.is_cut.then(|| format!("{} has too many files, and some are left out", root.display())));

        for path in &folder.skipped {
            let why = "it leads out of the skill's folder, is no plain file, or has a name that is not UTF-8";
            self.warnings.push(format!("{} is left out of its skill: {why}", path.display()));
        }

        let mut info = SkillInfo::default();
        info.name = parsed.name.unwrap_or_else(|| root.file_name().unwrap_or_default().to_string_lossy().into());
        (info.description, info.instructions) = (parsed.description, parsed.instructions);
        Skill::instructions(info, Arc::new(folder)).map_err(|flaw| format!("`{}`: {}", flaw.path, flaw.message))
    }
}

fn main_file(folder: &Path) -> Option<PathBuf> {
    [FILE, "skill.md", "Skill.md"].map(|name| folder.join(name)).into_iter().find(|file| file.is_file())
}
