//! Which calls are asked about.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde_json::Value;
use toolcrib_core::JsonObject;
use toolcrib_core::number;

use crate::SourceOptions;
use crate::catalog::{Route, Snapshot, SourceState};
use crate::expression::Expression;

const VARIABLES: [&str; 4] = ["tool", "name", "args", "annotations"];

/// Decides for each call whether a person is asked: a function, or CEL over `tool`, `name`, `args` and
/// `annotations`, which is parsed from text. An expression that gives anything but `false` asks.
#[derive(Clone)]
pub struct Condition(Test);

type Function = dyn Fn(&str, &JsonObject) -> bool + Send + Sync;

#[derive(Clone)]
enum Test {
    Expression(Arc<Expression>),
    Function(Arc<Function>),
}

/// What a rule can look at.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub args: &'a Value,
    /// What gives its annotations. A skill has none.
    pub route: Option<&'a Route>,
}

impl Condition {
    /// Asks where `must_ask` says so. It is given the tool's name and the arguments.
    pub fn new(must_ask: impl Fn(&str, &JsonObject) -> bool + Send + Sync + 'static) -> Self {
        Self(Test::Function(Arc::new(must_ask)))
    }

    /// The texts that it compares the variable `name` or `tool` with. Nothing is known of a function's.
    pub(crate) fn texts_compared_with<'a>(&'a self, variable: &'a str) -> Vec<&'a str> {
        match &self.0 {
            Test::Expression(expression) => expression.texts_compared_with(variable).collect(),
            Test::Function(_) => Vec::new(),
        }
    }

    pub(crate) async fn holds(&self, Subject { id, name, args, route }: Subject<'_>) -> bool {
        let expression = match &self.0 {
            Test::Function(must_ask) => return args.as_object().is_none_or(|args| must_ask(name, args)),
            Test::Expression(expression) => expression,
        };
        let (tool, name, none) = (id.into(), name.into(), JsonObject::new().into());
        let annotations = route.filter(|_| expression.mentions("annotations")).map_or(&none, Route::annotations);
        let variables = |args| [("tool", &tool), ("name", &name), ("args", args), ("annotations", annotations)];
        let rounded = rounded(args);
        let mut verdict = expression.evaluate_aside(&variables(args)).await;
        if let Some(rounded) = &rounded
            && verdict == Ok(Value::Bool(false))
        {
            verdict = expression.evaluate_aside(&variables(rounded)).await;
        }
        if !matches!(verdict, Ok(Value::Bool(_))) {
            // The reason may quote an argument, so it is left out.
            tracing::info!("a confirmation rule gave neither true nor false for `{id}`, so a person is asked");
        }
        verdict != Ok(Value::Bool(false))
    }
}

/// `args` as a tool that works with doubles reads them, if that differs. To such a tool `5.0000000000000000001` is 5,
/// and so it must not get past a rule about 5.
fn rounded(args: &Value) -> Option<Value> {
    number::find(args, number::is_long)?;
    let mut rounded = args.clone();
    number::round_to_doubles(&mut rounded);
    Some(rounded)
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        let expression =
            Expression::parse_over(source, &VARIABLES).map_err(|why| format!("this is not valid CEL: {why}"))?;
        Ok(Self(Test::Expression(expression.into())))
    }
}

impl PartialEq for Condition {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Test::Expression(own), Test::Expression(other)) => own.source() == other.source(),
            (Test::Function(own), Test::Function(other)) => Arc::ptr_eq(own, other),
            _ => false,
        }
    }
}

impl fmt::Debug for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if let Test::Expression(it) = &self.0 { it.source() } else { "a function" })
    }
}

impl SourceOptions {
    pub(crate) fn has_rule(&self) -> bool {
        self.require_confirmation || self.confirm_when.is_some()
    }

    pub(crate) async fn asks_about(&self, subject: Subject<'_>) -> bool {
        match &self.confirm_when {
            Some(condition) => condition.holds(subject).await,
            None => self.require_confirmation,
        }
    }
}

impl Snapshot {
    /// Whether the rule of any source that has the tool says to ask. One whose tools are not known may have it.
    pub(crate) async fn asks_about(&self, route: &Route, subject: Subject<'_>) -> bool {
        let (own, everything) = (route.source(), toolcrib_core::Scope::default());
        if own.options.asks_about(subject).await {
            return true;
        }
        for other in self.guarded.iter().filter(|it| it.options.namespace == own.options.namespace) {
            let theirs = self.routes(subject.id, &everything).find(|it| it.source().id == other.id).map(|it| &**it);
            let is_unknown = || self.sources.iter().any(|it| it.id == other.id && it.state != SourceState::Ready);
            if !std::ptr::eq(own, &other.source)
                && (theirs.is_some() || other.options.admits(subject.name) && is_unknown())
                && other.options.asks_about(Subject { route: theirs.or(subject.route), ..subject }).await
            {
                return true;
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use toolcrib_core::Namespace;

    use super::*;

    #[tokio::test]
    async fn a_function_takes_precedence_over_the_flag() {
        let mut options = SourceOptions::new(Namespace::local());
        options.require_confirmation = true;
        options.confirm_when = Some(Condition::new(|name, args| name == "pay" && args["sum"].as_u64() > Some(9)));
        for (name, sum, expected) in [("pay", 10, true), ("pay", 9, false), ("look", 10, false)] {
            let subject = Subject { id: "", name, args: &json!({"sum": sum}), route: None };
            assert_eq!(options.asks_about(subject).await, expected, "{name} {sum}");
        }
    }
}
