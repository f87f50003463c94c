//! A server's lists of tools, resources, templates and prompts: reading them over a connection, and keeping them.

mod cache;
mod pages;
mod tool_list;

pub(super) use self::cache::ListCache;
pub(super) use self::tool_list::ToolList;
