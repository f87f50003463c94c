//! The platform's part, on a system for which there is no sandbox yet.

use std::io;
use std::process::{Child, Command};

use crate::policy::{Level, Policy, Unsupported};
use crate::report::Report;

const REASON: &str = "toolcrib has sandboxes for servers only on Linux";

/// Fails if this system cannot make a sandbox of that level.
pub fn check(_level: Level) -> Result<(), Unsupported> {
    Err(Unsupported(REASON.into()))
}

/// toolcrib's end of a sandbox. There is never one here.
pub enum Sandbox {}

impl Sandbox {
    /// Fails.
    pub fn new() -> io::Result<Self> {
        Err(io::Error::other(REASON))
    }

    /// Has the keeper that `keeper` starts enforce `policy`.
    pub fn hand_to_keeper(&self, _keeper: &mut Command, _policy: Policy) -> io::Result<()> {
        match *self {}
    }

    /// Waits for the next report.
    pub async fn next_report(&self) -> io::Result<Report> {
        match *self {}
    }
}

/// The keeper's end of a sandbox.
#[derive(Default)]
pub struct Enforcer {}

impl Enforcer {
    /// Starts `server` with no sandbox.
    pub fn spawn(&mut self, server: &mut Command) -> io::Result<Child> {
        server.spawn()
    }
}
