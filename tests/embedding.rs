//! The library, through only what the crate `toolcrib` exports, and the programs in `examples/embedding`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use toolcrib::{
    BackendKind, Builder, Call, CallContext, CallRecord, Caller, CancellationToken, Catalog, Condition, Config, Docs,
    ErrorCode, Executor, Index, IndexUpdate, JsonObject, Language, Namespace, Observer, Outcome, Output, Provided,
    Query, Refresher, Result, Runner, Script, Server, Service, Skill, Source, SourceId, SourceOptions, Tool, ToolDocs,
    ToolId, ToolProvider, Toolset, Transport, TransportInfo, async_trait, mcp, meta,
};

use crate::confirmation::waiting;
use crate::harness::{Client, Home, assert_mentions, can_run, hello, run_tool, stateless, untidy};

fn example(name: &str) -> Option<PathBuf> {
    let program = Path::new(env!("CARGO_BIN_EXE_toolcrib")).with_file_name("examples").join(name);
    can_run(program.exists(), "the examples are built only by a whole `cargo test`").then_some(program)
}

#[test]
fn the_example_on_stdio_has_its_tool_its_middleware_and_its_rule() {
    let (home, Some(program)) = (Home::new(), example("stdio")) else { return };
    let mute = crate::harness::with(hello("2025-11-25"), json!({"capabilities": {}}));
    let mut client = Client::spawn(home.program(program)).introduced(mute);
    assert_eq!(client.run("warehouse:order", json!({"count": 3})), Ok(json!({"ordered": 3, "by": "local"})));
    for (args, code) in
        [(json!({"count": "3"}), "validation_input"), (json!({"count": 3, "force": 1}), "permission_denied")]
    {
        assert_eq!(client.run("warehouse:order", args).unwrap_err()["code"], code);
    }
    waiting(&client.meta("run_tool", json!({"tool_id": "warehouse:order", "args": {"count": 1001}})));
    client.close_stdin();
    assert!(client.exit_status().success());
}

#[test]
fn a_server_on_rmcp_is_found_checked_and_called_as_any_source_is() {
    let Some(program) = example("rmcp_source") else { return };
    let home = Home::with_engines();
    let mut client = Client::spawn(home.program(program)).initialized();
    assert_eq!(client.run("calculator:halve", json!({"number": 5})), Ok(json!({"half": 2.5})));
    assert_eq!(client.run("calculator:halve", json!({"number": "5"})).unwrap_err()["code"], "validation_input");
    assert_eq!(client.meta("search_tools", json!({"query": "divide"}))["tools"][0]["id"], "calculator:halve");
    assert_eq!(client.exec("js", "(await tools.call('calculator:halve', {number: 0.5})).half")["value"], 0.25);
    client.close_stdin();
    assert!(client.exit_status().success());
}

