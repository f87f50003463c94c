//! Reading one JSON-RPC message from a client, and answering those that cannot be read.

use std::borrow::Cow;

use rmcp::ErrorData;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientJsonRpcMessage, ClientRequest, JsonObject, MetaObject, RequestId,
    RequestMetaObject, ServerJsonRpcMessage,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use toolcrib_core::json::{MAX_VALUES, has_too_many_values};

/// The most bytes in a message from a client.
pub(crate) const MAX_MESSAGE: usize = 32 << 20;

/// Why a message is not passed on, and the ID to answer under, if one could be found.
#[derive(Debug, PartialEq)]
pub(crate) struct Unreadable {
    pub error: Box<ErrorData>,
    pub id: Option<RequestId>,
}

impl From<Unreadable> for ServerJsonRpcMessage {
    fn from(Unreadable { error, id }: Unreadable) -> Self {
        Self::error(*error, id)
    }
}

pub(crate) fn parse(bytes: &[u8]) -> Result<ClientJsonRpcMessage, Unreadable> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if has_too_many_values(bytes) {
        let message = format!("the message holds more than {MAX_VALUES} values; send less in one call");
        return Err(Unreadable { error: ErrorData::invalid_request(message, None).into(), id: find_id(bytes) });
    }
    if let Some(call) = parse_call(bytes) {
        return Ok(call);
    }
    let (error, id) = match serde_json::from_slice::<Value>(bytes) {
        Err(cause) => (ErrorData::parse_error(format!("the message is not valid JSON: {cause}"), None), find_id(bytes)),
        Ok(Value::Array(_)) => {
            (ErrorData::invalid_request("batches are not supported; send one message a line", None), None)
        }
        Ok(value) => match ClientJsonRpcMessage::deserialize(&value) {
            Ok(message) => return Ok(message),
            Err(_) => {
                let message = r#"not a JSON-RPC 2.0 message: it needs "jsonrpc": "2.0", a method, params that are an object, and an id that is a string or an integer"#;
                (ErrorData::invalid_request(message, None), RequestId::deserialize(&value["id"]).ok())
            }
        },
    };
    Err(Unreadable { error: error.into(), id })
}

/// The answer to a message past [`MAX_MESSAGE`], of which only the two ends were kept.
pub(crate) fn too_large(head: &[u8], tail: &[u8]) -> Unreadable {
    let message = format!("the message is larger than the limit of {} MiB; send less in one call", MAX_MESSAGE >> 20);
    Unreadable {
        error: ErrorData::invalid_request(message, None).into(),
        id: leading_id(head).or_else(|| trailing_id(tail)),
    }
}

/// Reads a plain `tools/call` in one pass. rmcp's own types buffer a message and then try each kind
/// of request on it in turn, which costs more than running a plugin. Anything unusual goes to them.
fn parse_call(bytes: &[u8]) -> Option<ClientJsonRpcMessage> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Call<'a> {
        jsonrpc: &'a str,
        id: RequestId,
        method: Cow<'a, str>,
        params: Params,
    }

    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Params {
        name: String,
        arguments: Option<JsonObject>,
        #[serde(rename = "_meta")]
        meta: Option<JsonObject>,
    }

    // serde would also read a struct from an array.
    bytes.starts_with(b"{").then_some(())?;
    let Call { jsonrpc: "2.0", id, method, params } = serde_json::from_slice(bytes).ok()? else { return None };
    (method == "tools/call").then_some(())?;
    let mut request = CallToolRequest::new(CallToolRequestParams::new(params.name));
    request.params.arguments = params.arguments;
    if let Some(meta) = params.meta {
        request.extensions.insert(RequestMetaObject(MetaObject(meta)));
    }
    Some(ClientJsonRpcMessage::request(ClientRequest::CallToolRequest(request), id))
}

/// The ID of a request that does not parse, so that its sender is not left waiting.
fn find_id(bytes: &[u8]) -> Option<RequestId> {
    #[derive(Deserialize)]
    struct Envelope {
        id: RequestId,
        #[serde(rename = "method")]
        _method: IgnoredAny,
    }
    // Skipping a value checks neither its depth nor its escapes.
    let whole = serde_json::from_slice(bytes).ok().map(|Envelope { id, .. }| id);
    whole.or_else(|| leading_id(bytes)).or_else(|| trailing_id(bytes))
}

const ID_KEY: &[u8] = br#""id""#;

/// An ID that stands before anything nested.
fn leading_id(head: &[u8]) -> Option<RequestId> {
    let at = memchr::memmem::find(head, ID_KEY)?;
    let (id, rest) = id_after(&head[at..]).filter(|_| memchr::memchr2_iter(b'{', b'[', &head[..at]).count() == 1)?;
    rest.starts_with(b",").then_some(id)
}

/// An ID that is the message's last field.
fn trailing_id(tail: &[u8]) -> Option<RequestId> {
    let (id, rest) = id_after(&tail[memchr::memmem::rfind(tail, ID_KEY)?..])?;
    (rest == b"}").then_some(id)
}

fn id_after(field: &[u8]) -> Option<(RequestId, &[u8])> {
    let value = field[ID_KEY.len()..].trim_ascii_start().strip_prefix(b":")?;
    let mut values = serde_json::Deserializer::from_slice(value).into_iter();
    Some((values.next()?.ok()?, value[values.byte_offset()..].trim_ascii()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_quick_reading_of_a_call_agrees_with_rmcp() {
        for params in [r#"{"name":"t"}"#, r#"{"arguments":{"b":1,"a":[]},"name":"t","_meta":{"progressToken":"p"}}"#] {
            let text = format!(r#"{{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{params}}}"#);
            let general: ClientJsonRpcMessage = serde_json::from_str(&text).unwrap();
            let quick = parse_call(text.as_bytes()).unwrap();
            assert_eq!(serde_json::to_string(&quick).unwrap(), serde_json::to_string(&general).unwrap());
        }
    }

    #[test]
    fn an_unreadable_request_is_answered_under_its_own_id_or_none() {
        let deep = format!(r#"{{"params":{}{},"id":7,"method":"m"}}"#, "[".repeat(500), "]".repeat(500));
        for (text, code, id) in [
            ("hello", -32700, None),
            (r#"{"jsonrpc":"2.0","id":7,"method":"m","params":{"a":NaN}}"#, -32700, Some(7)),
            (r#"{"method":"m","params":{"id":1,"a":NaN},"id":7}"#, -32700, Some(7)),
            (r#"{"method":"m","params":{"a":NaN,"id":1}}"#, -32700, None),
            (r#"{"params":{"a":"\ud800"},"id":7,"method":"m"}"#, -32700, Some(7)),
            (&deep, -32700, Some(7)),
            (r#"{"id":7}"#, -32600, Some(7)),
            ("[]", -32600, None),
        ] {
            let refusal = parse(text.as_bytes()).unwrap_err();
            assert_eq!((refusal.error.code.0, refusal.id), (code, id.map(RequestId::Number)), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_cut_request_is_refused_and_never_under_another_id(cut in 0..84usize) {
            let text = r#"{"jsonrpc":"2.0","id":1234,"method":"tools/call","params":{"name":"t","arguments":{"id":"x"}}}"#;
            let refusal = parse(&text.as_bytes()[..cut]).unwrap_err();
            prop_assert!(refusal.id.is_none_or(|id| id == RequestId::Number(1234)));
        }
    }
}
