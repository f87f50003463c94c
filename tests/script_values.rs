//! Every value passes through a script exactly, or is refused with its path.

use serde_json::{Value, json};

use crate::harness::{Client, Home, assert_error, assert_mentions};

/// Numbers that a double does not hold, or that are easily taken for an integer that was rounded.
const NUMBERS: &str = "[20000000000000000001,-123456789012345678901234567890,0.1234567890123456789012,1e+400,1e-400,\
    9007199254740993.0,1e+20,1.2345678901234567e+30,0.30000000000000004]";

/// Expressions that are refused both as arguments and as a script's value, each with a part of the message.
const REFUSED: &[(&str, &str, &str)] = &[
    ("js", "Number('12,50')", "is NaN"),
    ("js", "-1 / 0", "is -Infinity"),
    ("js", "new Number(NaN)", "is NaN"),
    ("js", "new Date('soon')", "invalid Date"),
    ("js", "20000000000000000001", "BigInt"),
    ("js", "1000000000000000000000000000001", "BigInt"),
    ("js", "() => 1", "function"),
    ("js", "Symbol()", "symbol"),
    ("js", "'😀'.slice(0, 1)", "lone surrogate"),
    ("js", "new Map([[1, 'a'], ['1', 'b']])", "two keys"),
    ("js", "new Map([[{}, 1]])", "object for a key"),
    ("js", "new WeakMap()", "WeakMap"),
    ("py", "float('nan')", "is nan"),
    ("py", "-1e999", "is -inf"),
    ("py", "ExactNumber('NaN')", "is NaN"),
    ("py", "chr(0xd800)", "lone surrogate"),
    ("py", "bytes([255])", "not UTF-8"),
    ("py", "{1: 'a', '1': 'b'}", "two keys"),
];

/// Expressions that may be a script's value, but that no tool is given.
const REFUSED_AS_ARGUMENTS: &[(&str, &str, &str)] = &[
    ("js", "undefined", "is undefined"),
    ("js", "2 ** 53", "BigInt"),
    ("js", "2 ** 80", "BigInt"),
    ("py", "object()", "cannot be JSON"),
    ("py", "len", "cannot be JSON"),
];

fn serve() -> Client {
    Home::with_engines().with("probe").into_server()
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// Checks that numbers keep their digits into a script, on to a tool, and out again. It holds wherever scripts run.
pub fn check_exact_numbers(client: &mut Client) {
    let spelled = json!(NUMBERS.trim_matches(['[', ']']).split(',').collect::<Vec<_>>());
    let javascript = format!(
        "const echo = value => tools.call('probe:echo', {{value}});\n\
        await echo(await echo({spelled}.map(digits => new ExactNumber(digits))))"
    );
    let python = format!(
        "echo = lambda value: tools.call('probe:echo', value=value)\n\
        echo(echo([ExactNumber(digits) for digits in {spelled}]))"
    );
    client.check_values("js", &[(javascript.as_str(), parsed(NUMBERS))]);
    // Python spells an exponent with a capital letter.
    let from_python = client.exec("py", &python);
    assert_eq!(from_python["value"].to_string().to_lowercase(), NUMBERS, "{from_python}");

    client.check_values(
        "js",
        &[
            ("await tools.call('probe:echo', {value: 2n ** 70n}) + 1n", parsed("1180591620717411303425")),
            ("(await tools.call('probe:echo', {value: [1e21, 1e300]})).map(n => n > 1e20)", json!([true, true])),
            ("await tools.call('probe:echo', {value: new ExactNumber('1.50')}) * 2", json!(3)),
            ("[2 ** 64, undefined]", parsed("[1.8446744073709552e+19,null]")),
            (
                "const n = await tools.call('probe:echo', {value: new ExactNumber('0.1234567890123456789012')});\n\
                [`${n}`, n.toNumber()]",
                parsed(r#"["0.1234567890123456789012",0.12345678901234568]"#),
            ),
        ],
    );
    assert_error(&client.exec("js", "new ExactNumber('1e400') + 1")["error"], "execution_failed", ".toNumber()");
    assert_eq!(client.exec("js", "console.log(new ExactNumber('1e400'))")["stdout"], "1e400\n");

    client.check_values(
        "py",
        &[
            ("tools.call('probe:echo', value=2**70) + 1", parsed("1180591620717411303425")),
            ("tools.call('probe:echo', value=10**5000 + 1) == 10**5000 + 1", json!(true)),
            ("type(tools.call('probe:echo', value=ExactNumber('1.50'))).__name__", json!("float")),
            ("ExactNumber('0.1234567890123456789012') + 1", parsed("1.1234567890123456789012")),
        ],
    );
}

/// Checks that what would be lost or changed is an error with its path. It holds wherever scripts run.
pub fn check_refusals(client: &mut Client) {
    for &(language, expression, mention) in REFUSED.iter().chain(REFUSED_AS_ARGUMENTS) {
        let args = format!("{{'value': [0, {expression}]}}");
        let call = format!("await tools.call('probe:echo', {args})");
        check_refused(client, language, &call, "`args.value[1]`", mention);
        let chain = format!("await tools.chain([{{'tool_id': 'probe:echo', 'args': {args}}}])");
        check_refused(client, language, &chain, "`steps[0].args.value[1]`", mention);
    }
    for &(language, expression, mention) in REFUSED {
        check_refused(client, language, &format!("[{{'a b': {expression}}}]"), "`value[0][\"a b\"]`", mention);
    }
    check_refused(client, "js", "0 / 0", "`value`", "is NaN");
    check_refused(client, "js", "20000000000000000001", "`value`", "BigInt");
    check_refused(client, "py", "float('inf')", "`value`", "is inf");
}

#[track_caller]
fn check_refused(client: &mut Client, language: &str, code: &str, path: &str, mention: &str) {
    let result = client.exec(language, code);
    let error = &result["error"];
    assert_eq!(error["code"], "execution_failed", "{code}\n{result}");
    // An error that came from a tool would have a cause.
    assert!(error["details"]["cause"].is_null(), "{code}\n{result}");
    assert_mentions(error["message"].as_str().unwrap(), path);
    assert_mentions(error["message"].as_str().unwrap(), mention);
}

#[test]
fn a_number_keeps_its_digits_through_a_script() {
    check_exact_numbers(&mut serve());
}

#[test]
fn what_would_be_lost_or_changed_is_refused_with_its_path() {
    check_refusals(&mut serve());
}

#[test]
fn an_exact_number_survives_cloning_and_stringifying() {
    let code = "JSON.stringify(structuredClone({n: new ExactNumber('1e400')}))";
    serve().check_values("js", &[(code, json!(r#"{"n":1e400}"#))]);
}
