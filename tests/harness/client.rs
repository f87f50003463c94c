use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use super::{Home, PATIENCE, eventually, hello, ids, run_tool, with};

/// Speaks JSON-RPC to a server on stdio. Every test that uses it also checks that stdout holds
/// nothing but protocol messages, and that each result fits its meta-tool's output schema.
pub struct Client {
    child: Child,
    stdin: Option<ChildStdin>,
    stdout: Receiver<String>,
    stderr: Arc<Mutex<String>>,
    /// What has been read and not yet asked for.
    pub backlog: Vec<Value>,
    pub introduction: Value,
    output_schemas: HashMap<String, jsonschema::Validator>,
    last_id: u64,
    home: Option<Home>,
}

impl Client {
    pub fn spawn(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (lines, stdout) = mpsc::channel();
        let output = BufReader::new(child.stdout.take().unwrap());
        thread::spawn(move || output.lines().try_for_each(|line| lines.send(line.unwrap())));
        let stderr = Arc::<Mutex<String>>::default();
        let (log, errors) = (stderr.clone(), BufReader::new(child.stderr.take().unwrap()));
        thread::spawn(move || errors.lines().for_each(|line| log.lock().unwrap().extend([&line.unwrap(), "\n"])));
        let (stdin, backlog, output_schemas) = (child.stdin.take(), Vec::new(), HashMap::new());
        Self {
            child,
            stdin,
            stdout,
            stderr,
            backlog,
            introduction: Value::Null,
            output_schemas,
            last_id: 0,
            home: None,
        }
    }

    pub(super) fn keeping(mut self, home: Home) -> Self {
        self.home = Some(home);
        self
    }

    pub fn initialized(self) -> Self {
        self.introduced(hello("2025-11-25"))
    }

    pub fn introduced(mut self, hello: Value) -> Self {
        self.introduction = self.request("initialize", hello)["result"].take();
        self.notify("notifications/initialized", json!({}));
        let list = self.request("tools/list", json!({}));
        for tool in list["result"]["tools"].as_array().unwrap().iter().filter(|tool| tool["outputSchema"].is_object()) {
            let validator = jsonschema::validator_for(&tool["outputSchema"]).unwrap();
            self.output_schemas.insert(tool["name"].as_str().unwrap().into(), validator);
        }
        self
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.stdin.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write(format!("{}\n", json!({"jsonrpc": "2.0", "method": method, "params": params})));
    }

    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(format!("{}\n", json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})));
        self.last_id
    }

    /// The first message that is `wanted`.
    #[track_caller]
    pub fn receive(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.backlog.iter().position(&wanted) {
                return self.backlog.remove(at);
            }
            let Ok(line) = self.stdout.recv_timeout(PATIENCE) else {
                panic!("no answer; the log has:\n{}", self.log())
            };
            let message: Value = serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON on stdout: {line}"));
            assert_eq!(message["jsonrpc"], "2.0");
            self.backlog.push(message);
        }
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.receive(|message| message["id"] == id && message["method"].is_null())
    }

    /// Waits to be asked by `method`, answers with `result`, and gives the question.
    #[track_caller]
    pub fn answer(&mut self, method: &str, result: Value) -> Value {
        let mut question = self.receive(|message| message["method"] == method);
        self.write(format!("{}\n", json!({"jsonrpc": "2.0", "id": question["id"], "result": result})));
        question["params"].take()
    }

    /// A meta-tool's `structuredContent`.
    #[track_caller]
    pub fn meta(&mut self, name: &str, input: Value) -> Value {
        let id = self.send("tools/call", json!({"name": name, "arguments": input}));
        self.result(name, id)
    }

    #[track_caller]
    pub fn result(&mut self, meta_tool: &str, id: u64) -> Value {
        let mut response = self.receive(|message| message["id"] == id && message["method"].is_null());
        assert!(response["result"].is_object(), "{response}");
        let (structured, result) = (response["result"]["structuredContent"].take(), &response["result"]);
        assert_eq!(result["content"][0]["text"], structured.to_string());
        assert_eq!(result["isError"], structured.get("error").is_some());
        self.output_schemas[meta_tool].validate(&structured).unwrap();
        structured
    }

    /// A tool's `structured`, or else the error.
    #[track_caller]
    pub fn run(&mut self, tool_id: &str, args: Value) -> Result<Value, Value> {
        let id = self.start(tool_id, args);
        self.outcome(id)
    }

    /// The whole result of `execute_code`.
    #[track_caller]
    pub fn exec(&mut self, language: &str, code: &str) -> Value {
        self.meta("execute_code", json!({"language": language, "code": code}))
    }

    /// Checks the value of each script.
    #[track_caller]
    pub fn check_values(&mut self, language: &str, cases: &[(&str, Value)]) {
        for (code, expected) in cases {
            let result = self.exec(language, code);
            assert_eq!(result.get("value"), Some(expected), "{code}\n{result}");
        }
    }

    /// Sends a call, and does not wait.
    pub fn start(&mut self, tool_id: &str, args: Value) -> u64 {
        self.send("tools/call", run_tool(tool_id, args))
    }

    #[track_caller]
    pub fn outcome(&mut self, id: u64) -> Result<Value, Value> {
        let mut result = self.result("run_tool", id);
        if result["error"].is_null() { Ok(result["structured"].take()) } else { Err(result["error"].take()) }
    }

    /// Begins a call, and returns once the tool has reported progress and so is known to be running.
    #[track_caller]
    pub fn begin(&mut self, tool_id: &str, args: Value) -> u64 {
        let token = self.last_id + 1;
        let call = with(run_tool(tool_id, args), json!({"_meta": {"progressToken": token}}));
        let id = self.send("tools/call", call);
        self.receive(|message| message["params"]["progressToken"] == token);
        id
    }

    /// The IDs on every page of a listing.
    pub fn all_pages(&mut self, meta_tool: &str, mut input: Value) -> Vec<String> {
        let mut all = Vec::new();
        loop {
            let mut page = self.meta(meta_tool, input.clone());
            all.extend(ids(&page));
            input["cursor"] = page["nextCursor"].take();
            if input["cursor"].is_null() {
                return all;
            }
        }
    }

    pub fn log(&self) -> String {
        self.stderr.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn await_log(&self, text: &str) {
        eventually(&format!("the log has {text:?}; it had:\n{}", self.log()), || self.log().contains(text));
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    pub fn exit_status(&mut self) -> ExitStatus {
        eventually("the server exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
