//! From a response's bytes to its text.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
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

/// `None` if the body is not text.
pub fn text(response: &Response) -> Option<String> {
    let (body, media_type) = (&response.body, response.media_type());
    let head = &body[..body.len().min(PRESCAN)];
    let in_page = || {
        let head = String::from_utf8_lossy(head);
        let in_xml = head.strip_prefix("<?xml").and_then(|it| named("encoding", it.split_once("?>")?.0));
        let in_html = || named("charset", &head).filter(|_| media_type.contains("html"));
        in_xml.or_else(in_html).map(Encoding::output_encoding)
    };
    let declared = response.header("content-type").and_then(|it| named("charset", it)).or_else(in_page);
    let is_utf8 = std::str::from_utf8(body).is_ok();
    // This lets a byte order mark overrule what was declared.
    let (text, _, _) = declared.unwrap_or(if is_utf8 { UTF_8 } else { WINDOWS_1252 }).decode(body);

    let says_text = media_type.starts_with("text/") || ["json", "xml"].iter().any(|it| media_type.ends_with(it));
    let looks_like_text = is_utf8 && !body.starts_with(b"%PDF") && !head.contains(&0);
    (says_text || looks_like_text).then(|| text.into_owned())
}

/// The encoding that `text` gives as the value of `key`.
fn named(key: &str, text: &str) -> Option<&'static Encoding> {
    let text = text.to_ascii_lowercase();
    let value = text.split_once(key)?.1.trim_start_matches(['=', '"', '\'', ' ']);
    Encoding::for_label(value.split(['"', '\'', ';', '>', '/', ' ']).next()?.as_bytes())
}
