//! Plugins that come from elsewhere: what they ask for, and how they are put in a plugin folder.

mod installation;
mod name;
pub mod requests;
mod source;
mod wassette;

pub use self::installation::{Installation, SettingsOwner};
pub use self::name::check_plugin_name;
pub use self::source::ComponentSource;