#[test]
fn as_an_rmcp_service_it_serves_tools_resources_prompts_progress_and_changes() {
    let Some(program) = example("rmcp_service") else { return };
    let upstream = untidy("up", json!({"library": true}));
    let home = Home::new().config(&json!({"mcpServers": {"up": upstream}, "expose": {"direct": ["up:*"]}}).to_string());
    let mut client = Client::spawn(home.program(&program)).initialized();
    assert_mentions(client.introduction["instructions"].as_str().unwrap(), "search_tools");

    let args: Value = serde_json::from_str(r#"{"amount": 20000000000000000001, "price": 2.5}"#).unwrap();
    assert_eq!(client.run("up:echo", args.clone()), Ok(args));
    assert_eq!(client.run("up:ehco", json!({})).unwrap_err()["code"], "tool_not_found");
    assert_eq!(client.request("tools/call", json!({"name": "nothing"}))["error"]["code"], -32602);
    let odd = json!({"result": {"content": [{"type": "hologram"}]}});
    let answer = client.request("tools/call", json!({"name": "up__result", "arguments": odd}));
    assert_eq!(answer["result"]["content"][0]["text"], r#"{"type":"hologram"}"#, "{answer}");
    let call = client.begin("up:steps", json!({"count": 2}));
    assert_eq!(client.outcome(call), Ok(json!("done")));

    assert_eq!(client.request("resources/list", json!({}))["result"]["resources"][1]["uri"], "memo://up");
    assert_eq!(client.request("resources/read", json!({"uri": "memo://up"}))["result"]["contents"][0]["text"], "up");
    let prompt = client.request("prompts/get", json!({"name": "up__greet", "arguments": {"who": "Ada"}}));
    assert_eq!(prompt["result"]["messages"][0]["content"]["text"], "up greets Ada");
    let completion =
        json!({"ref": {"type": "ref/prompt", "name": "up__greet"}, "argument": {"name": "who", "value": ""}});
    assert_eq!(
        client.request("completion/complete", completion)["result"]["completion"]["values"],
        json!(["up", "greet"])
    );

    home.offer("up", &["notify", "new"]);
    client.run("up:notify", json!({"method": "notifications/tools/list_changed"})).unwrap();
    client.receive(|message| message["method"] == "notifications/tools/list_changed");

    let mut modern = Client::spawn(home.program(&program));
    let answer = modern.request("tools/call", stateless(run_tool("text:count", json!({"text": "a b"}))));
    assert_eq!(answer["result"]["structuredContent"]["structured"]["words"], 2, "{answer}");

    home.write("config.yaml", "auth: {api_keys: [{name: a, key: secret}]}");
    assert_mentions(&Home::finish(&mut home.program(&program)).stderr, "would let anybody in");
}

#[test]
fn the_example_client_calls_the_example_in_axum() {
    let (home, Some((axum, client))) = (Home::new(), example("axum").zip(example("client"))) else { return };
    let site = crate::harness::Site::new(Client::spawn(home.program(axum)));
    assert_mentions(&site.fetch("GET /", &[], "").next_data().unwrap(), "text:count\n");
    let call = json!({"tool_id": "text:count", "args": {"text": "a b"}}).to_string();
    assert_eq!(
        Home::finish(home.program(client).args([&site.url, "run_tool", &call])).json()["structured"]["words"],
        2
    );
}

fn builder(home: &Home) -> Builder {
    Server::builder(Config::in_home(home.path("")).yaml("plugins: {text: {disabled: true}, time: {disabled: true}}"))
}

/// An index that finds every tool, docs, and an executor whose code is the ID of a tool to call.
#[derive(Clone, Default)]
struct Own(Arc<Mutex<Vec<ToolId>>>);

#[async_trait]
impl Index for Own {
    async fn update(&self, updates: Vec<IndexUpdate>, _: &CancellationToken) -> Result<()> {
        self.0.lock().extend(updates.into_iter().flat_map(|it| it.tools).map(|(id, _)| id));
        Ok(())
    }

    async fn search(&self, _: Query<'_>, _: &CancellationToken) -> Result<Vec<ToolId>> {
        Ok(self.0.lock().clone())
    }
}

#[async_trait]
impl Docs for Own {
    async fn docs(&self, id: &ToolId, _: &Tool, _: &CancellationToken) -> Result<ToolDocs> {
        let mut docs = ToolDocs::default();
        docs.notes = Some(format!("All about {id}."));
        Ok(docs)
    }
}

#[async_trait]
impl Executor for Own {
    fn languages(&self) -> Vec<Language> {
        vec![Language::new("id")]
    }

    async fn execute(&self, script: &Script, context: &CallContext) -> Result<Value> {
        let (tools, context) = context.toolbox().unwrap();
        Ok(tools.run(Call::new(&script.code, Default::default()), &context).await?.output.structured)
    }
}

struct Aliases(Arc<dyn Runner>);

#[async_trait]
impl Runner for Aliases {
    async fn run(&self, mut call: Call, context: &CallContext) -> Result<Outcome> {
        call.tool_id = call.tool_id.replace("knock", "local:ping");
        self.0.run(call, context).await
    }
}

#[tokio::test]
async fn each_part_can_be_the_embedders_own() {
    let (home, own) = (Home::new(), Own::default());
    let toolset: Toolset = serde_json::from_value(json!({"name": "all"})).unwrap();
    let skill =
        serde_json::from_value(json!({"name": "probe", "steps": [{"id": "a", "tool_id": "local:ping"}]})).unwrap();
    let server = builder(&home).index(own.clone()).docs(own.clone()).executor(own).runner(Aliases);
    let server =
        server.toolsets(vec![toolset]).skills(vec![Arc::new(Skill::declared(skill).unwrap())]).build().unwrap();

    let found: meta::SearchToolsOutput = server.call("search_tools", json!({"query": "anything"})).await.unwrap();
    assert_eq!(found.tools, server.tools().await);
    for (meta_tool, input, pointer, expected) in [
        ("describe_tool", json!({"tool_id": "local:ping", "detail_level": "full"}), "/notes", "All about local:ping."),
        ("execute_code", json!({"language": "id", "code": "knock"}), "/value/message", "pong"),
        ("list_toolsets", json!({}), "/toolsets/0/id", "toolset:all"),
        ("run_skill", json!({"skill_id": "skill:probe"}), "/results/0/value/message", "pong"),
    ] {
        let output: Value = server.call(meta_tool, input).await.unwrap();
        assert_eq!(output.pointer(pointer), Some(&json!(expected)), "{output}");
    }
    let mut input = meta::RunToolInput::default();
    input.tool_id = "local:pnig".into();
    assert_eq!(server.call::<meta::RunToolOutput>("run_tool", input).await.unwrap_err().code, ErrorCode::ToolNotFound);
    server.close().await;
}

struct Emptier;

#[async_trait]
impl Refresher for Emptier {
    async fn refresh(&self, catalog: &Catalog) -> Result<()> {
        catalog.sources().iter().for_each(|source| catalog.remove(&source.id));
        Ok(())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn meta_tools_are_replaced_and_switched_off_on_a_transport_that_runs_until_it_is_cancelled() {
    let (home, cancel) = (Home::new(), CancellationToken::new());
    assert_mentions(&builder(&home).without_meta_tool("run_chian").build().err().unwrap().to_string(), "run_chain");
    let list = async |_: meta::ListNamespacesInput, _| {
        let mut output = meta::ListNamespacesOutput::default();
        output.namespaces.push("mine".into());
        Ok(output)
    };
    let server =
        builder(&home).refresher(Emptier).without_meta_tool("run_chain").replace_meta_tool("list_namespaces", list);
    let server = server.build().unwrap();
    let mut options = server.http_options().unwrap();
    options.port = 0;
    let http = mcp::Http::bind(options).unwrap();
    let endpoint = mcp::remote(&http.info().url.unwrap(), []).unwrap();

    let visit = async {
        let (client, _stop) = (mcp::Client::new(mcp::ClientOptions::new("own", endpoint)), cancel.clone().drop_guard());
        let tools = client.list_tools().await.unwrap();
        assert!(tools.len() == 13 && tools.iter().all(|tool| tool.name() != "run_chain"));
        for (name, expected) in
            [("list_namespaces", json!({"namespaces": ["mine"]})), ("list_tools", json!({"tools": []}))]
        {
            assert_eq!(
                client.call_tool(name, &Default::default(), &CallContext::default()).await.unwrap().structured,
                expected
            );
        }
        client.disconnect().await;
    };
    tokio::join!(server.run(&http, cancel.clone()), visit).0.unwrap();
}

struct Till;

#[async_trait]
impl ToolProvider for Till {
    fn tools(&self) -> Result<Vec<Tool>> {
        Ok(vec![Tool::new(json!({"name": "pay"}))?])
    }

    async fn call(&self, _: &str, args: &JsonObject, _: &CallContext) -> Result<Output> {
        Ok(Output::new(args["sum"].clone()))
    }
}

/// A transport whose one client pays two sums, and an observer of it.
#[derive(Clone, Default)]
struct Shopper(Arc<Mutex<Vec<String>>>);

#[async_trait]
impl Transport for Shopper {
    fn name(&self) -> &'static str {
        "shopper"
    }

    fn info(&self) -> TransportInfo {
        TransportInfo::default()
    }

    async fn serve(&self, service: Arc<dyn Service>, cancel: CancellationToken) -> std::io::Result<()> {
        let context = CallContext::new(Caller::Key("ada".into()), cancel);
        for sum in [5, 500] {
            let input = serde_json::from_value(json!({"tool_id": "till:pay", "args": {"sum": sum}}))?;
            service.call_tool("run_tool", input, &context).await.map_err(std::io::Error::other)?;
        }
        Ok(())
    }

    async fn close(&self) {}
}

impl Observer for Shopper {
    fn record(&self, call: &CallRecord<'_>) -> Result<()> {
        self.0.lock().push(format!("{} {} {}", call.caller, call.args["sum"], call.outcome()));
        Ok(())
    }
}

#[tokio::test]
async fn a_transport_of_ones_own_meets_a_sources_function_which_comes_before_its_flag() {
    let (home, shopper) = (Home::new(), Shopper::default());
    let mut options = SourceOptions::new(Namespace::new("till").unwrap());
    options.require_confirmation = true;
    options.confirm_when = Some(Condition::new(|_, args| args["sum"].as_u64() > Some(100)));
    let source = Source { id: SourceId::new(BackendKind::Local, "till"), options, backend: Arc::new(Provided(Till)) };
    let server = builder(&home).source(source).observer(shopper.clone()).build().unwrap();
    server.run(&shopper, CancellationToken::new()).await.unwrap();
    assert_eq!(*shopper.0.lock(), ["key:ada 5 ok", "key:ada 500 confirmation_required"]);
}
