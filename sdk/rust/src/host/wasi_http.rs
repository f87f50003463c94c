//! One request over `wasi:http`.

use std::io::Read;

use url::Position;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{ErrorCode, Fields, Method, OutgoingBody, OutgoingRequest, Scheme};
use wasip2::io::streams::{OutputStream, StreamError};

use crate::http::{Request, Response};
use crate::{Error, Result};

pub(crate) fn send(request: &Request) -> Result<Response> {
    let origin = crate::http::origin(&request.url);
    let explain = |code| explain(code, &origin);
    let outgoing = prepare(request)?;
    let body = outgoing.body().map_err(|()| "the request's body was taken already")?;
    let pending = outgoing_handler::handle(outgoing, None).map_err(explain)?;
    // If the body cannot be sent, the response says why.
    if body.write().is_ok_and(|stream| write_all(&stream, &request.body).is_ok()) {
        let _ = OutgoingBody::finish(body, None);
    } else {
        drop(body);
    }

    pending.subscribe().block();
    let incoming = pending.get().and_then(Result::ok).ok_or("the response was taken already")?.map_err(explain)?;
    let text =
        |(name, value): (String, Vec<u8>)| (name.to_ascii_lowercase(), String::from_utf8_lossy(&value).into_owned());
    let headers = incoming.headers().entries().into_iter().map(text).collect();
    let mut body = Vec::new();
    let source = incoming.consume().map_err(|()| "the response's body was taken already")?;
    let read = source.stream().map_err(|()| "the response's body was taken already")?.read_to_end(&mut body);
    read.map_err(|_| format!("the response from {origin} broke off after {} bytes", body.len()))?;
    Ok(Response { url: request.url.clone(), status: incoming.status(), headers, body })
}

fn prepare(Request { method, url, headers, body, .. }: &Request) -> Result<OutgoingRequest> {
    let fields = Fields::new();
    // Without it the body would be chunked, which many servers refuse.
    let needs_length = !body.is_empty() || matches!(method.as_str(), "POST" | "PUT" | "PATCH");
    let length = needs_length.then(|| ("content-length".into(), body.len().to_string()));
    for (name, value) in headers.iter().filter(|(name, _)| name != "content-length").chain(&length) {
        fields.append(name, value.as_bytes()).map_err(|_| {
            Error::invalid_input(format!(
                "the header `{name}` cannot be sent: it is reserved, too long, or has a line break"
            ))
        })?;
    }
    let request = OutgoingRequest::new(fields);
    let scheme = if url.scheme() == "https" { Scheme::Https } else { Scheme::Http };
    (request.set_method(&Method::Other(method.clone())))
        .and(request.set_scheme(Some(&scheme)))
        .and(request.set_authority(Some(&url[Position::BeforeHost..Position::AfterPort])))
        .and(request.set_path_with_query(Some(&url[Position::BeforePath..Position::AfterQuery])))
        .map_err(|()| Error::invalid_input("the method or the URL cannot be sent"))?;
    Ok(request)
}

fn write_all(stream: &OutputStream, mut bytes: &[u8]) -> Result<(), StreamError> {
    while !bytes.is_empty() {
        stream.subscribe().block();
        let (now, later) = bytes.split_at(bytes.len().min(stream.check_write()?.try_into().unwrap_or(usize::MAX)));
        stream.write(now)?;
        bytes = later;
    }
    Ok(())
}

fn explain(code: ErrorCode, origin: &str) -> Error {
    let denied = |why: &str| Error::new(format!("{origin} {why}")).with_code("permission_denied");
    let why = match code {
        ErrorCode::HttpRequestDenied => return denied("is not among the origins that this plugin has been granted"),
        ErrorCode::DestinationIpProhibited => {
            return denied("is at an address that is not public, and has not been granted");
        }
        ErrorCode::DnsError(_) => "no such host was found".into(),
        ErrorCode::ConnectionRefused => "the connection was refused".into(),
        ErrorCode::ConnectionTimeout => "it did not answer in time".into(),
        ErrorCode::TlsCertificateError => "its certificate is not trusted, has expired, or is for another name".into(),
        ErrorCode::InternalError(Some(why)) => why,
        other => other.to_string(),
    };
    Error::new(format!("the request to {origin} failed: {why}"))
}
