//! Plugins that come from elsewhere: what they ask for, and how they are put in a plugin folder.

mod installation;
mod name;
pub mod requests;
mod source;
mod wassette;

pub use self::installation::{Installation, SettingsOwner};
pub use self::name::check_plugin_name;
pub use self::source::ComponentSource;
pub use crate::plugin_folder::{Lock, finish_pending_change as settle};
pub use crate::pulled::{pull_if_missing as supply, pulled_file};
