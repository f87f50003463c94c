//! toolcrib's own files, which no grant may reach and which every server's sandbox protects.

mod guard;
mod resolved_path;

pub use self::guard::{Grantee, Guard, Rule, check_read_only_folders_are_not_writable};
pub use self::resolved_path::ResolvedPath;
