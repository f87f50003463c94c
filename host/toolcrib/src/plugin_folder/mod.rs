//! What `plugin add` leaves in a plugin folder, and so what every server that reads such a folder has to understand.

mod change;
mod lock;

pub use self::change::{FolderChange, finish_pending_change};
pub use self::lock::{AccessRequest, Lock};
