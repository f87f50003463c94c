//! The plugins that are embedded in the program.

use toolcrib_core::Language;
use toolcrib_sandbox::Binary;

/// The engines of `execute_code`, and their languages.
const ENGINES: [(&str, &[&str]); 2] = [("cpython", &["python"]), ("quickjs", &["javascript", "typescript"])];

static ALL: &[(&str, Binary)] = &include!(concat!(env!("OUT_DIR"), "/built_ins.rs"));

pub fn named(name: &str) -> Option<Binary> {
    ALL.iter().find(|(known, _)| *known == name).map(|(_, binary)| binary.clone())
}

pub fn names() -> Vec<&'static str> {
    ALL.iter().map(|(name, _)| *name).collect()
}

/// Those that need no settings, and so are on unless they are switched off.
pub fn on_by_default() -> impl Iterator<Item = &'static str> {
    ["text", "time"].into_iter().chain(ENGINES.map(|(name, _)| name)).filter(|name| named(name).is_some())
}

/// The languages of `binary`, if it is one of our own engines.
pub fn engine_languages(binary: &Binary) -> Option<Vec<Language>> {
    let (_, languages) =
        ENGINES.into_iter().find(|(own, _)| matches!(binary, Binary::Embedded { name, .. } if name == own))?;
    Some(languages.iter().map(|name| Language::new(name)).collect())
}
