//! Plain components, which know nothing of toolcrib: each function that one exports is a tool.

mod docs;
mod from_json;
mod function;
mod items;
mod schema;
mod to_json;

pub(crate) use self::function::{Function, find_functions, tool_definitions};
pub(crate) use crate::limits::MAX_ITEMS;

#[cfg(test)]
mod properties;
