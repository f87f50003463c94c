//! From a response's bytes to its text.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use flate2::read::MultiGzDecoder;
use toolcrib_sdk::http::Response;
use toolcrib_sdk::{Error, Result};

const MIB: u64 = 1 << 20;
/// The most bytes that a compressed body may unpack to.
const MAX_DECOMPRESSED_BYTES: u64 = 32 * MIB;
/// How far into a page its `<meta charset>` may stand.
const PRESCAN_BYTES: usize = 2048;

/// Undoes a response's `content-encoding`. No compression is asked for, but some servers send gzip regardless.
pub fn decompress(mut response: Response) -> Result<Response> {
    let content_encoding = response.header("content-encoding").unwrap_or_default().trim().to_ascii_lowercase();
    match content_encoding.as_str() {
        "br" | "zstd" | "deflate" => {
            return Err(Error::new(format!("the response is compressed with `{content_encoding}`")));
        }
        "gzip" | "x-gzip" if !response.body.is_empty() => response.body = gunzip(&response.body)?,
        _ => {}
    }
    Ok(response)
}

fn gunzip(compressed: &[u8]) -> Result<Vec<u8>> {
    let mut decoder = MultiGzDecoder::new(compressed).take(MAX_DECOMPRESSED_BYTES + 1);
    let mut bytes = Vec::new();
    decoder.read_to_end(&mut bytes).map_err(|cause| format!("the response is not valid gzip: {cause}"))?;
    if bytes.len() as u64 > MAX_DECOMPRESSED_BYTES {
        return Err(Error::new(format!("the response unpacks to more than {} MiB", MAX_DECOMPRESSED_BYTES / MIB)));
    }
    Ok(bytes)
}

/// A body as text.
#[derive(Default)]
pub struct Decoded {
    pub text: String,
    /// Tells the reader that some bytes were replaced, if any were.
    pub note: Option<String>,
}

/// Decodes the body in the charset that the header or the page declares, or else as UTF-8. Gives `None` if the body
/// is not text.
pub fn to_text(response: &Response) -> Option<Decoded> {
    let media_type = response.media_type();
    if !is_text_media_type(&media_type) && is_binary(&response.body) {
        return None;
    }

    let declared = encoding_in_header(response).or_else(|| encoding_in_markup(&response.body, &media_type));
    // `decode` lets a byte order mark overrule what was declared.
    let (text, encoding, has_replacements) = declared.unwrap_or(UTF_8).decode(&response.body);
    let mut decoded = Decoded { text: text.into_owned(), note: None };
    if has_replacements {
        decoded.note = Some(format!("Bytes that are not {} are shown as \u{fffd}.", encoding.name()));
    }
    Some(decoded)
}

fn is_text_media_type(media_type: &str) -> bool {
    media_type.starts_with("text/") || media_type.ends_with("json") || media_type.ends_with("xml")
}

/// Whether a body that is not labelled as text has to be refused. This has no say in which encoding is used.
fn is_binary(body: &[u8]) -> bool {
    str::from_utf8(body).is_err() || body.starts_with(b"%PDF") || prescan_window(body).contains(&0)
}

fn prescan_window(body: &[u8]) -> &[u8] {
    &body[..body.len().min(PRESCAN_BYTES)]
}

fn encoding_in_header(response: &Response) -> Option<&'static Encoding> {
    Encoding::for_label(response.charset()?.as_bytes())
}

/// Finds the encoding that an XML declaration or an HTML page's `<meta>` tag names.
fn encoding_in_markup(body: &[u8], media_type: &str) -> Option<&'static Encoding> {
    let markup = String::from_utf8_lossy(prescan_window(body)).to_ascii_lowercase();
    for after_bracket in markup.split('<') {
        let tag = after_bracket.split('>').next().unwrap_or_default();
        let Some((name, attributes)) = tag.split_once(char::is_whitespace) else { continue };
        let key = match name {
            "?xml" => "encoding",
            "meta" if media_type.contains("html") => "charset",
            _ => continue,
        };
        if let Some(encoding) = encoding_in_attributes(attributes, key) {
            // A page whose tags could be read as ASCII is not UTF-16, whatever it says. This takes UTF-8 for that.
            return Some(encoding.output_encoding());
        }
    }
    None
}

/// Reads the label after `key` in a tag's attributes, such as `charset="utf-8"` or `content="…; charset=utf-8"`.
fn encoding_in_attributes(attributes: &str, key: &str) -> Option<&'static Encoding> {
    let (_, after_key) = attributes.split_once(key)?;
    let value = after_key.trim_start_matches(['=', '"', '\'', ' ']);
    let label = value.split(['"', '\'', ';', '/', ' ']).next()?;
    Encoding::for_label(label.as_bytes())
}
