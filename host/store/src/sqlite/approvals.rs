//! Approvals, and the runs that wait for them.

use std::time::SystemTime;

use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, Params, Row, TransactionBehavior, params};
use serde_json::Value;
use toolcrib_core::{Approval, ApprovalState, Approvals, Question, Result, async_trait};

use super::Sqlite;
use crate::terms::{self, MAX_REMEMBERED, REMEMBERED_FOR, ROOM_FOR_ALL, ROOM_FOR_CALLER, millis, name, now};

const COLUMNS: &str = "id, caller, realm, request, state, created, expires, tool_id, calls_made, args";

#[async_trait]
impl Approvals for Sqlite {
    async fn file(&self, approval: Approval, run: Vec<u8>, replaces: Option<String>) -> Result<Approval> {
        self.with(move |connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let filed = add(&transaction, approval, &run)?;
            if filed.is_ok() {
                transaction.execute("UPDATE approvals SET state = 'closed' WHERE id = ?", [replaces])?;
            }
            transaction.commit().map(|()| filed)
        })
        .await?
    }

    async fn get(&self, id: &str) -> Result<Option<Approval>> {
        Ok(self.approvals("id = ?", [id.to_owned()]).await?.pop())
    }

    async fn find(&self, caller: &str, request: &str) -> Result<Option<Approval>> {
        let live = "caller = ? AND request = ? AND state != 'closed' AND expires > ?
            ORDER BY state != 'approved', rowid LIMIT 1";
        Ok(self.approvals(live, (caller.to_owned(), request.to_owned(), now())).await?.pop())
    }

    async fn release(&self, approval: Approval, from: ApprovalState, run: Vec<u8>) -> Result<()> {
        let values =
            (run, Value::from(approval.question.args).to_string(), millis(approval.expires), approval.id, name(from));
        let update =
            "UPDATE approvals SET state = 'approved', run = ?, args = ?, expires = ? WHERE id = ? AND state = ?";
        self.with(move |connection| connection.execute(update, values).map(drop)).await
    }

    async fn has_any(&self) -> Result<bool> {
        if !self.file.exists() {
            return Ok(false);
        }
        let query = "SELECT EXISTS (SELECT 1 FROM approvals WHERE state != 'closed' AND expires > ?)";
        self.with(move |connection| {
            // A process that stopped before its approvals expired has left them to this one.
            erase_expired(connection)?;
            connection.query_one(query, [now()], |row| row.get(0))
        })
        .await
    }

    async fn waiting(&self) -> Result<Vec<Approval>> {
        if self.file.exists() {
            self.with(|connection| sweep(connection)).await?;
        }
        self.approvals("state = 'pending' AND expires > ? ORDER BY rowid", [now()]).await
    }

    async fn advance(&self, id: &str, from: ApprovalState, to: ApprovalState) -> Result<bool> {
        let id = id.to_owned();
        self.with(move |connection| {
            let update = "UPDATE approvals SET state = ?1, run = iif(?1 = 'approved', run, NULL),
                args = iif(?1 = 'approved', args, NULL) WHERE id = ?2 AND state = ?3 AND expires > ?4";
            let has_advanced = connection.execute(update, params![name(to), id, name(from), now()])? == 1;
            if has_advanced && to != ApprovalState::Approved {
                forget_erased(connection);
            }
            Ok(has_advanced)
        })
        .await
    }

    async fn claim(&self, id: &str, to: ApprovalState) -> Result<Option<Vec<u8>>> {
        let id = id.to_owned();
        self.with(move |connection| {
            let (transaction, now) = (connection.transaction_with_behavior(TransactionBehavior::Immediate)?, now());
            let usable = "SELECT run FROM approvals WHERE id = ? AND state = 'approved' AND expires > ?";
            let Some(run) = transaction.query_one(usable, params![id, now], |row| row.get(0)).optional()? else {
                return Ok(None);
            };
            let update =
                "UPDATE approvals SET state = ?, expires = ? + expires - created, run = NULL, args = NULL WHERE id = ?";
            transaction.execute(update, params![name(to), now, id])?;
            transaction.commit()?;
            forget_erased(connection);
            Ok(run)
        })
        .await
    }
}

