//! Approvals, and the runs that wait for them, in SQLite.

use std::time::SystemTime;

use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, Params, Row, TransactionBehavior, params};
use serde_json::Value;
use toolcrib_core::{Approval, ApprovalState, Approvals, Question, Result, async_trait};

use super::database::Sqlite;
use crate::encoding::{from_millis, now_millis, state_name, to_millis};
use crate::limits::{
    APPROVAL_RETENTION, ApprovalQuota, CALLER_QUOTA, MAX_FINISHED_APPROVALS, TOTAL_QUOTA, too_many_approvals,
};

/// The columns that make an [`Approval`]. The table also has `run`.
const COLUMNS: &str = "id, caller, realm, request, state, created, expires, tool_id, calls_made, args";

/// What came of trying to add an approval.
enum Insertion {
    Added,
    /// Nothing was added, since this approval is pending for the same request.
    AlreadyPending(Box<Approval>),
    OverQuota,
}

#[async_trait]
impl Approvals for Sqlite {
    async fn insert(&self, approval: Approval, run: Vec<u8>, replaces: Option<String>) -> Result<Approval> {
        self.with_connection(move |connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let filed = match try_insert(&transaction, &approval, &run)? {
                Insertion::Added => Ok(approval),
                Insertion::AlreadyPending(pending) => Ok(*pending),
                Insertion::OverQuota => Err(too_many_approvals(&approval)),
            };
            if filed.is_ok() {
                transaction.execute("UPDATE approvals SET state = 'closed' WHERE id = ?", [replaces])?;
            }
            transaction.commit()?;
            Ok(filed)
        })
        .await?
    }

    async fn get(&self, id: &str) -> Result<Option<Approval>> {
        let mut found = self.select_approvals("id = ?", [id.to_owned()]).await?;
        Ok(found.pop())
    }

    async fn find(&self, caller: &str, request: &str) -> Result<Option<Approval>> {
        let condition = "caller = ? AND request = ? AND state != 'closed' AND expires > ?
            ORDER BY state != 'approved', rowid LIMIT 1";
        let mut found = self.select_approvals(condition, (caller.to_owned(), request.to_owned(), now_millis())).await?;
        Ok(found.pop())
    }

    async fn put_back(&self, approval: Approval, from: ApprovalState, run: Vec<u8>) -> Result<()> {
        let args = Value::from(approval.question.args).to_string();
        let expires = to_millis(approval.expires);
        let id = approval.id;
        self.with_connection(move |connection| {
            let update =
                "UPDATE approvals SET state = 'approved', run = ?, args = ?, expires = ? WHERE id = ? AND state = ?";
            connection.execute(update, params![run, args, expires, id, state_name(from)])?;
            Ok(())
        })
        .await
    }

    async fn has_open(&self) -> Result<bool> {
        if !self.file.exists() {
            return Ok(false);
        }
        self.with_connection(|connection| {
            // A process that stopped before its approvals expired has left them for this process to erase.
            erase_expired(connection)?;
            let query = "SELECT EXISTS (SELECT 1 FROM approvals WHERE state != 'closed' AND expires > ?)";
            connection.query_one(query, [now_millis()], |row| row.get(0))
        })
        .await
    }

    async fn waiting(&self) -> Result<Vec<Approval>> {
        if self.file.exists() {
            self.with_connection(|connection| sweep(connection)).await?;
        }
        self.select_approvals("state = 'pending' AND expires > ? ORDER BY rowid", [now_millis()]).await
    }

    async fn advance(&self, id: &str, from: ApprovalState, to: ApprovalState) -> Result<bool> {
        let id = id.to_owned();
        self.with_connection(move |connection| {
            // Only an approval that is approved keeps its run and its arguments.
            let update = "UPDATE approvals SET state = ?1, run = iif(?1 = 'approved', run, NULL),
                args = iif(?1 = 'approved', args, NULL) WHERE id = ?2 AND state = ?3 AND expires > ?4";
            let changed_rows =
                connection.execute(update, params![state_name(to), id, state_name(from), now_millis()])?;
            let has_advanced = changed_rows == 1;
            if has_advanced && to != ApprovalState::Approved {
                truncate_write_ahead_log(connection);
            }
            Ok(has_advanced)
        })
        .await
    }

    async fn claim(&self, id: &str, to: ApprovalState) -> Result<Option<Vec<u8>>> {
        let id = id.to_owned();
        self.with_connection(move |connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let now = now_millis();
            let query = "SELECT run FROM approvals WHERE id = ? AND state = 'approved' AND expires > ?";
            let Some(run) = transaction.query_one(query, params![id, now], |row| row.get(0)).optional()? else {
                return Ok(None);
            };
            let update =
                "UPDATE approvals SET state = ?, expires = ? + expires - created, run = NULL, args = NULL WHERE id = ?";
            transaction.execute(update, params![state_name(to), now, id])?;
            transaction.commit()?;
            truncate_write_ahead_log(connection);
            Ok(run)
        })
        .await
    }
}

