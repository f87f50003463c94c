//! Kept instances, and how calls take turns.

use serde_json::{Value, json};
use toolcrib_core::{Backend, CallContext, Caller, CancellationToken, JsonObject};
use toolcrib_sandbox::{Binary, Plugin, Sandbox, Settings};

use crate::harness::{Client, Home, assert_error, eventually};

fn probe(settings: &str) -> Home {
    Home::new().with("probe").file("plugins/probe.yaml", settings)
}

fn count(client: &mut Client) -> Value {
    client.run("probe:count_calls", json!({})).unwrap()
}

#[test]
fn a_kept_instance_outlives_an_error_but_not_a_trap_or_a_timeout() {
    let home = probe("{instance: kept, limits: {timeout: 1s, output: 1KiB}}");
    let mut client = home.serve();
    for (tool, args, count_after) in [
        ("probe:fail", json!({"code": "execution_failed"}), 2),
        ("probe:panic", json!({}), 1),
        ("probe:spin", json!({}), 1),
        ("probe:allocate", json!({"mib": 999}), 1),
    ] {
        client.run("probe:exit", json!({})).unwrap_err();
        assert_eq!(count(&mut client), 1);
        client.run(tool, args).unwrap_err();
        assert_eq!(count(&mut client), count_after, "{tool}");
    }
    // What is limited for a call is counted anew for each.
    for _ in 0..3 {
        assert!(client.run("probe:narrate", json!({"words": ["x".repeat(600)]})).is_ok());
    }
}

#[test]
fn calls_to_a_kept_instance_run_one_after_another() {
    let home = probe("instance: kept");
    let mut client = home.serve();
    let sleeper = client.begin("probe:sleep", json!({"ms": 100}));
    let calls: Vec<_> = (1..=50).map(|n| (n, client.start("probe:count_calls", json!({})))).collect();
    for (n, id) in calls {
        assert_eq!(client.outcome(id), Ok(json!(n)));
    }
    assert!(client.outcome(sleeper).is_ok());
}

#[test]
fn a_kept_instance_goes_when_its_plugin_is_reloaded() {
    let home = probe("instance: kept");
    let mut client = home.serve();
    assert_eq!([count(&mut client), count(&mut client)], [1, 2]);
    home.write("plugins/probe.yaml", "{instance: kept, tags: [new]}");
    eventually("the instance is new", || count(&mut client) == 1);
}

#[tokio::test]
async fn each_caller_has_its_own_kept_instance_until_it_idles() {
    let (home, mut settings, cancel) = (probe(""), Settings::default(), CancellationToken::new());
    settings.is_kept = true;
    let idle = settings.limits.idle;
    let plugin = Plugin::new(
        &Sandbox::new(&home.path("cache"), None).unwrap(),
        "p",
        Binary::File(home.path("plugins/probe.wasm")),
        settings,
    );
    plugin.list_tools(&cancel).await.unwrap();
    let count = async |caller| {
        plugin
            .call("count_calls", &JsonObject::new(), &CallContext::new(caller, cancel.clone()))
            .await
            .unwrap()
            .structured
    };
    let (key, subject) = (|| Caller::Key("ann".into()), || Caller::Subject("ann".into()));
    assert_eq!([count(key()).await, count(key()).await, count(subject()).await], [1, 2, 1]);

    tokio::time::pause();
    tokio::time::sleep(idle * 2 / 3).await;
    assert_eq!(count(key()).await, 3);
    tokio::time::sleep(idle * 2 / 3).await;
    assert_eq!([count(key()).await, count(subject()).await], [4, 1]);
}

#[test]
fn a_plugins_queue_is_bounded_and_in_order_and_holds_up_no_other_plugin() {
    let home = probe("limits: {concurrency: 1, queue: 2, timeout: 1h}");
    let mut client = home.serve();
    let running = client.begin("probe:sleep", json!({"ms": 3_600_000}));
    let [first, second, refused] = [1, 2, 3].map(|n| client.start("probe:echo", json!({"value": n})));
    let error = client.outcome(refused).unwrap_err();
    assert_error(&error, "limit_exceeded", "queue is full");
    assert_eq!((&error["details"]["limit"], &error["retryable"]), (&json!("concurrency"), &json!(true)));
    assert!(client.run("time:now", json!({})).is_ok() && client.backlog.is_empty());

    client.notify("notifications/cancelled", json!({"requestId": running}));
    assert_eq!([(); 2].map(|()| client.receive(|_| true)["id"].take()), [first, second]);
}

#[test]
fn a_flood_of_slow_calls_leaves_places_for_other_plugins() {
    let home = probe("limits: {timeout: 1h}");
    let mut client = home.serve();
    client.begin("probe:sleep", json!({"ms": 3_600_000}));
    for _ in 0..400 {
        client.start("probe:sleep", json!({"ms": 3_600_000}));
    }
    assert!(client.run("time:now", json!({})).is_ok());
}

#[test]
fn tables_are_limited_and_memory_is_the_sum_of_all_memories() {
    let component = r#"(component
        (core module $m
            (table 0 funcref) (memory $a 0) (memory $b 0)
            (func (export "tables") (param i32) (result i32) (table.grow (ref.null func) (local.get 0)))
            (func (export "memories") (param i32) (result i32)
                (drop (memory.grow $a (local.get 0))) (memory.grow $b (local.get 0))))
        (core instance $i (instantiate $m))
        (func (export "tables") (param "n" u32) (result s32) (canon lift (core func $i "tables")))
        (func (export "memories") (param "n" u32) (result s32) (canon lift (core func $i "memories"))))"#;
    let home = Home::new()
        .file("plugins/grow.wasm", wat::parse_str(component).unwrap())
        .file("plugins/grow.yaml", "limits: {memory: 1MiB}");
    let mut client = home.serve();
    for (tool, most, limit) in [("grow:tables", 200_000, "tables"), ("grow:memories", 8, "memory")] {
        assert_eq!(client.run(tool, json!({"n": most + 1})).unwrap_err()["details"]["limit"], limit);
        assert_eq!(client.run(tool, json!({"n": most})), Ok(json!(0)));
    }
}
