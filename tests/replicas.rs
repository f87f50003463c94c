//! Stateless servers that share their state in Valkey, behind nginx.

use std::fs;

use serde_json::{Value, json};

use crate::confirmation::{answer, config, waiting};
use crate::harness::{
    Client, Home, Site, Valkey, assert_mentions, await_port, eventually, free_port, repository, service, untidy, with,
};

/// `count` homes that have nothing in common but `valkey`. The upstreams of all write to the first.
fn homes<const COUNT: usize>(valkey: &Valkey, more: Value) -> [Home; COUNT] {
    let homes = [(); COUNT].map(|()| Home::with_engines().with("reach"));
    let shared = json!({"state": {"url": valkey.url()}, "plugins": {"reach": {"allow": {"storage": true}}}});
    let mut config: Value = serde_json::from_str(&config(with(shared, more))).unwrap();
    for entry in config["mcpServers"].as_object_mut().unwrap().values_mut() {
        entry["cwd"] = json!(homes[0].path(""));
    }
    homes.map(|home| home.config(&config.to_string()))
}

/// The example's own config, with our addresses in it.
fn nginx(home: &Home, replicas: &[&Site]) -> Option<Site> {
    let (program, port) = (service("nginx")?, free_port());
    let servers: String = replicas.iter().map(|it| format!("server 127.0.0.1:{} fail_timeout=3s;", it.port)).collect();
    let mut config = fs::read_to_string(repository().join("examples/deploy/nginx.conf")).unwrap();
    for (theirs, ours) in [
        ("/tmp/", home.path("").display().to_string()),
        ("listen 8080;", format!("listen 127.0.0.1:{port};")),
        ("server toolcrib:8080 resolve fail_timeout=3s;", servers),
        ("resolver 127.0.0.11 valid=5s ipv6=off;", String::new()),
        ("/dev/stdout", home.path("access.log").display().to_string()),
    ] {
        assert_mentions(&config, theirs);
        config = config.replace(theirs, &ours);
    }
    home.write("nginx.conf", config);
    let mut command = home.program(program);
    command
        .args(["-e", "stderr", "-g", "daemon off; master_process off; user root;", "-c"])
        .arg(home.path("nginx.conf"));
    let process = Client::spawn(command);
    await_port(port);
    Some(Site { process, url: format!("http://127.0.0.1:{port}/mcp"), port })
}

#[test]
fn a_script_stops_on_one_replica_which_is_killed_and_finishes_on_another_with_nothing_run_twice() {
    let Some(valkey) = Valkey::start() else { return };
    let more = json!({"auth": {"api_keys": [{"name": "ci", "key": "k"}]}, "audit": {"path": "audit.jsonl"}});
    let homes: [Home; 3] = homes(&valkey, more);
    let mut replicas = homes.each_ref().map(|home| Some(home.listen(&["--stateless"])));
    let Some(front) = nginx(&homes[0], &replicas.iter().flatten().collect::<Vec<_>>()) else { return };

    let code = "const {luck} = await tools.call('free:echo', {luck: Math.random(), at: Date.now()});
        await tools.call('bank:echo', {luck});
        return (await tools.call('free:echo', {luck})).luck";
    let script = json!({"language": "js", "code": code});
    let id = waiting(&front.meta("k", "execute_code", script.clone()));
    let has_run = |home: &Home| home.path("audit.jsonl").exists();
    let first = homes.iter().position(has_run).unwrap();
    replicas[first] = None;

    for _ in 0..3 {
        assert_eq!(waiting(&front.meta("k", "execute_code", script.clone())), id);
    }
    answer(&homes[(first + 1) % 3], "approve", &id);
    let luck = front.meta("k", "execute_code", json!({"resume": id}))["value"].take();
    let lucks = |name| homes[0].calls(name).iter().map(|args| args["luck"].clone()).collect::<Value>();
    assert_eq!((lucks("free"), lucks("bank")), (json!([luck, luck]), json!([luck])));
    assert!(homes.iter().all(has_run));
}

#[test]
fn replicas_share_storage_rate_limits_and_pins() {
    let Some(valkey) = Valkey::start() else { return };
    let up = with(untidy("up", json!({})), json!({"pin": true}));
    let limit = json!({"per_tool": {"local:ping": {"rate": 0.001, "burst": 3}}});
    let [first, second] = homes(&valkey, json!({"rate_limit": limit, "mcpServers": {"up": up}}));
    first.offer("up", &["a"]);
    assert_eq!(first.run(&["call", "up:a"]).status, 0);
    first.offer("up", &["a", "b"]);
    let mut sites = [&first, &second].map(|home| home.listen(&["--stateless"]));

    let increment = |site: &Site| site.run("", "reach:store", json!({"action": "increment", "key": "n"}));
    std::thread::scope(|scope| {
        for site in &mut sites {
            scope.spawn(move || (0..10).for_each(|_| drop(increment(site))));
        }
    });
    assert_eq!(increment(&sites[0])["structured"], 21);

    let runs = |at: usize, id| sites[at].run("", id, json!({}))["error"].is_null();
    assert_eq!([0, 1, 0, 1, 0].map(|at| runs(at, "local:ping")), [true, true, true, false, false]);

    assert_eq!([runs(1, "up:a"), runs(1, "up:b")], [true, false]);
    assert_eq!(first.run(&["upstream", "trust", "up", "--yes"]).status, 0);
    eventually("the other replica has it", || runs(1, "up:b"));
}

#[test]
fn while_valkey_is_down_what_needs_it_is_refused_and_the_rest_works() {
    let Some(mut valkey) = Valkey::start() else { return };
    let [home] = homes(&valkey, json!({"rate_limit": {"per_tool": {"free:echo": {"rate": 1000}}}}));
    let site = home.listen(&["--stateless"]);
    let increment = json!({"action": "increment", "key": "n"});
    assert_eq!(site.run("", "reach:store", increment.clone())["structured"], 1);
    let id = waiting(&site.run("", "bank:echo", json!({})));

    valkey.kill();
    for (tool, args) in [("reach:store", increment.clone()), ("free:echo", json!({})), ("bank:echo", json!({}))] {
        let error = site.run("", tool, args)["error"].take();
        assert_mentions(error["message"].as_str().unwrap(), &format!("Valkey at 127.0.0.1:{}", valkey.port));
        assert!(!error.to_string().contains(Valkey::PASSWORD));
    }
    assert_eq!(site.run("", "free:whoami", json!({}))["structured"], "free");
    assert_eq!((home.calls("free").len(), home.calls("bank").len()), (1, 0));
    let doctor = home.run(&["doctor"]);
    assert!(doctor.status == 1 && doctor.stdout.contains("Valkey"), "{doctor:?}");

    valkey.restart();
    assert_eq!(site.run("", "reach:store", increment)["structured"], 2);
    assert_eq!(site.run("", "free:echo", json!({}))["structured"], json!({}));
    answer(&home, "approve", &id);
    assert_eq!(site.run("", "bank:echo", json!({}))["structured"], json!({}));
    assert!(!site.process.log().contains(Valkey::PASSWORD));

    home.write("config.yaml", json!({"state": {"url": valkey.url().replace("open", "shut")}}).to_string());
    let wrong = home.run(&["approvals", "list"]);
    assert!(wrong.status == 1 && wrong.stderr.contains("Valkey") && !wrong.stderr.contains("sesame"), "{wrong:?}");
}
