//! From the document's operations to tools.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use toolcrib_sdk::http::Url;
use toolcrib_sdk::{Listed, Result, log};

use crate::body::Body;
use crate::document::{Document, Node};
use crate::plan::{BODY, Location, Parameter, Plan};
use crate::schema::{Id, Schemas};
use crate::style::Format;

/// `trace` is left out: the host refuses it.
const METHODS: [&str; 7] = ["get", "put", "post", "delete", "options", "head", "patch"];
/// OpenAPI says to ignore parameters for the first three, and the others are not ours to set.
const OWN_HEADERS: [&str; 5] = ["accept", "content-type", "authorization", "content-length", "host"];

pub fn tools<'a>(
    document: &'a Document<'a>,
    base_url: Option<&str>,
    spec_url: Option<&Url>,
) -> Result<Vec<Listed<Plan>>> {
    let operations = operations(document)?;
    let (mut schemas, mut tools) = (Schemas::new(document), Vec::new());
    for (operation, name) in operations.iter().zip(names(&operations)) {
        let base = operation.base_url(document, base_url, spec_url)?;
        match operation.tool(&name, base, document, &mut schemas) {
            Ok(tool) => tools.push(tool),
            Err(why) => log::warn(format_args!("the operation `{name}` is left out: {}", why.message())),
        }
    }
    Ok(tools)
}

fn operations<'a>(document: &'a Document<'a>) -> Result<Vec<Operation<'a>>> {
    let paths = document.part(&document.root, "paths").map_err(|why| format!("its `paths` cannot be read: {why}"))?;
    let mut operations = Vec::new();
    for (path, item) in paths.into_iter().flat_map(Node::children).filter(|(path, _)| path.starts_with('/')) {
        let item = match document.resolve(item) {
            Ok(item) => item,
            Err(why) => {
                log::warn(format_args!("the path {path} is left out: {why}"));
                continue;
            }
        };
        for method in METHODS {
            match document.part(item, method) {
                Ok(Some(node)) => operations.push(Operation { path, item, method, node }),
                Ok(None) => {}
                Err(why) => {
                    log::warn(format_args!("the operation {} {path} is left out: {why}", method.to_uppercase()))
                }
            }
        }
    }
    Ok(operations)
}

/// Each operation's ID, or else a name like `get_pets_id`. One that is taken gets a number.
fn names(operations: &[Operation<'_>]) -> Vec<String> {
    let ids: Vec<_> = operations.iter().map(|operation| operation.node.text("operationId")).collect();
    let (reserved, mut taken): (HashSet<_>, HashSet<_>) = (ids.iter().flatten().collect(), HashSet::new());
    let name = |(operation, id): (&Operation<'_>, &Option<String>)| {
        let words = operation.path.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let stem =
            id.clone().unwrap_or_else(|| [operation.method].into_iter().chain(words).collect::<Vec<_>>().join("_"));
        let mut candidates = [stem.clone()].into_iter().chain((2..).map(|n| format!("{stem}_{n}")));
        candidates
            .find(|it| (id.as_ref() == Some(it) || !reserved.contains(it)) && taken.insert(it.clone()))
            .unwrap_or_default()
    };
    operations.iter().zip(&ids).map(name).collect()
}

struct Operation<'a> {
    path: &'a str,
    item: &'a Node<'a>,
    method: &'static str,
    node: &'a Node<'a>,
}

/// A tool's arguments so far.
#[derive(Default, Serialize)]
struct Arguments {
    properties: Map<String, Value>,
    required: Vec<String>,
    #[serde(skip)]
    needs: Vec<Id>,
}

impl Arguments {
    fn add(&mut self, name: &str, mut schema: Value, description: Option<String>, is_required: bool) {
        description.into_iter().for_each(|description| schema["description"] = description.into());
        self.properties.insert(name.into(), schema);
        self.required.extend(is_required.then(|| name.into()));
    }
}

impl<'a> Operation<'a> {
    fn base_url(&self, document: &'a Document<'a>, given: Option<&str>, spec_url: Option<&Url>) -> Result<String> {
        let server = [self.node, self.item].iter().find_map(|it| it.get("servers")?.get("0"));
        let declared = server.or_else(|| document.root.get("servers")?.get("0")).and_then(|server| {
            let fill = |url: String, (name, it): (&str, &Node<'_>)| {
                url.replace(&format!("{{{name}}}"), &it.text("default").unwrap_or_default())
            };
            Some(server.each("variables").fold(server.text("url")?, fill))
        });
        let text = given.map(String::from).or(declared).unwrap_or_else(|| "/".into());
        match Url::options().base_url(spec_url).parse(&text) {
            Ok(url) if url.scheme().starts_with("http") && url.query().is_none() && url.fragment().is_none() => {
                Ok(url.as_str().trim_end_matches('/').into())
            }
            _ if given.is_some() => {
                Err("its `base_url` must be a URL like https://api.example.com/v1, with no query".into())
            }
            _ => Err("its `spec` does not say where the API is; set `base_url`".into()),
        }
    }

