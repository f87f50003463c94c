//! The built-in plugin `openapi`, on published documents and against a server on loopback.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::harness::{Client, Home, Web, assert_error, assert_mentions, eventually, have, ids, repository, respond};

fn package(path: &str) -> Option<PathBuf> {
    Some(repository().join("tests/clients/node_modules").join(path)).filter(|path| have(path))
}

fn settings(spec: impl AsRef<Path>, web: &Web) -> String {
    let config = json!({"spec": spec.as_ref(), "base_url": format!("{}/v1/", web.origin)});
    json!({"component": "builtin:openapi", "config": config, "allow": {"http": [web.origin]}}).to_string()
}

/// The plugin `api`, on a document with these paths.
fn api(paths: Value, web: &Web) -> Home {
    let spec = json!({"openapi": "3.1.0", "paths": paths}).to_string();
    Home::new().file("spec.json", spec).file("plugins/api.yaml", settings("../spec.json", web))
}

/// The definitions of one plugin's tools, each checked to have a schema that stands alone.
fn definitions(client: &mut Client, name: &str) -> Vec<Value> {
    // Unlike a listing, a call waits for its source however long that takes.
    assert_error(&client.run(&format!("{name}:-"), json!({})).unwrap_err(), "tool_not_found", name);
    let ids = client.all_pages("list_tools", json!({"backend_name": name, "limit": 100}));
    let define = |id: &String| {
        let tool = client.meta("describe_tool", json!({"tool_id": id}))["tool"].take();
        let schema = &tool["inputSchema"];
        jsonschema::draft202012::meta::validate(schema).unwrap_or_else(|flaw| panic!("{id}: {flaw}"));
        for reference in schema.to_string().split(r#""$ref":""#).skip(1).filter_map(|rest| rest.split('"').next()) {
            assert!(schema.pointer(&reference[1..]).is_some(), "{id}: {reference}");
        }
        tool
    };
    ids.iter().map(define).collect()
}

#[test]
fn every_example_document_gives_a_tool_for_each_operation_in_json_and_in_yaml() {
    let (Some(examples), web) = (package("@readme/oas-examples"), Web::agreeable()) else { return };
    let files = ["3.0/json", "3.1/json"].into_iter().flat_map(|it| fs::read_dir(examples.join(it)).unwrap());
    let mut expected = Vec::new();
    for json in files.map(|file| file.unwrap().path()).filter(|path| path.is_file()) {
        let document: Value = serde_json::from_slice(&fs::read(&json).unwrap()).unwrap();
        let item = |it: &Value| it["$ref"].as_str().and_then(|to| document.pointer(&to[1..])).unwrap_or(it).clone();
        let items = document["paths"].as_object().into_iter().flat_map(|paths| paths.values()).map(item);
        let methods = ["get", "put", "post", "delete", "options", "head", "patch"];
        let operations: usize = items.map(|item| methods.iter().filter(|&&it| item[it].is_object()).count()).sum();
        let yaml = json.parent().unwrap().with_file_name("yaml").join(json.file_name().unwrap()).with_extension("yaml");
        expected.extend([json, yaml].into_iter().filter(|file| file.exists()).map(|file| (file, operations)));
    }
    assert!(expected.len() > 100);

    let home = Home::new();
    expected
        .iter()
        .enumerate()
        .for_each(|(n, (file, _))| home.write(&format!("plugins/p{n}.yaml"), settings(file, &web)));
    let mut client = home.serve();
    for (n, (file, operations)) in expected.iter().enumerate() {
        assert_eq!(definitions(&mut client, &format!("p{n}")).len(), *operations, "{}", file.display());
    }
}

