//! Strikes a plugin's credentials out of the responses that it gets. An origin may echo a request's headers, or quote
//! a token in the error that refuses it.

use std::io::Write;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use flate2::write::MultiGzDecoder;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http::{HeaderValue, Response};
use http_body::{Body as _, Frame};
use http_body_util::BodyExt;
use memchr::memmem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use toolcrib_core::{Body, EgressError};

const REDACTED: &[u8] = b"[redacted]";
/// A shorter value would match in too many innocent places.
const MIN_LENGTH: usize = 6;
/// How much gzip is unpacked at once. It can grow a thousandfold.
const GZIP_STEP: usize = 1024;
const URL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

fn with_escapes(text: &str, escaped: &str, escape: fn(u32) -> String) -> Vec<u8> {
    let spell = |character: char| if escaped.contains(character) { escape(character.into()) } else { character.into() };
    text.chars().map(spell).collect::<String>().into_bytes()
}

/// The spellings of some credentials, longest first.
#[derive(Clone)]
pub(crate) struct Redactor(Arc<[Vec<u8>]>);

impl Redactor {
    /// For the whole `values` of some headers.
    pub fn new<'a>(values: impl Iterator<Item = &'a HeaderValue>) -> Self {
        let mut spellings = Vec::new();
        for secret in values.flat_map(|value| secrets_in(&String::from_utf8_lossy(value.as_bytes()))) {
            let in_json = secret.replace('\\', r"\\").replace('"', "\\\"");
            spellings.push(utf8_percent_encode(&secret, URL_RESERVED).to_string().into_bytes());
            spellings.push(in_json.replace('/', r"\/").into_bytes());
            // Go, Gson and .NET each write some more characters as escapes.
            spellings.push(with_escapes(&in_json, "<>&", |code| format!(r"\u{code:04x}")));
            spellings.push(with_escapes(&in_json, "<>&='", |code| format!(r"\u{code:04x}")));
            spellings.push(with_escapes(&in_json, "<>&+'`", |code| format!(r"\u{code:04X}")));
            spellings.push(in_json.into_bytes());
            spellings.push(secret.into_bytes());
        }
        spellings.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        spellings.dedup();
        Self(spellings.into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `response` without the credentials, in its headers or in its body. A gzip body is unpacked for that.
    pub fn apply(&self, response: Response<Body>) -> Result<Response<Body>, EgressError> {
        let (mut head, body) = response.into_parts();
        for value in head.headers.values_mut() {
            let redacted = self.replace(value.as_bytes());
            if redacted != value.as_bytes() {
                *value = HeaderValue::from_bytes(&redacted).map_err(|cause| EgressError::Other(cause.to_string()))?;
            }
        }
        if body.is_end_stream() {
            return Ok(Response::from_parts(head, body));
        }
        head.headers.remove(CONTENT_LENGTH);
        let encoding = head.headers.remove(CONTENT_ENCODING).map(|it| it.as_bytes().trim_ascii().to_ascii_lowercase());
        let gzip = match encoding.as_deref() {
            Some(b"gzip" | b"x-gzip") => Some(MultiGzDecoder::new(Vec::new())),
            Some(b"br" | b"zstd" | b"deflate" | b"compress") => {
                let why = "the response is compressed in a way that cannot be searched for credentials";
                return Err(EgressError::Other(why.into()));
            }
            _ => None,
        };
        let body = RedactedBody {
            body,
            redactor: self.clone(),
            gzip,
            packed: Bytes::new(),
            held: Vec::new(),
            has_ended: false,
        };
        Ok(Response::from_parts(head, body.boxed_unsync()))
    }

    fn replace(&self, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        for spelling in self.0.iter() {
            let mut replaced = Vec::new();
            let mut copied = 0;
            for start in memmem::find_iter(&bytes, spelling) {
                replaced.extend_from_slice(&bytes[copied..start]);
                replaced.extend_from_slice(REDACTED);
                copied = start + spelling.len();
            }
            if copied > 0 {
                replaced.extend_from_slice(&bytes[copied..]);
                bytes = replaced;
            }
        }
        bytes
    }

    /// How many bytes at the end of `bytes` could be the start of a credential.
    fn unfinished(&self, bytes: &[u8]) -> usize {
        let longest = self.0.first().map_or(0, Vec::len).min(bytes.len());
        let could_go_on = |end: &[u8]| self.0.iter().any(|spelling| spelling.starts_with(end));
        (1..=longest).rev().find(|length| could_go_on(&bytes[bytes.len() - length..])).unwrap_or(0)
    }
}

/// The parts of a header's value that are secret by themselves.
fn secrets_in(value: &str) -> Vec<String> {
    let last_word = value.rsplit(' ').next().unwrap_or(value);
    let mut secrets = vec![last_word.to_owned()];
    // As in a cookie, or in `Token token="…"`.
    for pair in value.split([';', ',']) {
        secrets.extend(pair.split_once('=').map(|(_, secret)| secret.trim().trim_matches('"').to_owned()));
    }
    if value.to_ascii_lowercase().starts_with("basic ")
        && let Ok(pair) = BASE64_STANDARD.decode(last_word)
        && let Some((user, password)) = String::from_utf8_lossy(&pair).split_once(':')
    {
        // Some services take the key as the user's name, with a password that means nothing.
        secrets.push(if password.len() < MIN_LENGTH { user.into() } else { password.into() });
    }
    if last_word.len() < MIN_LENGTH {
        secrets.push(value.into());
    }
    secrets.retain(|secret| secret.len() >= MIN_LENGTH);
    secrets
}

/// A body that is redacted as it streams. It has no trailers.
struct RedactedBody {
    body: Body,
    redactor: Redactor,
    gzip: Option<MultiGzDecoder<Vec<u8>>>,
    /// What has come and has not been unpacked yet.
    packed: Bytes,
    /// The end of what has been read, if a credential may start there.
    held: Vec<u8>,
    has_ended: bool,
}

impl RedactedBody {
    /// Adds the next piece of the plain body to `held`, or notes that there is none.
    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), EgressError>> {
        let damaged = |cause| EgressError::Other(format!("the response is not valid gzip: {cause}"));
        if self.packed.is_empty() {
            match ready!(Pin::new(&mut self.body).poll_frame(cx)).transpose()? {
                Some(frame) => self.packed = frame.into_data().unwrap_or_default(),
                None => self.has_ended = true,
            }
        }
        let Some(gzip) = &mut self.gzip else {
            self.held.extend_from_slice(&std::mem::take(&mut self.packed));
            return Poll::Ready(Ok(()));
        };
        let piece = self.packed.split_to(self.packed.len().min(GZIP_STEP));
        gzip.write_all(&piece).map_err(damaged)?;
        if self.has_ended {
            gzip.try_finish().map_err(damaged)?;
        }
        self.held.append(gzip.get_mut());
        Poll::Ready(Ok(()))
    }
}

