//! Skills: named workflows of three kinds. A *declared* skill is a list of steps, from the config or from a request. A
//! skill of *instructions* is a folder with a `SKILL.md`, which a model follows by itself. A *component* skill is a
//! plugin's code.

mod definition;
mod files;
mod finder;
mod runner;
mod spec;

pub use self::definition::{Skill, SkillLimits};
pub use self::files::SkillFiles;
pub(crate) use self::finder::SkillFinder;
pub(crate) use self::runner::SkillRunner;
pub use self::spec::SkillSpec;
