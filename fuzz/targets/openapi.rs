//! Any document gives tools or an error, and no arguments take a request to another origin.

#![no_main]

#[path = "../../plugins/openapi/src"]
mod source {
    pub mod body;
    pub mod document;
    pub mod operation;
    pub mod plan;
    pub mod schema;
    pub mod style;
}

extern crate self as toolcrib_sdk;

use sdk::*;
use source::{body, document, operation, plan, schema, style};

/// In place of the SDK's, which does not give its parts back.
struct Listed<Data>(Value, Data);

impl<Data: serde::Serialize + serde::de::DeserializeOwned> Listed<Data> {
    fn new(definition: &impl serde::Serialize, data: &Data) -> Result<Self> {
        Ok(Self(serde_json::to_value(definition)?, serde_json::from_slice(&serde_json::to_vec(data)?)?))
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = document::to_json(bytes.into()) else { return };
    let Ok(document) = document::Document::new(&text) else { return };
    let _ = operation::tools(&document, None, None);
    for Listed(definition, plan) in
        operation::tools(&document, Some("https://api.example/v1"), None).into_iter().flatten()
    {
        for value in [json!("../@b/é?#\n"), json!([1, [null]]), json!({"a": {"b": 0.5}})] {
            let names = definition["inputSchema"]["properties"].as_object().into_iter().flatten();
            if let Ok(request) = plan.request(&names.map(|(name, _)| (name.clone(), value.clone())).collect()) {
                assert_eq!(request.url.origin().ascii_serialization(), "https://api.example");
            }
        }
    }
});