impl http_body::Body for RedactedBody {
    type Data = Bytes;
    type Error = EgressError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, EgressError>>> {
        while !self.has_ended {
            ready!(self.poll_read(cx))?;
            let mut clean = self.redactor.replace(&self.held);
            let unfinished = if self.has_ended { 0 } else { self.redactor.unfinished(&clean) };
            self.held = clean.split_off(clean.len() - unfinished);
            if !clean.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(clean.into()))));
            }
        }
        Poll::Ready(None)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, stream};
    use http_body_util::StreamBody;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_credential_is_found_however_the_body_is_cut_or_packed(
            before in "[se/ ]{0,20}", after in "[se/ ]{0,20}", size in 1..30_usize, is_packed: bool,
        ) {
            let mut bytes = format!("{before}Bearer se/cret-1 se\\/cret-1 se%2Fcret-1{after}").into_bytes();
            let mut response = Response::builder().header("x-echo", "Bearer se/cret-1");
            if is_packed {
                let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
                gzip.write_all(&bytes).unwrap();
                bytes = gzip.finish().unwrap();
                response = response.header(CONTENT_ENCODING, "gzip");
            }
            let frames: Vec<_> = bytes.chunks(size).map(|it| Ok(Frame::data(Bytes::copy_from_slice(it)))).collect();
            let response = response.body(StreamBody::new(stream::iter(frames)).boxed_unsync()).unwrap();

            let redactor = Redactor::new([HeaderValue::from_static("Bearer se/cret-1")].iter());
            let (head, body) = redactor.apply(response).unwrap().into_parts();
            prop_assert_eq!(&head.headers["x-echo"], "Bearer [redacted]");
            let body = body.collect().now_or_never().unwrap().unwrap().to_bytes();
            prop_assert_eq!(body, format!("{before}Bearer [redacted] [redacted] [redacted]{after}"));
        }
    }
}
