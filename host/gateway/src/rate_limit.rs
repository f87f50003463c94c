//! Limits on how often each caller may run tools.

use std::sync::Arc;
use std::time::Duration;

use toolcrib_core::{
    Bucket, CallContext, ErrorCode, JournalEntry, Middleware, Next, Output, Pattern, Rates, ResolvedCall, Result,
    ScriptRun, Stage, ToolError, async_trait,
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
    /// The limit on all of a caller's calls together.
    pub overall: Option<Rate>,
    /// The limits on a caller's calls to each tool that fits a pattern. All the limits that fit a tool apply.
    pub per_tool: Vec<(Pattern, Rate)>,
    /// Where the counts are kept.
    pub rates: Arc<dyn Rates>,
}

/// The name of the limit on all of a caller's calls. No pattern and ID join into it.
const OVERALL: &str = "\0";
/// How many hexadecimal digits of a hash make a bucket's key.
const KEY_DIGITS: usize = 32;

/// The caller's allowance under the limit called `limit`.
fn bucket(limit: &str, rate: Rate, context: &CallContext) -> Bucket {
    // No ID holds a NUL, so different parts never join into the same text.
    let hash = blake3::hash(format!("{limit}\0{}", context.caller()).as_bytes());
    let key = hash.to_hex()[..KEY_DIGITS].into();
    Bucket { key, interval: rate.interval, burst: rate.burst }
}

#[async_trait]
impl Middleware for RateLimit {
    async fn handle(&self, call: ResolvedCall<'_>, context: &CallContext, next: Next<'_>) -> Result<Output> {
        // A call that a person has agreed to was counted when it came to ask.
        if context.journal_entry().is_some_and(JournalEntry::is_confirmed) {
            return next.await;
        }
        let mut buckets = Vec::new();
        for (pattern, rate) in &self.per_tool {
            if pattern.matches(call.id.as_str()) {
                buckets.push(bucket(&format!("{pattern}\0{}", call.id), *rate, context));
            }
        }
        let is_prepaid = context.script().is_some_and(ScriptRun::take_prepaid_call);
        if !is_prepaid && let Some(rate) = self.overall {
            buckets.push(bucket(OVERALL, rate, context));
        }
        self.count_call(&buckets).await?;
        next.await
    }
}

impl RateLimit {
    /// Counts a script as one call before it starts. Its first call to a tool is then not counted again.
    pub(crate) async fn count_script(&self, script: &ScriptRun, context: &CallContext) -> Result<()> {
        let was_counted = context.journal_entry().is_some_and(JournalEntry::is_replay);
        if !was_counted && let Some(rate) = self.overall {
            self.count_call(&[bucket(OVERALL, rate, context)]).await?;
            script.prepay_call();
        }
        Ok(())
    }

    /// Takes one call out of each of `buckets`, or refuses it and takes none.
    async fn count_call(&self, buckets: &[Bucket]) -> Result<()> {
        if buckets.is_empty() {
            return Ok(());
        }
        let error = match self.rates.take(buckets).await {
            Ok(None) => return Ok(()),
            Ok(Some(wait)) => {
                // Rounded up, so that a caller who waits this long is not refused again.
                let millis = wait.as_millis() as u64 + 1;
                let message = format!("this caller has run too many tools lately; try again in {millis} ms");
                ToolError::new(ErrorCode::RateLimited, message).with_detail("retry_after_ms", millis)
            }
            Err(cause) => ToolError::new(
                ErrorCode::Internal,
                format!("nothing ran, since rate limits cannot be checked: {cause}"),
            ),
        };
        Err(error.at_stage(Stage::RateLimit).before_start())
    }
}
