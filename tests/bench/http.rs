//! Many clients over HTTP.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::measure::{Target, median, report};
use crate::server::{self, resident_mib};

const CONNECTIONS: usize = 64;
const CALLS: usize = 200;
const ROUNDS: usize = 7;
const SESSIONS: usize = 10_000;

pub const ALONE: &str = "mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\n";

pub struct Site {
    pub process: Child,
    address: String,
}

impl Site {
    fn start(command: &mut Command) -> Self {
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(process.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, address: line.split('/').nth(2).unwrap().into() }
    }

    pub fn toolcrib(home: &tempfile::TempDir) -> Self {
        let args = ["serve", "-q", "-t", "streamable", "--port", "0"];
        Self::start(Command::new(env!("CARGO_BIN_EXE_toolcrib")).args(args).env("TOOLCRIB_HOME", home.path()))
    }

    /// Until then it may be compiling. The bare server has no such route, and is always ready.
    async fn await_ready(&self) {
        loop {
            let (mut connection, mut status) = (self.connect().await, [0; 12]);
            connection
                .stream
                .write_all(format!("GET /readyz HTTP/1.1\r\n{}\r\n", connection.headers).as_bytes())
                .await
                .unwrap();
            connection.stream.read_exact(&mut status).await.unwrap();
            if &status != b"HTTP/1.1 503" {
                return;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    pub async fn connect(&self) -> Connection {
        let stream = TcpStream::connect(&self.address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Connection { stream, headers: format!("host: {}\r\n", self.address), last_id: 0 }
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A client that adds as little as it can, since it shares the machine.
pub struct Connection {
    stream: TcpStream,
    headers: String,
    last_id: u64,
}

impl Connection {
    /// The whole response.
    async fn post(&mut self, more_headers: &str, body: &str) -> String {
        let usual = "content-type: application/json\r\naccept: application/json, text/event-stream";
        let request = format!(
            "POST /mcp HTTP/1.1\r\n{}{more_headers}{usual}\r\ncontent-length: {}\r\n\r\n{body}",
            self.headers,
            body.len()
        );
        self.stream.write_all(request.as_bytes()).await.unwrap();
        let (mut response, mut buffer) = (String::new(), [0; 4096]);
        loop {
            let count = self.stream.read(&mut buffer).await.unwrap();
            assert_ne!(count, 0, "the server has hung up");
            response.push_str(str::from_utf8(&buffer[..count]).unwrap());
            let is_whole = |(head, body): (&str, &str)| match header(head, "content-length") {
                Some(length) => body.len() == length.parse::<usize>().unwrap(),
                None => body.ends_with("0\r\n\r\n"),
            };
            if response.split_once("\r\n\r\n").is_some_and(is_whole) {
                return response;
            }
        }
    }

    async fn request(&mut self, headers: &str, method: &str, params: &str) -> String {
        self.last_id += 1;
        self.post(
            headers,
            &format!(r#"{{"jsonrpc":"2.0","id":{},"method":"{method}","params":{params}}}"#, self.last_id),
        )
        .await
    }

    pub async fn succeed(&mut self, headers: &str, params: &str) {
        let response = self.request(headers, "tools/call", params).await;
        assert!(response.contains(r#""isError":false"#), "{response}");
    }

    /// Gives the headers of the session's requests.
    async fn initialize(&mut self) -> String {
        let hello = r#"{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}},"clientInfo":{"name":"bench","version":"1"}}"#;
        let response = self.request("", "initialize", hello).await;
        let headers = format!(
            "mcp-session-id: {}\r\nmcp-protocol-version: 2025-11-25\r\n",
            header(&response, "mcp-session-id").unwrap()
        );
        self.post(&headers, r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#).await;
        headers
    }
}

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

pub fn stateless(mut params: Value) -> Value {
    params["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    params
}

/// How long all the connections take over all their calls. Each sends its own of `headers`. Any error ends the benchmark.
async fn load(site: &Site, params: Value, headers: &[String], has_sessions: bool) -> Duration {
    let alone = format!("{ALONE}mcp-name: {}\r\n", params["name"].as_str().unwrap());
    let mut clients = Vec::new();
    for n in 0..CONNECTIONS {
        let mut connection = site.connect().await;
        connection.headers.extend(headers.get(n).cloned());
        clients.push((if has_sessions { connection.initialize().await } else { alone.clone() }, connection));
    }
    let (params, start) = (&if has_sessions { params } else { stateless(params) }.to_string(), Instant::now());
    join_all(clients.iter_mut().map(|(headers, connection)| async {
        for _ in 0..CALLS {
            connection.succeed(headers, params).await;
        }
    }))
    .await;
    start.elapsed()
}

/// The median rate at which each site answers its call. They take turns.
pub async fn calls_a_second(sites: [(&Site, Value); 2], headers: &[String], has_sessions: bool) -> [f64; 2] {
    let mut times = [Vec::new(), Vec::new()];
    for (site, _) in &sites {
        site.await_ready().await;
    }
    for _ in 0..ROUNDS {
        for ((site, params), times) in sites.iter().zip(&mut times) {
            times.push(load(site, params.clone(), headers, has_sessions).await);
        }
    }
    times.map(|mut times| (CONNECTIONS * CALLS) as f64 / median(&mut times).as_secs_f64())
}

#[tokio::main(flavor = "current_thread")]
pub async fn run() {
    let home = server::home(&[("plugins/echo.wasm", &crate::guests::guest("echo"))]);
    let (bare, toolcrib) = (
        Site::start(Command::new(std::env::current_exe().unwrap()).arg(crate::bare::HTTP_COMMAND)),
        Site::toolcrib(&home),
    );
    let direct = json!({"name": "echo", "arguments": {"text": "hello"}});
    let through = json!({"name": "run_tool", "arguments": {"tool_id": "echo:echo", "args": {"text": "hello"}}});
    for (revision, has_sessions) in [("2025-11-25", true), ("2026-07-28", false)] {
        let [base, ours] =
            calls_a_second([(&bare, direct.clone()), (&toolcrib, through.clone())], &[], has_sessions).await;
        let detail = format!("{ours:.0} against {base:.0} a second, on {CONNECTIONS} connections");
        report(
            &format!("plugin calls over HTTP / bare rmcp echo, {revision}"),
            ours / base,
            Target::AtLeast(0.6),
            &detail,
        );
    }
}

#[tokio::main(flavor = "current_thread")]
pub async fn sessions() {
    let home = server::home(&[]);
    let site = Site::toolcrib(&home);
    let mut connection = site.connect().await;
    let (first, mut sessions) = (connection.initialize().await, Vec::new());
    connection.request(&first, "tools/call", r#"{"name":"list_tools"}"#).await;
    let before = resident_mib(&site.process);
    let each = || (resident_mib(&site.process) - before) * 1024.0 / SESSIONS as f64;
    for _ in 0..SESSIONS {
        sessions.push(connection.initialize().await);
    }
    report("KiB for an idle session, at 10,000", each(), Target::AtMost(50.0), "");

    let mut streams = Vec::new();
    for session in sessions {
        let Ok(mut stream) = TcpStream::connect(&site.address).await else {
            return println!("(sessions with a stream each need `ulimit -n` above {SESSIONS})");
        };
        stream.write_all(format!("GET /mcp HTTP/1.1\r\n{}{session}\r\n", connection.headers).as_bytes()).await.unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).await.unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
        streams.push(stream);
    }
    report("KiB for one that keeps a stream open", each(), Target::AtMost(50.0), "");
}
