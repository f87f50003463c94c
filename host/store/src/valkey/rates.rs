//! Rate limits for all replicas together.

use std::sync::LazyLock;
use std::time::Duration;

use redis::Script;
use toolcrib_core::{Bucket, Rates, Result, async_trait};

use super::Valkey;

static TAKE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("rates.lua")));

#[async_trait]
impl Rates for Valkey {
    async fn take(&self, buckets: &[Bucket]) -> Result<Option<Duration>> {
        let mut script = TAKE.prepare_invoke();
        for Bucket { key, interval, burst } in buckets {
            script.key(format!("toolcrib:rate:{key}")).arg(interval.as_micros().max(1) as u64).arg(burst);
        }
        Ok(Some(Duration::from_micros(self.run(&script).await?)).filter(|wait| !wait.is_zero()))
    }
}
