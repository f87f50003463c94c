//! The part of the config reader that needs no other crate of the host.

#[path = "../../host/toolcrib/src/config"]
mod source {
    pub(super) use super::{UpstreamSettings, variable};

    pub mod client_file;
    mod dialect;
    pub mod document;
    pub mod env_file;
    mod error;
    pub mod expand;
    mod reader;

    /// Expands `text`, with no files to read.
    pub fn expand(text: &str) -> Option<String> {
        expand::Variables::new(&variable, "/".as_ref(), false).expand(text).ok()
    }

    pub fn read_yaml(text: &str) {
        let (folder, Ok(node)) = ("/".as_ref(), &document::Node::parse(text)) else { return };
        let file = &reader::File { text, folder, variables: &expand::Variables::new(&variable, folder, false) };
        let reader = reader::Reader { file, node, key: String::new(), allows_shorthand: false };
        let _ = <UpstreamSettings as serde::Deserialize>::deserialize(reader).map_err(|error| format!("{error:#}"));
    }
}

use std::collections::BTreeMap;

pub use source::*;

/// It has a field of each kind that the real one has.
#[derive(Debug, Clone, Default, PartialEq, serde::Deserialize)]
#[serde(default)]
pub struct UpstreamSettings {
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    r#type: Option<String>,
    timeout: Option<String>,
    max_retries: u32,
    disabled: bool,
    oauth: serde_json::Value,
}

impl UpstreamSettings {
    fn is_toolcrib(&self) -> bool {
        self.command.as_deref() == Some("toolcrib")
    }
}

/// The environment has `A`, whose value looks like a variable, and the empty `E`.
fn variable(name: &str) -> Option<String> {
    [("A", "${E}é"), ("E", "")].into_iter().find(|it| it.0 == name).map(|it| it.1.into())
}
