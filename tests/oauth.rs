//! Signing in to a remote upstream.

use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::{Client, Home, Request, Web, assert_error, assert_mentions, eventually, installed, node, respond};
use crate::remote::plain_server;

/// A server and its authorization server in one. Each refresh token serves once.
#[derive(Default)]
struct Authority {
    issued: usize,
    is_access_valid: bool,
    refuses_refresh: bool,
    denies: bool,
    serves_anyone: bool,
    refreshes: usize,
    lifetime: Option<Value>,
}

impl Authority {
    fn answer(&mut self, request: &Request) -> Vec<u8> {
        let json = |status, body: Value| respond(status, &[("content-type", "application/json")], body.to_string());
        let (origin, (route, query)) = (
            format!("http://{}", request.headers["host"]),
            request.line.split_once('?').unwrap_or((&request.line, "")),
        );
        let field = |form: &str, name: &str| {
            form.split('&').find_map(|pair| {
                Some(pair.strip_prefix(name)?.strip_prefix('=')?.replace("%3A", ":").replace("%2F", "/"))
            })
        };
        match route {
            "GET /.well-known/oauth-protected-resource/mcp" => {
                json(200, json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]}))
            }
            "GET /.well-known/oauth-authorization-server" => json(
                200,
                json!({
                    "issuer": origin,
                    "authorization_endpoint": format!("{origin}/authorize"),
                    "token_endpoint": format!("{origin}/token"),
                    "registration_endpoint": format!("{origin}/register"),
                    "response_types_supported": ["code"],
                    "code_challenge_methods_supported": ["S256"],
                }),
            ),
            "POST /register" => {
                json(201, json!({"client_id": "id", "client_secret": "registered", "redirect_uris": []}))
            }
            "GET /authorize" => {
                assert_eq!(field(query, "code_challenge_method").unwrap(), "S256");
                let outcome = if self.denies { "error=access_denied" } else { "code=code" };
                respond(
                    302,
                    &[(
                        "location",
                        &format!(
                            "{}?{outcome}&state={}",
                            field(query, "redirect_uri").unwrap(),
                            field(query, "state").unwrap()
                        ),
                    )],
                    "",
                )
            }
            "POST /token" => {
                let refresh = field(&request.body, "refresh_token");
                self.refreshes += usize::from(refresh.is_some());
                let is_granted = refresh.map_or(field(&request.body, "code_verifier").is_some(), |it| {
                    it == format!("refresh-{}", self.issued) && !self.refuses_refresh
                });
                if !is_granted || request.headers["authorization"] != "Basic aWQ6cmVnaXN0ZXJlZA==" {
                    return json(400, json!({"error": "invalid_grant"}));
                }
                (self.issued, self.is_access_valid) = (self.issued + 1, true);
                let [access, refresh] = ["access", "refresh"].map(|kind| format!("{kind}-{}", self.issued));
                json(
                    200,
                    json!({"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": self.lifetime.as_ref().unwrap_or(&json!(3600))}),
                )
            }
            _ if !route.ends_with(" /mcp") => respond(404, &[], ""),
            _ if self.serves_anyone => plain_server(request, &[]),
            _ if self.is_access_valid
                && request.headers.get("authorization") == Some(&format!("Bearer access-{}", self.issued)) =>
            {
                plain_server(request, &[])
            }
            _ => respond(
                401,
                &[(
                    "www-authenticate",
                    &format!(r#"Bearer resource_metadata="{origin}/.well-known/oauth-protected-resource/mcp""#),
                )],
                "",
            ),
        }
    }
}

fn setup() -> (Home, Arc<Mutex<Authority>>, Web) {
    let authority = Arc::<Mutex<Authority>>::default();
    let shared = authority.clone();
    let web = Web::new(move |request| shared.lock().unwrap().answer(request));
    let browser = format!("'{}' '{}'", node().display(), installed("conformance/browser.js").display());
    (
        Home::with_upstreams(json!({"up": {"url": format!("{}/mcp", web.origin)}})).env("BROWSER", &browser),
        authority,
        web,
    )
}

#[track_caller]
fn assert_needs_login(client: &mut Client) {
    assert_error(&client.run("up:echo", json!({})).unwrap_err(), "no_backends", "run `toolcrib upstream login up`");
}

fn state_holds(home: &Home, text: &str) -> bool {
    home.shell(&format!("grep -rqa {text} state")).status == 0
}

