//! Fits what one side has said to the revision that the other speaks. What a revision cannot hold
//! becomes text where it is content, and is left out where it only describes.
//!
//! In each function, `to` is the revision of the side that will receive the message.

use serde_json::{Value, json};
use toolcrib_core::json::field;
use toolcrib_core::{JsonObject, ListKind, repeats, text_block, wrap};

use super::randomness::random_id;
use super::revision::Revision::{self, V2024_11_05, V2025_03_26, V2025_06_18, V2025_11_25};

/// The fields that later revisions added to all definitions and content, each with the revision that added it.
const ADDED_FIELDS: [(&str, Revision); 3] = [("title", V2025_06_18), ("_meta", V2025_06_18), ("icons", V2025_11_25)];
/// The fields that later revisions added to tools, each with the revision that added it.
const ADDED_TOOL_FIELDS: [(&str, Revision); 2] = [("annotations", V2025_03_26), ("outputSchema", V2025_06_18)];

/// Fits one item of a list.
pub(crate) fn fit_definition(kind: ListKind, definition: &mut JsonObject, to: Revision) {
    remove_newer_fields(definition, &ADDED_FIELDS, to);
    match kind {
        ListKind::Tools => fit_tool(definition, to),
        ListKind::Prompts => {
            for argument in objects_in_array(definition, "arguments") {
                remove_newer_fields(argument, &ADDED_FIELDS, to);
            }
        }
        ListKind::Resources | ListKind::Templates => {}
    }
}

fn fit_tool(tool: &mut JsonObject, to: Revision) {
    remove_newer_fields(tool, &ADDED_TOOL_FIELDS, to);
    // `execution` offers tasks, which toolcrib does not pass on.
    tool.shift_remove("execution");
    if !to.is_stateless() {
        wrap::definition(tool);
    }
}

/// Fits the result of `tools/call` or `prompts/get`.
pub(crate) fn fit_result(result: &mut JsonObject, to: Revision) {
    if !to.is_stateless() {
        wrap::result(result);
    }
    let removed_data = if to < V2025_06_18 { result.shift_remove("structuredContent") } else { None };
    if let Some(Value::Array(blocks)) = result.get_mut("content") {
        if let Some(data) = removed_data
            && !is_repeated_as_text(&data, blocks)
        {
            blocks.push(text_block(&data));
        }
        for block in blocks {
            fit_content_block(block, to);
        }
    }
    for message in objects_in_array(result, "messages") {
        if let Some(content) = message.get_mut("content") {
            fit_content_block(content, to);
        }
    }
}

/// Whether a client that gets only `blocks` has all of `data`, bare or as the `{"result": …}` that wraps it.
fn is_repeated_as_text(data: &Value, blocks: &[Value]) -> bool {
    let mut texts = blocks.iter().filter(|block| block["type"] == "text").filter_map(|block| block["text"].as_str());
    texts.any(|text| repeats(text, data))
}

/// A block that is malformed, or of a type that the revision lacks, becomes a text block.
fn fit_content_block(block: &mut Value, to: Revision) {
    if block["type"] == "audio" && to < V2025_03_26 {
        let text = format!("[audio of type {}, which this client's revision of MCP cannot carry]", block["mimeType"]);
        *block = json!({"type": "text", "text": text});
        return;
    }
    let is_valid = match block["type"].as_str() {
        Some("text") => block["text"].is_string(),
        Some("image" | "audio") => block["data"].is_string() && block["mimeType"].is_string(),
        Some("resource") => block["resource"]["uri"].is_string(),
        Some("resource_link") => to >= V2025_06_18 && block["uri"].is_string() && block["name"].is_string(),
        // This type is newer than toolcrib. A recent client may know it.
        Some(_) if to >= V2025_11_25 => return,
        _ => false,
    };
    if !is_valid {
        *block = text_block(block);
    } else if let Some(fields) = block.as_object_mut() {
        remove_newer_fields(fields, &ADDED_FIELDS, to);
    }
}

/// Fits a question, which is a request for elicitation, sampling or roots, to a client that has `capabilities`.
///
/// If the client cannot be asked it, the error holds the capabilities that the client would need.
pub(crate) fn fit_question(
    method: &str,
    params: &mut JsonObject,
    to: Revision,
    capabilities: &JsonObject,
) -> Result<(), Value> {
    params.retain(|key, _| key != "_meta" && key != "task");
    if to >= V2025_11_25 && field(capabilities, "sampling").get("context").is_none() {
        params.shift_remove("includeContext");
    }
    let required = match method {
        "roots/list" => RequiredCapability { name: "roots", feature: None, since: V2024_11_05 },
        "sampling/createMessage" => fit_sampling_request(params, to),
        "elicitation/create" => fit_elicitation_request(params, to),
        _ => return Err(json!({})),
    };
    if !required.is_met_by(capabilities, to) {
        return Err(required.to_json());
    }
    Ok(())
}

