//! Rate limits for all replicas together, in Valkey. The work is done in `rates.lua`.

use std::sync::LazyLock;
use std::time::Duration;

use redis::Script;
use toolcrib_core::{Bucket, Rates, Result, async_trait};

use super::client::Valkey;

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("rates.lua")));

#[async_trait]
impl Rates for Valkey {
    async fn take(&self, buckets: &[Bucket]) -> Result<Option<Duration>> {
        let mut script = SCRIPT.prepare_invoke();
        for Bucket { key, interval, burst } in buckets {
            let interval_micros = interval.as_micros().max(1) as u64;
            script.key(format!("toolcrib:rate:{key}")).arg(interval_micros).arg(burst);
        }
        let wait_micros: u64 = self.run_script(&script).await?;
        if wait_micros == 0 {
            return Ok(None);
        }
        Ok(Some(Duration::from_micros(wait_micros)))
    }
}
