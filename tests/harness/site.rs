//! A server on HTTP, and a client that can misbehave.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{Client, Home, PATIENCE, stateless};

pub struct Site {
    /// For its log, its process ID and its exit.
    pub process: Client,
    pub url: String,
    pub port: u16,
}

impl Home {
    /// Serves on a free port. Unless `flags` choose another, the transport is streamable HTTP.
    pub fn listen(&self, flags: &[&str]) -> Site {
        let transport = if flags.contains(&"-t") { &[][..] } else { &["-t", "streamable"] };
        Site::new(Client::spawn(self.command(&[&["serve", "--port", "0"], transport, flags].concat())))
    }
}

pub type Headers<'a> = &'a [(&'a str, &'a str)];

impl Site {
    /// Waits until `process` has said where it listens.
    pub fn new(process: Client) -> Self {
        process.await_log("listening on ");
        let url = process.log().split("listening on ").nth(1).unwrap().lines().next().unwrap().to_owned();
        let port = url.rsplit(':').next().unwrap().split('/').next().unwrap().parse().unwrap();
        Self { process, url, port }
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// `headers` take the place of the usual ones. An empty value leaves one out.
    pub fn head(&self, line: &str, headers: Headers<'_>, length: usize) -> String {
        let (host, length) = (format!("127.0.0.1:{}", self.port), length.to_string());
        let usual = [
            ("host", &*host),
            ("content-type", "application/json"),
            ("accept", "application/json, text/event-stream"),
            ("content-length", &length),
        ];
        let all: HashMap<_, _> = usual.iter().chain(headers).copied().collect();
        let lines: String = all
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        format!("{line} HTTP/1.1\r\n{lines}\r\n")
    }

    pub fn send(&self, line: &str, headers: Headers<'_>, body: &str) -> TcpStream {
        let mut stream = self.connect();
        stream.write_all((self.head(line, headers, body.len()) + body).as_bytes()).unwrap();
        stream
    }

    pub fn fetch(&self, line: &str, headers: Headers<'_>, body: &str) -> Answer {
        Answer::read(self.send(line, headers, body))
    }

    pub fn post(&self, headers: Headers<'_>, message: &Value) -> Answer {
        self.fetch("POST /mcp", headers, &message.to_string())
    }

    /// A request of 2026-07-28, from a client that can fill in forms.
    pub fn alone(&self, method: &str, params: Value) -> Answer {
        let name = params["name"].as_str().or(params["uri"].as_str()).unwrap_or_default();
        let headers = [("mcp-protocol-version", "2026-07-28"), ("mcp-method", method), ("mcp-name", name)];
        self.post(&headers, &request(method, stateless(params.clone())))
    }

    /// A call to a meta-tool by the bearer of `credential`, unless that is empty, who cannot be asked anything.
    pub fn attempt(&self, credential: &str, meta_tool: &str, input: Value) -> Answer {
        Answer::read(self.begin_attempt(credential, meta_tool, input))
    }

    /// Sends such a call, and does not wait.
    pub fn begin_attempt(&self, credential: &str, meta_tool: &str, input: Value) -> TcpStream {
        let bearer = if credential.is_empty() { String::new() } else { format!("Bearer {credential}") };
        let headers = [
            ("authorization", &*bearer),
            ("mcp-protocol-version", "2026-07-28"),
            ("mcp-method", "tools/call"),
            ("mcp-name", meta_tool),
        ];
        let mut params = stateless(json!({"name": meta_tool, "arguments": input}));
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        self.send("POST /mcp", &headers, &request("tools/call", params).to_string())
    }

    /// The `structuredContent` of such a call.
    #[track_caller]
    pub fn meta(&self, credential: &str, meta_tool: &str, input: Value) -> Value {
        let mut message = self.attempt(credential, meta_tool, input).message();
        assert!(message["result"].is_object(), "{message}");
        message["result"]["structuredContent"].take()
    }

    #[track_caller]
    pub fn run(&self, credential: &str, tool_id: &str, args: Value) -> Value {
        self.meta(credential, "run_tool", json!({"tool_id": tool_id, "args": args}))
    }

    pub fn get(&self, credential: &str, path: &str) -> Answer {
        self.fetch(&format!("GET {path}"), &[("authorization", &format!("Bearer {credential}"))], "")
    }

    /// Gives the session's ID.
    pub fn initialize(&self) -> String {
        let id = self.post(&[], &request("initialize", super::hello("2025-11-25"))).headers["mcp-session-id"].clone();
        assert_eq!(
            self.post(&[("mcp-session-id", &id)], &json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))
                .status,
            202
        );
        id
    }

    pub fn within(&self, session: &str, method: &str, params: Value) -> Answer {
        self.post(&[("mcp-session-id", session)], &request(method, params))
    }
}

pub fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

/// A response whose body is read as it is asked for.
pub struct Answer {
    pub status: u16,
    pub headers: HashMap<String, String>,
    stream: BufReader<TcpStream>,
    unread: String,
    is_complete: bool,
}

impl Answer {
    pub fn read(stream: TcpStream) -> Self {
        let mut stream = BufReader::new(stream);
        let head: Vec<_> = (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let status = head.first().expect("a response").split(' ').nth(1).unwrap().parse().unwrap();
        let headers = head[1..]
            .iter()
            .map(|line| line.split_once(": ").unwrap())
            .map(|(name, value)| (name.to_lowercase(), value.into()));
        Self { status, headers: headers.collect(), stream, unread: String::new(), is_complete: false }
    }

    /// False at the end of the body.
    fn read_more(&mut self) -> bool {
        if self.is_complete {
            return false;
        }
        let (is_chunked, mut line) = (self.headers.contains_key("transfer-encoding"), String::new());
        let length = if is_chunked {
            while line.trim().is_empty() && self.stream.read_line(&mut line).unwrap() > 0 {}
            usize::from_str_radix(line.trim(), 16).unwrap_or(0)
        } else {
            self.headers.get("content-length").map_or(0, |length| length.parse().unwrap())
        };
        (&mut self.stream).take(length as u64).read_to_string(&mut self.unread).unwrap();
        self.is_complete = !is_chunked || length == 0;
        length > 0
    }

    /// The `data` of the next event, or all of a body that is no stream.
    pub fn next_data(&mut self) -> Option<String> {
        if self.headers.get("content-type").is_none_or(|kind| kind != "text/event-stream") {
            return self.read_more().then(|| std::mem::take(&mut self.unread));
        }
        loop {
            let Some(end) = self.unread.find("\n\n") else {
                self.read_more().then_some(())?;
                continue;
            };
            let event: String = self.unread.drain(..end + 2).collect();
            if let Some(data) = event.lines().find_map(|line| line.strip_prefix("data: ")) {
                return Some(data.into());
            }
        }
    }

    #[track_caller]
    pub fn message(&mut self) -> Value {
        serde_json::from_str(&self.next_data().expect("another message")).unwrap()
    }

    /// The status, and the code of the error that the body holds.
    pub fn refusal(mut self) -> (u16, i64) {
        (self.status, self.message()["error"]["code"].as_i64().unwrap())
    }
}
