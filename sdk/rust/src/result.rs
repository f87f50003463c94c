//! From what a tool returned to an MCP result.

use std::cell::RefCell;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::{Value, json};

use crate::Result;

thread_local! {
    /// What the running call has passed to [`attach`].
    static ATTACHED: RefCell<Vec<Content>> = const { RefCell::new(Vec::new()) };
}

/// Something that a model takes in other than as data: an image, a sound or a link.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Content(Value);

impl Content {
    /// An image, with a type such as `image/png`.
    pub fn image(bytes: &[u8], mime_type: &str) -> Self {
        Self(json!({"type": "image", "data": BASE64_STANDARD.encode(bytes), "mimeType": mime_type}))
    }

    /// A sound, with a type such as `audio/wav`.
    pub fn audio(bytes: &[u8], mime_type: &str) -> Self {
        Self(json!({"type": "audio", "data": BASE64_STANDARD.encode(bytes), "mimeType": mime_type}))
    }

    /// A link to a resource.
    pub fn link(uri: &str, name: &str) -> Self {
        Self(json!({"type": "resource_link", "uri": uri, "name": name}))
    }
}

/// Sends `content` along with the result of the running call, if that succeeds.
pub fn attach(content: Content) {
    ATTACHED.with_borrow_mut(|attached| attached.push(content));
}

/// Drops what an earlier call in this instance has left behind.
pub(crate) fn begin_call() {
    ATTACHED.take();
    crate::tools::clear_pending_outcomes();
}

/// The MCP result that holds `value` and whatever was attached.
pub fn write_result<T: Serialize>(value: &T) -> Result<String> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct ToolResult<'a, T> {
        structured_content: &'a T,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        content: Vec<Content>,
    }
    crate::json::write(&ToolResult { structured_content: value, content: ATTACHED.take() })
}
