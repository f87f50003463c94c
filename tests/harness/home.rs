use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Client, guest, installed};

const BINARY: &str = env!("CARGO_BIN_EXE_toolcrib");

/// A `TOOLCRIB_HOME` of a test's own.
pub struct Home {
    folder: TempDir,
    environment: Vec<(String, String)>,
}

/// How a command ended.
#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}: {self:?}"))
    }
}

impl Home {
    /// Its cache is shared with the other tests, so that each component is compiled once.
    pub fn new() -> Self {
        static CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
            let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
            let _ = fs::remove_dir_all(&cache);
            fs::create_dir_all(&cache).unwrap();
            let first = Home::sharing(&cache).with("probe").with("plain").with("mirror").with("reach");
            // Without its `spec`, `openapi` does not load. But it is compiled.
            first.write("config.yaml", "plugins: {files: {}, fetch: {}, openapi: {}}");
            assert_eq!(first.run(&["tools"]).status, 0);
            cache
        });
        Self::sharing(&CACHE)
    }

    /// The same, with the script engines compiled too.
    pub fn with_engines() -> Self {
        static COMPILED: LazyLock<Run> = LazyLock::new(|| Home::new().run(&["doctor"]));
        assert_eq!(COMPILED.status, 0, "{:?}", *COMPILED);
        Self::new()
    }

    /// It has an empty cache, and no built-in plugins to fill it.
    pub fn cold() -> Self {
        Self::empty().config("plugins: {text: {disabled: true}, time: {disabled: true}}")
    }

    fn empty() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), environment: Vec::new() }
    }

    fn sharing(cache: &Path) -> Self {
        let home = Self::empty();
        std::os::unix::fs::symlink(cache, home.path("cache")).unwrap();
        home
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), contents).unwrap();
    }

    pub fn file(self, relative: &str, contents: impl AsRef<[u8]>) -> Self {
        self.write(relative, contents);
        self
    }

    /// Puts a test guest in the plugin folder, under its own name.
    pub fn with(self, name: &str) -> Self {
        self.file(&format!("plugins/{name}.wasm"), guest(name))
    }

    /// Adds a plugin that offers these definitions. Each tool gives its arguments back.
    pub fn mirror(self, name: &str, tools: Value) -> Self {
        let settings = json!({"component": "../mirror.wasm", "exclude": ["raw"], "config": {"tools": tools}});
        // JSON is YAML, but for the control characters that it leaves unescaped.
        let yaml = settings.to_string().replace('\u{9b}', r"\u009b");
        self.file("mirror.wasm", guest("mirror")).file(&format!("plugins/{name}.yaml"), yaml)
    }

    pub fn config(self, yaml: &str) -> Self {
        self.file("config.yaml", yaml)
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Any program, set up to use this home, with the binary first on its `PATH`.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let (own, node) = (Path::new(BINARY).parent().unwrap(), installed(".node/bin"));
        let path = format!("{}:{}:{}", own.display(), node.display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(program);
        // No test reaches an engine that it has not asked for.
        command.env("DOCKER_HOST", format!("unix://{}", self.path("no-docker.sock").display()));
        command.env("TOOLCRIB_HOME", self.folder.path()).env("PATH", path).envs(self.environment.clone());
        command.current_dir(self.folder.path()).stdin(Stdio::null());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        Self::finish(&mut self.command(args))
    }

    pub fn shell(&self, script: &str) -> Run {
        Self::finish(self.program("sh").args(["-c", script]))
    }

    pub fn finish(command: &mut Command) -> Run {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// A server that has shaken hands, and that keeps this home for as long as it lives.
    pub fn into_server(self) -> Client {
        self.serve().keeping(self)
    }

    /// A server whose client cannot be asked anything.
    pub fn serve_mute(&self, flags: &[&str]) -> Client {
        let hello = super::with(super::hello("2025-11-25"), json!({"capabilities": {}}));
        Client::spawn(self.command(&[&["serve"], flags].concat())).introduced(hello)
    }

    /// A server that has shaken hands.
    pub fn serve(&self) -> Client {
        Client::spawn(self.command(&["serve"])).initialized()
    }
}
