//! `wasi:http`. Every request is refused.

use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView};

use super::Guest;

type Task<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

#[derive(Default)]
pub(super) struct Http {
    context: WasiHttpCtx,
    gate: Gate,
}

#[derive(Default)]
struct Gate;

impl WasiHttpHooks for Gate {
    fn send_request(
        &mut self,
        _: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Task<()>,
    ) -> Task<(http::Response<WasiBody>, Task<()>)> {
        Box::new(async { Err(Error::HttpRequestDenied) })
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { hooks: &mut self.http.gate, table: &mut self.table, ctx: &mut self.http.context }
    }
}
