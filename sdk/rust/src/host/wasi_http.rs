//! One request over `wasi:http`.

use std::io::Read;

use url::{Position, Url};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme};
use wasip2::io::streams::{OutputStream, StreamError};

use crate::http::request::display_origin;
use crate::http::{Request, Response};
use crate::{Error, Result};

pub(crate) fn send(request: &Request) -> Result<Response> {
    let origin = display_origin(&request.url);
    let outgoing = OutgoingRequest::new(build_headers(request)?);
    set_method_and_url(&outgoing, &request.method, &request.url)
        .map_err(|()| Error::invalid_input("the method or the URL cannot be sent"))?;
    let outgoing_body = outgoing.body().map_err(|()| "the request's body was taken already")?;
    let pending = outgoing_handler::handle(outgoing, None).map_err(|code| request_error(code, &origin))?;
    send_body(outgoing_body, &request.body);

    pending.subscribe().block();
    let Some(Ok(outcome)) = pending.get() else {
        return Err(Error::new("the response was taken already"));
    };
    let incoming = outcome.map_err(|code| request_error(code, &origin))?;
    let headers = read_headers(&incoming);
    let body = read_body(&incoming, &origin)?;
    Ok(Response { url: request.url.clone(), status: incoming.status(), headers, body })
}

fn build_headers(request: &Request) -> Result<Fields> {
    let fields = Fields::new();
    for (name, value) in &request.headers {
        if name != "content-length" {
            append_header(&fields, name, value)?;
        }
    }
    // Without a `content-length` the body would be chunked, which many servers refuse.
    if !request.body.is_empty() || matches!(request.method.as_str(), "POST" | "PUT" | "PATCH") {
        append_header(&fields, "content-length", &request.body.len().to_string())?;
    }
    Ok(fields)
}

fn append_header(fields: &Fields, name: &str, value: &str) -> Result<()> {
    fields.append(name, value.as_bytes()).map_err(|_| {
        Error::invalid_input(format!(
            "the header `{name}` cannot be sent: it is reserved, too long, or has a line break"
        ))
    })
}

fn set_method_and_url(outgoing: &OutgoingRequest, method: &str, url: &Url) -> Result<(), ()> {
    let scheme = if url.scheme() == "https" { Scheme::Https } else { Scheme::Http };
    outgoing.set_method(&Method::Other(method.to_owned()))?;
    outgoing.set_scheme(Some(&scheme))?;
    outgoing.set_authority(Some(&url[Position::BeforeHost..Position::AfterPort]))?;
    outgoing.set_path_with_query(Some(&url[Position::BeforePath..Position::AfterQuery]))
}

/// Reports no failure: if the body cannot be sent, the response says why.
fn send_body(body: OutgoingBody, bytes: &[u8]) {
    let Ok(stream) = body.write() else { return };
    let written = write_all(&stream, bytes);
    // WASI traps if a body is finished or dropped while its stream is alive.
    drop(stream);
    if written.is_ok() {
        let _ = OutgoingBody::finish(body, None);
    }
}

fn write_all(stream: &OutputStream, mut bytes: &[u8]) -> Result<(), StreamError> {
    while !bytes.is_empty() {
        stream.subscribe().block();
        let capacity = usize::try_from(stream.check_write()?).unwrap_or(usize::MAX);
        let (chunk, rest) = bytes.split_at(bytes.len().min(capacity));
        stream.write(chunk)?;
        bytes = rest;
    }
    Ok(())
}

fn read_headers(incoming: &IncomingResponse) -> Vec<(String, String)> {
    let entries = incoming.headers().entries();
    entries
        .into_iter()
        .map(|(name, value)| (name.to_ascii_lowercase(), String::from_utf8_lossy(&value).into_owned()))
        .collect()
}

fn read_body(incoming: &IncomingResponse, origin: &str) -> Result<Vec<u8>> {
    let body = incoming.consume().map_err(|()| "the response's body was taken already")?;
    let mut stream = body.stream().map_err(|()| "the response's body was taken already")?;
    let mut bytes = Vec::new();
    if stream.read_to_end(&mut bytes).is_err() {
        return Err(Error::new(format!("the response from {origin} broke off after {} bytes", bytes.len())));
    }
    Ok(bytes)
}

/// Puts WASI's error code into words.
fn request_error(code: ErrorCode, origin: &str) -> Error {
    let reason = match code {
        ErrorCode::HttpRequestDenied => {
            return permission_denied(origin, "is not among the origins that this plugin has been granted");
        }
        ErrorCode::DestinationIpProhibited => {
            return permission_denied(origin, "is at an address that is not public, and has not been granted");
        }
        ErrorCode::DnsError(_) => "no such host was found".into(),
        ErrorCode::ConnectionRefused => "the connection was refused".into(),
        ErrorCode::ConnectionTimeout => "it did not answer in time".into(),
        ErrorCode::TlsCertificateError => "its certificate is not trusted, has expired, or is for another name".into(),
        ErrorCode::InternalError(Some(reason)) => reason,
        other => other.to_string(),
    };
    Error::new(format!("the request to {origin} failed: {reason}"))
}

fn permission_denied(origin: &str, reason: &str) -> Error {
    Error::new(format!("{origin} {reason}")).with_code("permission_denied")
}
