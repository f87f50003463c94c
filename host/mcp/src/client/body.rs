//! Making and reading HTTP bodies.

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use toolcrib_core::Body;

use super::request_error::RequestError;
use crate::wire::MAX_MESSAGE;

pub(super) fn body_from(bytes: Bytes) -> Body {
    Full::new(bytes).map_err(|never| match never {}).boxed_unsync()
}

/// Reads a whole body, unless it is larger than [`MAX_MESSAGE`].
pub(super) async fn read_body(mut body: Body) -> Result<Vec<u8>, RequestError> {
    let mut bytes = Vec::new();
    while let Some(chunk) = next_chunk(&mut body).await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_MESSAGE {
            return Err(RequestError::answer_too_large());
        }
    }
    Ok(bytes)
}

/// The next bytes of a body, or `None` at its end. Trailers come as an empty chunk.
pub(super) async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>, RequestError> {
    match body.frame().await {
        Some(Ok(frame)) => Ok(Some(frame.into_data().unwrap_or_default())),
        Some(Err(cause)) => Err(RequestError::NoAnswer(format!("broke off its answer: {cause}"))),
        None => Ok(None),
    }
}
