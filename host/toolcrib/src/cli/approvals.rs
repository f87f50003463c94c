//! `approvals`. It needs only the state, so it loads no tool, and reads the config only to learn where that is.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use toolcrib_core::text::{clip, terminal_safe_json_line};
use toolcrib_core::{Approval, ApprovalState, Approvals};

use super::arguments::{ApprovalsCommand, Verdict};
use super::{Failure, Result, input, print};
use crate::facilities::Facilities;
use crate::setup::Setup;

pub async fn run(setup: &Setup, command: &ApprovalsCommand) -> Result {
    // A server's config may use variables that only the server has. That must not keep a person from saying no.
    let config = setup.read_config_file().unwrap_or_else(|error| {
        tracing::warn!(
            "the config cannot be read, so only the state folder is looked at, and not `state.url`: {error}"
        );
        Default::default()
    });
    let store = &*Facilities::new(&config, &setup.home)?.approvals;
    match command {
        ApprovalsCommand::List(format) => list(&store.waiting().await?, format.json),
        ApprovalsCommand::Approve(Verdict { id, yes }) => {
            let approval = find(store, id, &[ApprovalState::Pending]).await?;
            show(&approval)?;
            if !*yes && !input::agrees("Let this call run once?")? {
                return Err(Failure::Failed("it was not approved, and still waits".into()));
            }
            answer(store, &approval, ApprovalState::Approved).await?;
            print::line("approved; it runs when its caller asks again")
        }
        // An approval can be taken back until it is used. Of a run that was cut off, this lifts the block.
        ApprovalsCommand::Deny(Verdict { id, .. }) => {
            let approval =
                find(store, id, &[ApprovalState::Pending, ApprovalState::Approved, ApprovalState::Running]).await?;
            if approval.state == ApprovalState::Running {
                answer(store, &approval, ApprovalState::Closed).await?;
                return print::line("it had been used already; the same request may now start over");
            }
            answer(store, &approval, ApprovalState::Denied).await?;
            print::line(&format!("denied the call to {}", approval.question.tool_id))
        }
    }
}

fn list(waiting: &[Approval], json: bool) -> Result {
    if json {
        return print::json(&json!({"approvals": waiting.iter().map(Approval::to_json).collect::<Value>()}));
    }
    let row = |it: &Approval| {
        let args = terminal_safe_json_line(&it.question.args);
        [it.id.clone(), it.question.tool_id.clone(), it.caller.clone(), time_left(it), clip(&args, 60).into()]
    };
    print::table(["ID", "TOOL", "CALLER", "EXPIRES IN", "ARGUMENTS"], waiting.iter().map(row))
}

fn time_left(approval: &Approval) -> String {
    let left = approval.expires.duration_since(SystemTime::now()).unwrap_or_default();
    humantime::format_duration(Duration::from_secs(left.as_secs())).to_string()
}

fn show(approval: &Approval) -> Result {
    print::line(&format!("Caller: {}", approval.caller))?;
    print::line(&format!("Config: {}", approval.realm))?;
    if !approval.calls_made.is_empty() {
        print::line(&format!("After: {}", approval.calls_made.join(", ")))?;
    }
    approval.question.show().lines().try_for_each(print::line)
}

async fn find(store: &dyn Approvals, id: &str, states: &[ApprovalState]) -> Result<Approval> {
    let why = match store.get(id.trim()).await? {
        None => "does not exist; `toolcrib approvals list` has those that wait",
        Some(approval) if !states.contains(&approval.state) => "has been answered already",
        Some(approval) if approval.has_expired() => "has expired; its caller has to ask again",
        Some(approval) => return Ok(approval),
    };
    Err(Failure::Failed(format!("the approval `{}` {why}", clip(id, 100))))
}

async fn answer(store: &dyn Approvals, approval: &Approval, answer: ApprovalState) -> Result {
    let too_late = || Failure::Failed("it has expired, or been answered or used, in the meantime".into());
    store.advance(&approval.id, approval.state, answer).await?.then_some(()).ok_or_else(too_late)
}
