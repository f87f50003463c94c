//! The built-in plugin `fetch`.

use serde_json::json;

use crate::harness::{Home, Web, assert_error, respond};

#[test]
fn pages_come_as_markdown_json_as_json_and_each_redirect_is_checked() {
    const GZIPPED: &[u8] = b"\x1f\x8b\x08\0\0\0\0\0\0\x03\xcb\xc8\x04\0\xac\x2a\x93\xd8\x02\0\0\0";
    let elsewhere = Web::agreeable();
    let away = elsewhere.origin.clone();
    let web = Web::new(move |request| {
        let html = [("content-type", "text/html")];
        match request.line.trim_start_matches("GET ") {
            "/old" => respond(301, &[("location", "new/page")], ""),
            "/new/page" => respond(200, &html, "<title>T</title><nav>menu</nav><h1>Hi</h1><a href=next>on</a>"),
            "/data" => respond(200, &[("content-type", "application/json")], r#"{"z": 9007199254740993, "a": 1}"#),
            "/packed" => respond(200, &[("content-encoding", "gzip")], GZIPPED),
            "/deep" => respond(200, &html, "<div>".repeat(400) + "bottom"),
            "/away" => respond(302, &[("location", &away)], ""),
            "/file" => respond(302, &[("location", "file:///notes")], ""),
            "/loop" => respond(302, &[("location", "/loop")], ""),
            "/busy" => respond(429, &[("retry-after", "7")], ""),
            _ => respond(404, &html, "<style>p {}</style><p>Nothing here"),
        }
    });
    let home =
        Home::new().config(&format!("plugins: {{fetch: {{allow: {{http: ['{}', 'https://*:*']}}}}}}", web.origin));
    let mut client = home.serve();
    let mut fetch = |path: &str, start: usize| {
        client.run("fetch:fetch", json!({"url": format!("{}{path}", web.origin), "start": start}))
    };

    let markdown = format!("# Hi\n\n[on]({}/new/next)", web.origin);
    let page =
        json!({"url": format!("{}/new/page", web.origin), "title": "T", "format": "markdown", "content": markdown});
    let mut fetched = fetch("/old", 0).unwrap();
    let note = fetched.as_object_mut().unwrap().shift_remove("note").unwrap();
    assert!(note.as_str().unwrap().starts_with("4 characters of navigation"));
    assert_eq!(fetched, page);
    assert_eq!(fetch("/new/page", 2).unwrap()["content"], markdown[2..]);
    assert_eq!(fetch("/data", 0).unwrap()["content"].to_string(), r#"{"z":9007199254740993,"a":1}"#);
    assert_eq!(fetch("/packed", 0).unwrap()["content"], "hi");
    assert_eq!(fetch("/deep", 0).unwrap()["content"], "bottom");

    for (path, code, mention) in [
        ("/away", "permission_denied", elsewhere.origin.as_str()),
        ("/file", "validation_input", "http://"),
        ("/loop", "execution_failed", "after 10 redirects"),
        ("/busy", "rate_limited", "429"),
        ("/none", "execution_failed", "status 404: Nothing here"),
    ] {
        assert_error(&fetch(path, 0).unwrap_err(), code, mention);
    }
    let private =
        client.run("fetch:fetch", json!({"url": format!("https://localhost:{}", elsewhere.port)})).unwrap_err();
    assert_error(&private, "permission_denied", "not public");
    assert!(elsewhere.take().is_empty());
}
