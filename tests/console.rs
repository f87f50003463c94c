//! The web console, in a browser and at its door.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::json;

use crate::confirmation::{config, waiting};
use crate::harness::{Client, Home, Site, assert_mentions, have, have_recent_node, installed, node, untidy, with};

/// The address with the token, from the file that a server on stdio has named in its log.
fn link(server: &Client) -> String {
    server.await_log("listening on ");
    let log = server.log();
    assert!(!log.contains("#token="), "the client reads this log");
    let file = log.split("with the token, is in ").nth(1).unwrap().lines().next().unwrap();
    assert_eq!(std::fs::metadata(file).unwrap().permissions().mode() & 0o077, 0);
    std::fs::read_to_string(file).unwrap().trim().into()
}

/// With `SCREENSHOTS` set to a folder, it leaves pictures of each view there.
#[test]
fn a_person_finds_tries_approves_and_watches_in_chromium() {
    let chromium = std::env::var("CHROMIUM").unwrap_or("/usr/bin/chromium".into());
    if !(have(Path::new(&chromium)) && have(&installed("node_modules")) && have_recent_node()) {
        return;
    }
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}, "n": {"type": "integer"}}});
    let tools = json!([{"name": "<b>bold", "description": "<img src=x onerror=alert(1)>", "inputSchema": schema}]);
    let config = json!({
        "mcpServers": {"odd": with(untidy("odd", json!({})), json!({"require_confirmation": true}))},
        "plugins": {"notes": {"component": "builtin:files", "allow": {"files": [{"path": "notes", "mount": "/notes"}]}}},
    });
    let home = Home::new().file("odd.tools.json", tools.to_string()).file("notes/a", "").config(&config.to_string());
    let server = home.serve_mute(&["--console"]);
    let mut browser = home.program(node());
    let run =
        Home::finish(browser.arg(installed("console.js")).arg(link(&server)).args(std::env::var_os("SCREENSHOTS")));
    assert_eq!(run.status, 0, "{}", run.stderr);
    assert_eq!(home.calls("odd").len(), 1);
}

#[test]
fn only_its_own_page_with_its_own_token_can_answer() {
    let more = json!({"console": {"enabled": true, "token": "of-the-console"}, "auth": {"api_keys": [{"name": "a", "key": "of-an-agent"}]}});
    let home = Home::new().with("reach").config(&config(more));
    let site = home.listen(&[]);
    let id = waiting(&site.run("of-an-agent", "bank:echo", json!({"sum": 5})));
    let (own, origin) = (("authorization", "Bearer of-the-console"), format!("http://127.0.0.1:{}", site.port));
    let approve =
        |method, headers: &[_]| site.fetch(&format!("{method} /console/api/approvals/{id}/approve"), headers, "");
    for (headers, status) in [
        (&[][..], 401),
        (&[("authorization", "Bearer of-an-agent")], 401),
        (&[("cookie", "token=of-the-console")], 401),
        (&[own, ("origin", "https://elsewhere.example")], 403),
        (&[own, ("origin", "http://127.0.0.1:1")], 403),
        (&[own, ("sec-fetch-site", "same-site")], 403),
        (&[own, ("host", "rebound.example")], 403),
    ] {
        let refusal = approve("POST", headers);
        assert!(
            refusal.status == status && !refusal.headers.contains_key("access-control-allow-origin"),
            "{headers:?}"
        );
    }
    assert_eq!(approve("GET", &[own]).status, 404);
    assert_eq!(site.attempt("of-the-console", "list_tools", json!({})).status, 401);

    let mut listed = site.get("of-the-console", "/console/api/approvals");
    assert_mentions(&listed.headers["content-security-policy"], "default-src 'none'");
    assert_eq!(listed.message()["approvals"][0]["args"], json!({"sum": 5}));
    assert_eq!([(); 2].map(|()| approve("POST", &[own, ("origin", &origin)]).status), [200, 409]);
    assert_eq!(site.run("of-an-agent", "bank:echo", json!({"sum": 5}))["structured"]["sum"], 5);
    assert!(!site.process.log().contains("of-the-console"));
}

#[test]
fn it_is_off_unless_asked_for_and_beside_stdio_it_is_all_that_listens() {
    let home = Home::new();
    assert_eq!(home.listen(&[]).fetch("GET /console", &[], "").status, 404);

    let process = home.serve_mute(&["--console"]);
    let url = link(&process);
    let port = url.strip_prefix("http://127.0.0.1:").unwrap().split('/').next().unwrap().parse().unwrap();
    let (token, site) = (url.split_once("#token=").unwrap().1.to_owned(), Site { process, url, port });
    assert_eq!(
        ["/console/console.css", "/console/api/sources", "/metrics"].map(|path| site.get(&token, path).status),
        [200, 200, 404]
    );
    assert_eq!(
        [site.get("", "/console/api/sources").status, site.attempt(&token, "list_tools", json!({})).status],
        [401, 404]
    );
}
