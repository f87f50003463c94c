//! From a response's bytes to its text.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use flate2::read::MultiGzDecoder;
use toolcrib_sdk::Result;
use toolcrib_sdk::http::Response;

/// The most bytes that a compressed body may unpack to.
const MAX_UNPACKED: u64 = 32 << 20;
/// How far into a page its `<meta charset>` may stand.
const PRESCAN: usize = 2048;

/// No compression is asked for, but some servers send gzip whatever they are asked.
pub fn unpack(mut response: Response) -> Result<Response> {
    match response.header("content-encoding").map(|it| it.trim().to_ascii_lowercase()).as_deref() {
        Some("gzip" | "x-gzip") if !response.body.is_empty() => {
            let mut unpacked = Vec::new();
            let size = MultiGzDecoder::new(&*response.body).take(MAX_UNPACKED + 1).read_to_end(&mut unpacked);
            if size.map_err(|cause| format!("the response is not valid gzip: {cause}"))? as u64 > MAX_UNPACKED {
                return Err(format!("the response unpacks to more than {} MiB", MAX_UNPACKED >> 20).into());
            }
            response.body = unpacked;
        }
        Some(other @ ("br" | "zstd" | "deflate")) => {
            return Err(format!("the response is compressed with `{other}`").into());
        }
        _ => {}
    }
    Ok(response)
}

/// A body as text.
#[derive(Default)]
pub struct Decoded {
    pub text: String,
    /// What its reader has to know about how it was read.
    pub note: Option<String>,
}

/// `None` if the body is not text.
pub fn text(response: &Response) -> Option<Decoded> {
    let (body, media_type) = (&response.body, response.media_type());
    let head = &body[..body.len().min(PRESCAN)];
    let says_text = media_type.starts_with("text/") || ["json", "xml"].iter().any(|it| media_type.ends_with(it));
    let looks_like_text = std::str::from_utf8(body).is_ok() && !body.starts_with(b"%PDF") && !head.contains(&0);
    if !says_text && !looks_like_text {
        return None;
    }

    let in_header = response.header("content-type").and_then(|it| named("charset", it));
    let declared = in_header.or_else(|| declared_in_page(&String::from_utf8_lossy(head), &media_type));
    // This lets a byte order mark overrule what was declared.
    let (text, encoding, has_replacements) = declared.unwrap_or(UTF_8).decode(body);
    let note = has_replacements.then(|| format!("Bytes that are not {} are shown as \u{fffd}.", encoding.name()));
    Some(Decoded { text: text.into_owned(), note })
}

/// The encoding in an XML declaration or a `<meta>` tag.
fn declared_in_page(head: &str, media_type: &str) -> Option<&'static Encoding> {
    let head = head.to_ascii_lowercase();
    let mut tags = head.split('<').filter_map(|rest| rest.split('>').next());
    let declared = tags.find_map(|tag| match tag.split_once(char::is_whitespace)? {
        ("?xml", attributes) => named("encoding", attributes),
        ("meta", attributes) if media_type.contains("html") => named("charset", attributes),
        _ => None,
    });
    declared.map(Encoding::output_encoding)
}

/// The encoding that `text` gives as the value of `key`.
fn named(key: &str, text: &str) -> Option<&'static Encoding> {
    let text = text.to_ascii_lowercase();
    let value = text.split_once(key)?.1.trim_start_matches(['=', '"', '\'', ' ']);
    Encoding::for_label(value.split(['"', '\'', ';', '>', '/', ' ']).next()?.as_bytes())
}
