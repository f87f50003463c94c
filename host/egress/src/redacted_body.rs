//! Takes a plugin's credentials out of the responses that it gets. An origin may echo a request's headers, or quote a
//! token in the error that refuses it.

use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use flate2::write::MultiGzDecoder;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http::{HeaderValue, Response};
use http_body::{Body as _, Frame};
use http_body_util::BodyExt;
use toolcrib_core::{Body, EgressError};

use crate::redact::Redactor;

/// How many bytes of gzip are decompressed at once. They can grow a thousandfold.
const GZIP_CHUNK_BYTES: usize = 1024;

type GzipDecoder = MultiGzDecoder<Vec<u8>>;

/// Gives `response` without the credentials, in its headers or in its body. A gzip body is decompressed for that.
pub(crate) fn redact_response(response: Response<Body>, redactor: &Redactor) -> Result<Response<Body>, EgressError> {
    let (mut head, body) = response.into_parts();
    for value in head.headers.values_mut() {
        let redacted = redactor.redact(value.as_bytes());
        if redacted != value.as_bytes() {
            *value = HeaderValue::from_bytes(&redacted).map_err(|cause| EgressError::Other(cause.to_string()))?;
        }
    }
    if body.is_end_stream() {
        return Ok(Response::from_parts(head, body));
    }

    head.headers.remove(CONTENT_LENGTH);
    let mut encodings: Vec<&[u8]> = head.headers.get_all(CONTENT_ENCODING).iter().map(HeaderValue::as_bytes).collect();
    encodings.retain(|encoding| !encoding.eq_ignore_ascii_case(b"identity"));
    let gzip = decoder_for(&encodings.join(&b','))?;
    head.headers.remove(CONTENT_ENCODING);
    let body = RedactedBody {
        inner: body,
        redactor: redactor.clone(),
        gzip,
        undecoded: Bytes::new(),
        unsent: Vec::new(),
        has_ended: false,
    };
    Ok(Response::from_parts(head, body.boxed_unsync()))
}

/// The decoder that a body with this `Content-Encoding` needs, if any. Compression other than gzip is refused.
fn decoder_for(encoding: &[u8]) -> Result<Option<GzipDecoder>, EgressError> {
    let encoding = encoding.trim_ascii().to_ascii_lowercase();
    let is_compression =
        |name: &[u8]| matches!(name.trim_ascii(), b"gzip" | b"x-gzip" | b"br" | b"zstd" | b"deflate" | b"compress");
    match encoding.as_slice() {
        b"gzip" | b"x-gzip" => Ok(Some(GzipDecoder::new(Vec::new()))),
        // The header is a list, in which one compression may be laid over another.
        list if list.split(|&byte| byte == b',').any(is_compression) => {
            let message = "the response is compressed in a way that cannot be searched for credentials";
            Err(EgressError::Other(message.into()))
        }
        // Some servers put `identity` or a character set here.
        _ => Ok(None),
    }
}

/// A body that is redacted as it streams, and that has no trailers.
struct RedactedBody {
    inner: Body,
    redactor: Redactor,
    gzip: Option<GzipDecoder>,
    /// The bytes that have come from `inner` and have not been decompressed yet.
    undecoded: Bytes,
    /// The plain bytes that have not been passed on. Between frames, these are an end where a credential may start.
    unsent: Vec<u8>,
    /// Whether `inner` has ended.
    has_ended: bool,
}

impl RedactedBody {
    /// Adds the next piece of the plain body to `unsent`, or notes that the body has ended.
    fn poll_next_piece(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), EgressError>> {
        if self.undecoded.is_empty() {
            match ready!(Pin::new(&mut self.inner).poll_frame(cx)) {
                Some(Ok(frame)) => self.undecoded = frame.into_data().unwrap_or_default(),
                Some(Err(error)) => return Poll::Ready(Err(error)),
                None => self.has_ended = true,
            }
        }
        let Some(gzip) = &mut self.gzip else {
            self.unsent.extend_from_slice(&std::mem::take(&mut self.undecoded));
            return Poll::Ready(Ok(()));
        };
        let piece = self.undecoded.split_to(self.undecoded.len().min(GZIP_CHUNK_BYTES));
        gzip.write_all(&piece).map_err(invalid_gzip_error)?;
        if self.has_ended {
            gzip.try_finish().map_err(invalid_gzip_error)?;
        }
        self.unsent.append(gzip.get_mut());
        Poll::Ready(Ok(()))
    }
}

fn invalid_gzip_error(cause: io::Error) -> EgressError {
    EgressError::Other(format!("the response is not valid gzip: {cause}"))
}

impl http_body::Body for RedactedBody {
    type Data = Bytes;
    type Error = EgressError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, EgressError>>> {
        while !self.has_ended {
            ready!(self.poll_next_piece(cx))?;
            let mut redacted = self.redactor.redact(&self.unsent);
            // An end that could be the start of a credential is held back until the next piece shows what it is.
            let held_back = if self.has_ended { 0 } else { self.redactor.partial_match_length(&redacted) };
            self.unsent = redacted.split_off(redacted.len() - held_back);
            if !redacted.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(redacted.into()))));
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

    #[test]
    fn one_compression_over_another_is_refused() {
        for encoding in ["gzip, br", "gzip,gzip", "identity, zstd", "BR"] {
            assert!(decoder_for(encoding.as_bytes()).is_err(), "{encoding}");
        }
        assert!(decoder_for(b"identity").unwrap().is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_credential_is_found_however_the_body_is_cut_or_compressed(
            before in "[se/ ]{0,20}", after in "[se/ ]{0,20}", size in 1..30_usize, is_compressed: bool,
        ) {
            let mut bytes = format!("{before}Bearer se/cret-1 se\\/cret-1 se%2Fcret-1{after}").into_bytes();
            let mut response = Response::builder().header("x-echo", "Bearer se/cret-1");
            if is_compressed {
                let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
                gzip.write_all(&bytes).unwrap();
                bytes = gzip.finish().unwrap();
                response = response.header(CONTENT_ENCODING, "gzip");
            }
            let frames: Vec<_> =
                bytes.chunks(size).map(|chunk| Ok(Frame::data(Bytes::copy_from_slice(chunk)))).collect();
            let response = response.body(StreamBody::new(stream::iter(frames)).boxed_unsync()).unwrap();

            let redactor = Redactor::new([HeaderValue::from_static("Bearer se/cret-1")].iter());
            let (head, body) = redact_response(response, &redactor).unwrap().into_parts();
            prop_assert_eq!(&head.headers["x-echo"], "Bearer [redacted]");
            let body = body.collect().now_or_never().unwrap().unwrap().to_bytes();
            prop_assert_eq!(body, format!("{before}Bearer [redacted] [redacted] [redacted]{after}"));
        }
    }
}
