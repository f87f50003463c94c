//! `plugin`, whose commands write, install, share and look at plugins.

mod add;
mod author;
mod changes;
mod component;
mod inspect;
mod list;
mod push;
mod remove;
mod test;

use super::arguments::{PluginCommand, SetupFlags};
use super::failure::Result;
use super::local_gateway::with_gateway;
use super::runtime::block_on;

pub fn run(flags: &SetupFlags, command: &PluginCommand) -> Result {
    match command {
        PluginCommand::New { name, lang } => author::new(name, *lang),
        PluginCommand::Build(args) => author::build(flags, args),
        PluginCommand::Test { file, settings, format } => {
            test::run(flags.to_setup()?, file, settings.as_deref(), *format)
        }
        PluginCommand::Add(args) => block_on(add::run(&flags.to_setup()?, args)),
        PluginCommand::Remove { name, .. } => remove::run(&flags.to_setup()?, name),
        PluginCommand::Push { file, reference, policy } => {
            block_on(push::run(&flags.to_setup()?, file, reference, policy.as_deref()))
        }
        PluginCommand::List(format) => {
            with_gateway(flags.to_setup()?, async |gateway| list::run(gateway, *format).await)
        }
        PluginCommand::Inspect { plugin, format } => block_on(inspect::run(&flags.to_setup()?, plugin, *format)),
    }
}
