//! From the document's operations to tools.

mod definition;
mod parameters;

use std::collections::HashSet;

use serde_json::{Value, json};
use toolcrib_sdk::http::Url;
use toolcrib_sdk::{Listed, Result, log};

use self::definition::{Arguments, Definition, InputSchema};
use self::parameters::find_parameters;
use crate::body::Body;
use crate::document::{Document, Node};
use crate::plan::{BODY_ARGUMENT, Plan};
use crate::schema::Schemas;

/// The methods whose operations become tools. `trace` is left out, since the host refuses it.
const METHODS: [&str; 7] = ["get", "put", "post", "delete", "options", "head", "patch"];

/// Makes a tool of each operation. An operation that cannot be read is left out, with a warning.
pub fn tools<'a>(
    document: &'a Document<'a>,
    base_url: Option<&str>,
    spec_url: Option<&Url>,
) -> Result<Vec<Listed<Plan>>> {
    let operations = find_operations(document)?;
    let names = choose_tool_names(&operations);
    let mut schemas = Schemas::new(document);
    let mut tools = Vec::new();
    for (operation, name) in operations.iter().zip(names) {
        let base = operation.base_url(document, base_url, spec_url)?;
        match operation.to_tool(&name, base, document, &mut schemas) {
            Ok(tool) => tools.push(tool),
            Err(error) => log::warn(format_args!("the operation `{name}` is left out: {}", error.message())),
        }
    }
    Ok(tools)
}

fn find_operations<'a>(document: &'a Document<'a>) -> Result<Vec<Operation<'a>>> {
    let paths = document
        .resolve_field(&document.root, "paths")
        .map_err(|reason| format!("its `paths` cannot be read: {reason}"))?;
    let Some(paths) = paths else {
        return Ok(Vec::new());
    };
    let mut operations = Vec::new();
    for (path, path_item) in paths.children() {
        // Any other key is an extension, such as `x-internal`.
        if !path.starts_with('/') {
            continue;
        }
        let path_item = match document.resolve(path_item) {
            Ok(path_item) => path_item,
            Err(reason) => {
                log::warn(format_args!("the path {path} is left out: {reason}"));
                continue;
            }
        };
        for method in METHODS {
            match document.resolve_field(path_item, method) {
                Ok(Some(node)) => operations.push(Operation { path, path_item, method, node }),
                Ok(None) => {}
                Err(reason) => {
                    log::warn(format_args!("the operation {} {path} is left out: {reason}", method.to_uppercase()));
                }
            }
        }
    }
    Ok(operations)
}

/// Names each operation by its ID, or else by its route. A name that is taken gets a number.
fn choose_tool_names(operations: &[Operation<'_>]) -> Vec<String> {
    let ids: Vec<Option<String>> = operations.iter().map(|operation| operation.node.text("operationId")).collect();
    let all_ids: HashSet<&str> = ids.iter().filter_map(Option::as_deref).collect();
    let mut taken: HashSet<String> = HashSet::new();
    let mut names = Vec::new();
    for (operation, id) in operations.iter().zip(&ids) {
        let is_id_of_another = |name: &str| all_ids.contains(name) && id.as_deref() != Some(name);
        let stem = id.clone().unwrap_or_else(|| operation.name_from_route());
        let mut name = stem.clone();
        let mut number = 1;
        while taken.contains(&name) || is_id_of_another(&name) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        taken.insert(name.clone());
        names.push(name);
    }
    names
}

struct Operation<'a> {
    path: &'a str,
    /// The Path Item Object, which holds what the operations of one path share.
    path_item: &'a Node<'a>,
    method: &'static str,
    /// The Operation Object.
    node: &'a Node<'a>,
}

