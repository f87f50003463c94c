//! From a client's spelling of an entry to ours.

use std::collections::HashMap;
use std::path::Path;

use super::document::{Key, Node, Value};
use super::{ConfigError, variable};

type Table = Vec<(Key, Node)>;

/// The keys that we read as they are. Those that are neither here nor translated are the client's own business.
const SHARED: [&str; 24] = [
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
];
const OAUTH: [&str; 7] =
    ["clientId", "client_id", "clientSecret", "client_secret", "scopes", "callbackPort", "callback_port"];

pub(super) struct Dialect {
    /// Gemini CLI counts milliseconds, and expands `$VAR` everywhere.
    is_gemini: bool,
    /// Cline and its forks count seconds, up to an hour.
    is_cline: bool,
    /// Codex expands nothing, so a variable that is not set is left for the child.
    is_codex: bool,
    /// Gemini CLI's own choice among the servers: those that are allowed, if it says, and those that are not.
    allowed: Option<Vec<String>>,
    excluded: Vec<String>,
    /// The defaults of VS Code's `inputs`, by ID.
    inputs: HashMap<String, String>,
}

/// Where in an entry a text stands.
struct Place<'a> {
    /// Whether `$VAR` is a variable there.
    takes_bare: bool,
    /// Variables that only the child will have, and expands by itself, as mcp-remote does.
    childs_own: &'a [String],
}

impl Dialect {
    pub fn of(path: &Path, is_codex: bool, top: &Table) -> Self {
        let inputs = top.iter().filter(|(key, _)| key.name == "inputs").flat_map(|(_, inputs)| items(inputs));
        let default = |input: &Node| Some((text(child(input, "id")?)?.into(), text(child(input, "default")?)?.into()));
        let path = path.to_string_lossy();
        let names = |list: &str| {
            Some(
                items(&top.iter().find(|(key, _)| key.name == list)?.1)
                    .iter()
                    .filter_map(text)
                    .map(String::from)
                    .collect(),
            )
        };
        Self {
            is_gemini: path.contains(".gemini"),
            is_cline: path.ends_with("mcp_settings.json"),
            is_codex,
            allowed: names("allowed"),
            excluded: names("excluded").unwrap_or_default(),
            inputs: inputs.filter_map(default).collect(),
        }
    }

    /// A file that has been copied elsewhere still gives itself away by its keys.
    pub fn learn_from(&mut self, entries: &Table) {
        let has = |keys: &[&str]| entries.iter().any(|(_, entry)| keys.iter().any(|key| child(entry, key).is_some()));
        self.is_gemini |= has(&["httpUrl", "trust"]);
        self.is_cline |= has(&["autoApprove", "alwaysAllow"]);
    }

    /// `source` is the text that the entry is from.
    pub fn translate(&self, name: &String, entry: Node, source: &str) -> Result<Node, ConfigError> {
        let position = entry.position;
        let made = |value| Node { value, position, source: None };
        let pair = |name: &str, node| (Key { name: name.into(), position }, node);
        let words = |text: String| made(Value::Text(text));
        let mut fields =
            entry.into_table().ok_or_else(|| ConfigError::new("the entry is not an object").at(position))?;
        // Zed once nested the program, its arguments and its variables.
        let is_nested = |(key, node): &mut (Key, Node)| key.name == "command" && matches!(node.value, Value::Table(_));
        let nested: Vec<_> =
            fields.extract_if(.., is_nested).filter_map(|(_, node)| node.into_table()).flatten().collect();
        fields.extend(
            nested.into_iter().map(|(key, node)| if key.name == "path" { pair("command", node) } else { (key, node) }),
        );
        fields.retain(|(key, node)| {
            !matches!(node.value, Value::Null)
                && !matches!(
                    (&*key.name, text(node).or(node.spelling(source))),
                    ("cwd", Some("")) | ("timeout", Some("0"))
                )
        });

        let is_off = |(key, node): &(Key, Node)| {
            matches!((&*key.name, &node.value), ("disabled", Value::Bool(true)) | ("enabled", Value::Bool(false)))
        };
        if fields.iter().any(is_off)
            || self.excluded.contains(name)
            || self.allowed.as_ref().is_some_and(|it| !it.contains(name))
        {
            // It may need variables that are not set. Its URL is all that signing out of it takes.
            let url =
                fields.iter().find(|(key, _)| key.name.to_lowercase().ends_with("url")).and_then(|(_, url)| text(url));
            let url = url.filter(|url| !url.contains('$')).map(|url| pair("url", words(url.into())));
            return Ok(made(Value::Table(
                [pair("disabled", made(Value::Bool(true)))].into_iter().chain(url).collect(),
            )));
        }

        let own = fields
            .iter()
            .filter(|(key, _)| key.name == "env")
            .flat_map(|(_, env)| if let Value::Table(env) = &env.value { &env[..] } else { &[] });
        let (own, mut ours): (Vec<_>, _) = (own.map(|(key, _)| key.name.clone()).collect(), Table::new());
        for (key, mut node) in fields {
            let place = Place {
                takes_bare: self.is_gemini || ["env", "headers"].contains(&&*key.name),
                childs_own: if key.name == "args" { &own } else { &[] },
            };
            self.respell_variables(&mut node, &place)?;
            let number = text(&node).or(node.spelling(source)).filter(|it| it.parse::<f64>().is_ok()).map(String::from);
            let reference = |name: &str| format!("${{{name}}}");
            let (name, node) = match (&*key.name, number) {
                ("timeout", Some(number)) if self.is_gemini => ("timeout", words(number + "ms")),
                ("timeout", Some(number)) if self.is_cline && number.len() <= 4 => ("timeout", words(number + "s")),
                ("tool_timeout_sec", Some(number)) => ("timeout", words(number + "s")),
                ("startup_timeout_sec", Some(number)) => ("startup_timeout", words(number + "s")),
                ("startup_timeout_ms", Some(number)) => ("startup_timeout", words(number + "ms")),
                ("httpUrl" | "serverUrl", _) => ("url", node),
                ("transport" | "transportType", _) => ("type", node),
                // Gemini CLI lets a name be followed by its arguments.
                ("includeTools", _) => {
                    let names =
                        items(&node).iter().filter_map(|it| text(it)?.split('(').next()).map(|it| words(it.into()));
                    ("includeTools", if items(&node).is_empty() { node } else { made(Value::List(names.collect())) })
                }
                ("enabled_tools", _) => ("includeTools", node),
                ("tools", _) if matches!(node.value, Value::List(_)) => ("includeTools", node),
                ("disabled_tools" | "disabledTools", _) => ("excludeTools", node),
                ("http_headers", _) => ("headers", node),
                ("bearer_token_env_var", _) => {
                    let header =
                        pair("Authorization", words(format!("Bearer {}", reference(text(&node).unwrap_or_default()))));
                    ("headers", made(Value::Table(vec![header])))
                }
                ("env_http_headers", _) => {
                    let set = node.into_table().into_iter().flatten().filter_map(|(header, name)| {
                        text(&name).filter(|name| variable(name).is_some()).map(|name| (header, words(reference(name))))
                    });
                    ("headers", made(Value::Table(set.collect())))
                }
                ("env_vars", _) => {
                    let set = items(&node).iter().filter_map(text).filter(|name| variable(name).is_some());
                    ("env", made(Value::Table(set.map(|name| pair(name, words(reference(name)))).collect())))
                }
                ("oauth", _) => {
                    let known = node.into_table().into_iter().flatten().filter(|(key, _)| OAUTH.contains(&&*key.name));
                    ("oauth", made(Value::Table(known.collect())))
                }
                (name, _) if SHARED.contains(&name) => (name, node),
                _ => continue,
            };
            merge(&mut ours, Key { name: name.into(), position: key.position }, node);
        }
        Ok(made(Value::Table(ours)))
    }

