//! `allow.http` and `credentials`. Every server here is on loopback, and so is every name.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use toolcrib_core::{Backend, CallContext, CancellationToken, ErrorCode, async_trait};
use toolcrib_egress::{Gate, Network, OriginGrant, Proxies, Resolver};
use toolcrib_sandbox::{Binary, Plugin, Sandbox, Settings};

use crate::harness::{Client, Home, Web, assert_error, respond};

fn reach(settings: Value) -> Home {
    Home::new().with("reach").file("plugins/reach.yaml", settings.to_string())
}

fn get(client: &mut Client, url: &str) -> Result<Value, Value> {
    client.run("reach:request", json!({"url": url}))
}

/// The plugin without a server around it, which is the only way to give it another resolver.
async fn reach_through(gate: Gate, home: &Home) -> Plugin {
    let (sandbox, mut settings) = (Sandbox::new(&home.path("cache"), None).unwrap(), Settings::default());
    settings.grants.http = Some(Arc::new(gate));
    let plugin = Plugin::new(&sandbox, "reach", Binary::File(home.path("plugins/reach.wasm")), settings);
    plugin.list_tools(&CancellationToken::new()).await.unwrap();
    plugin
}

/// Redirects to whatever follows `/to?`.
fn redirector() -> Web {
    Web::new(|request| match request.line.split_once("/to?") {
        Some((_, target)) => respond(302, &[("location", target)], ""),
        None => respond(200, &[], "ok"),
    })
}

#[test]
fn only_a_granted_origin_is_reached_and_a_refusal_is_logged_with_its_remedy() {
    let (granted, other) = (redirector(), Web::agreeable());
    let home = reach(json!({"allow": {"http": [granted.origin]}})).file("plugins/bare.yaml", "component: reach.wasm");
    let mut client = home.serve();
    assert_eq!(get(&mut client, &format!("{}/to?/again", granted.origin)), Ok(json!("ok")));
    assert_eq!(granted.take().len(), 2);

    let by_name = format!("http://localhost:{}", granted.port);
    for url in [&other.origin, &by_name, &granted.origin.replace("http:", "https:")] {
        let error = get(&mut client, url).unwrap_err();
        assert_error(&error, "permission_denied", url);
        assert!(!error.to_string().contains("allow"), "how to grant it is for the operator: {error}");
        client.await_log(&format!("allow: {{http: [\"{url}\"]}}"));
    }
    assert_error(
        &client.run("bare:request", json!({"url": granted.origin})).unwrap_err(),
        "permission_denied",
        &granted.origin,
    );
    assert!(granted.take().is_empty());
    assert_error(
        &get(&mut client, &format!("{}/to?{}", granted.origin, other.origin)).unwrap_err(),
        "permission_denied",
        &other.origin,
    );
    assert!(other.take().is_empty());
}

#[test]
fn a_wildcard_reaches_no_address_of_this_machine_however_it_is_spelled() {
    let web = Web::agreeable();
    let home = reach(json!({"allow": {"http": ["http://*:*"]}}));
    let mut client = home.serve();
    for host in ["127.0.0.1", "localhost", "LOCALHOST.", "[::ffff:127.0.0.1]", "2130706433", "0x7f.1"] {
        assert_error(
            &get(&mut client, &format!("http://{host}:{}", web.port)).unwrap_err(),
            "permission_denied",
            "not public",
        );
    }
    assert!(web.take().is_empty());
}

#[tokio::test]
async fn a_name_is_resolved_once_and_what_it_leads_to_is_checked() {
    struct Loopback(Arc<AtomicUsize>);
    #[async_trait]
    impl Resolver for Loopback {
        async fn resolve(&self, _name: &str) -> std::io::Result<Vec<IpAddr>> {
            self.0.fetch_add(1, Ordering::SeqCst);
            Ok(vec![Ipv4Addr::LOCALHOST.into()])
        }
    }

    let (web, home, lookups) = (redirector(), Home::new().with("reach"), Arc::<AtomicUsize>::default());
    let network = Arc::new(Network::new(Proxies::default()).with_resolver(Loopback(lookups.clone())));
    let mut inside: OriginGrant = "http://inside.test:*".parse().unwrap();
    inside.private = true;
    let plugin =
        reach_through(Gate::new(network, vec![inside, "http://*.outside.test:*".parse().unwrap()], Vec::new()), &home)
            .await;
    let get = async |url: String| {
        plugin.call("request", json!({"url": url}).as_object().unwrap(), &CallContext::default()).await
    };

    let (inside, outside) = (format!("inside.test:{}", web.port), format!("www.outside.test:{}", web.port));
    assert_eq!(get(format!("http://{inside}")).await.unwrap().structured, "ok");
    assert_eq!((&web.only().headers["host"], lookups.load(Ordering::SeqCst)), (&inside, 1));
    for url in [format!("http://{outside}"), format!("http://{inside}/to?http://{outside}")] {
        assert_eq!(get(url).await.unwrap_err().code, ErrorCode::PermissionDenied);
    }
    assert_eq!(web.only().headers["host"], inside);
}

