//! The conversation with a runner.
//!
//! It sends `ID METHOD SUBJECT`, a tab, and its input as JSON. It gets one line back: `ID ok JSON` or
//! `ID error JSON`. The methods `value` and `error` say how the script ended, and are not answered.
//! The script can send all of these itself, and gains nothing by it.

use std::pin::pin;

use bytes::Bytes;
use futures_util::stream::FuturesUnordered;
use futures_util::{Stream, StreamExt, TryFutureExt};
use serde_json::{Value, json};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use toolcrib_core::json::{fields, has_too_many_values};
use toolcrib_core::text::clip;
use toolcrib_core::{Call, CallContext, Channel, ErrorCode, JournalEntry, Result, ToolError, Transcript};

use crate::frames::Frames;
use crate::runtime::Launch;

/// How many requests may be unanswered, or their answers unread, before the script has to wait.
const MAX_OPEN: usize = 256;

/// How many bytes of requests may be unanswered, or have their answers unread, before the script has to wait.
const MAX_OPEN_BYTES: usize = 32 << 20;

/// How the runner said that the script ended, if it did.
pub(crate) struct Report(Option<Result<Value>>);

/// Serves a runner until its output ends. An error says that it has to be stopped.
pub(crate) async fn converse(
    Launch { script, mark, .. }: Launch,
    mut input: impl AsyncWrite + Unpin,
    output: impl Stream<Item = (Channel, Bytes)>,
    transcript: &Transcript,
    context: &CallContext,
) -> Result<Report> {
    let (replies, mut unsent) = mpsc::channel(1);
    let speak = async {
        let mut next = Some(script);
        while let Some(text) = next {
            // A runner that has stopped reading is about to end, or to run out of time.
            let _ = input.write_all(text.as_bytes()).await.and(input.flush().await);
            next = unsent.recv().await;
        }
        std::future::pending().await
    };
    tokio::select! {
        report = listen(Frames::new(&mark), output, &replies, transcript, context) => report,
        never = speak => never,
    }
}

async fn listen(
    mut frames: Frames,
    output: impl Stream<Item = (Channel, Bytes)>,
    replies: &mpsc::Sender<String>,
    transcript: &Transcript,
    context: &CallContext,
) -> Result<Report> {
    let (mut output, mut open, mut report) = (pin!(output), FuturesUnordered::new(), None);
    let mut open_bytes = 0;
    loop {
        let (channel, bytes) = tokio::select! {
            Some(served) = open.next() => {
                open_bytes -= served?;
                if let Some(stop_error) = context.journal_entry().and_then(JournalEntry::stop_error) {
                    // What is under way ends first.
                    while open.next().await.is_some() {}
                    return Err(stop_error);
                }
                continue;
            }
            next = output.next(), if open.len() < MAX_OPEN && open_bytes < MAX_OPEN_BYTES => match next {
                Some(next) => next,
                None => return transcript.write(Channel::Stderr, frames.finish()).map(|()| Report(report)),
            },
        };
        if channel == Channel::Stdout {
            transcript.write(channel, &bytes)?;
            continue;
        }
        let sorted = frames.sort(&bytes)?;
        transcript.write(channel, &sorted.printed)?;
        for request in sorted.messages.iter().map(|message| Request::read(message)) {
            match request.method.as_str() {
                // A shell has only text.
                "value" => report = Some(request.parse().or_else(|why| request.as_text().ok_or(why))),
                "error" => report = Some(request.parse().and_then(|error| Err(uncaught(&error)))),
                _ => {
                    let size = request.input.len();
                    open_bytes += size;
                    open.push(request.serve(replies, context).map_ok(move |()| size));
                }
            }
        }
    }
}

struct Request {
    id: String,
    method: String,
    subject: String,
    input: String,
}

impl Request {
    fn read(message: &str) -> Self {
        let (head, input) = message.split_once('\t').unwrap_or((message, ""));
        let mut words = head.splitn(3, ' ').map(String::from);
        let [id, method, subject] = std::array::from_fn(|_| words.next().unwrap_or_default());
        Self { id, method, subject, input: input.into() }
    }

    fn parse(&self) -> Result<Value> {
        if has_too_many_values(self.input.as_bytes()) {
            return Err(ToolError::limit("output", "the script's JSON holds too many values; keep less"));
        }
        let not_json =
            |why| ToolError::new(ErrorCode::ValidationInput, format!("this is not JSON that can be used: {why}"));
        serde_json::from_str(&self.input).map_err(not_json)
    }

    fn as_text(&self) -> Option<Value> {
        (self.subject == "text").then(|| self.input.as_str().into())
    }

    async fn serve(self, replies: &mpsc::Sender<String>, context: &CallContext) -> Result<()> {
        let reply = match self.answer(context).await {
            Ok(value) => format!("{} ok {value}\n", self.id),
            Err(error) => {
                let error = json!({"code": error.code, "message": error.message, "details": error.details});
                format!("{} error {error}\n", self.id)
            }
        };
        context.overdraft().map_or(Ok(()), Err)?;
        if context.journal_entry().and_then(JournalEntry::stop_error).is_some() {
            return Ok(());
        }
        replies.send(reply).await.map_err(ToolError::internal)
    }

    async fn answer(&self, context: &CallContext) -> Result<Value> {
        let (tools, context) = context.toolbox().ok_or_else(|| ToolError::internal("a script with no toolbox"))?;
        let (subject, invalid) = (self.subject.as_str(), |why| Err(ToolError::new(ErrorCode::ValidationInput, why)));
        Ok(match (self.method.as_str(), self.parse()?) {
            ("call", Value::Object(args)) => tools.run(Call::new(subject, args), &context).await?.output.structured,
            ("call", _) => return invalid("the arguments are not a JSON object"),
            ("chain", steps) => tools.chain(steps, &context).await?.into(),
            ("search", limit) => json!(tools.search(subject, limit.as_u64().unwrap_or(20) as usize, &context).await?),
            ("namespaces", _) => tools.namespaces(&context).await?.into(),
            ("describe", _) => tools.describe(subject, &context).await?.into(),
            ("examples", _) => json!({"examples": tools.describe(subject, &context).await?.get("examples")}),
            _ => return invalid("`tools` has call, chain, search, namespaces, describe and examples"),
        })
    }
}

fn uncaught(report: &Value) -> ToolError {
    let code = if report["code"] == "limit_exceeded" { ErrorCode::LimitExceeded } else { ErrorCode::ExecutionFailed };
    let mut error = ToolError::new(code, report["message"].as_str().unwrap_or_default());
    error.details = Some(fields(report["details"].clone()).into());
    error
}

impl Report {
    /// Whether the runner got as far as saying how the script ended.
    pub fn is_complete(&self) -> bool {
        self.0.is_some()
    }

    /// The script's value, now that its runner has exited with `status`.
    pub fn conclude(self, status: i64, transcript: &Transcript) -> Result<Value> {
        match self.0 {
            Some(Err(error)) => Err(error),
            value if status == 0 => value.unwrap_or(Ok(Value::Null)),
            _ => {
                let stderr = transcript.text(Channel::Stderr);
                let last = stderr.trim_end().lines().last().map(|line| format!(": {}", clip(line, 1000)));
                let message = format!("the code exited with status {status}{}", last.unwrap_or_default());
                Err(ToolError::failed(message).with_detail("exit_code", status))
            }
        }
    }
}