impl Sqlite {
    /// The approvals that meet an SQL `condition`. If there is no database yet, none is created.
    async fn select_approvals(
        &self,
        condition: &'static str,
        values: impl Params + Send + 'static,
    ) -> Result<Vec<Approval>> {
        if !self.file.exists() {
            return Ok(Vec::new());
        }
        self.with_connection(move |connection| select(connection, condition, values)).await
    }
}

fn try_insert(connection: &Connection, approval: &Approval, run: &[u8]) -> rusqlite::Result<Insertion> {
    sweep(connection)?;

    let same_request = "caller = ? AND request = ? AND state = 'pending' AND expires > ?";
    let mut pending = select(connection, same_request, params![approval.caller, approval.request_key, now_millis()])?;
    if approval.calls_made.is_empty()
        && let Some(pending) = pending.pop()
    {
        return Ok(Insertion::AlreadyPending(Box::new(pending)));
    }

    let args = Value::from(approval.question.args.clone()).to_string();
    let new_bytes = (run.len() + args.len()) as i64;
    if !has_room(connection, Some(approval.caller.as_str()), CALLER_QUOTA, new_bytes)?
        || !has_room(connection, None, TOTAL_QUOTA, new_bytes)?
    {
        return Ok(Insertion::OverQuota);
    }

    connection.execute(
        &format!("INSERT INTO approvals ({COLUMNS}, run) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"),
        params![
            approval.id,
            approval.caller,
            approval.realm,
            approval.request_key,
            state_name(approval.state),
            to_millis(approval.created),
            to_millis(approval.expires),
            approval.question.tool_id,
            Value::from(approval.calls_made.clone()).to_string(),
            args,
            run,
        ],
    )?;
    Ok(Insertion::Added)
}

/// Whether `quota` allows one more approval of `new_bytes`, beside those of `caller` or, for `None`, of all callers.
fn has_room(
    connection: &Connection,
    caller: Option<&str>,
    quota: ApprovalQuota,
    new_bytes: i64,
) -> rusqlite::Result<bool> {
    let usage = "SELECT count(*), coalesce(sum(length(run) + octet_length(args)), 0)
        FROM approvals WHERE run IS NOT NULL AND caller = coalesce(?, caller)";
    let (count, bytes): (i64, i64) = connection.query_one(usage, [caller], |row| row.try_into())?;
    Ok(count < quota.max_count && bytes + new_bytes <= quota.max_bytes)
}

/// Empties the write-ahead log, which still has the arguments that were just erased. If another process is in the way,
/// a later change empties the log.
fn truncate_write_ahead_log(connection: &Connection) {
    let _ = connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
}

/// Erases the arguments and runs of approvals that have expired. If there are none, nothing is written.
fn erase_expired(connection: &Connection) -> rusqlite::Result<()> {
    let expired = "run IS NOT NULL AND expires <= ?";
    let query = format!("SELECT EXISTS (SELECT 1 FROM approvals WHERE {expired})");
    let has_expired: bool = connection.query_one(&query, [now_millis()], |row| row.get(0))?;
    if has_expired {
        connection.execute(&format!("UPDATE approvals SET run = NULL, args = NULL WHERE {expired}"), [now_millis()])?;
        truncate_write_ahead_log(connection);
    }
    Ok(())
}

/// Erases the arguments and runs that have expired, and deletes the finished approvals that are too old or too many.
fn sweep(connection: &Connection) -> rusqlite::Result<()> {
    erase_expired(connection)?;
    let retention_start = to_millis(SystemTime::now() - APPROVAL_RETENTION);
    let delete = "DELETE FROM approvals WHERE expires <= ?1 OR rowid IN
        (SELECT rowid FROM approvals WHERE state = 'closed' OR expires <= ?2 ORDER BY rowid DESC LIMIT -1 OFFSET ?3)";
    connection.execute(delete, params![retention_start, now_millis(), MAX_FINISHED_APPROVALS])?;
    Ok(())
}

fn select(connection: &Connection, condition: &str, values: impl Params) -> rusqlite::Result<Vec<Approval>> {
    let mut query = connection.prepare_cached(&format!("SELECT {COLUMNS} FROM approvals WHERE {condition}"))?;
    query.query_map(values, read_approval)?.collect()
}

fn read_approval(row: &Row<'_>) -> rusqlite::Result<Approval> {
    // The arguments are null once they have been erased.
    let args: Option<String> = row.get("args")?;
    Ok(Approval {
        id: row.get("id")?,
        caller: row.get("caller")?,
        realm: row.get("realm")?,
        request_key: row.get("request")?,
        question: Question {
            tool_id: row.get("tool_id")?,
            args: serde_json::from_str(args.as_deref().unwrap_or("{}")).map_err(damaged_json_error)?,
        },
        calls_made: serde_json::from_str(&row.get::<_, String>("calls_made")?).map_err(damaged_json_error)?,
        state: serde_json::from_value(Value::String(row.get("state")?)).map_err(damaged_json_error)?,
        created: from_millis(row.get("created")?),
        expires: from_millis(row.get("expires")?),
    })
}

fn damaged_json_error(cause: serde_json::Error) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(0, Type::Text, Box::new(cause))
}
