//! Nothing that belongs to one caller reaches another, and access ends when it is taken away.

use std::os::unix::process::CommandExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::harness::{Answer, Home, Issuer, Site, can_run, hello, request, run_tool, untidy, with};

fn config(callers: &[&str], settings: Value) -> String {
    let keys: Vec<_> = callers.iter().map(|name| json!({"name": name, "key": format!("key-of-{name}")})).collect();
    json!({"auth": {"api_keys": keys}, "mcpServers": {"up": with(untidy("up", json!({})), settings)}}).to_string()
}

/// A session of 2025-11-25, whose client has roots and wants every log message.
struct Session<'a> {
    site: &'a Site,
    bearer: String,
    id: String,
}

impl<'a> Session<'a> {
    fn open(site: &'a Site, credential: &str) -> Self {
        let mut session = Self { site, bearer: format!("Bearer {credential}"), id: String::new() };
        let greeting = with(hello("2025-11-25"), json!({"capabilities": {"roots": {}, "elicitation": {}}}));
        session.id = session.post(&request("initialize", greeting)).headers["mcp-session-id"].clone();
        session.post(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        session.post(&request("logging/setLevel", json!({"level": "debug"}))).message();
        session
    }

    fn post(&self, message: &Value) -> Answer {
        self.site.post(&[("authorization", &self.bearer), ("mcp-session-id", &self.id)], message)
    }

    fn listen(&self) -> Answer {
        self.site.fetch("GET /mcp", &[("authorization", &self.bearer), ("mcp-session-id", &self.id)], "")
    }

    /// Every message of a call, as one text. If it is asked for its roots, it has only `root`.
    fn transcript(&self, tool: &str, root: &str) -> String {
        let mut answer = self.post(&request("tools/call", run_tool(tool, json!({}))));
        let mut transcript = String::new();
        while let Some(data) = answer.next_data() {
            let message: Value = serde_json::from_str(&data).unwrap_or_default();
            if message["method"] == "roots/list" {
                self.post(&json!({"jsonrpc": "2.0", "id": message["id"], "result": {"roots": [{"uri": root}]}}));
            }
            transcript += &data;
        }
        transcript
    }
}

#[test]
fn a_shared_upstream_passes_no_log_line_and_no_root_from_one_caller_to_another() {
    let home = Home::new().config(&config(&["ada", "bob"], json!({})));
    home.offer("up", &["log", "roots"]);
    let site = home.listen(&[]);
    let (ada, bob) = (Session::open(&site, "key-of-ada"), Session::open(&site, "key-of-bob"));

    assert!(ada.transcript("up:log", "").contains("error of up"));
    // For all that toolcrib can tell, this line is about Ada's call.
    assert!(!bob.transcript("up:log", "").contains("error of up"));
    bob.transcript("up:roots", "file:///bob");
    assert!(!ada.transcript("up:roots", "file:///ada").contains("file:///bob"));
    site.process.await_log("instance: per_caller");
}

#[test]
fn with_per_caller_each_has_its_own_process_log_and_roots() {
    let home = Home::new().config(&config(&["ada", "bob"], json!({"instance": "per_caller"})));
    home.offer("up", &["log", "roots"]);
    let site = home.listen(&[]);
    for _ in 0..2 {
        for name in ["ada", "bob"] {
            let (session, root) = (Session::open(&site, &format!("key-of-{name}")), format!("file:///{name}"));
            assert!(session.transcript("up:log", &root).contains("error of up"));
            assert!(session.transcript("up:roots", &root).contains(&root));
        }
    }
    // The third has listed the tools.
    assert_eq!(home.pids("up").len(), 3);
}

#[test]
fn the_streams_and_calls_of_a_key_end_when_it_is_removed() {
    let home = Home::new().config(&config(&["ada", "bob"], json!({})));
    let site = home.listen(&[]);
    let bob = Session::open(&site, "key-of-bob");
    let mut stream = bob.listen();
    let call = with(run_tool("up:hang", json!({})), json!({"_meta": {"progressToken": 1}}));
    let mut call = bob.post(&request("tools/call", call));
    assert_eq!(call.message()["method"], "notifications/progress");

    home.write("config.yaml", config(&["ada"], json!({})));
    while stream.next_data().is_some() {}
    while let Some(data) = call.next_data() {
        assert!(!data.contains("timeout"), "{data}");
    }
    home.await_received("up", "notifications/cancelled");
    assert_eq!(site.run("key-of-ada", "up:echo", json!({}))["structured"], json!({}));
}

#[test]
fn a_stream_ends_when_its_token_expires() {
    let Some(mut issuer) = Issuer::start() else { return };
    let auth = json!({"jwt": {"issuer": issuer.url, "audience": "toolcrib"}});
    let home = Home::new().config(&json!({"auth": auth}).to_string());
    let site = home.listen(&[]);
    assert_eq!(site.attempt(&issuer.token(json!({"sub": "ada"})), "list_namespaces", json!({})).status, 200);

    let expiry = (SystemTime::now() + Duration::from_secs(10)).duration_since(UNIX_EPOCH).unwrap().as_secs();
    let token = issuer.token(json!({"sub": "ada", "exp": expiry}));
    let mut stream = Session::open(&site, &token).listen();
    assert_eq!(stream.status, 200);
    while stream.next_data().is_some() {}
    assert_eq!(site.attempt(&token, "list_namespaces", json!({})).status, 401);
}

#[test]
fn a_failed_sign_in_is_logged_without_its_credential() {
    let home = Home::new().config(&config(&["ada"], json!({})));
    let site = home.listen(&[]);
    assert_eq!(site.attempt("a-wrong-guess", "list_namespaces", json!({})).status, 401);
    site.process.await_log("a sign-in from 127.0.0.1 failed");
    assert!(!site.process.log().contains("a-wrong-guess"));
}

#[test]
fn without_auth_another_user_of_the_machine_gets_only_the_health_routes() {
    const NOBODY: u32 = 65534;
    let home = Home::new();
    if !can_run(home.shell("id -u").stdout == "0\n", "only root can act as another user") {
        return;
    }
    let status_for_nobody = |site: &Site, line: &str| {
        let script = r#"exec 3<>"/dev/tcp/127.0.0.1/$0"; printf %s "$1" >&3; head -n 1 <&3"#;
        let body = request("initialize", hello("2025-11-25")).to_string();
        let message = site.head(line, &[], body.len()) + &body;
        let mut shell = home.program("/bin/bash");
        shell.args(["-c", script, &site.port.to_string(), &message]).current_dir("/").uid(NOBODY).gid(NOBODY);
        Home::finish(&mut shell).stdout.split(' ').nth(1).unwrap().to_owned()
    };

    let site = home.listen(&[]);
    let statuses = ["POST /mcp", "GET /metrics", "GET /healthz"].map(|line| status_for_nobody(&site, line));
    assert_eq!(statuses, ["403", "403", "200"]);
    assert_eq!(site.attempt("", "list_namespaces", json!({})).status, 200);
    assert_eq!(status_for_nobody(&home.listen(&["--allow-anonymous"]), "POST /mcp"), "200");
}
