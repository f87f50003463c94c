//! Whether toolcrib runs as a server or as a single command.

/// How long the process lives, which decides whether work in the background is of any use.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum RunMode {
    /// The process serves clients until it is stopped.
    #[default]
    Server,
    /// The process asks one thing and ends, so it has to wait for what a server would finish later.
    Command,
}
