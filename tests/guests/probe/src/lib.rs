//! A plugin on the SDK with a tool for each thing that a guest can do, well or badly.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use toolcrib_sdk::{Content, Error, Result, Value, attach, log, plugin, progress, tool};

plugin! {
    tools: [
        echo, config, count_calls, picture, fail, panic, exit, spin, sleep, allocate, recurse, produce, print, narrate,
        read_file, environment, connect,
    ],
    requests: {"env": ["TZ"]},
}

/// Gives its argument back.
///
/// # Notes
///
/// Any JSON will do.
#[tool(read_only, tags("mirror"))]
#[example(title = "A number", args = {"value": 1}, result = 1)]
#[example(title = "A list", args = {"value": [1]}, result = [1])]
fn echo(value: Value) -> Value {
    value
}

/// Gives the plugin's config.
#[tool]
fn config() -> Result<Value> {
    toolcrib_sdk::config()
}

/// Counts the calls that this instance has seen.
#[tool]
fn count_calls() -> u32 {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    CALLS.fetch_add(1, Ordering::Relaxed) + 1
}

/// Attaches an image.
#[tool]
fn picture() -> String {
    attach(Content::image(b"pixels", "image/png"));
    "attached".into()
}

/// Fails with the given code.
#[tool]
fn fail(code: &str) -> Result<()> {
    Err(Error::new("it was asked to fail").with_code(code).with_detail("asked", true))
}

/// Panics.
#[tool]
fn panic() {
    panic!("the probe panicked");
}

/// Exits without returning.
#[tool]
fn exit() {
    std::process::exit(1);
}

/// Says that it has begun, and computes for ever.
#[tool]
fn spin() {
    progress::report(0.0, None, Some("spinning"));
    loop {
        black_box(());
    }
}

/// Says that it has begun, sleeps, and gives its edition, which tests patch in the built file.
#[tool(read_only)]
fn sleep(ms: u64) -> String {
    progress::report(0.0, None, Some("sleeping"));
    std::thread::sleep(Duration::from_millis(ms));
    black_box("edition-1").into()
}

/// Holds so many mebibytes at once.
#[tool]
fn allocate(mib: usize) -> usize {
    black_box((0..mib).map(|_| vec![1_u8; 1 << 20]).collect::<Vec<_>>()).len()
}

/// Recurses without end, and without using the stack in linear memory.
#[tool]
fn recurse() -> u64 {
    #[inline(never)]
    fn descend(depth: u64) -> u64 {
        if depth == u64::MAX { 0 } else { descend(depth + 1).rotate_left(1) ^ depth }
    }
    descend(black_box(0))
}

/// Returns so many bytes of text.
#[tool]
fn produce(bytes: usize) -> String {
    "x".repeat(bytes)
}

/// Writes a line so many times to each of stdout, stderr and the log.
#[tool]
#[expect(clippy::print_stdout)]
fn print(line: &str, #[default(1)] times: u64) {
    for _ in 0..times {
        println!("out {line}");
        eprintln!("err {line}");
        log::warn(format_args!("log {line}"));
    }
}

/// Reports each word as progress, and as partial output.
#[tool]
fn narrate(words: &[String]) -> String {
    for (done, word) in (1..).zip(words) {
        progress::report(f64::from(done), Some(words.len() as f64), None);
        progress::partial(word);
    }
    words.concat()
}

/// Reads a file.
#[tool]
fn read_file(path: &str) -> Result<String> {
    Ok(std::fs::read_to_string(path)?)
}

/// Gives its environment.
#[tool]
fn environment() -> Value {
    std::env::vars().collect()
}

/// Opens a TCP connection.
#[tool]
fn connect(address: &str) -> Result<()> {
    Ok(std::net::TcpStream::connect(address).map(drop)?)
}
