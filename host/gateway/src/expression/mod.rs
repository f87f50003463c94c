//! CEL expressions over JSON, with a bound on their size and on what they may cost.

mod analysis;
mod budget;
mod functions;
mod instrument;
mod json;
mod long_number;
mod object;
mod weight;

use std::sync::{Arc, LazyLock};

use cel::parser::PrattParser;
use cel::{Context, DeclarationError, Env, IdedExpr};
use serde_json::Value;
use toolcrib_core::number;
use toolcrib_core::text::clip;

use self::analysis::Analysis;

/// The most bytes in an expression.
const MAX_LENGTH: usize = 4096;
/// How deeply an expression may nest, counting each operator and selection.
const MAX_DEPTH: u16 = 48;
/// How often an expression may use its variables and still run without paying out of the budget.
const MAX_UNMETERED_USES: usize = 4;
/// The most bytes in an expression that runs without paying out of the budget.
const MAX_UNMETERED_LENGTH: usize = 128;
/// The length at which a variable's name in an error is cut off.
const MAX_SHOWN_NAME: usize = 100;
/// The length at which a JSON pointer in an error is cut off.
const MAX_SHOWN_PATH: usize = 200;
/// The length at which an error of the CEL library is cut off.
const MAX_SHOWN_ERROR: usize = 300;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(build_environment().expect("no name is declared twice")));

fn build_environment() -> Result<Env, DeclarationError> {
    let mut env = functions::environment()?;
    instrument::declare_pay(&mut env)?;
    Ok(env)
}

/// An expression that has parsed.
#[derive(Clone)]
pub(crate) struct Expression {
    tree: IdedExpr,
    /// The expression's text, which decides the order of keys in the maps that it builds.
    source: String,
    analysis: Analysis,
}

impl Expression {
    /// Parses an expression that may use only `variables`.
    pub fn parse_with_variables(source: &str, variables: &[&str]) -> Result<Self, String> {
        let expression = Self::parse(source)?;
        for used in &expression.analysis.uses {
            if !variables.contains(&used.variable.as_str()) {
                let unknown = clip(&used.variable, MAX_SHOWN_NAME);
                return Err(format!("there is no `{unknown}`; it can use `{}`", variables.join("`, `")));
            }
        }
        Ok(expression)
    }

