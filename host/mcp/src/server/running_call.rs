//! A call that the service is working on, from its start to its result: through progress and questions.

use std::pin::pin;
use std::sync::Arc;

use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use serde_json::json;
use tokio_util::sync::DropGuard;
use toolcrib_core::{
    CallContext, CancellationToken, ErrorCode, Inquiry, JsonObject, Progress, Refusal, Service, Step, ToolError,
};

use super::progress::ProgressEncoder;
use super::requester::{ReplyChannel, Requester};

/// What a request asks the service to do.
pub(super) enum Operation {
    CallTool {
        name: String,
        args: JsonObject,
    },
    /// Reads a resource, gets a prompt or completes an argument.
    Inquire(Inquiry),
}

impl Operation {
    /// Returns bytes that are equal for equal requests, in whatever order their keys come.
    pub fn canonical_bytes(&self) -> Vec<u8> {
        // The two arrays differ in length, so a tool call never equals an inquiry.
        let mut request = match self {
            Self::CallTool { name, args } => json!([name, args]),
            Self::Inquire(Inquiry { subject, details, .. }) => json!([format!("{subject:?}"), details, null]),
        };
        request.sort_all_objects();
        serde_json::to_vec(&request).unwrap_or_default()
    }

    async fn run(self, service: Arc<dyn Service>, context: CallContext) -> Result<JsonObject, Refusal> {
        match self {
            Self::CallTool { name, args } => service.call_tool(&name, args, &context).await,
            Self::Inquire(inquiry) => service.inquire(inquiry, &context).await,
        }
    }
}

/// Where a call stands when it can get no further.
pub(super) enum CallState {
    Done(Result<JsonObject, Refusal>),
    /// The call waits for the answers to these questions, which have to go to the client in a result.
    WaitingForInput(JsonObject),
}

/// A call runs only while [`Self::advance`] is polled, and is cancelled when it is dropped.
pub(super) struct RunningCall {
    steps: BoxStream<'static, Step<Result<JsonObject, Refusal>>>,
    requester: Arc<Requester>,
    progress_encoder: ProgressEncoder,
    _cancel_when_dropped: DropGuard,
}

impl RunningCall {
    /// `cancel` is the token that cancels `context`.
    pub fn start(
        service: Arc<dyn Service>,
        operation: Operation,
        requester: Requester,
        context: CallContext,
        cancel: CancellationToken,
    ) -> Self {
        let requester = Arc::new(requester);
        let context = context.with_peer(requester.clone());
        let wants_progress = requester.progress_target().is_some();
        let steps = if wants_progress {
            context.observe(move |context| operation.run(service, context)).boxed()
        } else {
            operation.run(service, context).map(Step::Done).into_stream().boxed()
        };
        Self {
            steps,
            requester,
            progress_encoder: ProgressEncoder::default(),
            _cancel_when_dropped: cancel.drop_guard(),
        }
    }

    /// Lets go of the channel to the client, since the request is about to be answered while the call lives on.
    pub fn detach_from_request(&self) {
        *self.requester.channel.lock() = ReplyChannel::default();
    }

    /// Gives the call the client's answers, and the channel of the request that has brought them.
    pub fn resume(&self, channel: ReplyChannel, answers: JsonObject) {
        *self.requester.channel.lock() = channel;
        self.requester.questions.answer(answers);
    }

    /// Runs the call until it ends or has questions, and sends its progress to the client meanwhile.
    pub async fn advance(&mut self) -> CallState {
        let mut next_questions = pin!(self.requester.questions.wait_for_unanswered());
        loop {
            let step = tokio::select! {
                biased;
                step = self.steps.next() => step,
                questions = &mut next_questions => return CallState::WaitingForInput(questions),
            };
            let error = match step {
                Some(Step::Progress(progress)) => {
                    match send_progress(&self.requester, &mut self.progress_encoder, progress).await {
                        Ok(()) => continue,
                        Err(error) => error,
                    }
                }
                Some(Step::Done(Err(Refusal::Failed(error)))) => self.requester.fit_error(error),
                Some(Step::Done(result)) => return CallState::Done(result),
                None => ToolError::internal("a call that ended with no result"),
            };
            return CallState::Done(Err(error.into()));
        }
    }
}

/// Sends one report to the client, if the client wants it. Only the loss of partial output is an error.
async fn send_progress(
    requester: &Requester,
    encoder: &mut ProgressEncoder,
    progress: Progress,
) -> toolcrib_core::Result<()> {
    let Some(target) = requester.progress_target() else {
        return Ok(());
    };
    let is_partial_output = matches!(progress, Progress::Partial(_));
    let Some(notification) = encoder.encode(progress, target.token, requester.revision) else {
        return Ok(());
    };
    let is_delivered = target.outbox.send(notification).await;
    if is_partial_output && !is_delivered {
        let message = "partial output could not be delivered, so the call was stopped";
        return Err(ToolError::new(ErrorCode::StreamFailed, message));
    }
    Ok(())
}
