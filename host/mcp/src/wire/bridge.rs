//! Fits what one side has said to the revision that the other speaks. What a revision cannot hold
//! becomes text where it is content, and is left out where it only describes.

use serde_json::{Value, json};
use toolcrib_core::json::field;
use toolcrib_core::{JsonObject, ListKind, repeats, text_block, wrap};

use super::Revision::{self, V2024_11_05, V2025_03_26, V2025_06_18, V2025_11_25};

/// The fields of definitions and of content that later revisions brought.
const ADDED: [(&str, Revision); 3] = [("title", V2025_06_18), ("_meta", V2025_06_18), ("icons", V2025_11_25)];

/// One item of a list.
pub(crate) fn definition(kind: ListKind, definition: &mut JsonObject, to: Revision) {
    drop_newer(definition, &ADDED, to);
    match kind {
        ListKind::Tools => tool(definition, to),
        ListKind::Prompts => objects(definition, "arguments").for_each(|argument| drop_newer(argument, &ADDED, to)),
        ListKind::Resources | ListKind::Templates => {}
    }
}

fn tool(tool: &mut JsonObject, to: Revision) {
    drop_newer(tool, &[("annotations", V2025_03_26), ("outputSchema", V2025_06_18)], to);
    // It offers tasks, which are not passed on.
    tool.shift_remove("execution");
    if !to.is_stateless() {
        wrap::definition(tool);
    }
}

/// The result of `tools/call` or `prompts/get`.
pub(crate) fn result(result: &mut JsonObject, to: Revision) {
    if !to.is_stateless() {
        wrap::result(result);
    }
    let data = if to < V2025_06_18 { result.shift_remove("structuredContent") } else { None };
    if let Some(Value::Array(blocks)) = result.get_mut("content") {
        if let Some(data) = data
            && !is_in_text(&data, blocks)
        {
            blocks.push(text_block(&data));
        }
        blocks.iter_mut().for_each(|it| block(it, to));
    }
    objects(result, "messages").filter_map(|message| message.get_mut("content")).for_each(|it| block(it, to));
}

/// Whether a client that gets only `blocks` has all of `data`, bare or as the `{"result": …}` that wraps it.
fn is_in_text(data: &Value, blocks: &[Value]) -> bool {
    let mut texts = blocks.iter().filter(|block| block["type"] == "text").filter_map(|block| block["text"].as_str());
    texts.any(|text| repeats(text, data))
}

fn block(block: &mut Value, to: Revision) {
    let has = |key: &str| block[key].is_string();
    *block = match block["type"].as_str() {
        Some("audio") if to < V2025_03_26 => {
            let text =
                format!("[audio of type {}, which this client's revision of MCP cannot carry]", block["mimeType"]);
            json!({"type": "text", "text": text})
        }
        Some("resource_link") if to < V2025_06_18 || !has("uri") || !has("name") => text_block(block),
        Some("text") if !has("text") => text_block(block),
        Some("image" | "audio") if !has("data") || !has("mimeType") => text_block(block),
        Some("resource") if !block["resource"]["uri"].is_string() => text_block(block),
        Some("text" | "image" | "audio" | "resource" | "resource_link") => {
            return block.as_object_mut().into_iter().for_each(|block| drop_newer(block, &ADDED, to));
        }
        // Something newer than we are. A recent client may know it.
        Some(_) if to >= V2025_11_25 => return,
        _ => text_block(block),
    };
}

/// Fits a question to a client, or gives the capabilities that the client would need for it.
pub(crate) fn question(method: &str, params: &mut JsonObject, to: Revision, has: &JsonObject) -> Result<(), Value> {
    let need = |capability: &str, part: Option<&str>, since: Revision| {
        let declared = has.get(capability).filter(|_| to >= since);
        // Before there were modes, there were only forms.
        let has_part = |it: &Value, part| it.get(part).is_some() || part == "form" && it.get("url").is_none();
        let is_met = declared.is_some_and(|it| part.is_none_or(|part| has_part(it, part)));
        if is_met { Ok(()) } else { Err(json!({capability: part.map_or(json!({}), |part| json!({part: {}}))})) }
    };
    params.retain(|key, _| key != "_meta" && key != "task");
    let messages = field(params, "messages").as_array().into_iter().flatten().map(|message| &message["content"]);
    let mut blocks = messages.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
    let uses_tools = blocks.any(|it| it["type"] == "tool_use" || it["type"] == "tool_result")
        || params.contains_key("tools")
        || params.contains_key("toolChoice");
    if to >= V2025_11_25 && field(has, "sampling").get("context").is_none() {
        params.shift_remove("includeContext");
    }
    match method {
        "roots/list" => need("roots", None, V2024_11_05),
        "sampling/createMessage" if uses_tools => need("sampling", Some("tools"), V2025_11_25),
        "sampling/createMessage" => {
            objects(params, "messages").for_each(|message| sampled(message, to));
            need("sampling", None, V2024_11_05)
        }
        "elicitation/create" if params.get("mode").is_some_and(|mode| mode == "url") => {
            if to.is_stateless() {
                params.shift_remove("elicitationId");
            } else {
                params.entry("elicitationId").or_insert_with(|| super::unguessable().into());
            }
            need("elicitation", Some("url"), V2025_11_25)
        }
        "elicitation/create" => {
            let since = if to < V2025_11_25 && !simplify_form(params) { V2025_11_25 } else { V2025_06_18 };
            need("elicitation", Some("form"), since)
        }
        _ => Err(json!({})),
    }
}

/// A message in a request for sampling, or the answer to one.
pub(crate) fn sampled(message: &mut JsonObject, to: Revision) {
    let Some(content) = message.get_mut("content").filter(|_| to < V2025_11_25) else { return };
    match content.as_array_mut().map(Vec::as_mut_slice) {
        Some([only]) => *content = only.take(),
        Some(several) => {
            let parts = several.iter().map(|part| part["text"].as_str().map_or_else(|| part.to_string(), String::from));
            *content = json!({"type": "text", "text": parts.collect::<Vec<_>>().join("\n")});
        }
        None => {}
    }
    block(content, to);
}

/// Spells a form as 2025-06-18 does. False if it has a multiple choice, which that revision lacks.
fn simplify_form(params: &mut JsonObject) -> bool {
    params.shift_remove("mode");
    let fields = params.get_mut("requestedSchema").and_then(|schema| schema.get_mut("properties")?.as_object_mut());
    fields.into_iter().flat_map(JsonObject::values_mut).filter_map(Value::as_object_mut).all(|field| {
        if let Some(Value::Array(options)) = field.shift_remove("oneOf") {
            for (from, to) in [("const", "enum"), ("title", "enumNames")] {
                field.insert(to.into(), options.iter().map(|option| option[from].clone()).collect());
            }
        }
        field.get("type").is_none_or(|kind| kind != "array")
    })
}

fn drop_newer(object: &mut JsonObject, fields: &[(&str, Revision)], to: Revision) {
    for (key, _) in fields.iter().filter(|(_, since)| to < *since) {
        object.shift_remove(*key);
    }
}

fn objects<'a>(object: &'a mut JsonObject, key: &str) -> impl Iterator<Item = &'a mut JsonObject> + use<'a> {
    object.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
}
