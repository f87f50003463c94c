//! A list of checks, as `doctor` and `plugin test` show it.

use serde::Serialize;
use serde_json::json;

use super::arguments::Format;
use super::{Failure, Result, print};

#[derive(Serialize)]
pub struct Check {
    name: String,
    status: Status,
    /// How it is and, unless it is well, what to do.
    detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// Something optional is missing, or a risk is being taken.
    Warning,
    Failed,
}

pub fn check(name: impl Into<String>, status: Status, detail: impl ToString) -> Check {
    Check { name: name.into(), status, detail: detail.to_string() }
}

/// Fails if any of them has.
pub fn report(checks: &[Check], format: &Format) -> Result {
    if format.json {
        print::json(&json!({"checks": checks}))?;
    } else {
        let row = |it: &Check| [it.name.clone(), print::text(&json!(it.status)), it.detail.clone()];
        print::table(["CHECK", "STATUS", "DETAIL"], checks.iter().map(row))?;
    }
    let mut failed: Vec<_> =
        checks.iter().filter(|it| it.status == Status::Failed).map(|it| it.name.as_str()).collect();
    failed.dedup();
    match failed {
        none if none.is_empty() => Ok(()),
        failed => Err(Failure::Failed(format!("these do not work: {}", failed.join(", ")))),
    }
}
