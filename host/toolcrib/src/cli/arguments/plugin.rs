//! The commands and flags of `plugin`. The doc comments are the text of `--help`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use toolcrib_core::Digest;
use toolcrib_registry::Reference;

use super::output_format::OutputFormat;
use crate::author::Language;

#[derive(Subcommand)]
pub enum PluginCommand {
    /// Make a folder with a small working plugin in it
    New {
        /// The folder, whose name is the plugin's
        name: PathBuf,
        /// The language to write it in
        #[arg(short, long, ignore_case = true)]
        lang: Language,
    },
    /// Build the plugin in a folder, as NAME.wasm there
    Build(BuildArgs),
    /// Check a component's tools, and run their examples in the sandbox
    Test {
        /// A .wasm file
        file: PathBuf,
        /// Settings to run it with, as in NAME.yaml. Without them it has no config and no grants
        #[arg(long, value_name = "FILE")]
        settings: Option<PathBuf>,
        #[command(flatten)]
        format: OutputFormat,
    },
    /// Install or upgrade a plugin, and choose what it is granted
    Add(AddArgs),
    /// Take a plugin out of its folder
    Remove {
        /// As `plugin list` shows it
        name: String,
        /// It asks nothing, so this changes nothing
        #[arg(short, long, hide = true)]
        yes: bool,
    },
    /// Publish a component in an OCI registry
    Push {
        /// A .wasm file
        file: PathBuf,
        /// oci://REGISTRY/NAME:TAG
        reference: Reference,
        /// A wassette policy to publish with it
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
    },
    /// List the plugins, and say why any did not load
    List(OutputFormat),
    /// Show a component's roles, tools and the access that it asks for, or why it will not load
    Inspect {
        /// A .wasm file, builtin:NAME, or the name of an installed plugin
        plugin: String,
        #[command(flatten)]
        format: OutputFormat,
    },
}

#[derive(Args)]
pub struct BuildArgs {
    /// The plugin's folder
    #[arg(default_value = ".")]
    pub dir: PathBuf,
    /// Also put it in the plugin folder
    #[arg(long)]
    pub install: bool,
    /// Build again after each edit
    #[arg(long)]
    pub watch: bool,
}

#[derive(Args)]
pub struct AddArgs {
    /// A .wasm file, an HTTPS URL, or oci://REGISTRY/NAME:TAG
    pub source: String,
    /// What to call it [default: the last part of the source]
    #[arg(long)]
    pub name: Option<String>,
    /// The SHA-256 that the component has to have
    #[arg(long, alias = "sha256")]
    pub digest: Option<Digest>,
    /// A wassette policy that says what it asks for, in place of one that comes with it
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Agree to all that it asks for, and to an upgrade
    #[arg(short, long)]
    pub yes: bool,
    /// Grant nothing new, whatever it asks for
    #[arg(long)]
    pub no_grants: bool,
}