#[tokio::test]
async fn only_an_upstream_that_is_private_may_point_at_a_private_address() {
    struct Names;
    #[async_trait]
    impl Resolver for Names {
        async fn resolve(&self, name: &str) -> std::io::Result<Vec<IpAddr>> {
            // The public address is only looked at. Nothing is sent there.
            let address = if name == "public.test" { Ipv4Addr::new(1, 1, 1, 1) } else { Ipv4Addr::LOCALHOST };
            Ok(vec![address.into()])
        }
    }

    let (sign_in, home) = (Web::agreeable(), Home::new().with("reach"));
    let url = format!("http://sign-in.test:{}", sign_in.port);
    for (upstream, may_point) in [("https://public.test", false), ("https://private.test", true)] {
        let mut grant: OriginGrant = url.parse().unwrap();
        grant.private = true;
        let network = Arc::new(Network::new(Proxies::default()).with_resolver(Names));
        let gate = Gate::new(network, vec![grant], Vec::new()).for_upstream(upstream.parse().unwrap());
        let plugin = reach_through(gate, &home).await;
        let outcome = plugin.call("request", json!({"url": url}).as_object().unwrap(), &CallContext::default()).await;
        assert_eq!((outcome.is_ok(), sign_in.take().len()), (may_point, usize::from(may_point)), "{upstream}");
    }
}

#[test]
fn credentials_go_to_their_own_origin_only_and_never_to_the_guest_or_the_log() {
    let (own, other) = (redirector(), Web::agreeable());
    let credentials = json!([{"origin": own.origin, "header": "Authorization", "value": "Bearer ${TOKEN}"}]);
    let home = reach(json!({"allow": {"http": [own.origin, other.origin]}, "credentials": credentials}))
        .env("TOKEN", "hunter2");
    let mut client = Client::spawn(home.command(&["serve", "-vv"])).initialized();
    let url = format!("{}/to?{}", own.origin, other.origin);
    client
        .run("reach:request", json!({"url": url, "headers": {"authorization": "the guest's", "x-key": "k"}}))
        .unwrap();
    assert_eq!(own.only().headers["authorization"], "Bearer hunter2");
    assert_eq!(other.only().headers.into_keys().collect::<Vec<_>>(), ["host"]);

    for args in [
        json!({"url": own.origin, "method": "TRACE"}),
        json!({"url": own.origin, "headers": {"host": "elsewhere.test"}}),
    ] {
        assert!(client.run("reach:request", args).is_err());
    }
    assert!(own.take().is_empty());
    client.await_log(&format!("credentials for {}", own.origin));
    assert!(!(client.log() + &home.run(&["plugin", "list", "--json"]).stdout).contains("hunter2"));
}

#[test]
fn a_plugin_reuses_its_own_connections_and_nobody_elses() {
    let web = Web::agreeable();
    let settings = json!({"component": "reach.wasm", "allow": {"http": [web.origin]}});
    let home = reach(settings.clone()).file("plugins/twin.yaml", settings.to_string());
    let mut client = home.serve();
    let mut connections = |id| {
        (0..10).for_each(|_| drop(client.run(id, json!({"url": web.origin})).unwrap()));
        web.take().iter().map(|request| request.connection).collect::<std::collections::HashSet<_>>()
    };
    let (first, second) = (connections("reach:request"), connections("twin:request"));
    assert!(first.len() < 10 && first.is_disjoint(&second));
}

#[test]
fn bodies_pass_whole_and_a_response_is_limited_in_size_and_time() {
    let web = Web::new(|request| match request.line.split_once(" /").unwrap().1 {
        "hang-up" => b"HTTP/1.1 200 X\r\ncontent-length: 10\r\n\r\nhalf".into(),
        "silent" => Vec::new(),
        size => respond(200, &[], "x".repeat(size.parse().unwrap())),
    });
    let home = reach(json!({"allow": {"http": [web.origin]}, "limits": {"response": "1MiB"}})).file(
        "plugins/hasty.yaml",
        json!({"component": "reach.wasm", "allow": {"http": [web.origin]}, "limits": {"timeout": "200ms"}}).to_string(),
    );
    let mut client = home.serve();
    let url = |path: &str| format!("{}/{path}", web.origin);
    let too_large = client.run("reach:request", json!({"url": url("1048577"), "shrug": true})).unwrap_err();
    assert_eq!(too_large["details"]["limit"], "response");
    assert_error(&get(&mut client, &url("hang-up")).unwrap_err(), "execution_failed", "broke off");
    assert_eq!(client.run("hasty:request", json!({"url": url("silent")})).unwrap_err()["code"], "timeout");

    let whole =
        client.run("reach:request", json!({"url": url("1048576"), "method": "PUT", "upload": 3 << 20})).unwrap();
    let sent = web.take().into_iter().find(|request| request.line.starts_with("PUT")).unwrap();
    assert_eq!((whole.as_str().unwrap().len(), sent.body.len()), (1 << 20, 3 << 20));
}

