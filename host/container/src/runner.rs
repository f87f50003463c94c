//! The host's side of the exchange with a runner, the small program that starts a script and gives it `tools`.
//!
//! The runner gets its script on stdin. It then sends requests on stderr, and reads their replies from stdin.

use std::pin::pin;

use bytes::Bytes;
use futures_util::stream::FuturesUnordered;
use futures_util::{Stream, StreamExt};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use toolcrib_core::{CallContext, Channel, JournalEntry, Result, ToolError, Transcript};

use crate::frames::FrameDecoder;
use crate::report::Report;
use crate::request::Request;
use crate::runtime::Launch;

/// How many requests may be unanswered, or have their answers unread, before the script has to wait.
const MAX_PENDING_REQUESTS: usize = 256;
/// How many bytes of requests may be unanswered, or have their answers unread, before the script has to wait.
const MAX_PENDING_BYTES: usize = 32 << 20;

/// Serves a runner until its output ends. After an error, the caller has to stop the runner.
pub(crate) async fn serve_runner(
    launch: Launch,
    input: impl AsyncWrite + Unpin,
    output: impl Stream<Item = (Channel, Bytes)>,
    transcript: &Transcript,
    context: &CallContext,
) -> Result<Report> {
    let decoder = FrameDecoder::new(&launch.mark);
    let (reply_sender, reply_receiver) = mpsc::channel(1);
    let keep_writing = async {
        write_input(input, launch.script, reply_receiver).await;
        // Only the end of the output ends the exchange.
        std::future::pending().await
    };
    tokio::select! {
        report = read_output(decoder, output, &reply_sender, transcript, context) => report,
        never = keep_writing => never,
    }
}

/// Writes the script to the runner's stdin, and then each reply as it comes.
async fn write_input(mut input: impl AsyncWrite + Unpin, script: String, mut replies: mpsc::Receiver<String>) {
    let mut next = Some(script);
    while let Some(text) = next {
        // Failures are ignored, since a runner that has stopped reading is about to end, or to run out of time.
        let _ = input.write_all(text.as_bytes()).await;
        let _ = input.flush().await;
        next = replies.recv().await;
    }
}

/// Copies what the script prints to `transcript`, and serves the runner's requests, several at once.
async fn read_output(
    mut decoder: FrameDecoder,
    output: impl Stream<Item = (Channel, Bytes)>,
    replies: &mpsc::Sender<String>,
    transcript: &Transcript,
    context: &CallContext,
) -> Result<Report> {
    let mut output = pin!(output);
    let mut pending = FuturesUnordered::new();
    let mut pending_bytes = 0;
    let mut report = Report::Missing;
    loop {
        let has_room = pending.len() < MAX_PENDING_REQUESTS && pending_bytes < MAX_PENDING_BYTES;
        let next_chunk = tokio::select! {
            Some(served_bytes) = pending.next() => {
                pending_bytes -= served_bytes?;
                if let Some(stop_error) = journal_stop_error(context) {
                    // The requests that are under way end first.
                    while pending.next().await.is_some() {}
                    return Err(stop_error);
                }
                continue;
            }
            next_chunk = output.next(), if has_room => next_chunk,
        };
        let Some((channel, bytes)) = next_chunk else {
            transcript.write(Channel::Stderr, decoder.finish())?;
            return Ok(report);
        };
        if channel == Channel::Stdout {
            transcript.write(channel, &bytes)?;
            continue;
        }

        let decoded = decoder.decode(&bytes)?;
        transcript.write(channel, &decoded.printed)?;
        for message in &decoded.messages {
            let request = Request::parse(message);
            match request.method.as_str() {
                "value" => report = Report::from_value(&request),
                "error" => report = Report::from_error(&request),
                _ => {
                    pending_bytes += request.input.len();
                    pending.push(serve_request(request, replies, context));
                }
            }
        }
    }
}

/// Runs `request` and queues its reply. Gives the bytes of the request's input, which no longer count as pending.
async fn serve_request(request: Request, replies: &mpsc::Sender<String>, context: &CallContext) -> Result<usize> {
    let reply = request.answer(context).await;
    // A script that has made one call too many is ended, and gets no error that it could catch.
    if let Some(error) = context.overdraft() {
        return Err(error);
    }
    if journal_stop_error(context).is_none() {
        replies.send(reply).await.map_err(ToolError::internal)?;
    }
    Ok(request.input.len())
}

/// The error with which the whole run has to stop, as it does when one of its calls needs a person's confirmation.
fn journal_stop_error(context: &CallContext) -> Option<ToolError> {
    context.journal_entry().and_then(JournalEntry::stop_error)
}