/// What a client needs in order to be asked a question.
struct RequiredCapability {
    name: &'static str,
    /// A key that the capability has to have, such as the `url` of `elicitation`.
    feature: Option<&'static str>,
    /// The first revision that can carry the question.
    since: Revision,
}

impl RequiredCapability {
    fn is_met_by(&self, capabilities: &JsonObject, revision: Revision) -> bool {
        if revision < self.since {
            return false;
        }
        let Some(declared) = capabilities.get(self.name) else {
            return false;
        };
        match self.feature {
            None => true,
            // Before elicitation had modes it had only forms, so a client that names no mode takes forms.
            Some("form") => declared.get("form").is_some() || declared.get("url").is_none(),
            Some(feature) => declared.get(feature).is_some(),
        }
    }

    /// The capability as a client would declare it.
    fn to_json(&self) -> Value {
        let name = self.name;
        match self.feature {
            Some(feature) => json!({name: {feature: {}}}),
            None => json!({name: {}}),
        }
    }
}

fn fit_sampling_request(params: &mut JsonObject, to: Revision) -> RequiredCapability {
    if sampling_uses_tools(params) {
        return RequiredCapability { name: "sampling", feature: Some("tools"), since: V2025_11_25 };
    }
    for message in objects_in_array(params, "messages") {
        fit_sampling_message(message, to);
    }
    RequiredCapability { name: "sampling", feature: None, since: V2024_11_05 }
}

fn sampling_uses_tools(params: &JsonObject) -> bool {
    if params.contains_key("tools") || params.contains_key("toolChoice") {
        return true;
    }
    let Some(messages) = field(params, "messages").as_array() else {
        return false;
    };
    messages.iter().any(|message| match &message["content"] {
        Value::Array(blocks) => blocks.iter().any(is_tool_block),
        block => is_tool_block(block),
    })
}

fn is_tool_block(block: &Value) -> bool {
    block["type"] == "tool_use" || block["type"] == "tool_result"
}

/// Fits a message in a request for sampling, or the answer to such a request. Before 2025-11-25 a message has exactly
/// one block of content.
pub(crate) fn fit_sampling_message(message: &mut JsonObject, to: Revision) {
    if to >= V2025_11_25 {
        return;
    }
    let Some(content) = message.get_mut("content") else {
        return;
    };
    if let Value::Array(blocks) = content {
        *content = merge_blocks(blocks);
    }
    fit_content_block(content, to);
}

fn merge_blocks(blocks: &mut [Value]) -> Value {
    if let [only_block] = blocks {
        return only_block.take();
    }
    let mut texts = Vec::with_capacity(blocks.len());
    for block in blocks {
        match block["text"].as_str() {
            Some(text) => texts.push(text.to_owned()),
            None => texts.push(block.to_string()),
        }
    }
    json!({"type": "text", "text": texts.join("\n")})
}

fn fit_elicitation_request(params: &mut JsonObject, to: Revision) -> RequiredCapability {
    if field(params, "mode") == "url" {
        if to.is_stateless() {
            params.shift_remove("elicitationId");
        } else {
            params.entry("elicitationId").or_insert_with(|| random_id().into());
        }
        return RequiredCapability { name: "elicitation", feature: Some("url"), since: V2025_11_25 };
    }
    let since = if to < V2025_11_25 { downgrade_form(params) } else { V2025_06_18 };
    RequiredCapability { name: "elicitation", feature: Some("form"), since }
}

/// Spells a form as 2025-06-18 does, and returns the first revision that can carry the form. That is a later one if the
/// form has a multiple choice, which 2025-06-18 lacks.
fn downgrade_form(params: &mut JsonObject) -> Revision {
    params.shift_remove("mode");
    let properties = params.get_mut("requestedSchema").and_then(|schema| schema.get_mut("properties"));
    let Some(Value::Object(properties)) = properties else {
        return V2025_06_18;
    };
    for property in properties.values_mut().filter_map(Value::as_object_mut) {
        if let Some(Value::Array(options)) = property.shift_remove("oneOf") {
            property.insert("enum".into(), options.iter().map(|option| option["const"].clone()).collect());
            property.insert("enumNames".into(), options.iter().map(|option| option["title"].clone()).collect());
        }
        if field(property, "type") == "array" {
            return V2025_11_25;
        }
    }
    V2025_06_18
}

fn remove_newer_fields(object: &mut JsonObject, added_fields: &[(&str, Revision)], to: Revision) {
    for &(key, since) in added_fields {
        if to < since {
            object.shift_remove(key);
        }
    }
}

/// The objects in the array under `key`, if there is such an array.
fn objects_in_array<'a>(object: &'a mut JsonObject, key: &str) -> impl Iterator<Item = &'a mut JsonObject> + use<'a> {
    let items: &mut [Value] = match object.get_mut(key) {
        Some(Value::Array(items)) => items.as_mut_slice(),
        _ => &mut [],
    };
    items.iter_mut().filter_map(Value::as_object_mut)
}
