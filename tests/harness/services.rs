//! Real servers that a team runs beside toolcrib, each on loopback. `tests/run` installs them.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Client, eventually, have, have_recent_node, installed, node};

/// One of the programs that `tests/services.sh` provides, if it is there.
pub fn service(name: &str) -> Option<PathBuf> {
    Some(installed(".services/bin").join(name)).filter(|program| have(program))
}

/// For a server that cannot pick a port by itself.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn await_port(port: u16) {
    eventually(&format!("port {port} is open"), || TcpStream::connect(("127.0.0.1", port)).is_ok());
}

/// It keeps its data when it is killed.
pub struct Valkey {
    pub port: u16,
    program: PathBuf,
    folder: TempDir,
    process: Option<Client>,
}

impl Valkey {
    pub const PASSWORD: &str = "open-sesame";

    pub fn start() -> Option<Self> {
        let (program, folder) = (service("valkey-server")?, tempfile::tempdir().unwrap());
        let mut valkey = Self { port: free_port(), program, folder, process: None };
        valkey.restart();
        Some(valkey)
    }

    pub fn url(&self) -> String {
        format!("redis://:{}@127.0.0.1:{}", Self::PASSWORD, self.port)
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn restart(&mut self) {
        let mut command = Command::new(&self.program);
        command.args(["--bind", "127.0.0.1", "--port", &self.port.to_string(), "--requirepass", Self::PASSWORD]);
        command.args(["--appendonly", "yes", "--appendfsync", "always"]);
        command.args(["--logfile", "/dev/stderr", "--dir"]).arg(self.folder.path());
        self.process.insert(Client::spawn(command)).await_log("Ready to accept connections");
    }

    /// Sends one command, and gives the raw answer.
    pub fn command(&self, line: &str) -> String {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let session = format!("AUTH {}\r\n{line}\r\nQUIT\r\n", Self::PASSWORD);
        std::io::Write::write_all(&mut stream, session.as_bytes()).unwrap();
        std::io::read_to_string(stream).unwrap()
    }
}

/// oauth2-mock-server, whose tokens are for the audience `toolcrib`.
pub struct Issuer {
    pub url: String,
    process: Client,
}

impl Issuer {
    pub fn start() -> Option<Self> {
        (have(&installed("node_modules")) && have_recent_node()).then_some(())?;
        let mut command = Command::new(node());
        command.arg(installed("issuer.js"));
        let mut issuer = Self { url: String::new(), process: Client::spawn(command) };
        issuer.url = issuer.tell("start", json!({})).as_str()?.into();
        Some(issuer)
    }

    /// Calls one of the methods in `issuer.js`.
    pub fn tell(&mut self, method: &str, params: Value) -> Value {
        self.process.request(method, params)["result"].take()
    }

    pub fn token(&mut self, claims: Value) -> String {
        self.tell("token", claims).as_str().unwrap().into()
    }
}
