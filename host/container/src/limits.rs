//! What a script's container may use.

/// What containers may use.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct DockerLimits {
    /// The bytes of memory of each container. There is no swap.
    pub memory: usize,
    /// How many processors' worth of time each container gets.
    pub cpus: f64,
    /// How many processes and threads each container may have.
    pub pids: u32,
    /// How many containers run at once. Other scripts wait, within their time.
    pub concurrency: u16,
}

impl Default for DockerLimits {
    fn default() -> Self {
        Self { memory: 256 << 20, cpus: 1.0, pids: 64, concurrency: 8 }
    }
}
