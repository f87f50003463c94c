//! Components that know nothing of toolcrib.

use serde_json::{Value, json};
use wit_parser::{PackageMetadata, Resolve};

use crate::harness::{Home, assert_error, guest, ids, repository, second_edition};

#[test]
fn each_function_is_a_tool_under_its_shortest_unique_name() {
    let home = Home::new().with("plain");
    let mut client = home.serve();
    let names = "consult copy divide geometry.name greet nothing numbers.name reverse root same translate";
    assert_eq!(
        ids(&client.meta("list_tools", json!({"backend_name": "plain"}))).join(" ").replace("plain:", ""),
        names
    );
    for interface in ["geometry", "numbers"] {
        assert_eq!(client.run(&format!("plain:{interface}.name"), json!({})), Ok(json!(interface)));
    }
    client.await_log("the function `numbers.new-counter` is skipped: it uses a resource");
}

#[test]
fn values_are_mapped_both_ways() {
    let home = Home::new().with("plain");
    let mut client = home.serve();
    let point = json!({"x": 0.1, "y": -2.0, "label": null});
    let drawings = json!([
        {"shape": {"tag": "dot"}, "colour": "red", "style": [], "initial": "😀", "outcome": {"ok": 255}},
        {"shape": {"tag": "line", "val": [point, point]}, "colour": "dark-blue", "style": ["bold", "dashed"], "initial": "a", "outcome": {"err": "e"}},
    ]);
    for (tool, args, expected) in [
        ("greet", json!({"name": "Ada"}), json!("Hello, Ada, from edition-1")),
        ("nothing", json!({}), Value::Null),
        (
            "same",
            json!({"unsigned": u64::MAX, "signed": -9007199254740993_i64}),
            json!([u64::MAX, -9007199254740993_i64]),
        ),
        ("divide", json!({"a": 7.0, "b": 2}), json!(3)),
        ("reverse", json!({"bytes": "AQID"}), json!("AwIB")),
        ("reverse", json!({"bytes": [1, 2, 3]}), json!("AwIB")),
        ("reverse", json!({"bytes": []}), json!("")),
        ("translate", json!({"point": {"x": 1, "y": 0.1}}), json!({"x": 2.0, "y": 0.1, "label": null})),
        ("copy", json!({"drawings": drawings}), drawings.clone()),
    ] {
        let id = format!("plain:{tool}");
        assert_eq!(client.run(&id, args), Ok(expected.clone()), "{tool}");
        let schema = client.meta("describe_tool", json!({"tool_id": id}))["tool"]["outputSchema"].take();
        assert!(schema.is_object() && jsonschema::is_valid(&schema, &expected), "{tool}");
    }
}

#[test]
fn what_cannot_be_mapped_is_an_error_that_says_where() {
    let home = Home::new().with("plain");
    let mut client = home.serve();
    for (tool, args, code, mention) in [
        ("same", json!({"unsigned": -1, "signed": 0}), "validation_input", "args/unsigned"),
        ("same", json!({"unsigned": 0, "signed": 1_u64 << 63}), "validation_input", "args/signed"),
        ("same", json!({"unsigned": 1e20, "signed": 0}), "validation_input", "args/unsigned"),
        ("reverse", json!({"bytes": "not base64!"}), "validation_input", "args/bytes: expected bytes"),
        ("reverse", json!({"bytes": "A".repeat(9 << 20)}), "validation_input", "at most 6291456"),
        ("translate", json!({"point": {"x": 1e39, "y": 0}}), "validation_input", "args/point/x"),
        ("root", json!({"x": -1}), "execution_failed", "NaN"),
    ] {
        assert_error(&client.run(&format!("plain:{tool}"), args).unwrap_err(), code, mention);
    }
    let error = client.run("plain:divide", json!({"a": 1, "b": 0})).unwrap_err();
    assert_error(&error, "execution_failed", "division by zero");
    assert_eq!(error["details"]["error"], json!({"code": 7, "reason": "division by zero"}));
}

#[test]
fn a_missing_import_is_a_warning_until_it_is_called() {
    let home = Home::new().with("plain");
    let mut client = home.serve();
    client.await_log("it imports `example:shapes/oracle@1.0.0`");
    assert_error(
        &client.run("plain:consult", json!({})).unwrap_err(),
        "execution_failed",
        "example:shapes/oracle@1.0.0",
    );
    assert!(!client.log().contains("wasi:"), "{}", client.log());
}

#[test]
fn two_plugins_that_export_the_same_function_each_get_their_own_calls() {
    let home = Home::new().with("plain").file("plugins/other.wasm", second_edition(&guest("plain")));
    let mut client = home.serve();
    assert_eq!(client.run("plain:greet", json!({"name": "A"})), Ok(json!("Hello, A, from edition-1")));
    assert_eq!(client.run("other:greet", json!({"name": "A"})), Ok(json!("Hello, A, from edition-2")));
}

#[test]
fn descriptions_come_from_wit_docs_where_the_file_has_them() {
    let mut resolve = Resolve::new();
    let (package, _) = resolve.push_dir(repository().join("tests/guests/plain/wit")).unwrap();
    let docs = PackageMetadata::extract(&resolve, package).encode().unwrap();
    let escaped: String = docs.iter().map(|byte| format!("\\{byte:02x}")).collect();
    let section = wat::parse_str(format!(r#"(component (@custom "package-docs" "{escaped}"))"#)).unwrap().split_off(8);

    let home = Home::new().with("plain").file("plugins/documented.wasm", [guest("plain"), section].concat());
    let mut client = home.serve();
    let mut tool = |id| client.meta("describe_tool", json!({"tool_id": id}))["tool"].take();
    assert_eq!(tool("plain:greet")["description"], "Calls the function `greet(name)`.");
    assert_eq!(tool("documented:greet")["description"], "Greets a person warmly by name.");
    let translate = tool("documented:translate");
    let point = &translate["inputSchema"]["properties"]["point"];
    assert_eq!(
        [&translate["description"], &point["description"], &point["properties"]["x"]["description"]],
        ["Moves a point eastwards.", "A place on the plane.", "How far east it is."]
    );
}

#[test]
fn a_function_with_a_stream_or_a_future_is_skipped_and_the_rest_work() {
    let component = r#"(component
        (core module $m (func (export "seven") (result i32) i32.const 7))
        (core instance $i (instantiate $m))
        (func (export "seven") (result u32) (canon lift (core func $i "seven")))
        (func (export "flow") (result (stream u8)) (canon lift (core func $i "seven")))
        (func (export "later") (result (future u8)) (canon lift (core func $i "seven"))))"#;
    let home = Home::new().file("plugins/p.wasm", wat::parse_str(component).unwrap());
    let mut client = home.serve();
    assert_eq!(client.run("p:seven", json!({})), Ok(json!(7)));
    assert_eq!(ids(&client.meta("list_tools", json!({"backend_name": "p"}))), ["p:seven"]);
    client.await_log("`flow` is skipped: it uses a stream or a future");
}
