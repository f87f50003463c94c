//! The progress and partial output that a call reports before its result.

use std::task::{Poll, ready};

use futures_util::stream::BoxStream;
use futures_util::{FutureExt, Stream, stream};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{broadcast, mpsc};

/// How many reports may wait for a slow listener before the tool has to wait too.
const MAX_QUEUED_REPORTS: usize = 16;

/// A report from a call that is still running.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Progress {
    /// Some of the work is finished.
    Advanced {
        /// How much work is finished, in a unit of the tool's choice.
        done: f64,
        /// How much work there is in all, if that is known.
        total: Option<f64>,
        /// A description of what the tool is doing.
        message: Option<String>,
    },
    /// The next piece of the output.
    Partial(String),
}

/// An item in the stream of a call: any number of reports, then exactly one result.
#[derive(Debug, Clone, PartialEq)]
pub enum Step<T> {
    /// A report from the call, which is still running.
    Progress(Progress),
    /// The call has ended, and so has the stream.
    Done(T),
}

/// Runs `work`, yielding what it sends and then its result. No report is lost or comes late.
pub(crate) fn observe<F: Future>(
    work: impl FnOnce(mpsc::Sender<Progress>) -> F,
) -> impl Stream<Item = Step<F::Output>> {
    let (sender, mut reports) = mpsc::channel(MAX_QUEUED_REPORTS);
    let mut running = Some(Box::pin(work(sender)));
    let mut result = None;
    stream::poll_fn(move |cx| {
        if let Some(work) = &mut running
            && let Poll::Ready(output) = work.poll_unpin(cx)
        {
            running = None;
            result = Some(output);
            reports.close();
        }
        match ready!(reports.poll_recv(cx)) {
            Some(report) => Poll::Ready(Some(Step::Progress(report))),
            // The work dropped its sender early. Polling the work has registered our waker.
            None if running.is_some() => Poll::Pending,
            None => Poll::Ready(result.take().map(Step::Done)),
        }
    })
}

/// Turns a broadcast receiver into a stream. A reader that falls behind skips the items that it missed.
pub fn received<T: Clone + Send + 'static>(receiver: broadcast::Receiver<T>) -> BoxStream<'static, T> {
    Box::pin(stream::unfold(receiver, async |mut receiver| {
        loop {
            match receiver.recv().await {
                Ok(item) => return Some((item, receiver)),
                Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => return None,
            }
        }
    }))
}

#[cfg(test)]
mod tests {
    use futures_util::StreamExt;

    use super::*;

    #[tokio::test]
    async fn every_report_comes_in_order_before_the_result() {
        let partial = |n: usize| Progress::Partial(n.to_string());
        let steps = observe(|sender| async move {
            for n in 0..3 * MAX_QUEUED_REPORTS {
                sender.send(partial(n)).await.unwrap();
            }
            drop(sender);
            tokio::task::yield_now().await;
            "result"
        });
        let expected = (0..3 * MAX_QUEUED_REPORTS).map(|n| Step::Progress(partial(n))).chain([Step::Done("result")]);
        assert_eq!(steps.collect::<Vec<_>>().await, expected.collect::<Vec<_>>());
    }
}