impl Sqlite {
    async fn approvals(&self, condition: &'static str, values: impl Params + Send + 'static) -> Result<Vec<Approval>> {
        if !self.file.exists() {
            return Ok(Vec::new());
        }
        self.with(move |connection| select(connection, condition, values)).await
    }
}

fn add(connection: &Connection, approval: Approval, run: &[u8]) -> rusqlite::Result<Result<Approval>> {
    let Approval { id, caller, realm, request, question, calls_made, state, created, expires } = &approval;
    sweep(connection)?;
    let same = "caller = ? AND request = ? AND state = 'pending' AND expires > ?";
    if let Some(same) =
        select(connection, same, params![caller, request, now()])?.pop().filter(|_| calls_made.is_empty())
    {
        return Ok(Ok(same));
    }

    let args = Value::from(question.args.clone()).to_string();
    let usage = "SELECT count(*), coalesce(sum(length(run) + octet_length(args)), 0)
        FROM approvals WHERE run IS NOT NULL AND caller = coalesce(?, caller)";
    for (whose, (max_count, max_bytes)) in [(Some(caller), ROOM_FOR_CALLER), (None, ROOM_FOR_ALL)] {
        let (count, bytes): (i64, i64) = connection.query_one(usage, [whose], |row| row.try_into())?;
        if count >= max_count || bytes + (run.len() + args.len()) as i64 > max_bytes {
            return Ok(Err(terms::no_room_for(&approval)));
        }
    }
    let (times, calls_made) = ([*created, *expires].map(millis), Value::from(calls_made.clone()).to_string());
    connection.execute(
        &format!("INSERT INTO approvals ({COLUMNS}, run) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"),
        params![id, caller, realm, request, name(*state), times[0], times[1], question.tool_id, calls_made, args, run],
    )?;
    Ok(Ok(approval))
}

/// Empties the write-ahead log, which still has the arguments that were just erased. If another process is in the way,
/// a later change does it.
fn forget_erased(connection: &Connection) {
    let _ = connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
}

/// Erases the arguments and runs of approvals that have expired. If there are none, it writes nothing.
fn erase_expired(connection: &Connection) -> rusqlite::Result<()> {
    let expired = "run IS NOT NULL AND expires <= ?";
    let query = format!("SELECT EXISTS (SELECT 1 FROM approvals WHERE {expired})");
    if connection.query_one(&query, [now()], |row| row.get(0))? {
        connection.execute(&format!("UPDATE approvals SET run = NULL, args = NULL WHERE {expired}"), [now()])?;
        forget_erased(connection);
    }
    Ok(())
}

/// Erases what has expired, and forgets the oldest of what is over.
fn sweep(connection: &Connection) -> rusqlite::Result<()> {
    erase_expired(connection)?;
    let forget = "DELETE FROM approvals WHERE expires <= ?1 OR rowid IN
        (SELECT rowid FROM approvals WHERE state = 'closed' OR expires <= ?2 ORDER BY rowid DESC LIMIT -1 OFFSET ?3)";
    connection.execute(forget, params![millis(SystemTime::now() - REMEMBERED_FOR), now(), MAX_REMEMBERED]).map(drop)
}

fn select(connection: &Connection, condition: &str, values: impl Params) -> rusqlite::Result<Vec<Approval>> {
    let mut query = connection.prepare_cached(&format!("SELECT {COLUMNS} FROM approvals WHERE {condition}"))?;
    query.query_map(values, read)?.collect()
}

fn read(row: &Row<'_>) -> rusqlite::Result<Approval> {
    let damaged = |cause| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, Box::new(cause));
    let time = |column| row.get(column).map(terms::time);
    let args = row.get::<_, Option<String>>("args")?;
    Ok(Approval {
        id: row.get("id")?,
        caller: row.get("caller")?,
        realm: row.get("realm")?,
        request: row.get("request")?,
        question: Question {
            tool_id: row.get("tool_id")?,
            args: serde_json::from_str(args.as_deref().unwrap_or("{}")).map_err(damaged)?,
        },
        calls_made: serde_json::from_str(&row.get::<_, String>("calls_made")?).map_err(damaged)?,
        state: serde_json::from_value(Value::String(row.get("state")?)).map_err(damaged)?,
        created: time("created")?,
        expires: time("expires")?,
    })
}
