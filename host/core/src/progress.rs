//! What a call says before its result.

use futures_util::stream::BoxStream;
use futures_util::{FutureExt, Stream, stream};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{broadcast, mpsc};

/// How many reports may wait for a slow listener before the tool has to wait too.
const BACKLOG: usize = 16;

/// News from a call that is still running.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Progress {
    /// Some of the work is finished.
    Advanced {
        /// How much, in a unit of the tool's choice.
        done: f64,
        /// How much there is in all, if that is known.
        total: Option<f64>,
        /// What is going on.
        message: Option<String>,
    },
    /// The next piece of the output.
    Partial(String),
}

/// An item in the stream of a call: any number of reports, then exactly one result.
#[derive(Debug, Clone, PartialEq)]
pub enum Step<T> {
    /// The call goes on.
    Progress(Progress),
    /// The call has ended, and so has the stream.
    Done(T),
}

/// Runs `work`, yielding what it sends and then its result. No report is lost or comes late.
pub(crate) fn observe<F: Future>(
    work: impl FnOnce(mpsc::Sender<Progress>) -> F,
) -> impl Stream<Item = Step<F::Output>> {
    let (sender, mut reports) = mpsc::channel(BACKLOG);
    let mut running = Some(Box::pin(work(sender)));
    let mut result = None;
    stream::poll_fn(move |cx| {
        if let Some(work) = &mut running
            && let std::task::Poll::Ready(output) = work.poll_unpin(cx)
        {
            (running, result) = (None, Some(output));
            reports.close();
        }
        match std::task::ready!(reports.poll_recv(cx)) {
            Some(report) => Some(Step::Progress(report)).into(),
            // The work let go of its sender early. It has our waker.
            None if running.is_some() => std::task::Poll::Pending,
            None => result.take().map(Step::Done).into(),
        }
    })
}

/// What a broadcast brings, as a stream. A reader that falls behind goes on with what is left.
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
            for n in 0..3 * BACKLOG {
                sender.send(partial(n)).await.unwrap();
            }
            drop(sender);
            tokio::task::yield_now().await;
            "result"
        });
        let expected = (0..3 * BACKLOG).map(|n| Step::Progress(partial(n))).chain([Step::Done("result")]);
        assert_eq!(steps.collect::<Vec<_>>().await, expected.collect::<Vec<_>>());
    }
}
