//! A plugin's source folder: making one, and building it.

mod build;
mod c;
mod create;
mod error;
mod javascript;
mod project;
mod python;
mod rust;
mod sdk_files;
mod steps;
mod toolchain;

pub use self::build::build_project;
pub use self::create::create_project;
pub use self::project::{Language, Project};
