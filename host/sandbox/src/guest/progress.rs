//! The `progress` import.

use toolcrib_core::Progress;
use toolcrib_core::text::clip;

use super::state::Guest;
use crate::bindings::progress;

/// The most characters that a progress message keeps.
const MAX_MESSAGE_CHARS: usize = 1024;

impl progress::Host for Guest {
    async fn report(&mut self, done: f64, total: Option<f64>, message: Option<String>) -> wasmtime::Result<()> {
        let message = message.map(|message| clip(&message, MAX_MESSAGE_CHARS).into_owned());
        self.call.context.report(Progress::Advanced { done, total, message }).await;
        Ok(())
    }

    async fn partial(&mut self, text: String) -> wasmtime::Result<()> {
        self.call.partial_output_bytes = self.call.partial_output_bytes.saturating_add(text.len());
        self.gate.limits().check_output(self.call.partial_output_bytes)?;
        self.call.context.report(Progress::Partial(text)).await;
        Ok(())
    }
}
