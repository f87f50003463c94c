//! Telling the caller how a long call is going. Nothing happens if the caller is not listening.

use crate::host;

/// Says that `done` units of work, out of `total` if that is known, are finished.
pub fn report(done: f64, total: Option<f64>, message: Option<&str>) {
    host::report(done, total, message);
}

/// Sends the next piece of output ahead of the result, which must still be whole.
pub fn partial(text: &str) {
    host::partial(text);
}
