//! From a file's bytes to its text, and from its text to a tree that remembers where each part stood.

mod node;
mod text;
mod yaml;

pub(super) use self::node::{Key, Node, Table, Value};
pub use self::text::read_text;
pub(super) use self::text::read_text_up_to;