    /// FairSemaphore `${input:id}`, and in some places `$VAR`, into what our own expansion reads.
    fn respell_variables(&self, node: &mut Node, place: &Place<'_>) -> Result<(), ConfigError> {
        match &mut node.value {
            Value::List(items) => items.iter_mut().try_for_each(|item| self.respell_variables(item, place)),
            Value::Table(table) => {
                table.retain(|(_, node)| !matches!(node.value, Value::Null));
                table.iter_mut().try_for_each(|(_, node)| self.respell_variables(node, place))
            }
            Value::Text(text) => {
                self.respell(text, place).map(|respelled| *text = respelled).map_err(|error| error.at(node.position))
            }
            _ => Ok(()),
        }
    }

    fn respell(&self, text: &str, place: &Place<'_>) -> Result<String, ConfigError> {
        let mut parts = text.split('$');
        let mut respelled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (name, rest) =
                part.split_at(part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(part.len()));
            // Elsewhere, a `$` that does not start a whole word is more likely a password's.
            let is_word = (respelled.is_empty() || respelled.ends_with(' '))
                && (rest.is_empty() || rest.starts_with([' ', '/', ':']));
            let is_bare =
                place.takes_bare && !name.is_empty() && (is_word || self.is_gemini && !respelled.ends_with('$'));
            let braced = part.strip_prefix('{').and_then(|it| it.split_once('}')).map(|(inside, _)| inside);
            let is_for_child = |name: &str| {
                variable(name).is_none()
                    && (place.childs_own.iter().any(|own| own == name) || self.is_codex && !name.contains(':'))
            };
            respelled += &match part.strip_prefix("{input:").and_then(|it| it.split_once('}')) {
                Some((id, rest)) => self.input(id)? + rest,
                None if is_bare && variable(name).is_some() => format!("${{{name}}}{rest}"),
                None if braced.is_some_and(is_for_child) && !respelled.ends_with('$') => format!("$${part}"),
                None => format!("${part}"),
            };
        }
        Ok(respelled)
    }

    /// An editor would prompt for it. There is nobody here to ask.
    fn input(&self, id: &str) -> Result<String, ConfigError> {
        let name: String =
            id.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' }).collect();
        let name = format!("TOOLCRIB_INPUT_{name}");
        let value = variable(&name).map(|_| format!("${{{name}}}")).or_else(|| self.inputs.get(id).cloned());
        value.ok_or_else(|| {
            ConfigError::new(format!("it needs `${{input:{id}}}`, which only an editor can prompt for"))
                .hint(format!("set {name} to its value"))
        })
    }
}

/// Two spellings of one key add up if they are tables or lists. Otherwise the first counts.
fn merge(table: &mut Table, key: Key, node: Node) {
    match (table.iter_mut().find(|(known, _)| known.name == key.name).map(|(_, known)| &mut known.value), node) {
        (Some(Value::Table(known)), Node { value: Value::Table(more), .. }) => known.extend(more),
        (Some(Value::List(known)), Node { value: Value::List(more), .. }) => known.extend(more),
        (Some(_), _) => {}
        (None, node) => table.push((key, node)),
    }
}

fn child<'a>(node: &'a Node, name: &str) -> Option<&'a Node> {
    let Value::Table(table) = &node.value else { return None };
    table.iter().find(|(key, _)| key.name == name).map(|(_, child)| child)
}

fn items(node: &Node) -> &[Node] {
    if let Value::List(items) = &node.value { items } else { &[] }
}

fn text(node: &Node) -> Option<&str> {
    if let Value::Text(text) = &node.value { Some(text) } else { None }
}
