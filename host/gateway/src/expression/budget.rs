//! A work budget for evaluation, which the CEL library does not have.

use std::cell::Cell;

use cel::ExecutionError;

/// What any expression may spend: about a tenth of a second.
const BASE_BUDGET: usize = 1_000_000;
/// What an expression may spend on top for each unit of its input's weight, enough for a few passes over the input.
const PASSES: usize = 24;

/// The name of the function through which an expression pays. No expression's source can spell it.
pub(super) const PAY: &str = "@pay";

thread_local! {
    /// What the evaluation under way may still spend, or `None` once it has overspent. CEL's overloads are plain
    /// functions, so the budget cannot be handed to them.
    static REMAINING: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Runs `evaluate` with a fresh budget. If it overspends, that is the outcome even where CEL would absorb the error.
pub(super) fn run_within<T>(input_weight: usize, evaluate: impl FnOnce() -> T) -> Result<T, String> {
    REMAINING.set(Some(BASE_BUDGET + PASSES * input_weight));
    let result = evaluate();
    if REMAINING.take().is_none() {
        return Err("it takes too much work; avoid nested loops and large copies".into());
    }
    Ok(result)
}

/// Takes `units` out of the budget. Once that has failed, it fails for the rest of the evaluation.
pub(super) fn spend(units: usize) -> Result<(), ExecutionError> {
    let remaining = REMAINING.get().and_then(|remaining| remaining.checked_sub(units));
    REMAINING.set(remaining);
    if remaining.is_none() {
        return Err(ExecutionError::function_error(PAY, "over budget"));
    }
    Ok(())
}
