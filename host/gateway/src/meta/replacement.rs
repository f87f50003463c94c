//! An embedder's own code behind a meta-tool's name.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use toolcrib_core::{CallContext, JsonObject, Reply, Result};

use super::input;
use super::tool::to_object;

/// Answers in place of a meta-tool, whose definition stays as it is.
#[derive(Clone)]
pub struct Replacement(Arc<dyn Fn(JsonObject, CallContext) -> BoxFuture<'static, Reply> + Send + Sync>);

impl Replacement {
    /// `answer` is given the meta-tool's input, and reaches tools through [`CallContext::toolbox`].
    pub fn new<I, O, F>(answer: impl Fn(I, CallContext) -> F + Send + Sync + 'static) -> Self
    where
        I: DeserializeOwned,
        O: Serialize,
        F: Future<Output = Result<O>> + Send + 'static,
    {
        Self(Arc::new(move |args, context| {
            let answering = input::read(args).map(|input| answer(input, context));
            let reply = async {
                let result = match answering {
                    Ok(answering) => answering.await,
                    Err(error) => Err(error),
                };
                match result {
                    Ok(output) => Reply::from(to_object(&output)),
                    Err(error) => Reply::from(error),
                }
            };
            reply.boxed()
        }))
    }

    pub(crate) async fn call(&self, args: JsonObject, context: CallContext) -> Reply {
        self.0(args, context).await
    }
}