#[test]
fn the_example_documents_styles_forms_and_cycles_reach_the_server_as_described() {
    let (Some(examples), web) = (package("@readme/oas-examples/3.0/json"), Web::agreeable()) else { return };
    let names = ["parameters-style", "petstore", "circular-request-bodies"];
    let home = names.iter().fold(Home::new(), |home, name| {
        home.file(&format!("plugins/{name}.yaml"), settings(examples.join(format!("{name}.json")), &web))
    });
    let mut client = home.serve();
    let mut send = |id: &str, args: &Value| client.run(id, args.clone()).map(|_| web.only());

    let all = json!({"primitive": "a b", "array": ["x", "y"], "object": {"name": "n", "description": "d"}});
    for (operation, line) in [
        ("paths_standard", "GET /v1/anything/path/a%20b/x,y/name,n,description,d"),
        (
            "paths_matrix_exploded",
            "POST /v1/anything/path/matrix/;primitive=a%20b/;array=x;array=y/;name=n;description=d",
        ),
        ("paths_label_exploded", "POST /v1/anything/path/label/.a%20b/.x.y/.name=n.description=d"),
        ("query_standard", "GET /v1/anything/query?primitive=a%20b&array=x&array=y&name=n&description=d"),
        ("query_form_nonExploded", "GET /v1/anything/query/form?primitive=a%20b&array=x,y&object=name,n,description,d"),
    ] {
        assert_eq!(send(&format!("parameters-style:{operation}"), &all).unwrap().line, line);
    }
    assert_eq!(
        send("parameters-style:headers_simple_exploded", &all).unwrap().headers["object"],
        "name=n,description=d"
    );
    assert_mentions(
        &send("parameters-style:cookies_form_nonExploded", &all).unwrap().headers["cookie"],
        "primitive=a%20b; array=x,y",
    );

    let form =
        send("petstore:updatePetWithForm", &json!({"petId": 9007199254740993_u64, "body": {"name": "R&x=1"}})).unwrap();
    assert_eq!(
        [&form.line, &form.headers["content-type"], &form.body],
        ["POST /v1/pet/9007199254740993", "application/x-www-form-urlencoded", "name=R%26x%3D1"]
    );
    let upload = send(
        "petstore:uploadFile",
        &json!({"petId": 1, "body": {"additionalMetadata": "m", "file": "data:image/png;name=a.png;base64,aGk="}}),
    )
    .unwrap();
    assert_mentions(&upload.body, "name=\"file\"; filename=\"a.png\"\r\nContent-Type: image/png\r\n\r\nhi\r\n--");
    assert!(
        upload
            .body
            .ends_with(&format!("--{}--\r\n", upload.headers["content-type"].split_once("boundary=").unwrap().1))
    );
    assert_eq!(send("petstore:updatePetWithForm", &json!({"petId": 1})).unwrap().headers["content-length"], "0");

    let node = |parent: Value| json!({"id": "1", "name": "n", "parent": parent});
    let error =
        send("circular-request-bodies:directCircular", &json!({"body": node(node(node(json!(5))))})).unwrap_err();
    assert_error(&error, "validation_input", "args/body/parent/parent/parent");
}

#[test]
fn githubs_document_loads_whole_and_its_operations_work() {
    let Some(spec) = package("@octokit/openapi/generated/api.github.com.json") else { return };
    let web = Web::new(|request| respond(201, &[("content-type", "application/json; charset=utf-8")], &request.body));
    let home = Home::new().file("plugins/github.yaml", settings(spec, &web));
    let mut client = home.serve();
    let tools = definitions(&mut client, "github");
    assert_eq!(tools.len(), 1234);
    let is_read_only = |name| &tools.iter().find(|tool| tool["name"] == name).unwrap()["annotations"]["readOnlyHint"];
    assert_eq!([is_read_only("repos/get"), is_read_only("repos/delete")], [true, false]);
    assert!(
        ids(&client.meta("search_tools", json!({"query": "create an issue", "limit": 5})))
            .contains(&"github:issues/create".into())
    );

    let body = json!({"title": "ž", "assignee": null, "labels": ["bug"]});
    assert_eq!(client.run("github:issues/create", json!({"owner": "o", "repo": "r", "body": body})), Ok(body.clone()));
    let request = web.only();
    assert_eq!(
        (&*request.line, &request.headers["content-length"]),
        ("POST /v1/repos/o/r/issues", &body.to_string().len().to_string())
    );
    assert!(request.headers.contains_key("user-agent") && !request.headers.contains_key("transfer-encoding"));
    assert_error(
        &client.run("github:issues/create", json!({"owner": "o", "repo": "r", "body": {}})).unwrap_err(),
        "validation_input",
        "title",
    );
}

