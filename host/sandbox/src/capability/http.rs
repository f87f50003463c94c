//! `allow.http`: joins `wasi:http` to the plugin's [`Egress`], and bounds what passes.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::uri::Authority;
use http::{Request, Response};
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use toolcrib_core::{Egress, EgressError, ToolError};
use wasmtime::component::{Linker, ResourceTable};
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView};

use super::declaration::{AllowEntry, Capability, Effects, RefusalHint, Replay};
use super::gate::{Gate, Granted};
use super::grants::Grants;
use crate::limits::limit_exceeded;

/// The most requests that one instance has open. Each is a socket of the host's.
const MAX_OPEN_REQUESTS: usize = 32;
/// The most bytes in the headers that a guest builds for one request.
const MAX_HEADER_BYTES: usize = 64 << 10;

pub(super) struct Http;

impl Capability for Http {
    /// The plugin's way to the network, which checks each request against the origins that are granted.
    type Grant = dyn Egress;

    const KEY: &'static str = "http";
    const EFFECTS: Effects = Effects::Direct;
    const REPLAY: Replay = Replay::Forbidden { reason: "the plugin that made the call has used HTTP" };

    fn grant(grants: &Grants) -> Option<&Self::Grant> {
        grants.http.as_deref()
    }

    /// An origin speaks for itself.
    fn describe(entry: &AllowEntry<'_>) -> String {
        entry.value.into()
    }

    fn refusal(origin: Option<&str>) -> Option<RefusalHint> {
        origin.map(refusal_of_origin)
    }

    /// `wasi:http` has a context of its own, in [`HttpState`].
    fn configure_wasi(_egress: &Self::Grant, _wasi: &mut WasiCtxBuilder) -> toolcrib_core::Result<()> {
        Ok(())
    }
}

fn refusal_of_origin(origin: &str) -> RefusalHint {
    RefusalHint { what: origin.into(), value_to_grant: format!("[{origin:?}]") }
}

/// Adds wasmtime's `wasi:http`, which hands each request to [`Hooks`].
pub(super) fn link<T: WasiHttpView + 'static>(linker: &mut Linker<T>) -> wasmtime::Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)
}

/// What one instance keeps for HTTP.
pub(crate) struct HttpState {
    context: WasiHttpCtx,
    hooks: Hooks,
}

impl HttpState {
    pub fn new(gate: Gate) -> Self {
        let mut context = WasiHttpCtx::new();
        context.set_field_size_limit(MAX_HEADER_BYTES);
        let hooks = Hooks { gate, open_requests: Arc::new(Semaphore::new(MAX_OPEN_REQUESTS)) };
        Self { context, hooks }
    }

    /// The state in the form in which wasmtime's host functions take it.
    pub fn view<'a>(&'a mut self, table: &'a mut ResourceTable) -> WasiHttpCtxView<'a> {
        WasiHttpCtxView { hooks: &mut self.hooks, table, ctx: &mut self.context }
    }
}

type BoxedFuture<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

/// Sends a guest's requests, in place of wasmtime's own client.
#[derive(Clone)]
struct Hooks {
    gate: Gate,
    open_requests: Arc<Semaphore>,
}

impl WasiHttpHooks for Hooks {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: BoxedFuture<()>,
    ) -> BoxedFuture<(Response<WasiBody>, BoxedFuture<()>)> {
        let scheme = request.uri().scheme_str().unwrap_or_default();
        let authority = request.uri().authority().map_or("", Authority::as_str);
        let Ok(egress) = self.gate.use_capability_for::<Http>(format_args!("{scheme}://{authority}")) else {
            return Box::new(std::future::ready(Err(Error::HttpRequestDenied)));
        };
        let head_timeout = response_head_timeout(options).unwrap_or(Duration::MAX);
        let send = self.clone().send(egress, request);
        Box::new(async move {
            let Ok(response) = tokio::time::timeout(head_timeout, send).await else {
                return Err(Error::HttpResponseTimeout);
            };
            // The egress drives the connection, so wasmtime has nothing to drive.
            let connection: BoxedFuture<()> = Box::new(async { Ok(()) });
            Ok((response?, connection))
        })
    }
}

/// How long the guest wants to wait for the response's head, if it says. The call's own deadline bounds every wait.
fn response_head_timeout(options: Option<RequestOptions>) -> Option<Duration> {
    let options = options?;
    let connect_timeout = options.connect_timeout.unwrap_or_default();
    Some(options.first_byte_timeout?.saturating_add(connect_timeout))
}

impl Hooks {
    async fn send(self, egress: Granted<Http>, request: Request<WasiBody>) -> Result<Response<WasiBody>, Error> {
        let Ok(permit) = self.open_requests.clone().try_acquire_owned() else {
            let message = format!("the plugin had more than {MAX_OPEN_REQUESTS} requests open");
            self.gate.violations.record_exceeded_limit(ToolError::limit("handles", message));
            return Err(Error::ConnectionLimitReached);
        };
        let request = request
            .map(|body| body.map_err(|_| EgressError::Other("the request's body broke off".into())).boxed_unsync());
        let response = egress.send(request).await.map_err(|cause| self.report_error(cause))?;
        Ok(response
            .map(|body| LimitedBody { body, received_bytes: 0, hooks: self.clone(), _permit: permit }.boxed_unsync()))
    }

    /// Gives the guest's form of `error`, and tells the operator if the error is a refusal.
    fn report_error(&self, error: EgressError) -> Error {
        match error {
            EgressError::NotGranted { origin } => {
                self.gate.refuse::<Http>(refusal_of_origin(&origin));
                Error::HttpRequestDenied
            }
            EgressError::AddressRefused { origin, remedy, .. } => {
                let what = format!("{origin} at an address that is not public");
                self.gate.refuse::<Http>(RefusalHint { what, value_to_grant: format!("[{remedy}]") });
                Error::DestinationIpProhibited
            }
            EgressError::MethodRefused => Error::HttpRequestMethodInvalid,
            EgressError::InvalidUrl => Error::HttpRequestUriInvalid,
            EgressError::UnknownHost => Error::DnsError { rcode: None, info_code: None },
            EgressError::Unreachable => Error::ConnectionRefused,
            EgressError::TimedOut => Error::ConnectionTimeout,
            EgressError::Certificate => Error::TlsCertificateError,
            other => Error::InternalError(Some(other.to_string())),
        }
    }
}

/// A response's body, which ends in an error at the plugin's `limits.response`.
struct LimitedBody {
    body: toolcrib_core::Body,
    received_bytes: usize,
    hooks: Hooks,
    /// The request counts as open for as long as its response's body lives.
    _permit: OwnedSemaphorePermit,
}

impl Body for LimitedBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let Some(frame) = ready!(Pin::new(&mut self.body).poll_frame(cx)) else {
            return Poll::Ready(None);
        };
        let frame = frame.map_err(|cause| self.hooks.report_error(cause))?;
        self.received_bytes = self.received_bytes.saturating_add(frame.data_ref().map_or(0, Bytes::len));
        let limit = self.hooks.gate.limits().response;
        if self.received_bytes > limit {
            self.hooks.gate.violations.record_exceeded_limit(limit_exceeded("response", limit));
            return Poll::Ready(Some(Err(Error::HttpResponseBodySize(Some(limit as u64)))));
        }
        Poll::Ready(Some(Ok(frame)))
    }
}
