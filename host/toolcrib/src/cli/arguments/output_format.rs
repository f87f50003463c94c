//! The `--json` flag, which many commands share.

use clap::Args;

#[derive(Args, Clone, Copy)]
pub struct OutputFormat {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}
