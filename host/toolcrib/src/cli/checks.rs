//! A list of checks, as `doctor` and `plugin test` show it.

use serde::Serialize;
use serde_json::json;

use super::arguments::OutputFormat;
use super::failure::{Failure, Result};
use super::print::{self, string_of};

/// One thing that was tried, and how that went.
#[derive(Serialize)]
pub struct Check {
    name: String,
    status: Status,
    /// What was found and, unless all is well, what to do.
    detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warning,
    Failed,
}

impl Check {
    pub fn ok(name: &str, detail: impl ToString) -> Self {
        Self { name: name.into(), status: Status::Ok, detail: detail.to_string() }
    }

    /// Something optional is missing, or a risk is being taken.
    pub fn warning(name: &str, detail: impl ToString) -> Self {
        Self { name: name.into(), status: Status::Warning, detail: detail.to_string() }
    }

    pub fn failed(name: &str, detail: impl ToString) -> Self {
        Self { name: name.into(), status: Status::Failed, detail: detail.to_string() }
    }

    fn table_row(&self) -> [String; 3] {
        [self.name.clone(), string_of(&json!(self.status)), self.detail.clone()]
    }
}

/// Prints the checks, and fails if any of them has.
pub fn report(checks: &[Check], format: OutputFormat) -> Result {
    if format.json {
        print::json(&json!({"checks": checks}))?;
    } else {
        print::table(["CHECK", "STATUS", "DETAIL"], checks.iter().map(Check::table_row))?;
    }
    let mut failed_names: Vec<_> =
        checks.iter().filter(|check| check.status == Status::Failed).map(|check| check.name.as_str()).collect();
    failed_names.dedup();
    if !failed_names.is_empty() {
        return Err(Failure::Failed(format!("these do not work: {}", failed_names.join(", "))));
    }
    Ok(())
}
