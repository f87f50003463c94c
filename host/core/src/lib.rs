//! The vocabulary of toolcrib, and the traits through which its other crates meet.
//!
//! This crate does no I/O. It knows neither the wire, nor WebAssembly, nor config files.
//!
//! Every trait here keeps the same rules. An implementation is thread-safe. An operation that is
//! given a [`CallContext`] or a [`CancellationToken`] ends soon after that is cancelled, and
//! dropping its future stops it too. Closing twice is harmless.

mod access;
mod approval;
mod backend;
mod backlog;
mod budget;
mod call;
mod caller;
mod context;
mod deadline;
mod digest;
mod egress;
mod error;
mod executor;
mod fair_semaphore;
mod id;
mod journal;
pub mod json;
mod key_value;
mod loopback;
mod nested_texts;
pub mod number;
mod observer;
mod output;
mod peer;
mod progress;
mod records;
mod resources;
mod runner;
pub mod schema;
mod scope;
mod script_run;
mod search;
mod secret;
mod skill;
mod source_id;
pub mod text;
mod tool;
mod transport;
pub mod wrap;

pub use async_trait::async_trait;
pub use tokio_util::sync::CancellationToken;

pub use access::{Authenticator, Bucket, Entrance, HttpRoutes, Identity, Rates, Rejection};
pub use approval::{Approval, ApprovalState, Approvals, Question, QuestionSlot};
pub use backend::{Backend, LiveList, Provided, ToolProvider};
pub use backlog::{Backlog, Unsent};
pub use call::{Call, Outcome, SourceFilter};
pub use caller::Caller;
pub use context::{CallContext, Toolbox};
pub use deadline::{Deadline, Pause};
pub use digest::Digest;
pub use egress::{Body, Egress, EgressError};
pub use error::{ErrorCode, RawFailure, Result, Stage, ToolError};
pub use executor::{Channel, Executor, Language, Script, Transcript};
pub use fair_semaphore::{FairPermit, FairSemaphore};
pub use id::{InvalidName, Namespace, Pattern, ToolId};
pub use journal::{Journal, JournalEntry, NextCall, ReadingKind, StopReason};
pub use json::JsonObject;
pub use key_value::{KeyValue, Write, Written};
pub use loopback::is_loopback;
#[doc(hidden)]
pub use nested_texts::NestedTexts;
pub use observer::{CallRecord, Observer, Span};
pub use output::{Output, repeats, text_block};
pub use peer::{AskMode, InputResponses, LogLevel, Peer};
pub use progress::{Progress, Step, received};
pub use records::{RecordKind, Records};
pub use resources::{Inquiry, ListKind, Notice, ResourcesAndPrompts, Subject, Subscription};
pub use runner::{Middleware, Next, ResolvedCall, Runner};
pub use scope::{Boundary, Scope};
pub use script_run::ScriptRun;
pub use search::{Docs, Index, IndexUpdate, Query};
pub use secret::{Secret, redact};
pub use skill::{PlannedStep, SkillInfo, SkillReport, Skills, StepReport};
pub use source_id::{BackendKind, SourceId};
pub use tool::{Example, Summary, Tool, ToolDocs};
pub use transport::{Listed, Refusal, Reply, Service, ServiceInfo, Transport, TransportInfo};
