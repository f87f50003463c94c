//! A rule that says which calls a person has to confirm.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde_json::Value;
use toolcrib_core::{JsonObject, number};

use crate::expression::Expression;

/// The variables that a rule in CEL can use.
const VARIABLES: [&str; 4] = ["tool", "name", "args", "annotations"];

/// Decides for each call whether a person is asked: a function, or CEL over `tool`, `name`, `args` and
/// `annotations`, which is parsed from text. An expression that gives anything but `false` asks.
#[derive(Clone)]
pub struct Condition(Rule);

type RuleFunction = dyn Fn(&str, &JsonObject) -> bool + Send + Sync;

#[derive(Clone)]
enum Rule {
    Expression(Arc<Expression>),
    Function(Arc<RuleFunction>),
}

/// The call that a rule decides about.
#[derive(Clone, Copy)]
pub(crate) struct RuleInput<'a> {
    /// The ID of the tool or skill, such as `files:write`.
    pub id: &'a str,
    /// The ID without its namespace.
    pub name: &'a str,
    pub args: &'a Value,
    /// The tool's MCP annotations, such as `readOnlyHint`. For a skill this is an empty object.
    pub annotations: &'a Value,
}

impl Condition {
    /// Asks where `must_ask` says so. It is given the tool's name and the arguments.
    pub fn new(must_ask: impl Fn(&str, &JsonObject) -> bool + Send + Sync + 'static) -> Self {
        Self(Rule::Function(Arc::new(must_ask)))
    }

    /// The strings that the rule compares `variable` with, so that a misspelled tool name can be warned of.
    pub(crate) fn texts_compared_with<'a>(&'a self, variable: &'a str) -> Vec<&'a str> {
        match &self.0 {
            Rule::Expression(expression) => expression.texts_compared_with(variable).collect(),
            Rule::Function(_) => Vec::new(),
        }
    }

    /// Whether a person has to confirm the call. In any doubt, the answer is yes.
    pub(crate) async fn requires_confirmation(&self, call: RuleInput<'_>) -> bool {
        match &self.0 {
            Rule::Function(must_ask) => match call.args.as_object() {
                Some(args) => must_ask(call.name, args),
                None => true,
            },
            Rule::Expression(expression) => {
                if expression_requires_confirmation(expression, call).await {
                    return true;
                }
                // A tool that works with doubles reads `5.0000000000000000001` as 5, so that must not get past a rule about 5.
                match with_long_numbers_rounded(call.args) {
                    Some(args) => expression_requires_confirmation(expression, RuleInput { args: &args, ..call }).await,
                    None => false,
                }
            }
        }
    }
}

async fn expression_requires_confirmation(expression: &Expression, call: RuleInput<'_>) -> bool {
    let tool = Value::from(call.id);
    let name = Value::from(call.name);
    let variables = [("tool", &tool), ("name", &name), ("args", call.args), ("annotations", call.annotations)];
    if let Ok(Value::Bool(must_ask)) = expression.evaluate_without_blocking(&variables).await {
        return must_ask;
    }
    // The reason may quote an argument, so it is left out of the log.
    tracing::info!("a confirmation rule gave neither true nor false for `{}`, so a person is asked", call.id);
    true
}

/// A copy of `args` in which each number is the nearest double, if any has more digits than a double holds.
fn with_long_numbers_rounded(args: &Value) -> Option<Value> {
    let has_long_number = number::find(args, number::is_long).is_some();
    if !has_long_number {
        return None;
    }
    let mut rounded = args.clone();
    number::round_to_doubles(&mut rounded);
    Some(rounded)
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        match Expression::parse_with_variables(source, &VARIABLES) {
            Ok(expression) => Ok(Self(Rule::Expression(Arc::new(expression)))),
            Err(reason) => Err(format!("this is not valid CEL: {reason}")),
        }
    }
}

impl PartialEq for Condition {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Rule::Expression(one), Rule::Expression(other)) => one.source() == other.source(),
            (Rule::Function(one), Rule::Function(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }
}

impl fmt::Debug for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Rule::Expression(expression) => f.write_str(expression.source()),
            Rule::Function(_) => f.write_str("a function"),
        }
    }
}
