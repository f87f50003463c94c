//! `allow.http`: joins `wasi:http` to the plugin's [`Egress`](toolcrib_core::Egress), and bounds what passes.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use toolcrib_core::{EgressError, JournalEntry, ToolError};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView};

use super::incidents::Incidents;
use super::{Guest, Profile};
use crate::limits::exceeded;

/// The most requests that one instance has open. Each is a socket of the host's.
const MAX_REQUESTS: usize = 32;
/// The most bytes in the headers that a guest builds for one request.
const MAX_HEADERS: usize = 64 << 10;

type Task<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

pub(super) struct Http {
    context: WasiHttpCtx,
    hooks: Hooks,
}

impl Http {
    pub fn new(profile: &Arc<Profile>, incidents: Incidents, entry: Option<JournalEntry>) -> Self {
        let mut context = WasiHttpCtx::new();
        context.set_field_size_limit(MAX_HEADERS);
        Self {
            context,
            hooks: Hooks { profile: profile.clone(), incidents, entry, open: Arc::new(Semaphore::new(MAX_REQUESTS)) },
        }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { hooks: &mut self.http.hooks, table: &mut self.table, ctx: &mut self.http.context }
    }
}

#[derive(Clone)]
struct Hooks {
    profile: Arc<Profile>,
    incidents: Incidents,
    entry: Option<JournalEntry>,
    open: Arc<Semaphore>,
}

impl WasiHttpHooks for Hooks {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Task<()>,
    ) -> Task<(Response<WasiBody>, Task<()>)> {
        // The call's own deadline bounds every wait. A guest may ask for less until the response's head.
        let patience =
            options.and_then(|it| Some(it.first_byte_timeout?.saturating_add(it.connect_timeout.unwrap_or_default())));
        if let Some(entry) = self.entry.as_ref().filter(|_| self.profile.settings.grants.http.is_some()) {
            entry.forbid_replay("the plugin that made the call has used HTTP");
        }
        let send = self.clone().send(request);
        Box::new(async move {
            let response = tokio::time::timeout(patience.unwrap_or(Duration::MAX), send).await;
            Ok((response.map_err(|_| Error::HttpResponseTimeout)??, Box::new(async { Ok(()) }) as Task<()>))
        })
    }
}

impl Hooks {
    async fn send(self, request: Request<WasiBody>) -> Result<Response<WasiBody>, Error> {
        let Some(egress) = &self.profile.settings.grants.http else {
            let uri = request.uri();
            let origin =
                format!("{}://{}", uri.scheme_str().unwrap_or_default(), uri.authority().map_or("", |it| it.as_str()));
            return Err(self.translate(EgressError::NotGranted { origin }));
        };
        let open = self.open.clone().try_acquire_owned().map_err(|_| {
            self.incidents
                .breach(ToolError::limit("handles", format!("the plugin had more than {MAX_REQUESTS} requests open")));
            Error::ConnectionLimitReached
        })?;
        let request = request
            .map(|body| body.map_err(|_| EgressError::Other("the request's body broke off".into())).boxed_unsync());
        let response = egress.send(request).await.map_err(|cause| self.translate(cause))?;
        Ok(response.map(|body| Metered { body, received: 0, hooks: self.clone(), _open: open }.boxed_unsync()))
    }

    fn translate(&self, error: EgressError) -> Error {
        match error {
            EgressError::NotGranted { origin } => {
                self.incidents.refuse(&origin, format_args!("{{http: [{origin:?}]}}"));
                Error::HttpRequestDenied
            }
            EgressError::AddressRefused { origin, remedy, .. } => {
                self.incidents.refuse(
                    format_args!("{origin} at an address that is not public"),
                    format_args!("{{http: [{remedy}]}}"),
                );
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

/// A response's body, which ends in an error at the plugin's limit.
struct Metered {
    body: toolcrib_core::Body,
    received: usize,
    hooks: Hooks,
    _open: OwnedSemaphorePermit,
}

impl Body for Metered {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let Some(frame) = ready!(Pin::new(&mut self.body).poll_frame(cx)) else { return Poll::Ready(None) };
        let frame = frame.map_err(|cause| self.hooks.translate(cause))?;
        self.received = self.received.saturating_add(frame.data_ref().map_or(0, Bytes::len));
        let limit = self.hooks.profile.settings.limits.response;
        if self.received > limit {
            self.hooks.incidents.breach(exceeded("response", limit));
            return Poll::Ready(Some(Err(Error::HttpResponseBodySize(Some(limit as u64)))));
        }
        Poll::Ready(Some(Ok(frame)))
    }
}
