//! Keeps a bug in one request from ending the others.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use toolcrib_core::{CallContext, Result, ToolError};

/// Runs `work` until it ends or its request is cancelled. If it panics, the request gets an error.
///
/// No input is meant to cause a panic, so nothing relies on this in a program that aborts on one.
pub(crate) async fn run_catching_panics<T>(work: impl Future<Output = T>, context: &CallContext) -> Result<T> {
    let work = AssertUnwindSafe(work).catch_unwind();
    context.bound(work.map(|result| result.map_err(|_| ToolError::internal("a panic, which the log shows")))).await
}
