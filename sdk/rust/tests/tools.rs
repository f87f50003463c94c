//! What `#[tool]` makes of a function.

use toolcrib_sdk::testing::{self, Event};
use toolcrib_sdk::{Result, config, data, json, log, plugin, progress, tool};

#[data]
struct Settings {
    unit: String,
}

#[data]
struct Total {
    /// The sum, with its unit.
    text: String,
}

/// Adds numbers.
///
/// # Notes
///
/// Overflow is an error.
#[tool(name = "sum", title = "Sum", read_only, open_world = false, tags("maths"))]
#[example(title = "Two", args = {"numbers": [1, 2.0]}, result = {"text": "3 kg"})]
fn add(
    /// What to add.
    numbers: &[u8],
    #[default(0)] start: u8,
    r#type: Option<String>,
) -> Result<Total> {
    log::warn(format_args!("type {type:?}", r#type = r#type));
    progress::partial("so far");
    let sum = numbers.iter().try_fold(start, |sum, &number| sum.checked_add(number)).ok_or("overflow")?;
    Ok(Total { text: format!("{sum} {}", config::<Settings>()?.unit) })
}

plugin! { tools: [add], config: Settings }

#[test]
fn the_definition_comes_from_the_code() {
    let byte = json!({"type": "integer", "format": "uint8", "minimum": 0, "maximum": 255});
    let mut start = byte.clone();
    start["default"] = 0.into();
    let expected = json!({
        "name": "sum",
        "title": "Sum",
        "description": "Adds numbers.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "numbers": {"description": "What to add.", "type": "array", "items": byte},
                "start": start,
                "type": {"type": ["string", "null"]},
            },
            "additionalProperties": false,
            "required": ["numbers"],
        },
        "outputSchema": {
            "type": "object",
            "properties": {"text": {"description": "The sum, with its unit.", "type": "string"}},
            "required": ["text"],
        },
        "annotations": {"readOnlyHint": true, "openWorldHint": false},
        "_meta": {
            "toolcrib/tags": ["maths"],
            "toolcrib/notes": "Overflow is an error.",
            "toolcrib/examples": [
                {
                    "title": "Two",
                    "description": "",
                    "args": {"numbers": [1, 2.0]},
                    "resultHint": r#"{"text":"3 kg"}"#,
                    "result": {"text": "3 kg"},
                },
            ],
        },
    });
    assert_eq!(testing::definition::<add>(), expected);
}

#[test]
fn a_tool_runs_natively_against_a_stand_in_host() {
    testing::set_config(json!({"unit": "kg"}));
    testing::check_examples::<add>();
    let logged = Event::Log { level: "warn".into(), message: "type None".into() };
    assert_eq!(testing::take_events(), [logged, Event::Partial("so far".into())]);
}

#[test]
fn failures_have_a_code_and_a_message() {
    let overflow = testing::call::<add>(json!({"numbers": [200, 200]})).unwrap_err();
    assert_eq!((overflow.code(), overflow.message()), ("execution_failed", "overflow"));
    assert_eq!(testing::call::<add>(json!({"numbers": "x"})).unwrap_err().code(), "validation_input");
}

#[test]
fn storage_folders_and_other_tools_have_stand_ins_too() {
    use toolcrib_sdk::{files, storage, tools};

    assert_eq!([(); 2].map(|()| storage::update("n", |n| n.unwrap_or(0) + 1).unwrap()), [1, 2]);
    assert_eq!(storage::keys("").unwrap(), ["n"]);
    testing::mount("/data", false);
    assert_eq!(files::mounts()[0].path.to_str(), Some("/data"));
    assert_eq!(tools::call("a:b", json!({})).unwrap_err().code(), "permission_denied");
    testing::on_call(|id, args| Ok(json!([id, args])));
    assert_eq!(tools::call("a:b", json!({})).unwrap(), json!(["a:b", {}]));
}

#[data]
enum Payment {
    Cents(u128),
    Share { of_one: f64 },
}

/// Gives its arguments back, as text.
#[tool]
fn pay(payments: Vec<Payment>, fee: Option<f64>) -> String {
    let amounts = payments.iter().map(|payment| match payment {
        Payment::Cents(cents) => cents.to_string(),
        Payment::Share { of_one } => of_one.to_string(),
    });
    format!("{} {fee:?}", amounts.collect::<Vec<_>>().join(" "))
}

#[test]
fn each_argument_keeps_its_digits_or_is_refused_with_its_path() {
    use toolcrib_sdk::__private::Tool;

    let held = r#"{"payments": [{"Cents": 20000000000000000001}, {"Share": {"of_one": 0.10000000000000001}}]}"#;
    assert!(<pay as Tool>::call(held).unwrap().contains("20000000000000000001 0.1 None"));
    for (args, path) in [
        (r#"{"payments": [], "fee": 9007199254740993}"#, "`/fee`"),
        (r#"{"payments": [], "fee": 1e-400}"#, "`/fee`"),
        (r#"{"payments": [{"Cents": 3.0}], "fee": 9007199254740993}"#, "`/fee`"),
        (r#"{"payments": [{"Cents": 1}, {"Share": {"of_one": 12345678901234567.89}}]}"#, "`/payments/1/Share/of_one`"),
    ] {
        let error = <pay as Tool>::call(args).unwrap_err();
        assert!(error.code() == "validation_input" && error.message().contains(path), "{args}: {error:?}");
    }
}

#[test]
fn a_stored_number_is_read_whole_or_refused() {
    use std::collections::BTreeMap;

    use toolcrib_sdk::storage;

    let totals = BTreeMap::from([(7_u8, 20000000000000000001_u128)]);
    storage::set("totals", &totals).unwrap();
    assert_eq!(storage::get("totals").unwrap(), Some(totals));
    let error = storage::get::<BTreeMap<u8, f64>>("totals").unwrap_err();
    assert!(error.message().contains("`/7`"), "{error:?}");
}

#[cfg(feature = "http")]
#[test]
fn a_long_number_in_a_response_matters_only_where_it_is_read() {
    use toolcrib_sdk::http::{Request, Response};

    #[data]
    struct Named {
        name: String,
    }
    #[data]
    struct Priced {
        price: f64,
    }

    let body = r#"{"name": "1e5 \" 12345678901234567890", "price": 0.1234567890123456789012}"#;
    testing::on_request(move |request| Ok(Response::to(request, 200, &[], body)));
    let response = Request::new("GET", "https://example.com").unwrap().send().unwrap();
    assert_eq!(response.json::<Named>().unwrap().name, "1e5 \" 12345678901234567890");
    assert!(response.json::<Priced>().err().unwrap().message().contains("`/price`"));
}
