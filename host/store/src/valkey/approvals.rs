//! Approvals, and the runs that wait for them, in Valkey. The work is done in `approvals.lua`.

use std::sync::LazyLock;

use redis::{Script, ScriptInvocation};
use serde_json::{Value, json};
use toolcrib_core::{Approval, ApprovalState, Approvals, Question, Result, async_trait};

use super::client::Valkey;
use crate::encoding::{from_millis, now_millis, state_name, to_millis};
use crate::limits::{APPROVAL_RETENTION, CALLER_QUOTA, MAX_FINISHED_APPROVALS, TOTAL_QUOTA, too_many_approvals};

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("approvals.lua")));

/// An approval as the script's `read_approval` gives it. The redis crate decodes an array of mixed types only into a
/// tuple, whose parts [`parse_row`] names.
type Row = (String, String, String, String, String, i64, i64, String, String, Option<String>);

/// Begins a call of the script's function `operations.NAME`. Its arguments come next.
fn operation(name: &str) -> ScriptInvocation<'static> {
    let mut script = SCRIPT.arg(name);
    script.arg(now_millis()).arg(MAX_FINISHED_APPROVALS).arg(APPROVAL_RETENTION.as_millis() as u64);
    script
}

#[async_trait]
impl Approvals for Valkey {
    async fn insert(&self, approval: Approval, run: Vec<u8>, replaces: Option<String>) -> Result<Approval> {
        let mut script = operation("file");
        script
            .arg(&approval.id)
            .arg(&approval.caller)
            .arg(&approval.realm)
            .arg(&approval.request_key)
            .arg(state_name(approval.state))
            .arg(to_millis(approval.created))
            .arg(to_millis(approval.expires))
            .arg(&approval.question.tool_id)
            .arg(json!(approval.calls_made).to_string())
            .arg(json!(approval.question.args).to_string())
            .arg(run)
            .arg(replaces.unwrap_or_default())
            .arg(CALLER_QUOTA.max_count)
            .arg(CALLER_QUOTA.max_bytes)
            .arg(TOTAL_QUOTA.max_count)
            .arg(TOTAL_QUOTA.max_bytes);
        let mut filed = self.query_approvals(&script).await?;
        filed.pop().ok_or_else(|| too_many_approvals(&approval))
    }

    async fn get(&self, id: &str) -> Result<Option<Approval>> {
        let mut found = self.query_approvals(operation("get").arg(id)).await?;
        Ok(found.pop())
    }

    async fn find(&self, caller: &str, request: &str) -> Result<Option<Approval>> {
        let mut found = self.query_approvals(operation("find").arg(caller).arg(request)).await?;
        Ok(found.pop())
    }

    async fn put_back(&self, approval: Approval, from: ApprovalState, run: Vec<u8>) -> Result<()> {
        let args = Value::from(approval.question.args).to_string();
        let mut script = operation("release");
        script.arg(approval.id).arg(state_name(from)).arg(run).arg(args).arg(to_millis(approval.expires));
        self.run_script(&script).await
    }

    async fn has_open(&self) -> Result<bool> {
        self.run_script(&operation("has_open")).await
    }

    async fn waiting(&self) -> Result<Vec<Approval>> {
        self.query_approvals(&operation("waiting")).await
    }

    async fn advance(&self, id: &str, from: ApprovalState, to: ApprovalState) -> Result<bool> {
        self.run_script(operation("advance").arg(id).arg(state_name(from)).arg(state_name(to))).await
    }

    async fn claim(&self, id: &str, to: ApprovalState) -> Result<Option<Vec<u8>>> {
        self.run_script(operation("claim").arg(id).arg(state_name(to))).await
    }
}

impl Valkey {
    /// Runs an operation that gives a list of approvals.
    async fn query_approvals(&self, script: &ScriptInvocation<'_>) -> Result<Vec<Approval>> {
        let rows: Vec<Row> = self.run_script(script).await?;
        let approvals: serde_json::Result<Vec<Approval>> = rows.into_iter().map(parse_row).collect();
        approvals.map_err(|_| self.unusable_error("an approval in it is damaged"))
    }
}

fn parse_row(row: Row) -> serde_json::Result<Approval> {
    let (id, caller, realm, request_key, state, created, expires, tool_id, calls_made, args) = row;
    // The arguments are absent once they have been erased.
    let args = serde_json::from_str(args.as_deref().unwrap_or("{}"))?;
    Ok(Approval {
        id,
        caller,
        realm,
        request_key,
        question: Question { tool_id, args },
        calls_made: serde_json::from_str(&calls_made)?,
        state: serde_json::from_value(state.into())?,
        created: from_millis(created),
        expires: from_millis(expires),
    })
}
