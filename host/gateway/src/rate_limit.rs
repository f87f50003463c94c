//! Limits on how often each caller may run tools.

use std::sync::Arc;
use std::time::Duration;

use toolcrib_core::{
    Bucket, CallContext, ErrorCode, Middleware, Next, Output, Page, Pattern, Rates, ResolvedCall, Result, ToolError,
    async_trait,
};

/// How often something may happen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rate {
    /// The time from one call to the next, in the long run.
    pub interval: Duration,
    /// How many may come at once after a rest.
    pub burst: u32,
}

/// Refuses the calls of a caller who has made too many lately. A refused call uses up nothing.
pub struct RateLimit {
    /// For all of a caller's calls together.
    pub overall: Option<Rate>,
    /// For its calls to each tool that fits. All that fit apply.
    pub per_tool: Vec<(Pattern, Rate)>,
    /// Where the counts are kept.
    pub rates: Arc<dyn Rates>,
}

impl RateLimit {
    fn buckets(&self, tool_id: &str, context: &CallContext) -> Vec<Bucket> {
        let caller = context.caller().to_string();
        // No ID holds a NUL, so different parts never join into the same text.
        let bucket = |limit: &str, Rate { interval, burst }| {
            let key = blake3::hash([limit, &caller].join("\0").as_bytes()).to_hex()[..32].into();
            Bucket { key, interval, burst }
        };
        let own = self.per_tool.iter().filter(|(pattern, _)| pattern.matches(tool_id));
        own.map(|(pattern, rate)| bucket(&format!("{pattern}\0{tool_id}"), *rate))
            .chain(self.overall.map(|rate| bucket("\0", rate)))
            .collect()
    }
}

#[async_trait]
impl Middleware for RateLimit {
    async fn handle(&self, call: ResolvedCall<'_>, context: &CallContext, next: Next<'_>) -> Result<Output> {
        let buckets = self.buckets(call.id.as_str(), context);
        // One that a person has agreed to was counted when it came to ask.
        if buckets.is_empty() || context.page().is_some_and(Page::is_confirmed) {
            return next.await;
        }
        let error = match self.rates.take(&buckets).await {
            Ok(None) => return next.await,
            Ok(Some(wait)) => {
                let millis = wait.as_millis() as u64 + 1;
                let message = format!("this caller has run too many tools lately; try again in {millis} ms");
                ToolError::new(ErrorCode::RateLimited, message).with_detail("retry_after_ms", millis)
            }
            Err(cause) => ToolError::new(
                ErrorCode::Internal,
                format!("nothing ran, since rate limits cannot be checked: {cause}"),
            ),
        };
        Err(error.during("rate_limit").before_start())
    }
}
