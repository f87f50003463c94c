//! Decides where each message from a server goes.
//!
//! Throughout, `related_request` is the ID of the request on whose own stream a message came. Only streamable HTTP has
//! such streams.

use serde_json::Value;
use toolcrib_core::json::{field, fields};
use toolcrib_core::text::clip;
use toolcrib_core::{JsonObject, Progress};

use super::requests::{Question, RequestEvent};
use super::state::Inbox;
use crate::client::options::ClientOptions;
use crate::client::request_error::RequestError;
use crate::wire::{Message, RpcError, meta};

/// The most characters in the message of a progress report.
const MAX_PROGRESS_MESSAGE: usize = 64 << 10;

impl Inbox {
    pub(super) fn route(&self, message: Message, related_request: Option<u64>) {
        self.count_message();
        match message {
            Message::Response { id, outcome } => self.route_response(&id, outcome, related_request),
            Message::Request { id, method, params } => self.route_request(&id, method, params, related_request),
            Message::Notification { method, params } => self.route_notification(&method, params, related_request),
        }
    }

    /// Fails the request whose answer cannot be used: the one that `id` names, or else the only one that it could be.
    pub(super) fn reject_answer(&self, id: &Value, related_request: Option<u64>, reason: &str) {
        self.log_complaint(format_args!("{reason}"));
        let request_id = parse_request_id(id).or(related_request).or_else(|| self.requests.only_pending_id());
        if let Some(request_id) = request_id {
            self.requests.answer(request_id, Err(RequestError::BadAnswer(reason.into())));
        }
    }

    fn route_response(&self, id: &Value, outcome: Result<JsonObject, RpcError>, related_request: Option<u64>) {
        let mut request_id = parse_request_id(id).or(related_request);
        // Of the errors that have no ID, only a parse error can be about a request. Others answer our notifications.
        let is_parse_error = outcome.as_ref().is_err_and(|error| error.code == RpcError::PARSE);
        if request_id.is_none() && is_parse_error {
            request_id = self.requests.only_pending_id();
        }
        if let Some(request_id) = request_id {
            self.requests.answer(request_id, outcome.map_err(RequestError::Rpc));
        }
    }

    fn route_request(&self, id: &Value, method: String, params: JsonObject, related_request: Option<u64>) {
        if method == "ping" {
            self.reply(id, Ok(JsonObject::new()));
            return;
        }
        // A server keeps the roots that it is given, and serves them to whoever calls next.
        if method == "roots/list" && self.users.may_cross_callers() {
            self.refuse_on_shared_connection(id, "asked for a client's roots");
            return;
        }
        if self.could_be_about_any_caller(related_request) {
            self.refuse_on_shared_connection(id, "asked a question, and did not say about which call");
            return;
        }
        let Some(cause) = self.requests.find_cause(related_request) else {
            self.refuse_for_lack_of_call(id);
            return;
        };

        let withdrawn = self.requests.add_question(id, cause.call_id);
        let question = Question { id: id.clone(), method, params, is_call_certain: cause.is_certain, withdrawn };
        let is_delivered = self.requests.deliver(cause.call_id, RequestEvent::Question(question));
        if !is_delivered {
            self.refuse_for_lack_of_call(id);
        }
    }

    fn route_notification(&self, method: &str, params: JsonObject, related_request: Option<u64>) {
        match method {
            "notifications/progress" => {
                // A request's progress token is its ID.
                if let Some(id) = parse_request_id(field(&params, meta::PROGRESS_TOKEN)) {
                    self.requests.deliver(id, RequestEvent::Progress(parse_progress(&params, &self.options)));
                }
            }
            "notifications/subscriptions/acknowledged" => {
                if let Some(id) = parse_request_id(&field(&params, "_meta")[meta::SUBSCRIPTION]) {
                    self.requests.deliver(id, RequestEvent::Acknowledged);
                }
            }
            "notifications/cancelled" => {
                if let Some(withdrawn) = self.requests.remove_question(field(&params, "requestId")) {
                    withdrawn.cancel();
                }
            }
            "notifications/message" => self.route_log_message(method, params, related_request),
            _ => (self.on_notification)(method, params),
        }
    }

    fn route_log_message(&self, method: &str, params: JsonObject, related_request: Option<u64>) {
        if self.could_be_about_any_caller(related_request) {
            self.complain_of_sharing("logged a message, and did not say about which call", "dropped");
            return;
        }
        let message = fields(self.options.redact(params.into()));
        match self.requests.find_cause(related_request) {
            Some(cause) => {
                self.requests.deliver(cause.call_id, RequestEvent::Log(message));
            }
            None => (self.on_notification)(method, message),
        }
    }

    /// Whether a message names no call on a connection that several callers have used, and so must reach none of them.
    fn could_be_about_any_caller(&self, related_request: Option<u64>) -> bool {
        related_request.is_none() && self.users.has_several_callers()
    }

    fn refuse_for_lack_of_call(&self, id: &Value) {
        let reason = "nobody can be asked, since no one client's call is known to have caused this request";
        self.reply(id, Err(RpcError::new(RpcError::NO_SUCH_METHOD, reason)));
    }

    fn refuse_on_shared_connection(&self, id: &Value, server_action: &str) {
        self.complain_of_sharing(server_action, "refused");
        let reason = "nobody is asked this on a connection that callers share";
        self.reply(id, Err(RpcError::new(RpcError::NO_SUCH_METHOD, reason)));
    }

    fn complain_of_sharing(&self, server_action: &str, outcome: &str) {
        self.log_complaint(format_args!(
            "{server_action}. Callers share it, so that is {outcome}; `instance: per_caller` gives each caller its own"
        ));
    }
}

/// Our requests' IDs are whole numbers, which some servers hand back as text or as fractions.
fn parse_request_id(id: &Value) -> Option<u64> {
    if let Some(number) = id.as_f64()
        && number.fract() == 0.0
    {
        return Some(number as u64);
    }
    id.as_str()?.parse().ok()
}

fn parse_progress(params: &JsonObject, options: &ClientOptions) -> Progress {
    let message = field(params, "message").as_str().map(|message| clip(message, MAX_PROGRESS_MESSAGE).into_owned());
    let is_partial_output = field(params, "_meta")[meta::PARTIAL] == true;
    match message {
        Some(text) if is_partial_output => Progress::Partial(text),
        message => Progress::Advanced {
            done: field(params, "progress").as_f64().unwrap_or(0.0),
            total: field(params, "total").as_f64(),
            message: message.map(|message| toolcrib_core::redact(&message, &options.secrets)),
        },
    }
}
