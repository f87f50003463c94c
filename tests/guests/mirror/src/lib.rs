//! A plugin written straight on the WIT, with all four roles. As a backend it offers whatever
//! definitions its config lists under `tools`, and each gives its arguments back.
#![cfg(target_family = "wasm")]
#![allow(missing_docs, unsafe_code, reason = "generated bindings")]

wit_bindgen::generate!({
    path: "../../../wit",
    inline: "
        package test:mirror;
        world mirror {
            include toolcrib:plugin/tool-provider-plugin@0.1.0;
            include toolcrib:plugin/backend-plugin@0.1.0;
            include toolcrib:plugin/executor-plugin@0.1.0;
            include toolcrib:plugin/skill-plugin@0.1.0;
        }",
    generate_all,
});

use exports::toolcrib::plugin::{backend, executor, manifest, skill, tool_provider};
use serde_json::{Value, json};
use toolcrib::plugin::config;
use toolcrib::plugin::types::Error;

struct Mirror;
export!(Mirror);

impl manifest::Guest for Mirror {
    fn get() -> String {
        let schema = json!({"properties": {"tools": {"type": "array"}}});
        json!({"name": "mirror", "version": "2.0.0", "configSchema": schema, "future": true}).to_string()
    }
}

impl tool_provider::Guest for Mirror {
    fn list_tools() -> Vec<String> {
        vec![json!({"name": "raw", "description": "Returns its argument `text` as the whole MCP result."}).to_string()]
    }

    fn call_tool(_name: String, args: String) -> Result<String, Error> {
        let args: Value = serde_json::from_str(&args).unwrap();
        Ok(args["text"].as_str().unwrap().into())
    }
}

impl backend::Guest for Mirror {
    fn list_tools() -> Result<Vec<backend::Tool>, Error> {
        let config: Value = serde_json::from_str(&config::get()).unwrap();
        let tool = |it: &Value| backend::Tool { definition: it.to_string(), data: it["name"].to_string().into() };
        Ok(config["tools"].as_array().into_iter().flatten().map(tool).collect())
    }

    fn health() -> Result<(), Error> {
        assert!(!config::get().contains("bad name"), "it is ailing");
        Ok(())
    }

    fn call_tool(name: String, data: Vec<u8>, args: String) -> Result<String, Error> {
        assert_eq!(data, json!(name).to_string().as_bytes(), "the host handed back another tool's data");
        Ok(format!(r#"{{"structuredContent": {args}}}"#))
    }
}

impl executor::Guest for Mirror {
    fn languages() -> Vec<String> {
        vec![json!({"name": "mirror"}).to_string()]
    }

    fn execute(request: String) -> Result<String, Error> {
        Ok(format!(r#"{{"value": {request}}}"#))
    }
}

impl skill::Guest for Mirror {
    fn describe() -> Vec<String> {
        vec![json!({"name": "reflect", "steps": [{"id": "a", "tool_id": "local:ping"}]}).to_string()]
    }

    fn plan(_name: String, _input: String) -> Result<String, Error> {
        Ok(json!({"steps": []}).to_string())
    }

    fn run(_name: String, _input: String) -> Result<String, Error> {
        Ok(json!({"results": []}).to_string())
    }
}
