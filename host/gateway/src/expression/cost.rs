//! A budget for evaluation, which the CEL library does not have.
//!
//! CEL has no recursion, but nested comprehensions multiply and `+` can double a value at each
//! step. So the tree is rewritten to pay, before the fact, for every loop by its length and for
//! every value that is compared or copied by its weight.

use std::any::Any;
use std::cell::Cell;
use std::mem;

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::common::types::{self, CelBytes, CelInt, CelList, CelMap, CelOptional, CelString};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError, IdedExpr};

use super::functions;
use super::json::Object;
use super::long_number::LongNumber;

/// What any expression may spend: about a tenth of a second.
const BASE_BUDGET: usize = 1_000_000;
/// What it may spend on top for each unit of its input's weight, enough for a few passes over it.
const PASSES: usize = 24;
const BYTES_PER_UNIT: usize = 16;

/// `@pay(value, n)` charges the value's weight and `n` for each of its items, and gives it back.
/// No expression can spell this name.
const PAY: &str = "@pay";

thread_local! {
    /// CEL's overloads are plain functions, so the meter cannot be handed to them.
    static BUDGET: Cell<Option<usize>> = const { Cell::new(None) };
}

pub(super) fn metered(mut env: Env) -> Result<Env, DeclarationError> {
    env.add_overload(PAY, PAY, vec![types::DYN_TYPE, types::INT_TYPE], pay).map(|()| env)
}

/// Runs `evaluate`. If it overspends, that is the outcome even where CEL would absorb the error.
pub(super) fn within_budget<T>(input_weight: usize, evaluate: impl FnOnce() -> T) -> Result<T, String> {
    BUDGET.set(Some(BASE_BUDGET + PASSES * input_weight));
    let result = evaluate();
    BUDGET.take().map(|_| result).ok_or_else(|| "it takes too much work; avoid nested loops and large copies".into())
}

pub(super) fn spend(units: usize) -> Result<(), ExecutionError> {
    BUDGET.set(BUDGET.get().and_then(|budget| budget.checked_sub(units)));
    BUDGET.get().map(drop).ok_or_else(|| ExecutionError::function_error(PAY, "over budget"))
}

fn pay<'b, 'v>(mut args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    // First, since weighing is work too.
    spend(0)?;
    let each = args.pop().and_then(|each| each.downcast_ref::<CelInt>().map(|each| *each.inner()));
    let (value, each) = args.pop().zip(each).ok_or_else(ExecutionError::missing_argument_or_target)?;
    let items = value.as_sizer().map_or(0, |sizer| *sizer.size().inner());
    spend(weight(&*value).saturating_add(items.saturating_mul(each) as usize)).map(|()| value)
}

/// Roughly what it costs to copy or compare `value`.
pub(super) fn weight(value: &dyn Val) -> usize {
    1 + if let Some(object) = value.as_any().and_then(<dyn Any>::downcast_ref::<Object>) {
        object.weight()
    } else if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len() / BYTES_PER_UNIT
    } else if let Some(LongNumber(number)) = LongNumber::of(value) {
        number.as_str().len() / BYTES_PER_UNIT
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        bytes.inner().len() / BYTES_PER_UNIT
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| weight(&**item)).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, value)| weight(key.inner()) + weight(&**value)).sum()
    } else {
        value.downcast_ref::<CelOptional>().and_then(CelOptional::inner).map_or(0, weight)
    }
}

/// Makes `tree` pay its way, and gives what one pass over it costs.
pub(super) fn instrument(tree: &mut IdedExpr, depth: u16) -> Result<usize, String> {
    let depth = depth.checked_sub(1).ok_or("it nests too deeply")?;
    let paid = |tree: &mut IdedExpr| {
        let cost = instrument(tree, depth);
        charge(tree, 0);
        cost
    };
    let below = match &mut tree.expr {
        Expr::Select(select) => instrument(&mut select.operand, depth)?,
        Expr::List(list) => list.elements.iter_mut().map(paid).sum::<Result<_, _>>()?,
        Expr::Map(map) => {
            let parts = map.entries.iter_mut().flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            });
            parts.map(paid).sum::<Result<_, _>>()?
        }
        Expr::Call(call) => {
            functions::check(&call.func_name)?;
            let (free, each) = (only_borrows(call), separator_weight(call)?);
            let parts = call.target.as_deref_mut().into_iter().chain(&mut call.args);
            let cost = parts.map(|part| if free { instrument(part, depth) } else { paid(part) }).sum::<Result<_, _>>();
            call.target.iter_mut().filter(|_| each > 0).for_each(|list| charge(list, each));
            cost?
        }
        Expr::Comprehension(each) => {
            let body = instrument(&mut each.loop_cond, depth)? + instrument(&mut each.loop_step, depth)?;
            let range = instrument(&mut each.iter_range, depth)?;
            charge(&mut each.iter_range, body);
            range + instrument(&mut each.accu_init, depth)? + instrument(&mut each.result, depth)?
        }
        _ => 0,
    };
    Ok(1 + below)
}

/// Whether a call takes the same time however large its arguments are. Adding to a macro's
/// accumulator counts as such: the library appends in place, as long as that shape is left alone.
fn only_borrows(call: &CallExpr) -> bool {
    let accumulates =
        matches!(call.args.first(), Some(IdedExpr { expr: Expr::Ident(name), .. }) if name.starts_with('@'));
    accumulates || [operators::INDEX, operators::CONDITIONAL].contains(&&*call.func_name)
}

/// `join` copies its separator for each item, so that has to be known beforehand.
fn separator_weight(call: &CallExpr) -> Result<usize, String> {
    match call.args.first().filter(|_| call.func_name == "join").map(|separator| &separator.expr) {
        None => Ok(0),
        Some(Expr::Literal(LiteralValue::String(separator))) => Ok(weight(separator)),
        Some(_) => Err("the separator of `join` must be a string literal".into()),
    }
}

fn charge(tree: &mut IdedExpr, each: usize) {
    // `optional` in `optional.of(x)` is no value.
    if matches!(&tree.expr, Expr::Ident(name) if name == "optional") {
        return;
    }
    let each = IdedExpr { id: tree.id, expr: Expr::Literal(LiteralValue::Int((each as i64).into())) };
    let args = vec![mem::take(tree), each];
    tree.expr = Expr::Call(CallExpr { func_name: PAY.into(), target: None, args });
}
