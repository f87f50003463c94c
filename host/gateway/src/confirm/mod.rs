//! Asking a person before a call.
//!
//! Two parts work together. Within the pipeline, `rules.rs` finds that a call needs confirmation, and `checkpoint.rs`
//! stops the run at that call. Around the whole request, `confirmer.rs` and the state machine in `run.rs` store the
//! question, get the answer, and replay the request from its journal, so that no call is made twice.
//!
//! | Word | Meaning |
//! |---|---|
//! | Request | What a client sent: one tool call, or a script, chain or skill that makes many. |
//! | Equal request | One from the same caller with the same `Request::key`: it does the same thing on the same server. |
//! | Run | The carrying out of a request, which may stop at a call and be replayed. |
//! | Pass | One time through a run: the first, or a replay. |
//! | Journal | The record of a run's calls and their results. In a replay, calls that have ended are answered from it. |
//! | Question | A call, with its arguments, that a person has to agree to. |
//! | Approval | A stored question, with its answer so far and the run that waits for it. It lets one call start. |
//! | `Reply` | What a request gives its client: data, or an error for the model to read, or both. |
//! | `Refusal` | Why there is no reply: a malformed request, a `ToolError` not yet in a `Reply`, or MCP's `input_required`. |
//! | Asked by request | toolcrib sends the client a question of its own, and waits for the answer. |
//! | Asked by result | toolcrib answers with `input_required`, and the client repeats its request with the answer. |
//! | Meta-tool | One of toolcrib's own tools, such as `run_tool`, through which a client reaches the others. |
//! | Direct tool | A tool that is listed to the client under its own name. |
//! | Guest | A plugin or a script, which runs in the WebAssembly sandbox. |
//!
//! A stored approval is `Pending`, `Approved`, `Denied` (an operator has said no), `Running` (a run of many calls has
//! claimed it and has not ended) or `Closed` (it has been used, or the client's user has said no). It is *open* until it is `Closed` or has expired.

mod checkpoint;
mod confirmer;
mod elicitation;
mod errors;
mod request;
mod rules;
mod run;
mod settings;

pub(crate) use self::checkpoint::{Decision, confirm_call};
pub(crate) use self::confirmer::Confirmer;
pub(crate) use self::request::{Request, Response};
pub(crate) use self::rules::{global_rules_ask, needs_confirmation, source_rule_asks};
pub use self::settings::{Answerer, Confirmation};
