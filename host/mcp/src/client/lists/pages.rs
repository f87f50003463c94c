//! Reading a whole list from a server, page by page.

use std::collections::HashSet;

use serde_json::{Value, json};
use toolcrib_core::json::{fields, text};
use toolcrib_core::{JsonObject, ListKind};

use crate::client::connection::Connection;
use crate::client::request::Request;
use crate::client::request_error::RequestError;
use crate::wire::names;

/// The most pages in one list. What lies beyond is left out.
const MAX_PAGES: usize = 1000;
/// The most bytes of JSON in one list. The pages beyond are left out.
const MAX_BYTES: usize = 128 << 20;

/// Gives the items of all pages, each once. A server that lacks the method has an empty list.
pub(super) async fn read_all_pages(connection: &Connection, kind: ListKind) -> Result<Vec<JsonObject>, RequestError> {
    let options = connection.options();
    let method = names(kind).method;
    let mut request = Request::new(method, json!({}));
    let mut items = Vec::new();
    let mut seen_keys = HashSet::new();
    let mut seen_cursors = HashSet::new();
    let mut total_bytes = 0;
    loop {
        let is_first_page = seen_cursors.is_empty();
        let mut page = match connection.request(&request).await {
            Ok(page) => page,
            Err(error) if is_first_page && error.is_no_such_method() => break,
            Err(error) => return Err(error),
        };
        let listed = take_items(&mut page, kind)?;
        total_bytes += serde_json::to_vec(&listed).map_or(0, |json| json.len());
        for item in listed.into_iter().map(fields) {
            let is_kept = match text(&item, kind.key()) {
                // A tool with no name stays for now, so that it can be reported.
                "" => kind == ListKind::Tools,
                key => seen_keys.insert(key.to_owned()),
            };
            if is_kept {
                items.push(item);
            }
        }

        let cursor = page.swap_remove("nextCursor").unwrap_or_default();
        if cursor.is_null() || cursor.as_str() == Some("") {
            break;
        }
        if !seen_cursors.insert(cursor.to_string()) {
            tracing::warn!("{options} repeats a cursor in {method}, so the list is taken to end there");
            break;
        }
        if seen_cursors.len() >= MAX_PAGES || total_bytes > MAX_BYTES {
            let max_mib = MAX_BYTES >> 20;
            tracing::warn!("{options} has over {MAX_PAGES} pages or {max_mib} MiB in {method}; the rest is left out");
            break;
        }
        request.params.insert("cursor".into(), cursor);
    }
    Ok(items)
}

fn take_items(page: &mut JsonObject, kind: ListKind) -> Result<Vec<Value>, RequestError> {
    let list = names(kind);
    match page.swap_remove(list.field) {
        Some(Value::Array(items)) => Ok(items),
        None | Some(Value::Null) => Ok(Vec::new()),
        Some(_) => Err(RequestError::BadAnswer(format!("answered {} with something that is no list", list.method))),
    }
}
