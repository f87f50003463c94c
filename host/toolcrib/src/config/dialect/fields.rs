//! Translates single fields of a server's entry from the spellings of MCP clients to toolcrib's.

use super::super::document::{Key, Node, Table, Value};
use super::super::error::Position;
use super::super::variable;
use super::variables::reference_to;

/// The keys that toolcrib reads as they are. A key that is neither here nor translated matters only to the client.
const SHARED_KEYS: [&str; 25] = [
    "command",
    "args",
    "env",
    "envFile",
    "cwd",
    "url",
    "headers",
    "type",
    "timeout",
    "disabled",
    "enabled",
    "includeTools",
    "excludeTools",
    "namespace",
    "prefix",
    "include",
    "exclude",
    "startup_timeout",
    "idle_timeout",
    "protocol_version",
    "require_confirmation",
    "confirm_when",
    "pin",
    "instance",
    "allow",
];
/// The keys under `oauth` that toolcrib reads.
const OAUTH_KEYS: [&str; 7] =
    ["clientId", "client_id", "clientSecret", "client_secret", "scopes", "callbackPort", "callback_port"];

/// Makes nodes that are not in the file. An error about one of them is shown at `position`.
#[derive(Clone, Copy)]
pub(super) struct NodeBuilder {
    pub position: Position,
}

impl NodeBuilder {
    pub fn key(self, name: &str) -> Key {
        Key { name: name.into(), position: self.position }
    }

    pub fn node(self, value: Value) -> Node {
        Node { value, position: self.position, byte_range: None }
    }

    pub fn text(self, text: impl Into<String>) -> Node {
        self.node(Value::Text(text.into()))
    }

    pub fn table(self, table: Table) -> Node {
        self.node(Value::Table(table))
    }
}

/// Returns toolcrib's key and value for a field, or `None` if toolcrib has no use for the field.
pub(super) fn translate_field(name: &str, node: Node, builder: NodeBuilder) -> Option<(&str, Node)> {
    match name {
        "httpUrl" | "serverUrl" => Some(("url", node)),
        "transport" | "transportType" => Some(("type", node)),
        "includeTools" => Some(("includeTools", strip_tool_arguments(node, builder))),
        "enabled_tools" => Some(("includeTools", node)),
        "tools" if matches!(node.value, Value::List(_)) => Some(("includeTools", node)),
        "disabled_tools" | "disabledTools" => Some(("excludeTools", node)),
        "http_headers" => Some(("headers", node)),
        "bearer_token_env_var" => Some(("headers", bearer_token_header(&node, builder))),
        "env_http_headers" => Some(("headers", headers_from_variables(node, builder))),
        "env_vars" => Some(("env", forwarded_variables(&node, builder))),
        "oauth" => Some(("oauth", known_oauth_settings(node, builder))),
        // VS Code has a table of this name, for a sandbox of its own.
        "sandbox" if !matches!(node.value, Value::Table(_)) => Some((name, node)),
        _ if SHARED_KEYS.contains(&name) => Some((name, node)),
        _ => None,
    }
}

/// Gemini CLI lets a tool's name be followed by its arguments, in parentheses.
fn strip_tool_arguments(tools: Node, builder: NodeBuilder) -> Node {
    if tools.items().is_empty() {
        return tools;
    }
    let mut names = Vec::new();
    for tool in tools.items().iter().filter_map(Node::as_text) {
        let name = tool.split('(').next().unwrap_or(tool);
        names.push(builder.text(name));
    }
    builder.node(Value::List(names))
}

fn bearer_token_header(variable_name: &Node, builder: NodeBuilder) -> Node {
    let token = reference_to(variable_name.as_text().unwrap_or_default());
    builder.table(vec![(builder.key("Authorization"), builder.text(format!("Bearer {token}")))])
}

/// `names` maps each header to the name of a variable. A header whose variable is not set is left out.
fn headers_from_variables(names: Node, builder: NodeBuilder) -> Node {
    let mut headers = Table::new();
    for (header, name) in names.into_table().unwrap_or_default() {
        if let Some(name) = name.as_text()
            && variable(name).is_some()
        {
            headers.push((header, builder.text(reference_to(name))));
        }
    }
    builder.table(headers)
}

/// `names` lists the variables to pass on to the child. A variable that is not set is left out.
fn forwarded_variables(names: &Node, builder: NodeBuilder) -> Node {
    let mut env = Table::new();
    for name in names.items().iter().filter_map(Node::as_text) {
        if variable(name).is_some() {
            env.push((builder.key(name), builder.text(reference_to(name))));
        }
    }
    builder.table(env)
}

fn known_oauth_settings(oauth: Node, builder: NodeBuilder) -> Node {
    let mut settings = oauth.into_table().unwrap_or_default();
    settings.retain(|(key, _)| OAUTH_KEYS.contains(&key.name.as_str()));
    builder.table(settings)
}

/// Adds a field to `table`. Two spellings of one key add up if they are tables or lists. Otherwise the first counts.
pub(super) fn merge_field(table: &mut Table, key: Key, node: Node) {
    let Some((_, existing)) = table.iter_mut().find(|(existing_key, _)| existing_key.name == key.name) else {
        table.push((key, node));
        return;
    };
    match (&mut existing.value, node.value) {
        (Value::Table(entries), Value::Table(more)) => entries.extend(more),
        (Value::List(items), Value::List(more)) => items.extend(more),
        _ => {}
    }
}