#[test]
fn a_certificate_must_be_trusted_and_a_ca_file_adds_to_what_is() {
    let (web, certificate) = Web::secure("localhost", false);
    let (by_name, by_address) = (format!("https://localhost:{}", web.port), format!("https://127.0.0.1:{}", web.port));
    let home = reach(json!({"allow": {"http": [by_name, by_address]}})).file("ca.pem", certificate);
    assert_error(&get(&mut home.serve(), &by_name).unwrap_err(), "execution_failed", "certificate");

    home.write("config.yaml", "network: {ca_file: ca.pem}");
    assert_eq!(get(&mut home.serve(), &by_name), Ok(json!("ok")));
    assert_error(&get(&mut home.serve(), &by_address).unwrap_err(), "execution_failed", "certificate");
    home.write("ca.pem", "not a certificate");
    assert_eq!(home.run(&["config", "validate"]).status, 2);
}

#[tokio::test]
async fn a_proxy_carries_what_is_granted_and_nothing_for_this_machine() {
    struct NoDns;
    #[async_trait]
    impl Resolver for NoDns {
        async fn resolve(&self, _name: &str) -> std::io::Result<Vec<IpAddr>> {
            Err(std::io::ErrorKind::NotFound.into())
        }
    }

    let (plain, direct, (tunnel, certificate)) = (Web::agreeable(), Web::agreeable(), Web::secure("api.test", true));
    let home = Home::new().with("reach").file("ca.pem", certificate);
    let with_password = |web: &Web| web.origin.replace("://", "://user:pass@");
    let proxies = Proxies {
        http: with_password(&plain),
        https: with_password(&tunnel),
        all: String::new(),
        except: "skipped.test".into(),
    };
    let network = Network::new(proxies).with_resolver(NoDns).with_extra_roots(&home.path("ca.pem")).unwrap();
    let grants =
        ["http://*:81", "http://api.test", "https://api.test", "http://skipped.test", "https://*", &direct.origin];
    let mut grants = grants.map(|it| it.parse::<toolcrib_egress::OriginGrant>().unwrap());
    grants[0].private = true;
    let plugin = reach_through(Gate::new(Arc::new(network), grants.into(), Vec::new()), &home).await;
    let get = async |url: &str| {
        plugin.call("request", json!({"url": url}).as_object().unwrap(), &CallContext::default()).await
    };

    for url in ["http://api.test/a?b", "http://any.test:81", "https://api.test/c", &direct.origin] {
        assert_eq!(get(url).await.unwrap().structured, "ok", "{url}");
    }
    for url in ["http://skipped.test", "https://only-the-proxy-knows.test", "http://other.test"] {
        assert!(get(url).await.is_err(), "{url}");
    }
    let seen = plain.take().into_iter().chain(tunnel.take()).chain(direct.take());
    let seen: Vec<_> = seen.map(|it| (it.line, it.headers.contains_key("proxy-authorization"))).collect();
    let expected = [
        ("GET http://api.test/a?b", true),
        ("GET http://any.test:81/", true),
        ("CONNECT api.test:443", true),
        ("GET /c", false),
        ("GET /", false),
    ];
    assert_eq!(seen, expected.map(|(line, has_password)| (line.to_owned(), has_password)));
}

#[test]
fn the_proxy_comes_from_the_usual_variables() {
    // A name under `localhost` needs no DNS, and unlike `localhost` itself does not skip the proxy.
    let (proxy, origin) = (Web::agreeable(), "http://api.localhost:9");
    let home = reach(json!({"allow": {"http": [{"origin": origin, "private": true}]}}))
        .env("http_proxy", &proxy.origin)
        .env("no_proxy", "");
    assert_eq!(get(&mut home.serve(), origin), Ok(json!("ok")));
    assert_eq!(proxy.only().line, "GET http://api.localhost:9/");
}

#[test]
fn no_grant_gives_raw_sockets() {
    let home = reach(json!({"allow": {"http": ["http://127.0.0.1:*", "http://localhost:*"]}}));
    assert_eq!(home.serve().run("reach:raw_socket", json!({})), Ok(json!([false, false, false])));
}
