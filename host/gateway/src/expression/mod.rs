//! CEL expressions over JSON, with a bound on their size and on what they may cost.

mod cost;
mod functions;
mod json;
mod long_number;
mod names;

use std::sync::{Arc, LazyLock};

use cel::parser::PrattParser;
use cel::{Context, Env, IdedExpr};
use serde_json::Value;
use toolcrib_core::number;
use toolcrib_core::text::clip;

use self::names::Survey;

/// The most bytes in an expression.
const MAX_LENGTH: usize = 4096;
/// How deeply an expression may nest, counting each operator and selection.
const MAX_DEPTH: u16 = 48;
/// How often an expression may use its variables, and how long it may be, to go uncounted.
const MAX_UNMETERED_USES: usize = 4;
const MAX_UNMETERED_LENGTH: usize = 128;

static ENV: LazyLock<Arc<Env>> =
    LazyLock::new(|| Arc::new(functions::environment().and_then(cost::metered).expect("no name is declared twice")));

/// An expression that has parsed.
#[derive(Clone)]
pub(crate) struct Expression {
    tree: IdedExpr,
    /// Decides the order of keys in the maps that the expression builds.
    source: String,
    uses: Vec<(String, Option<String>)>,
    compared: Vec<(String, String)>,
    may_be_slow: bool,
}

impl Expression {
    /// Parses an expression that may use only `variables`.
    pub fn parse_over(source: &str, variables: &[&str]) -> Result<Self, String> {
        let expression = Self::parse(source)?;
        match expression.uses.iter().find(|(variable, _)| !variables.contains(&variable.as_str())) {
            Some((unknown, _)) => {
                Err(format!("there is no `{}`; it can use `{}`", clip(unknown, 100), variables.join("`, `")))
            }
            None => Ok(expression),
        }
    }

    fn parse(source: &str) -> Result<Self, String> {
        if source.len() > MAX_LENGTH {
            return Err(format!("it is longer than {MAX_LENGTH} bytes"));
        }
        let mut tree = read(source)?;
        let Survey { uses, compared, may_be_slow } = Survey::of(&tree, MAX_DEPTH);
        // With no loop, a short one is a few passes over its input, and counting would double its time.
        let needs_meter = may_be_slow || uses.len() > MAX_UNMETERED_USES || source.len() > MAX_UNMETERED_LENGTH;
        cost::instrument(&mut tree, MAX_DEPTH)?;
        let tree = if needs_meter { tree } else { read(source)? };
        Ok(Self { tree, source: source.into(), uses, compared, may_be_slow })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn mentions(&self, variable: &str) -> bool {
        self.uses.iter().any(|(own, _)| own == variable)
    }

    /// The texts that it compares `variable` with, by `==`, `!=` or `in`.
    pub fn texts_compared_with<'a>(&'a self, variable: &'a str) -> impl Iterator<Item = &'a str> {
        self.compared.iter().filter(move |(own, _)| own == variable).map(|(_, text)| text.as_str())
    }

    /// The fields of `variable` that it is sure to need.
    pub fn fields_of<'a>(&'a self, variable: &'a str) -> impl Iterator<Item = &'a str> {
        self.uses.iter().filter(move |(own, _)| own == variable).filter_map(|(_, field)| field.as_deref())
    }

    /// Evaluates it on another thread if it may take longer than other clients should wait.
    pub async fn evaluate_aside(&self, variables: &[(&'static str, &Value)]) -> Result<Value, String> {
        if !self.may_be_slow {
            return self.evaluate(variables);
        }
        let owned: Vec<_> =
            variables.iter().filter(|it| self.mentions(it.0)).map(|&(name, value)| (name, value.clone())).collect();
        let own = self.clone();
        let evaluate = move || own.evaluate(&owned.iter().map(|(name, value)| (*name, value)).collect::<Vec<_>>());
        tokio::task::spawn_blocking(evaluate).await.map_err(|fault| fault.to_string())?
    }

    pub fn evaluate(&self, variables: &[(&str, &Value)]) -> Result<Value, String> {
        let mut context = Context::with_env(ENV.clone());
        let mut input_weight = 0;
        for (name, value) in variables.iter().filter(|(name, _)| self.mentions(name)) {
            let value = json::to_cel(value);
            input_weight += cost::weight(&*value);
            context.add_variable_as_val(*name, value);
        }
        let result = cost::within_budget(input_weight, || cel::Value::resolve_val(&self.tree, &context));
        functions::end_evaluation();
        match result? {
            Ok(value) => json::from_cel(&*value, &self.source),
            Err(error) => Err(self.explain(&error.to_string(), variables)),
        }
    }

    /// CEL's own words say nothing of why a number that looks like any other could not be used.
    fn explain(&self, error: &str, variables: &[(&str, &Value)]) -> String {
        let error = clip(error, 300);
        for (name, value) in variables.iter().filter(|(name, _)| self.mentions(name)) {
            if let Some(path) = number::find(value, number::is_long) {
                let path = clip(&path, 200);
                return format!(
                    "{error}. The number at {name}{path} has more digits than CEL computes with; `double(…)` rounds it"
                );
            }
        }
        error.into_owned()
    }
}

fn read(source: &str) -> Result<IdedExpr, String> {
    let parser = PrattParser::new().max_recursion_depth(MAX_DEPTH).enable_optional_syntax(true);
    parser.enable_ident_escape_syntax(true).parse(source).map_err(|errors| match errors.errors.first() {
        Some(error) => format!("{} at column {}", error.msg, error.pos.1),
        None => "it does not parse".into(),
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
            assert!(Expression::parse_over(source, &["a"]).is_ok(), "{source}");
        }
        for source in ["b", "a.map(x, x) + x", "{'k': [b.c]}", "has(b.c)"] {
            assert!(Expression::parse_over(source, &["a"]).is_err(), "{source}");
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