    fn tool(
        &self,
        name: &str,
        base: String,
        document: &'a Document<'a>,
        schemas: &mut Schemas<'_>,
    ) -> Result<Listed<Plan>> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Definition<'a> {
            name: &'a str,
            description: String,
            input_schema: InputSchema<'a>,
            annotations: Value,
            #[serde(rename = "_meta")]
            meta: Value,
        }

        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct InputSchema<'a> {
            r#type: &'a str,
            #[serde(flatten)]
            arguments: Arguments,
            additional_properties: bool,
            #[serde(rename = "$defs", skip_serializing_if = "IndexMap::is_empty")]
            definitions: IndexMap<&'a str, &'a RawValue>,
        }

        let mut arguments = Arguments::default();
        let body = match document.part(self.node, "requestBody")? {
            Some(request_body) => Body::choose(request_body, document)?.map(|chosen| (request_body, chosen)),
            None => None,
        };
        let parameters = self.parameters(document, schemas, body.is_some(), &mut arguments)?;
        if let Some((node, (body, media))) = &body {
            let schema =
                body.schema_in_place().unwrap_or_else(|| schemas.convert(media.get("schema"), &mut arguments.needs));
            let description =
                [node.text("description"), body.advice()].into_iter().flatten().reduce(|a, b| format!("{a} {b}"));
            arguments.add(BODY, schema, description, node.is_required());
        }

        let definitions = schemas.definitions(std::mem::take(&mut arguments.needs));
        let is_safe = matches!(self.method, "get" | "head" | "options");
        let definition = Definition {
            name,
            description: self.description(),
            input_schema: InputSchema { r#type: "object", arguments, additional_properties: false, definitions },
            annotations: json!({
                "readOnlyHint": is_safe,
                "destructiveHint": !is_safe,
                "idempotentHint": !matches!(self.method, "post" | "patch"),
                "openWorldHint": true,
            }),
            meta: json!({
                "toolcrib/tags": self.node.field::<Vec<String>>("tags").unwrap_or_default(),
                "toolcrib/externalRefs": Vec::from_iter(self.node.get("externalDocs").and_then(|docs| docs.text("url"))),
            }),
        };
        // Documents add a fragment to tell apart operations that share a path.
        let path = self.path.split('#').next().unwrap_or_default().into();
        Listed::new(
            &definition,
            &Plan { method: self.method.into(), base, path, parameters, body: body.map(|(_, (body, _))| body) },
        )
    }

    fn description(&self) -> String {
        let own = |key| self.node.text(key).or_else(|| self.item.text(key));
        let note = if self.node.field("deprecated") == Some(true) { " (deprecated)" } else { "" };
        let route = format!("{} {}{note}", self.method.to_uppercase(), self.path);
        let paragraphs = [own("summary"), own("description"), Some(route)];
        paragraphs.iter().flatten().map(|it| it.trim()).collect::<Vec<_>>().join("\n\n")
    }

    fn parameters(
        &self,
        document: &'a Document<'a>,
        schemas: &mut Schemas<'_>,
        has_body: bool,
        arguments: &mut Arguments,
    ) -> Result<Vec<Parameter>> {
        // Each name in the path is an argument, whether or not it was declared.
        let in_path = self.path.split('{').skip(1).filter_map(|rest| rest.split_once('}'));
        let mut declared: IndexMap<_, _> = in_path.map(|(name, _)| ((Location::Path, name.to_owned()), None)).collect();
        for (_, node) in [document.parts(self.item, "parameters")?, document.parts(self.node, "parameters")?].concat() {
            let Some(key) = node.field("in").zip(node.text("name")) else {
                let (name, path) = (node.text("name").unwrap_or_default(), self.path);
                log::warn(format_args!(
                    "the parameter `{name}` of {path} is left out: it needs a `name`, and an `in` of path, query, header or cookie"
                ));
                continue;
            };
            if key.0 != Location::Header || !OWN_HEADERS.contains(&&*key.1.to_ascii_lowercase()) {
                declared.insert(key, Some(node));
            }
        }

        let parameter = |((location, name), node): ((Location, String), Option<&'a Node<'a>>)| {
            let mut argument = name.clone();
            while arguments.properties.contains_key(&argument) || (has_body && argument == BODY) {
                argument = format!("{}_{argument}", json!(location).as_str().unwrap_or_default());
            }
            let content = match node {
                Some(node) => document.parts(node, "content")?.into_iter().next(),
                None => None,
            };
            let schema = schemas.convert(
                content.map(|(_, media)| media).or(node).and_then(|it| it.get("schema")),
                &mut arguments.needs,
            );
            let is_required = location == Location::Path || node.is_some_and(Node::is_required);
            arguments.add(&argument, schema, node.and_then(|it| it.text("description")), is_required);
            let format = Format::read(node, matches!(location, Location::Query | Location::Cookie));
            let is_json = content.is_some_and(|(media_type, _)| media_type.contains("json"));
            Ok(Parameter { argument, name, location, format, is_json })
        };
        declared.into_iter().map(parameter).collect()
    }
}
