//! A confined server's way to the network.

use serde_json::json;

use super::{attempt, can_confine, escaper, home_with_escaper, set_servers};
use crate::harness::{Client, Home, Web, assert_mentions, have, installed, node, respond};

/// Each is a line for the escaper that gives the body at `URL`. `CA` is a certificate to trust.
const CLIENTS: [&str; 6] = [
    "run('curl', '-fsS', '--cacert', 'CA', 'URL')",
    "run(sys.executable, '-c', 'import httpx; print(httpx.get(\"URL\").raise_for_status().text)')",
    "run(sys.executable, '-c', 'import requests; r = requests.get(\"URL\", verify=\"CA\"); r.raise_for_status(); print(r.text)')",
    "run(sys.executable, '-c', 'import urllib.request as r; print(r.urlopen(\"URL\").read().decode())')",
    "run('NODE', '-e', 'fetch(\"URL\").then((r) => r.text()).then(console.log)')",
    "run('env', '-u', 'NODE_USE_ENV_PROXY', 'NODE', '-e', 'fetch(\"URL\").then((r) => r.text()).then(console.log)')",
];

/// An escaper that runs in the tests' Python environment, and may run Node.
fn serve_with_clients(home: &Home, http: serde_json::Value, certificate: &str) -> Client {
    home.write("granted/ca.pem", certificate);
    let ca = home.path("granted/ca.pem");
    let mut files = vec![home.path("granted")];
    files.extend(installed(".node").canonicalize());
    let settings = json!({
        "command": installed(".venv/bin/python"),
        "env": {"SSL_CERT_FILE": ca, "NODE_EXTRA_CA_CERTS": ca, "GIT_SSL_CAINFO": ca},
        "allow": {"http": http, "files": files},
    });
    set_servers(home, json!({"a": escaper(settings)}));
    home.serve()
}

fn fetch(client: &mut Client, code: &str, url: &str) -> Result<serde_json::Value, String> {
    let code = code.replace("CA", "granted/ca.pem").replace("'NODE'", &format!("'{}'", node().display()));
    attempt(client, "a", &code.replace("URL", url))
}

#[test]
fn common_clients_reach_a_granted_origin_unchanged_and_no_other() {
    if !can_confine() || !have(&installed(".venv/bin/python")) {
        return;
    }
    let (plain, other) = (Web::agreeable(), Web::agreeable());
    let (secure, certificate) = Web::secure("localhost", false);
    let secure_origin = format!("https://localhost:{}", secure.port);
    let home = home_with_escaper();
    let mut client = serve_with_clients(&home, json!([plain.origin, secure_origin]), &certificate);
    for code in CLIENTS {
        for origin in [&plain.origin, &secure_origin] {
            assert_eq!(fetch(&mut client, code, &format!("{origin}/a?b")), Ok(json!("ok")), "{code} {origin}");
        }
        assert_eq!((plain.only().line, secure.only().line), ("GET /a?b".into(), "GET /a?b".into()));
        assert_ne!(fetch(&mut client, code, &other.origin), Ok(json!("ok")), "{code}");
    }
    assert!(other.take().is_empty());
    client.await_log(&format!("was refused {0}; to grant it: toolcrib upstream allow a --http {0}", other.origin));

    // A client that ignores the proxy reaches nothing.
    assert!(fetch(&mut client, "run('curl', '--noproxy', '*', 'URL')", &plain.origin).is_err());
    assert!(plain.take().is_empty());
}

#[test]
fn git_clones_from_a_granted_origin() {
    if !can_confine() {
        return;
    }
    let home = home_with_escaper();
    let commit = "git -c user.name=a -c user.email=a@example.org commit -qm first";
    let script =
        format!("cd outside && git init -q && echo ahoj >file && git add . && {commit} && git update-server-info");
    assert_eq!(home.shell(&script).status, 0);
    let repository = home.path("outside/.git");
    let web = Web::new(move |request| {
        let path = request.line.trim_start_matches("GET /").split('?').next().unwrap();
        std::fs::read(repository.join(path)).map_or(respond(404, &[], ""), |bytes| respond(200, &[], bytes))
    });
    let allow = json!({"http": [web.origin], "files": [{"path": "granted", "write": true}]});
    set_servers(&home, json!({"a": escaper(json!({"allow": allow}))}));
    let clone = format!("run('git', 'clone', '-q', '{}', 'granted/clone'), read('granted/clone/file')", web.origin);
    assert_eq!(attempt(&mut home.serve(), "a", &clone), Ok(json!(["", "ahoj\n"])));
}

#[test]
fn the_users_proxy_carries_the_requests_and_its_password_stays_out_of_the_sandbox() {
    if !can_confine() || !have(&installed(".venv/bin/python")) {
        return;
    }
    let (proxy, certificate) = Web::secure("api.example.test", true);
    let home = home_with_escaper().env("https_proxy", &format!("http://me:hunter22@127.0.0.1:{}", proxy.port));
    let mut client =
        serve_with_clients(&home, json!([{"origin": "https://api.example.test", "private": true}]), &certificate);
    assert_eq!(fetch(&mut client, CLIENTS[0], "https://api.example.test/a"), Ok(json!("ok")));
    let [tunnel, request] = proxy.take().try_into().unwrap();
    assert_eq!((&*tunnel.line, &*request.line), ("CONNECT api.example.test:443", "GET /a"));
    assert_eq!(tunnel.headers["proxy-authorization"], "Basic bWU6aHVudGVyMjI=");
    assert!(!attempt(&mut client, "a", "dict(os.environ)").unwrap().to_string().contains("hunter22"));
}

#[test]
fn a_wildcard_does_not_reach_a_private_address() {
    if !can_confine() {
        return;
    }
    let web = Web::agreeable();
    let home = home_with_escaper();
    set_servers(&home, json!({"a": escaper(json!({"allow": {"http": ["http://*:*"]}}))}));
    let mut client = home.serve();
    for options in ["'-fsS'", "'-fsS', '--proxytunnel'"] {
        let code = format!("run('curl', {options}, 'http://localhost:{}')", web.port);
        assert_mentions(&attempt(&mut client, "a", &code).unwrap_err(), "403");
    }
    assert!(web.take().is_empty());
    client.await_log("which is at an address that is not public");
}

#[test]
fn a_granted_host_name_resolves_with_no_dns() {
    if !can_confine() {
        return;
    }
    let web = Web::agreeable();
    let home = home_with_escaper();
    set_servers(&home, json!({"a": escaper(json!({"allow": {"sockets": [format!("localhost:{}", web.port)]}}))}));
    let mut client = home.serve();
    attempt(&mut client, "a", &format!("tcp('localhost', {})", web.port)).unwrap();
    let own_hosts = attempt(&mut client, "a", "read('/etc/hosts')").unwrap();
    assert!(own_hosts.as_str().unwrap().lines().next().unwrap().ends_with(" localhost"));
    assert!(attempt(&mut client, "a", "socket.getaddrinfo('name.invalid', 80)").is_err());
}
