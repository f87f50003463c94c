//! Changing YAML. yamlpath finds the place of a value, and the change is an insertion there.

use std::ops::Range;

use serde_json::{Value, json};
use yamlpath::{Component, Document, FeatureKind, Route};

use super::route::Step;

/// A value, with the bytes of the text that it takes up.
enum Found {
    /// The key has nothing after it. This is the offset right after its colon.
    Nothing(usize),
    /// A list or a mapping with one entry to a line.
    Block(Range<usize>),
    /// A list or a mapping in brackets or braces.
    Flow(Range<usize>),
    Scalar(Range<usize>),
}

pub(super) fn add_grant(text: &str, route: &[Step], list: &str, item: &Value) -> Option<String> {
    let document = Document::new(text).ok()?;
    let entry = Route::from(route.iter().map(to_component).collect::<Vec<_>>());
    let allow = entry.with_key("allow");
    let items = allow.with_key(list);
    if !document.query_exists(&allow) {
        return add_key(&document, &entry, "allow", &json!({list: [item]}));
    }
    if !document.query_exists(&items) {
        return add_key(&document, &allow, list, &json!([item]));
    }
    let item = inline(item, text);
    match find(&document, &items)? {
        Found::Nothing(offset) => Some(insert(text, offset, &format!(" [{item}]"))),
        Found::Block(place) => add_line(text, place, &format!("- {item}")),
        Found::Flow(place) => add_before_bracket(text, place, &item),
        // One item may stand without its list.
        Found::Scalar(place) => Some(replace(text, place.clone(), &format!("[{}, {item}]", text.get(place)?))),
    }
}

fn add_key(document: &Document, mapping: &Route<'_>, key: &str, value: &Value) -> Option<String> {
    let text = document.source();
    let whole_mapping = inline(&json!({key: value}), text);
    match find(document, mapping)? {
        Found::Nothing(offset) => Some(insert(text, offset, &format!(" {whole_mapping}"))),
        Found::Block(place) => add_line(text, place, &inline_entry(key, value, text)),
        Found::Flow(place) => add_before_bracket(text, place, &inline_entry(key, value, text)),
        // The value is `null` or `~`.
        Found::Scalar(place) => Some(replace(text, place, &whole_mapping)),
    }
}

fn find(document: &Document, route: &Route<'_>) -> Option<Found> {
    let Some(value) = document.query_exact(route).ok()? else {
        let (_, end_of_key) = document.query_key_only(route).ok()?.location.byte_span;
        return Some(Found::Nothing(end_of_key + document.source().get(end_of_key..)?.find(':')? + 1));
    };
    let (start, end) = value.location.byte_span;
    Some(match value.kind() {
        FeatureKind::BlockMapping | FeatureKind::BlockSequence => Found::Block(start..end),
        FeatureKind::FlowMapping | FeatureKind::FlowSequence => Found::Flow(start..end),
        FeatureKind::Scalar => Found::Scalar(start..end),
    })
}

/// Adds `line` after the last entry of the block at `place`, indented as its first.
fn add_line(text: &str, place: Range<usize>, line: &str) -> Option<String> {
    let indentation = " ".repeat(text.get(..place.start)?.rsplit('\n').next()?.chars().count());
    // Comments at the block's end are more likely to be about what follows it.
    let mut block = text.get(place.clone())?.trim_end();
    while let Some((before, last_line)) = block.rsplit_once('\n')
        && last_line.trim_start().starts_with('#')
    {
        block = before.trim_end();
    }
    let end_of_block = place.start + block.len();
    let end_of_line = text[end_of_block..].find('\n').map_or(text.len(), |length| end_of_block + length);
    Some(insert(text, end_of_line, &format!("\n{indentation}{line}")))
}

/// Adds `entry` to the list or the mapping at `place`, which is in brackets or braces.
fn add_before_bracket(text: &str, place: Range<usize>, entry: &str) -> Option<String> {
    let before_bracket = text.get(place.start..place.end.checked_sub(1)?)?;
    let content = before_bracket.trim_end();
    // After a comment, the entry would become part of it. It goes first in that case.
    let may_end_in_comment = content.lines().last()?.contains('#') && before_bracket[content.len()..].contains('\n');
    if may_end_in_comment {
        return Some(insert(text, place.start + 1, &format!("{entry}, ")));
    }
    let separator = match content.chars().last()? {
        '[' | '{' => "",
        ',' => " ",
        _ => ", ",
    };
    Some(insert(text, place.start + content.len(), &format!("{separator}{entry}")))
}

/// Writes `value` on one line, for the file that has `text`. A JSON string is also a YAML string.
fn inline(value: &Value, text: &str) -> String {
    match value {
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(|item| inline(item, text)).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(entries) => {
            let entries: Vec<_> = entries.iter().map(|(key, value)| inline_entry(key, value, text)).collect();
            format!("{{{}}}", entries.join(", "))
        }
        scalar => scalar.to_string(),
    }
}

/// A file that is written as JSON stays valid JSON.
fn inline_entry(key: &str, value: &Value, text: &str) -> String {
    let quote = if text.trim_start().starts_with('{') { "\"" } else { "" };
    format!("{quote}{key}{quote}: {}", inline(value, text))
}

fn insert(text: &str, offset: usize, addition: &str) -> String {
    replace(text, offset..offset, addition)
}

fn replace(text: &str, place: Range<usize>, replacement: &str) -> String {
    let mut text = text.to_owned();
    text.replace_range(place, replacement);
    text
}

fn to_component(step: &Step) -> Component<'_> {
    match step {
        Step::Key(key) => key.as_str().into(),
        Step::Index(index) => (*index).into(),
    }
}