#[test]
fn a_running_server_follows_a_login_and_a_logout_and_tokens_are_for_the_users_eyes_only() {
    let (home, _authority, _web) = setup();
    let mut client = Client::spawn(home.command(&["serve", "-vv"])).initialized();
    assert_needs_login(&mut client);

    let login = home.run(&["-vv", "upstream", "login", "up"]);
    assert_eq!((login.status, &*login.stdout), (0, "Signed in to up.\n"), "{login:?}");
    assert_eq!(client.run("up:echo", json!({"a": 1})), Ok(json!({"a": 1})));
    let modes =
        ["state", "state/state.db"].map(|path| home.path(path).metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!((modes, state_holds(&home, "refresh-1")), ([0o700, 0o600], true));

    assert_eq!(home.run(&["upstream", "logout", "up"]).stdout, "Signed out of up.\n");
    assert_needs_login(&mut client);
    assert!(!state_holds(&home, "refresh-1"));
    assert!(
        ["access-1", "refresh-1", "registered"].iter().all(|secret| !(client.log() + &login.stderr).contains(secret))
    );
}

#[test]
fn a_login_is_noticed_though_the_server_never_asks_for_it() {
    let (home, authority, web) = setup();
    authority.lock().unwrap().serves_anyone = true;
    let mut client = home.serve();
    let mut is_signed = || {
        client.run("up:echo", json!({})).unwrap();
        web.take().last().unwrap().headers.contains_key("authorization")
    };
    assert!(!is_signed());
    assert_eq!(home.run(&["upstream", "login", "up"]).status, 0);
    eventually("the token is sent", is_signed);
}

#[test]
fn calls_at_once_from_two_processes_after_a_token_expires_make_one_refresh() {
    let (home, authority, _web) = setup();
    assert_eq!(home.run(&["upstream", "login", "up"]).status, 0);
    let mut clients = [home.serve(), home.serve()];
    for round in 1..=2 {
        clients.iter_mut().for_each(|client| drop(client.run("up:echo", json!({})).unwrap()));
        authority.lock().unwrap().is_access_valid = false;
        let calls: Vec<_> = (0..20).map(|n| (n, clients[n % 2].start("up:echo", json!({"n": n})))).collect();
        calls.into_iter().for_each(|(n, id)| assert_eq!(clients[n % 2].outcome(id), Ok(json!({"n": n}))));
        assert_eq!(authority.lock().unwrap().refreshes, round);
    }

    let mut state = authority.lock().unwrap();
    (state.is_access_valid, state.refuses_refresh) = (false, true);
    drop(state);
    clients.iter_mut().for_each(assert_needs_login);
    assert_eq!(authority.lock().unwrap().refreshes, 3);
}

#[test]
fn a_token_is_renewed_by_its_lifetime_even_if_that_comes_as_text() {
    let (home, authority, _web) = setup();
    authority.lock().unwrap().lifetime = Some("2".into());
    assert_eq!(home.run(&["upstream", "login", "up"]).status, 0);
    authority.lock().unwrap().lifetime = None;
    eventually("it is renewed", || {
        assert_eq!(home.run(&["call", "up:echo", "{}"]).status, 0);
        authority.lock().unwrap().refreshes == 1
    });
    assert!(state_holds(&home, "refresh-2"));
}

#[test]
fn a_token_never_follows_its_entry_to_another_url() {
    let (home, _authority, web) = setup();
    assert_eq!(home.run(&["upstream", "login", "up"]).status, 0);
    home.write("config.yaml", json!({"mcpServers": {"up": {"url": format!("{}/other/mcp", web.origin)}}}).to_string());
    web.take();
    assert_eq!(home.run(&["call", "up:echo"]).status, 1);
    assert!(web.take().iter().all(|request| !request.headers.contains_key("authorization")));
}

#[test]
fn a_login_that_cannot_work_says_why() {
    let (home, authority, _web) = setup();
    authority.lock().unwrap().denies = true;
    let denied = home.run(&["upstream", "login", "up"]);
    assert_eq!(denied.status, 1);
    assert_mentions(&denied.stderr, "access_denied");
    assert_mentions(&home.run(&["upstream", "login", "upp"]).stderr, "did you mean `up`?");
    assert_mentions(&Home::with_untidy(json!({}), json!({})).run(&["upstream", "login", "up"]).stderr, "needs a `url`");
}
