//! From an operation's parameters to a tool's arguments.

use indexmap::IndexMap;
use toolcrib_sdk::{Result, log};

use super::definition::Arguments;
use crate::document::{Document, Node};
use crate::plan::{Location, Parameter};
use crate::schema::Schemas;
use crate::style::Format;

/// The headers that no parameter may set. OpenAPI says to ignore parameters for the first three, and the others are
/// not a plugin's to set.
const IGNORED_HEADERS: [&str; 5] = ["accept", "content-type", "authorization", "content-length", "host"];

/// A parameter as the document has it.
pub struct DeclaredParameter<'a> {
    location: Location,
    name: String,
    /// The Parameter Object. There is none for a name that only the path template has.
    node: Option<&'a Node<'a>>,
}

/// Finds the parameters of an operation. Those of the operation replace those of its path item.
pub fn find_parameters<'a>(
    document: &'a Document<'a>,
    path: &str,
    path_item: &'a Node<'a>,
    operation: &'a Node<'a>,
) -> Result<Vec<DeclaredParameter<'a>>> {
    let mut found = IndexMap::new();
    // Each name in the path is an argument, whether or not it was declared.
    for after_brace in path.split('{').skip(1) {
        if let Some((name, _)) = after_brace.split_once('}') {
            found.insert((Location::Path, name.to_owned()), None);
        }
    }

    let mut nodes = document.resolve_children(path_item, "parameters")?;
    nodes.extend(document.resolve_children(operation, "parameters")?);
    for (_, node) in nodes {
        let Some((location, name)) = read_location_and_name(node) else {
            let name = node.text("name").unwrap_or_default();
            log::warn(format_args!(
                "the parameter `{name}` of {path} is left out: it needs a `name`, and an `in` of path, query, header or cookie"
            ));
            continue;
        };
        if location == Location::Header && IGNORED_HEADERS.contains(&name.to_ascii_lowercase().as_str()) {
            continue;
        }
        found.insert((location, name), Some(node));
    }
    Ok(found.into_iter().map(|((location, name), node)| DeclaredParameter { location, name, node }).collect())
}

fn read_location_and_name(node: &Node<'_>) -> Option<(Location, String)> {
    Some((node.field("in")?, node.text("name")?))
}

impl<'a> DeclaredParameter<'a> {
    /// Adds this parameter to `arguments`, under a name that is not `reserved_name`. Gives its part of the plan.
    pub fn add_to(
        self,
        arguments: &mut Arguments,
        reserved_name: Option<&str>,
        document: &'a Document<'a>,
        schemas: &mut Schemas<'_>,
    ) -> Result<Parameter> {
        let Self { location, name, node } = self;
        let mut argument = name.clone();
        while arguments.contains(&argument) || reserved_name == Some(argument.as_str()) {
            argument = format!("{}_{argument}", location.as_str());
        }

        // A parameter has its schema either directly, or under a media type in `content`.
        let mut schema_node = None;
        let mut is_json = false;
        if let Some(node) = node {
            schema_node = node.get("schema");
            let content = document.resolve_children(node, "content")?;
            if let Some(&(media_type, media)) = content.first() {
                schema_node = media.get("schema");
                is_json = media_type.contains("json");
            }
        }
        let schema = schemas.convert(schema_node, &mut arguments.references);
        arguments.add(&argument, schema, node.and_then(|node| node.text("description")));
        if location == Location::Path || node.is_some_and(Node::is_required) {
            arguments.require(&argument);
        }

        let format = match location {
            Location::Path | Location::Header => Format::for_path_or_header(node),
            Location::Query | Location::Cookie => Format::for_pairs(node),
        };
        Ok(Parameter { argument, name, location, format, is_json })
    }
}
