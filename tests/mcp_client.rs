//! The MCP client, its manager and the MCP toolset, as a program that embeds them uses them.

use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::StreamExt;
use futures_util::future::join_all;
use serde_json::{Value, json};
use toolcrib::mcp::{self, Client, ClientOptions, Dial, Endpoint, Event, Manager, McpToolset, Program, State, Streams};
use toolcrib::{Backend, CallContext, CancellationToken, ErrorCode, JsonObject, Step, async_trait};

use crate::harness::{Home, eventually, is_running, untidy};

fn program(home: &Home, name: &str, options: Value) -> Program {
    let (entry, mut program) = (untidy(name, options), Program::default());
    program.command = entry["command"].as_str().unwrap().into();
    (program.args, program.cwd) = (serde_json::from_value(entry["args"].clone()).unwrap(), Some(home.path("")));
    program
}

fn client(home: &Home, name: &str, options: Value) -> Client {
    Client::new(ClientOptions::new(name, mcp::child(program(home, name, options))))
}

#[tokio::test]
async fn connecting_is_idempotent_and_disconnecting_fails_what_is_pending_and_starts_afresh() {
    let home = Home::new();
    let client = client(&home, "up", json!({}));
    let events = client.events();
    assert!(!client.is_connected());
    assert!(join_all([(); 8].map(|()| client.connect())).await.iter().all(Result::is_ok));
    assert!(client.is_connected() && home.pids("up").len() == 1);

    let call = async |context| client.call_tool("hang", &JsonObject::new(), &context).await;
    let mut steps = std::pin::pin!(CallContext::default().observe(call));
    assert!(matches!(steps.next().await, Some(Step::Progress(_))));
    tokio::join!(client.disconnect(), client.disconnect());
    assert!(matches!(steps.next().await, Some(Step::Done(Err(error))) if error.message.contains("was disconnected")));
    assert!(!client.is_connected() && !is_running(&home.pids("up")[0]));

    client.call_tool("crash", &JsonObject::new(), &CallContext::default()).await.unwrap_err();
    let [connecting, connected] = [State::Connecting, State::Connected].map(Event::State);
    let died = Event::Error("upstream `up` exited with status 3. Its stderr ends: about to crash".into());
    let first = [connecting.clone(), Event::ToolsChanged, connected.clone(), Event::State(State::Disconnected)];
    let expected = [first, [connecting, connected, died, Event::State(State::Failed)]].concat();
    assert_eq!(events.take(expected.len()).collect::<Vec<_>>().await, expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_manager_runs_many_and_a_client_that_nothing_holds_ends() {
    let (home, manager) = (Home::new(), Manager::default());
    for (name, options) in [("a", json!({})), ("b", json!({})), ("dead", json!({"exit": 1}))] {
        manager.insert(client(&home, name, options));
    }
    assert_eq!(Vec::from_iter(manager.connect().await.values().map(Result::is_ok)), [true, true, false]);
    manager.remove("a");
    eventually("the one that was removed ends", || !is_running(&home.pids("a")[0]));
    assert!(manager.get("b").unwrap().is_connected());
    manager.disconnect().await;
    assert!(!is_running(&home.pids("b")[0]));
}

struct Spawner(Program, AtomicUsize);

#[async_trait]
impl Dial for Spawner {
    async fn dial(&self) -> io::Result<Streams> {
        self.1.fetch_add(1, Ordering::SeqCst);
        let mut command = tokio::process::Command::new(&self.0.command);
        command.args(&self.0.args).current_dir(self.0.cwd.as_ref().unwrap());
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        Ok((Box::new(child.stdout.unwrap()), Box::new(child.stdin.unwrap())))
    }
}

#[tokio::test]
async fn a_toolset_opens_its_own_transport_on_first_need_and_hides_what_it_filters() {
    let (home, cancel, context) = (Home::new(), CancellationToken::new(), CallContext::default());
    let spawner = Arc::new(Spawner(program(&home, "up", json!({})), AtomicUsize::new(0)));
    let toolset = McpToolset::new("up", Endpoint::Custom(spawner.clone()))
        .only(["echo", "env", "whoami"])
        .filter(|tool| tool.name() != "env");
    assert_eq!(spawner.1.load(Ordering::SeqCst), 0);

    assert_eq!(
        Vec::from_iter(toolset.list_tools(&cancel).await.unwrap().iter().map(|tool| tool.name())),
        ["echo", "whoami"]
    );
    assert_eq!(toolset.call("whoami", &JsonObject::new(), &context).await.unwrap().structured, "up");
    assert_eq!(toolset.call("env", &JsonObject::new(), &context).await.unwrap_err().code, ErrorCode::ToolNotFound);
    tokio::join!(toolset.close(), toolset.close());
    assert_eq!(spawner.1.load(Ordering::SeqCst), 1);

    let shared = client(&home, "shared", json!({}));
    let toolset = McpToolset::over(shared.clone());
    toolset.health(&cancel).await.unwrap();
    toolset.close().await;
    assert!(shared.is_connected());
}