    fn parse(source: &str) -> Result<Self, String> {
        if source.len() > MAX_LENGTH {
            return Err(format!("it is longer than {MAX_LENGTH} bytes"));
        }
        let mut tree = parse_tree(source)?;
        let analysis = Analysis::of(&tree, MAX_DEPTH);
        // Instrumenting also checks the tree's depth and its functions, so every expression goes through it.
        instrument::instrument(&mut tree, MAX_DEPTH)?;

        // With no loop, a short expression is a few passes over its input, and metering would double its time.
        let needs_metering =
            analysis.may_be_slow || analysis.uses.len() > MAX_UNMETERED_USES || source.len() > MAX_UNMETERED_LENGTH;
        if !needs_metering {
            tree = parse_tree(source)?;
        }
        Ok(Self { tree, source: source.into(), analysis })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether the expression reads `variable`.
    pub fn mentions(&self, variable: &str) -> bool {
        self.analysis.uses.iter().any(|used| used.variable == variable)
    }

    /// The texts that the expression compares `variable` with, by `==`, `!=` or `in`.
    pub fn texts_compared_with<'a>(&'a self, variable: &'a str) -> impl Iterator<Item = &'a str> {
        let comparisons = self.analysis.comparisons.iter().filter(move |comparison| comparison.variable == variable);
        comparisons.map(|comparison| comparison.text.as_str())
    }

    /// The fields of `variable` that the expression is sure to need.
    pub fn fields_of<'a>(&'a self, variable: &'a str) -> impl Iterator<Item = &'a str> {
        let uses = self.analysis.uses.iter().filter(move |used| used.variable == variable);
        uses.filter_map(|used| used.field.as_deref())
    }

    /// Evaluates the expression, on another thread if it may take longer than other clients should wait.
    pub async fn evaluate_without_blocking(&self, variables: &[(&'static str, &Value)]) -> Result<Value, String> {
        if !self.analysis.may_be_slow {
            return self.evaluate(variables);
        }
        let mut owned_variables = Vec::new();
        for &(name, value) in variables {
            if self.mentions(name) {
                owned_variables.push((name, value.clone()));
            }
        }
        let expression = self.clone();
        let task = tokio::task::spawn_blocking(move || {
            let variables: Vec<_> = owned_variables.iter().map(|(name, value)| (*name, value)).collect();
            expression.evaluate(&variables)
        });
        task.await.map_err(|error| error.to_string())?
    }

    /// Evaluates the expression on this thread. `variables` are pairs of a name and a value.
    pub fn evaluate(&self, variables: &[(&str, &Value)]) -> Result<Value, String> {
        let mut context = Context::with_env(ENV.clone());
        let mut input_weight = 0;
        for &(name, value) in variables {
            if self.mentions(name) {
                let value = json::to_cel(value);
                input_weight += weight::weight(&*value);
                context.add_variable_as_val(name, value);
            }
        }
        let result = budget::run_within(input_weight, || cel::Value::resolve_val(&self.tree, &context));
        functions::forget_compiled_patterns();
        match result? {
            Ok(value) => json::from_cel(&*value, &self.source),
            Err(error) => Err(self.explain_error(&error.to_string(), variables)),
        }
    }

    /// Adds a hint to `error` if a variable holds a long number. CEL's own words say nothing of why a number that looks
    /// like any other could not be used.
    fn explain_error(&self, error: &str, variables: &[(&str, &Value)]) -> String {
        let error = clip(error, MAX_SHOWN_ERROR);
        for &(name, value) in variables {
            if self.mentions(name)
                && let Some(path) = number::find(value, number::is_long)
            {
                let path = clip(&path, MAX_SHOWN_PATH);
                return format!(
                    "{error}. The number at {name}{path} has more digits than CEL computes with; `double(…)` rounds it"
                );
            }
        }
        error.into_owned()
    }
}

fn parse_tree(source: &str) -> Result<IdedExpr, String> {
    let parser =
        PrattParser::new().max_recursion_depth(MAX_DEPTH).enable_optional_syntax(true).enable_ident_escape_syntax(true);
    parser.parse(source).map_err(|failure| {
        let Some(first_error) = failure.errors.first() else {
            return "it does not parse".into();
        };
        let (_line, column) = first_error.pos;
        format!("{} at column {column}", first_error.msg)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn evaluate(source: &str, result: &Value) -> Result<String, String> {
        Ok(Expression::parse(source)?.evaluate(&[("result", result)])?.to_string())
    }

    #[test]
    fn values_pass_through_exactly_and_in_order() {
        let item = json!({"z": 9007199254740993_u64, "m": u64::MAX, "a": 0.1, "é": [null, true]});
        let result = json!({"items": [item], "n": 1});
        for (source, expected) in [
            ("result.items[0]", item.to_string()),
            ("result.items.filter(i, i.z > 1)", json!([item]).to_string()),
            ("result.items[0].map(k, k)", r#"["z","m","a","é"]"#.into()),
            ("result.items[0].z + result.n", "9007199254740994".into()),
            ("{'second': size(result), 'first': has(result.x)}", r#"{"second":2,"first":false}"#.into()),
            ("'n' in result && result == result && result.?x.orValue(3) == 3", "true".into()),
            ("'c,B,a'.lowerAscii().split(',').sort().slice(0, 2).join('+')", r#""a+b""#.into()),
            ("result.items.exists(i, string(i.z).matches('^9'))", "true".into()),
        ] {
            assert_eq!(evaluate(source, &result), Ok(expected), "{source}");
        }
    }

    #[test]
    fn a_variable_that_is_not_there_is_found_before_it_is_needed() {
        for source in ["a.map(x, x.y + a)", "type(a) == string || type(a) == null_type", "optional.of(a).hasValue()"] {
            assert!(Expression::parse_with_variables(source, &["a"]).is_ok(), "{source}");
        }
        for source in ["b", "a.map(x, x) + x", "{'k': [b.c]}", "has(b.c)"] {
            assert!(Expression::parse_with_variables(source, &["a"]).is_err(), "{source}");
        }
    }

    #[test]
    fn a_long_list_is_within_the_budget() {
        let result = json!({"rows": (0..50_000).map(|n| json!({"n": n})).collect::<Vec<_>>()});
        assert_eq!(evaluate("size(result.rows.filter(r, r.n % 2 == 0).map(r, r.n))", &result), Ok("25000".into()));
    }

    #[test]
    fn an_expression_that_explodes_is_stopped() {
        let result = json!((0..200).collect::<Vec<_>>());
        for source in [
            "result.all(a, result.all(b, result.all(c, result.all(d, result.all(e, true)))))".into(),
            format!("['{}']{}", "x".repeat(2000), ".map(s, s + s + s + s)".repeat(16)),
            format!("[result]{}", ".map(l, [l, l, l, l])".repeat(16)),
            "result.exists(a, result.exists(b, result.exists(c, 'x'.matches('(a|b){20}' + string(c)))))".into(),
            format!("['{0}'].map(s, (s + s + s + s + s + s).split('').join('{0}'))", "x".repeat(1900)),
        ] {
            assert!(evaluate(&source, &result).unwrap_err().contains("too much work"), "{source}");
        }
    }

    #[test]
    fn an_expression_that_is_too_long_or_deep_does_not_parse() {
        for source in
            ["1".repeat(5000), "(".repeat(2000), format!("1{}", "+1".repeat(2000)), format!("a{}", ".b".repeat(2000))]
        {
            assert!(Expression::parse(&source).is_err());
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn any_text_gives_json_or_a_reason(source in r#"(result|\.a|\[0\]|\.map\(x, |x|has\(|size\(|[-+*/%!?:(){}\[\],.<]|==|1|0|2u|1\.5|'é'|b'a'|null){1,9}"#) {
            match evaluate(&source, &json!({"a": [i64::MIN, "x"]})) {
                Ok(text) => prop_assert!(serde_json::from_str::<Value>(&text).is_ok()),
                Err(reason) => prop_assert!(!reason.is_empty()),
            }
        }
    }
}
