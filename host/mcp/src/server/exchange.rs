//! A request that runs something, from its start to its result: through progress and questions.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use serde_json::{Value, json};
use tokio_util::sync::DropGuard;
use toolcrib_core::json::fields;
use toolcrib_core::{
    CancellationToken, ErrorCode, InputResponses, Inquiry, JsonObject, Peer, Progress, Refusal, Step, ToolError,
};

use super::parking::Claim;
use super::progress::Notifier;
use super::requester::Requester;
use super::session::Session;
use crate::wire::RpcError;

/// How long a question waits for others, so that those asked together go out together.
const GATHERING: Duration = Duration::from_millis(10);

/// Starts a `requestState` that is the service's own, and not the name of a parked call.
const SERVICE_STATE: &str = "s.";

pub(super) enum Work {
    Call { name: String, args: JsonObject },
    Inquiry(Inquiry),
}

/// How a round ends.
pub(super) enum Ending {
    Done(Result<JsonObject, Refusal>),
    /// The `input_required` result.
    Asking(JsonObject),
}

pub(super) struct Exchange {
    steps: BoxStream<'static, Step<Result<JsonObject, Refusal>>>,
    requester: Arc<Requester>,
    notifier: Notifier,
    _cancel_when_dropped: DropGuard,
}

/// What a request carries to go on after `input_required`.
pub(super) struct Retry {
    state: Option<String>,
    answers: JsonObject,
}

impl Retry {
    pub fn take(params: &mut JsonObject) -> Result<Self, RpcError> {
        let state = match params.swap_remove("requestState") {
            None | Some(Value::Null) => None,
            Some(Value::String(state)) => Some(state),
            Some(_) => return Err(RpcError::invalid_params("`requestState` has to be the string that was given out")),
        };
        match params.swap_remove("inputResponses").unwrap_or(Value::Object(JsonObject::new())) {
            Value::Object(answers) if answers.values().all(Value::is_object) => Ok(Self { state, answers }),
            Value::Null => Ok(Self { state, answers: JsonObject::new() }),
            _ => Err(RpcError::invalid_params("`inputResponses` has to map each key of `inputRequests` to an object")),
        }
    }
}

impl Session {
    /// Starts `work`, or takes it up where it asked, and runs it until it ends or asks again.
    pub async fn run(&self, work: Work, mut retry: Retry, mut requester: Requester) -> Result<Ending, RpcError> {
        if let Some(state) = retry.state.take_if(|state| state.starts_with(SERVICE_STATE)) {
            let answers = std::mem::take(&mut retry.answers);
            requester.input_responses = Some(InputResponses { state: state[SERVICE_STATE.len()..].into(), answers });
        }
        let cancel = CancellationToken::new();
        let context = self.context(cancel.clone());
        let can_park = requester.revision.is_stateless() && !requester.capabilities().is_empty();
        let claim = (can_park || retry.state.is_some()).then(|| Claim::new(context.caller(), &work.canonical()));

        let mut exchange = if let Some((state, claim)) = retry.state.as_ref().zip(claim.as_ref()) {
            let exchange = self.server.parking.take(state, claim)?;
            *exchange.requester.line.lock() = requester.line.into_inner();
            exchange.requester.inquest.answer(retry.answers);
            exchange
        } else {
            requester.inquest.expect(retry.answers);
            let (requester, service) = (Arc::new(requester), self.server.service.clone());
            let run = async move |context| match work {
                Work::Call { name, args } => service.call_tool(&name, args, &context).await,
                Work::Inquiry(inquiry) => service.inquire(inquiry, &context).await,
            };
            let (context, is_observed) =
                (context.with_peer(requester.clone()), requester.line.lock().progress().is_some());
            let steps = if is_observed {
                context.observe(run).boxed()
            } else {
                run(context).map(Step::Done).into_stream().boxed()
            };
            Exchange { steps, requester, notifier: Notifier::default(), _cancel_when_dropped: cancel.drop_guard() }
        };

        Ok(match (exchange.advance().await, claim) {
            (Ending::Asking(questions), Some(claim)) => {
                *exchange.requester.line.lock() = Default::default();
                input_required(questions, &self.server.parking.park(exchange, claim))
            }
            (Ending::Done(Err(Refusal::InputRequired { questions, state })), _) => {
                input_required(questions, &format!("{SERVICE_STATE}{state}"))
            }
            (ending, _) => ending,
        })
    }
}

fn input_required(questions: JsonObject, state: &str) -> Ending {
    Ending::Asking(fields(json!({"resultType": "input_required", "inputRequests": questions, "requestState": state})))
}

impl Work {
    /// The same for the same request, in whatever order its keys come.
    fn canonical(&self) -> Vec<u8> {
        let mut request = match self {
            Self::Call { name, args } => json!([name, args]),
            Self::Inquiry(Inquiry { subject, details, .. }) => json!([format!("{subject:?}"), details, null]),
        };
        request.sort_all_objects();
        serde_json::to_vec(&request).unwrap_or_default()
    }
}

impl Exchange {
    /// An [`Ending::Asking`] from here holds only the questions.
    async fn advance(&mut self) -> Ending {
        let Self { steps, requester, notifier, .. } = self;
        let mut questions = pin!(async {
            // Some may be left from the last round.
            let mut has_news = !requester.inquest.open().is_empty();
            loop {
                if !std::mem::take(&mut has_news) {
                    requester.inquest.asked.notified().await;
                }
                tokio::time::sleep(GATHERING).await;
                match requester.inquest.open() {
                    none if none.is_empty() => {}
                    open => return open,
                }
            }
        });
        loop {
            let step = tokio::select! {
                biased;
                step = steps.next() => step,
                open = &mut questions => return Ending::Asking(open),
            };
            let progress = match step {
                Some(Step::Progress(progress)) => progress,
                Some(Step::Done(Err(Refusal::Failed(error)))) => return Ending::Done(Err(requester.fit(error).into())),
                Some(Step::Done(result)) => return Ending::Done(result),
                None => return Ending::Done(Err(ToolError::internal("a call that ended with no result").into())),
            };
            let line = requester.line.lock().progress();
            let Some((outlet, token)) = line else { continue };
            let is_output = matches!(progress, Progress::Partial(_));
            if let Some(notification) = notifier.notification(progress, token, requester.revision)
                && !outlet.send(notification).await
                && is_output
            {
                let message = "partial output could not be delivered, so the call was stopped";
                return Ending::Done(Err(ToolError::new(ErrorCode::StreamFailed, message).into()));
            }
        }
    }
}
