//! Rewrites an expression's tree so that it pays for its work out of the budget.
//!
//! CEL has no recursion, but nested comprehensions multiply and `+` can double a value at each
//! step. So the tree is rewritten to pay, before the fact, for every loop by its length and for
//! every value that is compared or copied by its weight.

use std::mem;

use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, MapExpr, operators};
use cel::common::types::{self, CelInt};
use cel::common::value::CowVal;
use cel::{DeclarationError, Env, ExecutionError, IdedExpr};

use super::budget::{self, PAY};
use super::functions;
use super::weight::weight;

/// Declares the function that instrumented trees call.
pub(super) fn declare_pay(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(PAY, PAY, vec![types::DYN_TYPE, types::INT_TYPE], pay)
}

/// `@pay(value, cost_per_item)` charges the value's weight and the cost of each of its items, and returns the value.
fn pay<'b, 'v>(mut args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    // Weighing is work too, so an evaluation that has overspent stops before it.
    budget::spend(0)?;
    let last_argument = args.pop().ok_or_else(ExecutionError::missing_argument_or_target)?;
    let cost_per_item =
        last_argument.downcast_ref::<CelInt>().ok_or_else(ExecutionError::missing_argument_or_target)?;
    let value = args.pop().ok_or_else(ExecutionError::missing_argument_or_target)?;

    let item_count = value.as_sizer().map_or(0, |sizer| *sizer.size().inner());
    let cost_of_items = item_count.saturating_mul(*cost_per_item.inner()) as usize;
    budget::spend(weight(&*value).saturating_add(cost_of_items))?;
    Ok(value)
}

/// Makes `tree` pay for its work, and returns what one pass over it costs.
///
/// A tree is refused if it is deeper than `max_depth`, or calls a function whose work cannot be charged for.
pub(super) fn instrument(tree: &mut IdedExpr, max_depth: u16) -> Result<usize, String> {
    let max_depth = max_depth.checked_sub(1).ok_or("it nests too deeply")?;
    let cost_of_children = match &mut tree.expr {
        Expr::Select(select) => instrument(&mut select.operand, max_depth)?,
        Expr::List(list) => {
            let mut cost = 0;
            for element in &mut list.elements {
                cost += instrument_copied(element, max_depth)?;
            }
            cost
        }
        Expr::Map(map) => instrument_map(map, max_depth)?,
        Expr::Call(call) => instrument_call(call, max_depth)?,
        Expr::Comprehension(comprehension) => instrument_comprehension(comprehension, max_depth)?,
        _ => 0,
    };
    Ok(1 + cost_of_children)
}

/// Instruments a tree whose value gets copied or compared, so that it also pays for that value's weight.
fn instrument_copied(tree: &mut IdedExpr, max_depth: u16) -> Result<usize, String> {
    let cost = instrument(tree, max_depth)?;
    wrap_in_pay(tree, 0);
    Ok(cost)
}

fn instrument_map(map: &mut MapExpr, max_depth: u16) -> Result<usize, String> {
    let mut cost = 0;
    for entry in &mut map.entries {
        match &mut entry.expr {
            EntryExpr::MapEntry(entry) => {
                cost += instrument_copied(&mut entry.key, max_depth)?;
                cost += instrument_copied(&mut entry.value, max_depth)?;
            }
            EntryExpr::StructField(field) => cost += instrument_copied(&mut field.value, max_depth)?,
        }
    }
    Ok(cost)
}

fn instrument_call(call: &mut CallExpr, max_depth: u16) -> Result<usize, String> {
    functions::check_allowed(&call.func_name)?;
    let only_borrows = only_borrows_operands(call);
    let cost_per_item = join_separator_weight(call)?;

    let mut cost = 0;
    for operand in call.target.as_deref_mut().into_iter().chain(&mut call.args) {
        if only_borrows {
            cost += instrument(operand, max_depth)?;
        } else {
            cost += instrument_copied(operand, max_depth)?;
        }
    }
    if cost_per_item > 0
        && let Some(list) = call.target.as_deref_mut()
    {
        wrap_in_pay(list, cost_per_item);
    }
    Ok(cost)
}

/// The range of a loop pays beforehand for one pass over the loop's body for each of its items.
fn instrument_comprehension(comprehension: &mut ComprehensionExpr, max_depth: u16) -> Result<usize, String> {
    let condition_cost = instrument(&mut comprehension.loop_cond, max_depth)?;
    let step_cost = instrument(&mut comprehension.loop_step, max_depth)?;
    let range_cost = instrument(&mut comprehension.iter_range, max_depth)?;
    wrap_in_pay(&mut comprehension.iter_range, condition_cost + step_cost);
    let initial_cost = instrument(&mut comprehension.accu_init, max_depth)?;
    let result_cost = instrument(&mut comprehension.result, max_depth)?;
    Ok(range_cost + initial_cost + result_cost)
}

/// Whether a call takes the same time however large its operands are. Adding to a macro's
/// accumulator counts as such: the library appends in place, as long as that shape is left alone.
fn only_borrows_operands(call: &CallExpr) -> bool {
    let is_on_accumulator =
        matches!(call.args.first(), Some(IdedExpr { expr: Expr::Ident(name), .. }) if name.starts_with('@'));
    is_on_accumulator || [operators::INDEX, operators::CONDITIONAL].contains(&call.func_name.as_str())
}

/// The weight of the separator in a call to `join`, and 0 for any other call. `join` copies its separator for each
/// item, so the separator has to be known beforehand.
fn join_separator_weight(call: &CallExpr) -> Result<usize, String> {
    if call.func_name != "join" {
        return Ok(0);
    }
    let Some(separator) = call.args.first() else {
        return Ok(0);
    };
    match &separator.expr {
        Expr::Literal(LiteralValue::String(text)) => Ok(weight(text)),
        _ => Err("the separator of `join` must be a string literal".into()),
    }
}

/// Replaces `tree` with `@pay(tree, cost_per_item)`.
fn wrap_in_pay(tree: &mut IdedExpr, cost_per_item: usize) {
    // `optional` in `optional.of(x)` is no value.
    if matches!(&tree.expr, Expr::Ident(name) if name == "optional") {
        return;
    }
    let cost = IdedExpr { id: tree.id, expr: Expr::Literal(LiteralValue::Int((cost_per_item as i64).into())) };
    let args = vec![mem::take(tree), cost];
    tree.expr = Expr::Call(CallExpr { func_name: PAY.into(), target: None, args });
}