impl<'a> Operation<'a> {
    /// Gives a name like `get_pets_id`.
    fn name_from_route(&self) -> String {
        let mut words = vec![self.method];
        words.extend(self.path.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()));
        words.join("_")
    }

    /// The URL that the path is appended to: the `configured` one, or else that of the document's server. A relative
    /// URL starts at `spec_url`.
    fn base_url(&self, document: &'a Document<'a>, configured: Option<&str>, spec_url: Option<&Url>) -> Result<String> {
        if let Some(configured) = configured {
            return parse_base_url(configured, spec_url)
                .ok_or_else(|| "its `base_url` must be a URL like https://api.example.com/v1, with no query".into());
        }
        let declared = self.server_url(document).unwrap_or_else(|| "/".into());
        parse_base_url(&declared, spec_url)
            .ok_or_else(|| "its `spec` does not say where the API is; set `base_url`".into())
    }

    /// The URL of the first server that the operation, its path or else the document lists, with its variables filled.
    fn server_url(&self, document: &'a Document<'a>) -> Option<String> {
        let scopes = [self.node, self.path_item, &document.root];
        let server = scopes.into_iter().find_map(|scope| scope.get("servers")?.get("0"))?;
        let mut url = server.text("url")?;
        for (name, variable) in server.children_of("variables") {
            url = url.replace(&format!("{{{name}}}"), &variable.text("default").unwrap_or_default());
        }
        Some(url)
    }

    fn to_tool(
        &self,
        name: &str,
        base: String,
        document: &'a Document<'a>,
        schemas: &mut Schemas<'_>,
    ) -> Result<Listed<Plan>> {
        let request_body = self.read_request_body(document)?;
        let reserved_name = if request_body.is_some() { Some(BODY_ARGUMENT) } else { None };
        let mut arguments = Arguments::default();
        let mut parameters = Vec::new();
        for declared in find_parameters(document, self.path, self.path_item, self.node)? {
            parameters.push(declared.add_to(&mut arguments, reserved_name, document, schemas)?);
        }
        if let Some(request_body) = &request_body {
            request_body.add_to(&mut arguments, schemas);
        }

        let definitions = schemas.definitions(std::mem::take(&mut arguments.references));
        let definition = Definition {
            name,
            description: self.description(),
            input_schema: InputSchema { r#type: "object", arguments, additional_properties: false, definitions },
            annotations: self.annotations(),
            meta: self.meta(),
        };
        // Documents add a fragment to tell apart operations that share a path.
        let path = self.path.split('#').next().unwrap_or_default().into();
        let body = request_body.map(|request_body| request_body.body);
        Listed::new(&definition, &Plan { method: self.method.into(), base, path, parameters, body })
    }

    fn read_request_body(&self, document: &'a Document<'a>) -> Result<Option<RequestBody<'a>>> {
        let Some(node) = document.resolve_field(self.node, "requestBody")? else { return Ok(None) };
        let Some((body, media)) = Body::choose(node, document)? else { return Ok(None) };
        Ok(Some(RequestBody { node, media, body }))
    }

    fn description(&self) -> String {
        let mut paragraphs = Vec::new();
        for key in ["summary", "description"] {
            if let Some(text) = self.node.text(key).or_else(|| self.path_item.text(key)) {
                paragraphs.push(text.trim().to_owned());
            }
        }
        let note = if self.node.field("deprecated") == Some(true) { " (deprecated)" } else { "" };
        let route = format!("{} {}{note}", self.method.to_uppercase(), self.path);
        paragraphs.push(route.trim().to_owned());
        paragraphs.join("\n\n")
    }

    fn annotations(&self) -> Value {
        let is_safe = matches!(self.method, "get" | "head" | "options");
        json!({
            "readOnlyHint": is_safe,
            "destructiveHint": !is_safe,
            "idempotentHint": !matches!(self.method, "post" | "patch"),
            "openWorldHint": true,
        })
    }

    fn meta(&self) -> Value {
        let tags: Vec<String> = self.node.field("tags").unwrap_or_default();
        let docs_url = self.node.get("externalDocs").and_then(|docs| docs.text("url"));
        json!({"toolcrib/tags": tags, "toolcrib/externalRefs": docs_url.as_slice()})
    }
}

/// Gives the URL without a slash at its end, if it is an HTTP URL to which a path can be appended.
fn parse_base_url(text: &str, spec_url: Option<&Url>) -> Option<String> {
    let url = Url::options().base_url(spec_url).parse(text).ok()?;
    if !url.scheme().starts_with("http") || url.query().is_some() || url.fragment().is_some() {
        return None;
    }
    Some(url.as_str().trim_end_matches('/').to_owned())
}

/// An operation's request body, in the media type that was chosen for it.
struct RequestBody<'a> {
    /// The Request Body Object.
    node: &'a Node<'a>,
    /// The Media Type Object of the chosen type.
    media: &'a Node<'a>,
    body: Body,
}

impl RequestBody<'_> {
    fn add_to(&self, arguments: &mut Arguments, schemas: &mut Schemas<'_>) {
        let schema = match self.body.schema_override() {
            Some(schema) => schema,
            None => schemas.convert(self.media.get("schema"), &mut arguments.references),
        };
        arguments.add(BODY_ARGUMENT, schema, self.description());
        if self.node.is_required() {
            arguments.require(BODY_ARGUMENT);
        }
    }

    fn description(&self) -> Option<String> {
        let Some(description) = self.node.text("description") else {
            return self.body.usage_note();
        };
        match self.body.usage_note() {
            Some(note) => Some(format!("{description} {note}")),
            None => Some(description),
        }
    }
}
