//! The log on stderr. A thread of its own writes it, so that a stderr which is full holds up nothing else.

use std::io::{self, Write as _};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, SystemTime};
use std::{fmt, thread};

use serde_json::json;
use toolcrib_core::text::{escape_hidden_characters, terminal_safe};
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::progress::with_progress_hidden;

/// How many lines may wait for stderr. More are dropped: a client that never reads our stderr must
/// not be able to stall the server.
const MAX_QUEUED_LINES: usize = 4096;
/// How long the lines that still wait may hold up the exit.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// How many lines have been dropped since the log last said so.
static DROPPED_LINES: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl LogFormat {
    fn render(self, level: Level, message: &str) -> String {
        let level = if level == Level::WARN { "warning".into() } else { level.as_str().to_lowercase() };
        match self {
            Self::Text => format!("{level}: {message}"),
            Self::Json => {
                let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
                escape_hidden_characters(json!({"time": time, "level": level, "message": message}).to_string())
            }
        }
    }
}

/// What the writing thread is sent.
enum Message {
    Line(String),
    Stop,
}

/// The process's log, once it is installed.
pub struct Log {
    queue: LineQueue,
    /// Nothing is sent on this channel. It closes when the writing thread ends.
    writer_ended: Receiver<()>,
}

impl Log {
    /// Starts the writing thread, and sends `tracing`'s events to it.
    pub fn install(level: Level, format: LogFormat) -> Self {
        let (sender, messages) = mpsc::sync_channel(MAX_QUEUED_LINES);
        let (writer_running, writer_ended) = mpsc::channel();
        thread::spawn(move || {
            write_until_stopped(&messages, format);
            drop(writer_running);
        });
        let queue = LineQueue { sender, format };
        let subscriber = tracing_subscriber::registry().with(queue.clone()).with(target_filter(level));
        // This fails only if there is a subscriber already.
        let _ = tracing::subscriber::set_global_default(subscriber);
        Self { queue, writer_ended }
    }

    /// Logs the error that a command ends with. Unlike an event's, this `message` may have several lines.
    pub fn error(&self, message: &str) {
        let lines: Vec<_> = message.lines().map(terminal_safe).collect();
        self.queue.push(Level::ERROR, &lines.join("\n"));
    }

    /// Waits a moment for the lines that have not been written yet.
    pub fn finish(self) {
        let _ = self.queue.sender.try_send(Message::Stop);
        let _ = self.writer_ended.recv_timeout(FLUSH_TIMEOUT);
    }
}

/// Which events are shown. Libraries' are left out, since what they log may hold arguments and headers.
fn target_filter(level: Level) -> Targets {
    // Plugins' own lines, their grants and status lines are shown from `info` on, unless only errors are wanted.
    let info_by_default = if level == Level::WARN { Level::INFO } else { level };
    Targets::new()
        .with_target("toolcrib", level)
        .with_target("plugin", info_by_default)
        .with_target("grants", info_by_default)
        .with_target("status", info_by_default)
        // Addresses are always shown: whoever starts a server on port 0 has no other way to learn its port.
        .with_target("address", Level::INFO)
}

fn write_until_stopped(messages: &Receiver<Message>, format: LogFormat) {
    while let Ok(Message::Line(line)) = messages.recv() {
        let _ = with_progress_hidden(|| write_line(&line, format));
    }
}

fn write_line(line: &str, format: LogFormat) -> io::Result<()> {
    let dropped = DROPPED_LINES.swap(0, Ordering::Relaxed);
    if dropped == 0 {
        return writeln!(io::stderr(), "{line}");
    }
    let notice = format.render(Level::WARN, &format!("{dropped} lines of the log were dropped"));
    writeln!(io::stderr(), "{line}\n{notice}")
}

/// Formats messages, and hands them to the writing thread without ever waiting.
#[derive(Clone)]
struct LineQueue {
    sender: SyncSender<Message>,
    format: LogFormat,
}

impl LineQueue {
    fn push(&self, level: Level, message: &str) {
        let line = self.format.render(level, message);
        if self.sender.try_send(Message::Line(line)).is_err() {
            DROPPED_LINES.fetch_add(1, Ordering::Relaxed);
        }
    }
}

impl<S: Subscriber> Layer<S> for LineQueue {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut values = Vec::new();
        event.record(&mut |_: &Field, value: &dyn fmt::Debug| values.push(format!("{value:?}")));
        self.push(*event.metadata().level(), &terminal_safe(&values.join(" ")));
    }
}
