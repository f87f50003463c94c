//! The plugins that are embedded in the program.

use toolcrib_sandbox::Binary;

/// Those that need no settings, and so are on unless they are switched off.
pub const ON_BY_DEFAULT: [&str; 2] = ["text", "time"];

static ALL: &[(&str, Binary)] = &include!(concat!(env!("OUT_DIR"), "/built_ins.rs"));

pub fn named(name: &str) -> Option<Binary> {
    ALL.iter().find(|(known, _)| *known == name).map(|(_, binary)| binary.clone())
}

pub fn names() -> Vec<&'static str> {
    ALL.iter().map(|(name, _)| *name).collect()
}