#[test]
fn every_operation_and_argument_gets_a_name_of_its_own() {
    let (web, id_in) = (Web::agreeable(), |place| json!({"name": "id", "in": place}));
    let post = json!({
        "parameters": [id_in("query"), id_in("header"), {"name": "body", "in": "query"}, {"name": "Authorization", "in": "header"}],
        "requestBody": {"content": {"text/csv": {}}},
    });
    let home = api(
        json!({"/pets/{id}": {"get": {}, "post": post}, "/a": {"get": {"operationId": "get_pets_id"}, "put": {"operationId": "get_pets_id"}}}),
        &web,
    );
    let mut client = home.serve();
    let names: Vec<_> = definitions(&mut client, "api").iter_mut().map(|tool| tool["name"].take()).collect();
    assert_eq!(names, ["get_pets_id", "get_pets_id_2", "get_pets_id_3", "post_pets_id"]);
    client.run("api:get_pets_id", json!({})).unwrap();
    assert_eq!(web.only().line, "GET /v1/a");

    client
        .run(
            "api:post_pets_id",
            json!({"id": "p", "query_id": "q", "header_id": "h", "query_body": "b", "body": "x,y"}),
        )
        .unwrap();
    let request = web.only();
    assert_eq!([&request.line, &request.headers["id"], &request.body], ["POST /v1/pets/p?id=q&body=b", "h", "x,y"]);
    assert_eq!(
        client.run("api:post_pets_id", json!({"id": "p", "Authorization": "mine"})).unwrap_err()["code"],
        "validation_input"
    );
}

#[test]
fn an_argument_stays_text_in_a_path_a_query_and_a_header() {
    let web = Web::agreeable();
    let parameters = json!([{"name": "q", "in": "query"}, {"name": "h", "in": "header"}]);
    let home = api(json!({"/{a}/{b}": {"get": {"operationId": "op", "parameters": parameters}}}), &web);
    let mut client = home.serve();
    client.run("api:op", json!({"a": "../{b}?#", "b": "%2e%2e", "q": "1&admin=1"})).unwrap();
    assert_eq!(web.only().line, "GET /v1/..%2F%7Bb%7D%3F%23/%252e%252e?q=1%26admin%3D1");
    for args in
        [json!({"a": "..", "b": "b"}), json!({"a": "", "b": "b"}), json!({"a": "a", "b": "b", "h": "x\r\nAdmin: 1"})]
    {
        assert_eq!(client.run("api:op", args).unwrap_err()["code"], "validation_input");
    }
    assert!(web.take().is_empty());
}

#[test]
fn a_media_type_that_only_mentions_json_or_xml_is_neither() {
    let web = Web::agreeable();
    for (media_type, given, sent) in [
        ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "aGk=", "hi"),
        ("application/x-ndjson", "{}\n{}\n", "{}\n{}\n"),
        ("application/vnd.api+json; v=1", "hi", "\"hi\""),
    ] {
        let operation = json!({"operationId": "op", "requestBody": {"content": {media_type: {}}}});
        api(json!({"/": {"post": operation}}), &web).serve().run("api:op", json!({"body": given})).unwrap();
        assert_eq!(web.only().body, sent);
    }
}

