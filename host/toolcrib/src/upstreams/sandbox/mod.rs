//! Starting an upstream's process in its sandbox.

mod confined;
mod folders;
mod installer;
mod keeper;
mod packages;
mod refusals;
mod reports;
mod server;

pub use self::folders::ServerFolders;
pub use self::keeper::{SandboxedKeeper, check_support, describe_level};
pub use self::refusals::{RecordedRefusal, RefusalLog};
pub use self::server::SandboxedServer;
