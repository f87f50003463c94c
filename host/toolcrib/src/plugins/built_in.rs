//! The plugins that are embedded in the program.

use toolcrib_core::Language;
use toolcrib_sandbox::Binary;

/// The engines of `execute_code`, and their languages.
const ENGINES: [(&str, &[&str]); 2] = [("cpython", &["python"]), ("quickjs", &["javascript", "typescript"])];

/// Every built-in plugin with its name, as the build script wrote them.
static BUILT_INS: &[(&str, Binary)] = &include!(concat!(env!("OUT_DIR"), "/built_ins.rs"));

/// Returns the built-in plugin `name`, if this build has it.
pub fn named(name: &str) -> Option<Binary> {
    let (_, binary) = BUILT_INS.iter().find(|(built_in_name, _)| *built_in_name == name)?;
    Some(binary.clone())
}

/// Whether `binary` is the built-in plugin `name`.
pub(super) fn is_named(binary: &Binary, name: &str) -> bool {
    named(name).as_ref() == Some(binary)
}

pub fn names() -> Vec<&'static str> {
    BUILT_INS.iter().map(|(name, _)| *name).collect()
}

/// Returns the names of the plugins that need no settings, and so are on unless they are switched off.
pub fn on_by_default() -> impl Iterator<Item = &'static str> {
    let engines = ENGINES.map(|(name, _)| name);
    // A build without the `engines` feature has no engines.
    ["text", "time"].into_iter().chain(engines).filter(|name| named(name).is_some())
}

/// Returns the languages of `binary`, if it is a built-in engine.
pub fn engine_languages(binary: &Binary) -> Option<Vec<Language>> {
    let Binary::Embedded { name, .. } = binary else {
        return None;
    };
    let (_, languages) = ENGINES.into_iter().find(|(engine, _)| engine == name)?;
    Some(languages.iter().map(|language| Language::new(language)).collect())
}
