//! A server on pipes, with a client that adds as little as it can.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;

/// A `TOOLCRIB_HOME` with these files in it.
pub fn home(files: &[(&str, &[u8])]) -> TempDir {
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join("plugins")).unwrap();
    files.iter().for_each(|(path, contents)| fs::write(home.path().join(path), contents).unwrap());
    home
}

/// Long enough for a server's spare threads to end.
pub fn settle() {
    std::thread::sleep(Duration::from_secs(11));
}

pub fn resident_mib(process: &Child) -> f64 {
    memory_mib(process.id(), "VmRSS:")
}

fn memory_mib(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB")).unwrap();
    kib.trim().parse::<f64>().unwrap() / 1024.0
}

/// The params of a `tools/call`.
pub fn run_tool(id: &str, args: Value) -> String {
    json!({"name": "run_tool", "arguments": {"tool_id": id, "args": args}}).to_string()
}

/// The same, to a server that has the tool `echo` as its own.
pub fn echo(args: &Value) -> String {
    json!({"name": "echo", "arguments": args}).to_string()
}

pub struct Server {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    line: Vec<u8>,
    last_id: u64,
}

impl Server {
    pub fn bare() -> Self {
        Self::start(Command::new(env::current_exe().unwrap()).arg(crate::bare::COMMAND))
    }

    pub fn toolcrib(home: &TempDir) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_toolcrib"));
        command.envs(env::var_os("TOOLCRIB_TEST_DOCKER").map(|engine| ("DOCKER_HOST", engine)));
        Self::start(command.args(["serve", "-q"]).env("TOOLCRIB_HOME", home.path()))
    }

    /// Anything that speaks JSON-RPC.
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (input, output) =
            (child.stdin.take().unwrap(), BufReader::with_capacity(1 << 16, child.stdout.take().unwrap()));
        Self { child, input, output, line: Vec::new(), last_id: 0 }
    }

    /// An MCP server, after the handshake.
    pub fn start(command: &mut Command) -> Self {
        let mut server = Self::spawn(command);
        server.send(
            "initialize",
            r#"{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}"#,
        );
        server.receive();
        writeln!(server.input, r#"{{"jsonrpc":"2.0","method":"notifications/initialized"}}"#).unwrap();
        server
    }

    pub fn send(&mut self, method: &str, params: &str) {
        self.last_id += 1;
        let line =
            format!("{{\"jsonrpc\":\"2.0\",\"id\":{},\"method\":\"{method}\",\"params\":{params}}}\n", self.last_id);
        self.input.write_all(line.as_bytes()).unwrap();
    }

    /// Reads the next line that is no notification.
    fn receive(&mut self) {
        self.line.clear();
        assert_ne!(self.output.read_until(b'\n', &mut self.line).unwrap(), 0, "the server has ended");
        if self.line.starts_with(br#"{"jsonrpc":"2.0","method""#) {
            self.receive();
        }
    }

    /// Gives the result.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(method, &params.to_string());
        self.receive();
        serde_json::from_slice::<Value>(&self.line).unwrap()["result"].take()
    }

    pub fn meta(&mut self, name: &str, input: Value) -> Value {
        self.request("tools/call", json!({"name": name, "arguments": input}))["structuredContent"].take()
    }

    /// Whether the call succeeded. Only the ends of the answer are looked at, since parsing it would take longer than the call.
    pub fn call(&mut self, params: &str) -> bool {
        self.send("tools/call", params);
        self.receive();
        let has = |part: &[u8], text: &[u8]| part.windows(text.len()).any(|it| it == text);
        let (head, tail) = (&self.line[..self.line.len().min(48)], &self.line[self.line.len().saturating_sub(24)..]);
        has(head, br#""result""#) && !has(tail, br#""isError":true"#)
    }

    pub fn succeed(&mut self, params: &str) {
        assert!(self.call(params), "{}", String::from_utf8_lossy(&self.line));
    }

    pub fn resident_mib(&self) -> f64 {
        resident_mib(&self.child)
    }

    /// The part of that which is its own, and not a file that the kernel has mapped from its cache.
    pub fn private_mib(&self) -> f64 {
        memory_mib(self.child.id(), "RssAnon:")
    }

    /// The same for the processes that it has started itself, such as keepers.
    pub fn private_mib_of_children(&self) -> f64 {
        let children = Command::new("pgrep").args(["-P", &self.child.id().to_string()]).output().unwrap().stdout;
        String::from_utf8(children).unwrap().lines().map(|pid| memory_mib(pid.parse().unwrap(), "RssAnon:")).sum()
    }

    /// What its living threads have used.
    pub fn cpu_time(&self) -> Duration {
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap();
        let stats = threads.map(|thread| fs::read_to_string(thread.unwrap().path().join("schedstat")).unwrap());
        stats.map(|stat| Duration::from_nanos(stat.split(' ').next().unwrap().parse().unwrap())).sum()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
