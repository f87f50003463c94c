//! The `progress` import.

use toolcrib_core::Progress;
use toolcrib_core::text::clip;

use super::Guest;
use crate::bindings::progress;

/// The most characters that a progress message keeps.
const MAX_MESSAGE: usize = 1024;

impl progress::Host for Guest {
    async fn report(&mut self, done: f64, total: Option<f64>, message: Option<String>) -> wasmtime::Result<()> {
        let message = message.map(|message| clip(&message, MAX_MESSAGE).into_owned());
        self.call.context.report(Progress::Advanced { done, total, message }).await;
        Ok(())
    }

    async fn partial(&mut self, text: String) -> wasmtime::Result<()> {
        self.call.streamed = self.call.streamed.saturating_add(text.len());
        self.profile.settings.limits.check_output(self.call.streamed)?;
        self.call.context.report(Progress::Partial(text)).await;
        Ok(())
    }
}
