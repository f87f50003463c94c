//! Approvals, and the runs that wait for them.

use std::sync::LazyLock;

use redis::{Script, ScriptInvocation};
use serde_json::{Value, json};
use toolcrib_core::{Approval, ApprovalState, Approvals, Question, Result, async_trait};

use super::Valkey;
use crate::terms::{self, MAX_REMEMBERED, REMEMBERED_FOR, ROOM_FOR_ALL, ROOM_FOR_CALLER, millis, name, now};

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("approvals.lua")));

/// As the script's `read` gives it.
type Row = (String, String, String, String, String, i64, i64, String, String, Option<String>);

fn operation(name: &str) -> ScriptInvocation<'static> {
    SCRIPT.arg((name, now(), MAX_REMEMBERED, REMEMBERED_FOR.as_millis() as u64))
}

#[async_trait]
impl Approvals for Valkey {
    async fn file(&self, approval: Approval, run: Vec<u8>, replaces: Option<String>) -> Result<Approval> {
        let Approval { id, caller, realm, request, question, calls_made, state, created, expires } = &approval;
        let mut script = operation("file");
        script.arg((id, caller, realm, request, name(*state), millis(*created), millis(*expires), &question.tool_id));
        script.arg((
            json!(calls_made).to_string(),
            json!(question.args).to_string(),
            run,
            replaces.unwrap_or_default(),
        ));
        script.arg(ROOM_FOR_CALLER).arg(ROOM_FOR_ALL);
        self.approvals(&script).await?.pop().ok_or_else(|| terms::no_room_for(&approval))
    }

    async fn get(&self, id: &str) -> Result<Option<Approval>> {
        Ok(self.approvals(operation("get").arg(id)).await?.pop())
    }

    async fn find(&self, caller: &str, request: &str) -> Result<Option<Approval>> {
        Ok(self.approvals(operation("find").arg((caller, request))).await?.pop())
    }

    async fn release(&self, approval: Approval, from: ApprovalState, run: Vec<u8>) -> Result<()> {
        let Approval { id, question, expires, .. } = approval;
        self.run(operation("release").arg((
            id,
            name(from),
            run,
            Value::from(question.args).to_string(),
            millis(expires),
        )))
        .await
    }

    async fn has_any(&self) -> Result<bool> {
        self.run(&operation("has_any")).await
    }

    async fn waiting(&self) -> Result<Vec<Approval>> {
        self.approvals(&operation("waiting")).await
    }

    async fn advance(&self, id: &str, from: ApprovalState, to: ApprovalState) -> Result<bool> {
        self.run(operation("advance").arg((id, name(from), name(to)))).await
    }

    async fn claim(&self, id: &str, to: ApprovalState) -> Result<Option<Vec<u8>>> {
        self.run(operation("claim").arg((id, name(to)))).await
    }
}

impl Valkey {
    async fn approvals(&self, script: &ScriptInvocation<'_>) -> Result<Vec<Approval>> {
        let rows: Vec<Row> = self.run(script).await?;
        rows.into_iter().map(|row| read(row).map_err(|_| self.unusable("an approval in it is damaged"))).collect()
    }
}

fn read(
    (id, caller, realm, request, state, created, expires, tool_id, calls_made, args): Row,
) -> serde_json::Result<Approval> {
    Ok(Approval {
        id,
        caller,
        realm,
        request,
        question: Question { tool_id, args: serde_json::from_str(args.as_deref().unwrap_or("{}"))? },
        calls_made: serde_json::from_str(&calls_made)?,
        state: serde_json::from_value(state.into())?,
        created: terms::time(created),
        expires: terms::time(expires),
    })
}
