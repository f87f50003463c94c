//! The promises of `toolcrib-core`'s traits, as the gateway keeps them for a program that embeds it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::sync::Notify;
use toolcrib_core::*;
use toolcrib_gateway::{Gateway, GatewayOptions, Source, SourceOptions};
use toolcrib_index::{Bm25, Boosts};

/// Has the tools `say`, `hang` and `crash`.
#[derive(Default)]
struct Scripted {
    is_down: bool,
    never_loads: bool,
    hanging: Notify,
    closes: AtomicUsize,
    closed: Notify,
}

#[async_trait]
impl Backend for Scripted {
    async fn list_tools(&self, _: &CancellationToken) -> Result<Vec<Tool>> {
        if self.never_loads {
            std::future::pending().await
        }
        ["say", "hang", "crash"].into_iter().map(|name| Tool::new(json!({"name": name}))).collect()
    }

    async fn call(&self, name: &str, _: &JsonObject, context: &CallContext) -> Result<Output> {
        match name {
            _ if self.is_down => Err(ToolError::new(ErrorCode::NoBackends, "down").before_start()),
            "say" => {
                context.report(Progress::Partial("sa".into())).await;
                Ok(Output::new("said".into()))
            }
            "hang" => {
                self.hanging.notify_one();
                std::future::pending().await
            }
            _ => panic!("it was asked to"),
        }
    }

    async fn close(&self) {
        self.closes.fetch_add(1, Ordering::SeqCst);
        self.closed.notify_one();
    }
}

fn gateway(options: GatewayOptions, backends: &[(&str, &str, &Arc<Scripted>)]) -> Arc<Gateway> {
    let gateway = Gateway::new(options, Arc::new(Bm25::new(Boosts::default())));
    gateway.catalog().insert(backends.iter().map(|&(name, namespace, backend)| Source {
        id: SourceId::new(BackendKind::Provider, name),
        options: SourceOptions::new(Namespace::new(namespace).unwrap()),
        backend: backend.clone(),
    }));
    gateway
}

fn call(id: &str) -> Call {
    Call::new(id, JsonObject::new())
}

async fn meta(gateway: &Gateway, name: &str, input: Value, context: &CallContext) -> Value {
    gateway.call_meta_tool(name, serde_json::from_value(input).unwrap(), context).await.unwrap().into_json().into()
}

#[tokio::test]
async fn middleware_stands_around_every_call_in_order_and_may_refuse_one() {
    struct Layer(&'static str, Arc<Mutex<Vec<String>>>);
    #[async_trait]
    impl Middleware for Layer {
        async fn handle(&self, call: ResolvedCall<'_>, _: &CallContext, next: Next<'_>) -> Result<Output> {
            self.1.lock().unwrap().push(format!("{} {}", self.0, call.id));
            if call.id.name() == "crash" { Err(ToolError::new(ErrorCode::PermissionDenied, "no")) } else { next.await }
        }
    }
    let (seen, mut options) = (Arc::<Mutex<Vec<_>>>::default(), GatewayOptions::default());
    options.middleware = vec![Arc::new(Layer("outer", seen.clone())), Arc::new(Layer("inner", seen.clone()))];
    let (gateway, context) = (gateway(options, &[("s", "s", &Arc::default())]), CallContext::default());
    assert!(gateway.runner().run(call("s:say"), &context).await.is_ok());
    assert_eq!(gateway.runner().run(call("s:crash"), &context).await.unwrap_err().code, ErrorCode::PermissionDenied);
    assert_eq!(*seen.lock().unwrap(), ["outer s:say", "inner s:say", "outer s:crash"]);
}

#[tokio::test]
async fn streaming_gives_a_stream_that_ends_with_the_result_or_an_error() {
    let runner = gateway(GatewayOptions::default(), &[("s", "s", &Arc::default())]).runner().clone();
    let steps: Vec<_> = runner.clone().stream(call("s:say"), CallContext::default()).unwrap().collect().await;
    assert!(matches!(&steps[..], [Step::Progress(Progress::Partial(text)), Step::Done(Ok(_))] if text == "sa"));

    let cancelled = CallContext::default();
    cancelled.cancellation().cancel();
    assert_eq!(runner.stream(call("s:say"), cancelled).err().unwrap().code, ErrorCode::Cancelled);
}

#[tokio::test]
async fn a_removed_source_is_closed_after_its_last_call_and_closing_twice_is_harmless() {
    let backend = Arc::<Scripted>::default();
    let (gateway, context) = (gateway(GatewayOptions::default(), &[("s", "s", &backend)]), CallContext::default());
    let (outcome, ()) = tokio::join!(gateway.runner().run(call("s:hang"), &context), async {
        backend.hanging.notified().await;
        gateway.catalog().remove(&SourceId::new(BackendKind::Provider, "s"));
        tokio::task::yield_now().await;
        assert_eq!(backend.closes.load(Ordering::SeqCst), 0);
        context.cancellation().cancel();
    });
    assert_eq!(outcome.unwrap_err().code, ErrorCode::Cancelled);
    backend.closed.notified().await;
    gateway.catalog().close().await;
    gateway.catalog().close().await;
    assert_eq!(gateway.catalog().sources(), []);
}

#[tokio::test]
async fn the_next_backend_is_tried_only_if_the_call_never_reached_the_first() {
    let down = Arc::new(Scripted { is_down: true, ..Scripted::default() });
    let gateway =
        gateway(GatewayOptions::default(), &[("a", "s", &down), ("b", "s", &Arc::default()), ("c", "s", &down)]);
    gateway.catalog().load(|_| true).await;
    let context = CallContext::default();
    assert_eq!(&*gateway.runner().run(call("s:say"), &context).await.unwrap().source.name, "b");
    assert_eq!(meta(&gateway, "run_tool", json!({"tool_id": "s:crash"}), &context).await["error"]["code"], "internal");
}

#[tokio::test(start_paused = true)]
async fn only_the_first_listing_waits_for_a_slow_source_and_no_other_sources_call_does() {
    let slow = Arc::new(Scripted { never_loads: true, ..Scripted::default() });
    let gateway = gateway(GatewayOptions::default(), &[("slow", "slow", &slow), ("s", "s", &Arc::default())]);
    let (context, start) = (CallContext::default(), tokio::time::Instant::now());
    assert!(gateway.runner().run(call("s:say"), &context).await.is_ok());
    assert_eq!(start.elapsed().as_secs(), 0);
    for _ in 0..2 {
        assert_eq!(meta(&gateway, "list_namespaces", json!({}), &context).await["namespaces"], json!(["local", "s"]));
        assert_eq!(start.elapsed().as_secs(), 10);
    }
}

#[tokio::test]
async fn what_is_outside_a_scope_cannot_be_found_suggested_or_called() {
    let gateway = gateway(GatewayOptions::default(), &[("secret", "secret", &Arc::default())]);
    let context = CallContext::default()
        .narrowed(|id: &toolcrib_core::ToolId, _: &toolcrib_core::Tool| id.namespace() == "local");
    for (name, input) in [
        ("list_tools", json!({})),
        ("list_namespaces", json!({})),
        ("search_tools", json!({"query": "say"})),
        ("describe_tool", json!({"tool_id": "say"})),
    ] {
        assert!(!meta(&gateway, name, input, &context).await.to_string().contains("secret"), "{name}");
    }
    assert!(!gateway.info(&context).instructions.contains("secret"));
    assert_eq!(gateway.runner().run(call("secret:say"), &context).await.unwrap_err().code, ErrorCode::ToolNotFound);
}
