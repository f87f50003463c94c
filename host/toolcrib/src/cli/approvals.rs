//! `approvals`. It needs only the state, so it loads no tool, and reads the config only to learn where the state is.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use toolcrib_core::text::{clip, terminal_safe_json_line};
use toolcrib_core::{Approval, ApprovalState, Approvals};

use super::arguments::{AnswerArgs, ApprovalsCommand, OutputFormat};
use super::failure::{Failure, Result};
use super::{input, print};
use crate::config::Config;
use crate::services::SharedServices;
use crate::setup::Setup;

/// How much of a call's arguments the list shows.
const MAX_SHOWN_ARGUMENTS: usize = 60;
/// How much of an ID an error repeats.
const MAX_SHOWN_ID: usize = 100;

pub async fn run(setup: &Setup, command: &ApprovalsCommand) -> Result {
    // A server's config may use variables that only the server has. That must not keep a person from saying no.
    let config = setup.read_config_file().unwrap_or_else(|error| {
        tracing::warn!(
            "the config cannot be read, so only the state folder is looked at, and not `state.url`: {error}"
        );
        Config::default()
    });
    let services = SharedServices::new(&config, &setup.home)?;
    let store = &*services.approvals;
    match command {
        ApprovalsCommand::List(format) => list(store, *format).await,
        ApprovalsCommand::Approve(args) => approve(store, args).await,
        ApprovalsCommand::Deny(args) => deny(store, &args.id).await,
    }
}

async fn list(store: &dyn Approvals, format: OutputFormat) -> Result {
    let waiting = store.waiting().await?;
    if format.json {
        return print::json(&json!({"approvals": waiting.iter().map(Approval::to_json).collect::<Value>()}));
    }
    print::table(["ID", "TOOL", "CALLER", "EXPIRES IN", "ARGUMENTS"], waiting.iter().map(table_row))
}

fn table_row(approval: &Approval) -> [String; 5] {
    let time_left = approval.expires.duration_since(SystemTime::now()).unwrap_or_default();
    let whole_seconds_left = Duration::from_secs(time_left.as_secs());
    let arguments = terminal_safe_json_line(&approval.question.args);
    [
        approval.id.clone(),
        approval.question.tool_id.clone(),
        approval.caller.clone(),
        humantime::format_duration(whole_seconds_left).to_string(),
        clip(&arguments, MAX_SHOWN_ARGUMENTS).into(),
    ]
}

async fn approve(store: &dyn Approvals, args: &AnswerArgs) -> Result {
    let approval = find_answerable(store, &args.id, &[ApprovalState::Pending]).await?;
    print_call(&approval)?;
    if !args.yes && !input::confirm("Let this call run once?")? {
        return Err(Failure::Failed("it was not approved, and still waits".into()));
    }
    set_state(store, &approval, ApprovalState::Approved).await?;
    print::line("approved; it runs when its caller asks again")
}

/// An approval can be taken back until it is used. Denying one whose run was cut off lets that request start over.
async fn deny(store: &dyn Approvals, id: &str) -> Result {
    let deniable = [ApprovalState::Pending, ApprovalState::Approved, ApprovalState::Running];
    let approval = find_answerable(store, id, &deniable).await?;
    if approval.state == ApprovalState::Running {
        set_state(store, &approval, ApprovalState::Closed).await?;
        return print::line("it had been used already; the same request may now start over");
    }
    set_state(store, &approval, ApprovalState::Denied).await?;
    print::line(&format!("denied the call to {}", approval.question.tool_id))
}

fn print_call(approval: &Approval) -> Result {
    print::line(&format!("Caller: {}", approval.caller))?;
    print::line(&format!("Config: {}", approval.realm))?;
    if !approval.calls_made.is_empty() {
        print::line(&format!("After: {}", approval.calls_made.join(", ")))?;
    }
    print::lines(&approval.question.show())
}

/// The approval `id`, if it is in one of `allowed_states` and has not expired.
async fn find_answerable(store: &dyn Approvals, id: &str, allowed_states: &[ApprovalState]) -> Result<Approval> {
    let refusal = |reason: &str| Failure::Failed(format!("the approval `{}` {reason}", clip(id, MAX_SHOWN_ID)));
    let Some(approval) = store.get(id.trim()).await? else {
        return Err(refusal("does not exist; `toolcrib approvals list` has those that wait"));
    };
    if !allowed_states.contains(&approval.state) {
        return Err(refusal("has been answered already"));
    }
    if approval.has_expired() {
        return Err(refusal("has expired; its caller has to ask again"));
    }
    Ok(approval)
}

/// Moves `approval` to `new_state`, unless its state has changed since it was read.
async fn set_state(store: &dyn Approvals, approval: &Approval, new_state: ApprovalState) -> Result {
    let has_advanced = store.advance(&approval.id, approval.state, new_state).await?;
    if !has_advanced {
        return Err(Failure::Failed("it has expired, or been answered or used, in the meantime".into()));
    }
    Ok(())
}
