//! Logs and the progress line, which share stderr.

use std::fmt;
use std::io::{self, Write as _};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, SystemTime};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use serde_json::json;
use toolcrib_core::text::{escape_hidden_characters, terminal_safe};
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// How many lines may wait for stderr. More are dropped: a client that never reads our stderr must
/// not be able to stall the server.
const BACKLOG: usize = 4096;
/// How long they may hold up the exit.
const FLUSH: Duration = Duration::from_secs(1);

/// Draws nothing unless stderr is a terminal.
static PROGRESS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static DROPPED: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl LogFormat {
    fn line(self, level: Level, message: &str) -> String {
        let level = if level == Level::WARN { "warning".into() } else { level.as_str().to_lowercase() };
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        match self {
            Self::Text => format!("{level}: {message}"),
            Self::Json => {
                escape_hidden_characters(json!({"time": time, "level": level, "message": message}).to_string())
            }
        }
    }
}

pub struct Log {
    format: LogFormat,
    /// `None` is the end.
    lines: SyncSender<Option<String>>,
    finished: Receiver<()>,
}

impl Log {
    /// Plugins' own lines, and their grants, are shown from `info` on, unless only errors are wanted.
    pub fn install(level: Level, format: LogFormat) -> Self {
        let (lines, waiting) = mpsc::sync_channel(BACKLOG);
        let (writing, finished) = mpsc::channel();
        thread::spawn(move || {
            let _writing = writing;
            for line in waiting.iter().map_while(|line| line) {
                let _ = PROGRESS.suspend(|| match DROPPED.swap(0, Ordering::Relaxed) {
                    0 => writeln!(io::stderr(), "{line}"),
                    dropped => {
                        let loss = format.line(Level::WARN, &format!("{dropped} lines of the log were dropped"));
                        writeln!(io::stderr(), "{line}\n{loss}")
                    }
                });
            }
        });
        let plugins = if level == Level::WARN { Level::INFO } else { level };
        // Libraries are left out: what they log may hold arguments and headers.
        let targets =
            Targets::new().with_target("toolcrib", level).with_target("plugin", plugins).with_target("grants", plugins);
        // Whoever starts a server on port 0 has no other way to learn it.
        let targets = targets.with_target("address", Level::INFO).with_target("status", plugins);
        let subscriber = tracing_subscriber::registry().with(Lines(lines.clone(), format)).with(targets);
        // This fails only if there is one already.
        let _ = tracing::subscriber::set_global_default(subscriber);
        Self { format, lines, finished }
    }

    /// Unlike a log line, `message` may have several lines.
    pub fn error(&self, message: &str) {
        let lines: Vec<_> = message.lines().map(terminal_safe).collect();
        send(&self.lines, self.format.line(Level::ERROR, &lines.join("\n")));
    }

    pub fn finish(self) {
        let _ = self.lines.try_send(None);
        let _ = self.finished.recv_timeout(FLUSH);
    }
}

fn send(lines: &SyncSender<Option<String>>, line: String) {
    if lines.try_send(Some(line)).is_err() {
        DROPPED.fetch_add(1, Ordering::Relaxed);
    }
}

struct Lines(SyncSender<Option<String>>, LogFormat);

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut parts = Vec::new();
        event.record(&mut |_: &Field, value: &dyn fmt::Debug| parts.push(format!("{value:?}")));
        send(&self.0, self.1.line(*event.metadata().level(), &terminal_safe(&parts.join(" "))));
    }
}

/// A line that shows what is being waited for, from its first message until it is dropped.
#[derive(Default)]
pub struct Spinner(Option<ProgressBar>);

impl Spinner {
    pub fn show(&mut self, message: &str) {
        let bar = self.0.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").expect("the template is valid");
            let bar = PROGRESS.add(ProgressBar::new_spinner().with_style(style));
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        });
        bar.set_message(terminal_safe(message).into_owned());
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}

/// A bar for a transfer, from its first bytes until it is dropped.
pub struct Transfer(ProgressBar);

impl Transfer {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {bytes_per_sec}")
            .expect("the template is valid");
        Self(PROGRESS.add(ProgressBar::no_length().with_style(style)))
    }

    pub fn show(&self, done: u64, total: Option<u64>) {
        self.0.set_length(total.unwrap_or(done));
        self.0.set_position(done);
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