#[test]
fn the_result_is_the_responses_body_and_a_failure_keeps_it_too() {
    let web = Web::new(|request| match request.line.rsplit('/').next().unwrap() {
        "text" => respond(200, &[("content-type", "text/plain")], "[1]"),
        "czech" => respond(200, &[("content-type", "text/plain; charset=ISO-8859-2")], b"\xbeena"),
        "moved" => respond(301, &[("location", "text")], ""),
        "none" => respond(204, &[], ""),
        "bytes" => respond(200, &[("content-type", "application/zip;charset=UTF-8")], b"\xff"),
        _ => respond(422, &[("content-type", "application/problem+json")], r#"{"why": "no"}"#),
    });
    let home = api(json!({"/{kind}": {"get": {"operationId": "op"}, "post": {}}}), &web);
    let mut client = home.serve();
    let mut get = |kind| client.run("api:op", json!({"kind": kind}));
    assert_eq!(
        [get("text"), get("none"), get("bytes")],
        [json!("[1]"), Value::Null, json!({"content_type": "application/zip", "base64": "/w=="})].map(Ok)
    );
    assert_eq!(get("other").unwrap_err()["details"], json!({"status": 422, "body": {"why": "no"}}));
    assert_eq!([get("czech"), get("moved")], [json!("žena"), json!("[1]")].map(Ok));
    let unclear = client.run("api:post_kind", json!({"kind": "moved"})).unwrap_err();
    assert_eq!(unclear["details"], json!({"status": 301, "location": "text"}));
}

#[test]
fn naming_a_spec_grants_that_file_and_neither_the_api_nor_the_hosts_own_files() {
    let web = Web::agreeable();
    let spec = |name| {
        format!(
            "openapi: 3.0\nservers: [{{url: '{}'}}]\npaths:\n  /a:\n    get: {{operationId: {name}, responses: {{200: {{}}}}}}",
            web.origin
        )
    };
    let home =
        Home::new().file("api/spec.yaml", spec("first")).config("plugins: {openapi: {config: {spec: api/spec.yaml}}}");
    let mut client = home.serve();
    assert_error(&client.run("openapi:first", json!({})).unwrap_err(), "permission_denied", &web.origin);
    home.write("api/spec.yaml", spec("second"));
    eventually("the spec is read again", || {
        client.run("openapi:second", json!({})).unwrap_err()["code"] == "permission_denied"
    });

    for (spec, contents, mention) in [
        ("config.yaml", None, "it is a config file"),
        ("absent.json?key=hunter2", None, "absent.json is not a file"),
        ("s", Some(r#"{"swagger": "2.0"}"#), "Swagger 2.0"),
        ("s", Some("<!DOCTYPE html>"), "an HTML page"),
        ("s", Some(r#"{"openapi": "3.0.0", "paths": {"#), "line 1"),
        ("s", Some("openapi: 3.1.0\npaths: {/a: {get: {}}}"), "set `base_url`"),
    ] {
        let home = Home::new()
            .file("s", contents.unwrap_or_default())
            .config(&format!("plugins: {{openapi: {{config: {{spec: {spec}}}}}}}"));
        assert_mentions(&home.run(&["call", "openapi:any"]).stderr, mention);
    }
}

#[test]
fn a_spec_at_a_url_is_fetched_under_the_grant_and_again_if_its_server_was_down() {
    let is_up = Arc::new(AtomicBool::new(false));
    let (seen_up, spec) =
        (is_up.clone(), json!({"openapi": "3.0.0", "servers": [{"url": "../v2"}], "paths": {"/a": {"get": {}}}}));
    let web = Web::new(move |request| match &*request.line {
        _ if !seen_up.load(Ordering::SeqCst) => respond(503, &[], "starting"),
        "GET /docs/spec" => respond(200, &[], spec.to_string()),
        line => respond(200, &[], line),
    });
    let entry = |allow| json!({"component": "builtin:openapi", "config": {"spec": format!("{}/docs/spec", web.origin)}, "allow": {"http": allow}});
    let home = Home::new()
        .config(&json!({"plugins": {"api": entry(json!([web.origin])), "bare": entry(json!([]))}}).to_string());
    let mut client = home.serve();
    assert_error(&client.run("bare:get_a", json!({})).unwrap_err(), "no_backends", "granted");
    assert_error(&client.run("api:get_a", json!({})).unwrap_err(), "no_backends", "503");
    is_up.store(true, Ordering::SeqCst);
    eventually("it is tried again", || client.run("api:get_a", json!({})) == Ok(json!("GET /v2/a")));
}
#[test]
fn an_operation_with_a_part_in_another_file_is_left_out_with_a_warning() {
    let elsewhere = json!({"$ref": "other.json#/part"});
    let paths = json!({
        "/whole": {"post": elsewhere, "get": {"operationId": "kept"}},
        "/parameters": {"post": {"operationId": "list", "parameters": elsewhere}},
        "/content": {"post": {"operationId": "content", "requestBody": {"content": elsewhere}}},
        "/upload": {"post": {"operationId": "upload", "requestBody": {"content": {"multipart/form-data": {"schema": elsewhere}}}}},
        "/alias": {"get": {"$ref": "#/paths/~1whole/get"}},
    });
    let mut client = api(paths, &Web::agreeable()).into_server();
    let names: Vec<_> = definitions(&mut client, "api").into_iter().map(|mut tool| tool["name"].take()).collect();
    assert_eq!(names, ["kept", "kept_2"]);
    for operation in ["POST /whole", "`list`", "`content`", "`upload`"] {
        client.await_log(&format!("the operation {operation} is left out: `other.json#/part` is not in this document"));
    }
}
