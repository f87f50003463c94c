//! A number with more digits than CEL's `int`, `uint` and `double` hold.
//!
//! An expression can pick one out, pass it on and compare it, and it keeps every digit. Computing with one is an error,
//! unless the expression asks for the nearest double with `double(…)`.

use std::any::Any;
use std::cmp::Ordering;
use std::sync::LazyLock;

use cel::common::traits::Comparer;
use cel::common::types::{CelDouble, CelInt, CelString, CelUInt, Type};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError};
use serde_json::Number;
use toolcrib_core::number;

const TYPE_NAME: &str = "long_number";

#[derive(Debug, Clone)]
pub(super) struct LongNumber {
    pub number: Number,
}

impl LongNumber {
    /// `value` as a long number, if it is one.
    pub fn downcast(value: &dyn Val) -> Option<&Self> {
        value.as_any()?.downcast_ref()
    }

    /// The nearest double, which is infinite for a number past the range of doubles.
    fn nearest_double(&self) -> f64 {
        self.number.as_str().parse().unwrap_or(f64::NAN)
    }
}

/// Declares `double(…)` and `string(…)` for long numbers.
pub(super) fn declare_conversions(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload("double", "long_number_to_double", vec![Type::new_opaque_type(TYPE_NAME)], to_double)?;
    env.add_overload("string", "long_number_to_string", vec![Type::new_opaque_type(TYPE_NAME)], to_string)
}

fn only_argument<'a>(args: &'a [CowVal<'_, '_>]) -> Result<&'a LongNumber, ExecutionError> {
    args.first().and_then(|arg| LongNumber::downcast(&**arg)).ok_or_else(ExecutionError::missing_argument_or_target)
}

fn to_double<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    Ok(CowVal::owned(CelDouble::from(only_argument(&args)?.nearest_double())))
}

fn to_string<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    Ok(CowVal::owned(CelString::from(only_argument(&args)?.number.to_string())))
}

impl Val for LongNumber {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        static TYPE: LazyLock<Type> = LazyLock::new(|| Type::new_opaque_type(TYPE_NAME));
        &TYPE
    }

    fn as_comparer(&self) -> Option<&dyn Comparer> {
        Some(self)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        Self::downcast(other).is_some_and(|other| number::are_equal(&other.number, &self.number))
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl Comparer for LongNumber {
    /// Rounding keeps the order of two numbers or makes them equal. So where their doubles differ, those decide.
    fn compare(&self, other: &dyn Val) -> Result<Ordering, ExecutionError> {
        if self.equals(other) {
            return Ok(Ordering::Equal);
        }
        match nearest_double_of(other).and_then(|other| self.nearest_double().partial_cmp(&other)) {
            Some(Ordering::Equal) | None => Err(ExecutionError::function_error("compare", "it cannot be done exactly")),
            Some(order) => Ok(order),
        }
    }
}

fn nearest_double_of(value: &dyn Val) -> Option<f64> {
    if let Some(int) = value.downcast_ref::<CelInt>() {
        return Some(*int.inner() as f64);
    }
    if let Some(uint) = value.downcast_ref::<CelUInt>() {
        return Some(*uint.inner() as f64);
    }
    if let Some(double) = value.downcast_ref::<CelDouble>() {
        return Some(*double.inner());
    }
    LongNumber::downcast(value).map(LongNumber::nearest_double)
}
