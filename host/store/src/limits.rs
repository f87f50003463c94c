//! The limits that both the SQLite store and the Valkey store keep to.

use std::time::Duration;

use toolcrib_core::{Approval, Stage, ToolError};

/// A limit on the approvals that are pending or approved.
#[derive(Clone, Copy)]
pub(crate) struct ApprovalQuota {
    pub max_count: i64,
    /// The most bytes in their runs and arguments together.
    pub max_bytes: i64,
}

pub(crate) const CALLER_QUOTA: ApprovalQuota = ApprovalQuota { max_count: 100, max_bytes: 64 << 20 };
pub(crate) const TOTAL_QUOTA: ApprovalQuota = ApprovalQuota { max_count: 1000, max_bytes: 256 << 20 };

/// How many closed or expired approvals are kept, so that an error can say what became of one.
pub(crate) const MAX_FINISHED_APPROVALS: u32 = 10_000;
/// How long after its expiry an approval is kept.
pub(crate) const APPROVAL_RETENTION: Duration = Duration::from_hours(24);

/// The bytes that an entry in a plugin's storage costs beside its key and value, so that empty entries are not free.
pub(crate) const ENTRY_OVERHEAD: usize = 32;

/// The error for an approval that would exceed [`CALLER_QUOTA`] or [`TOTAL_QUOTA`].
pub(crate) fn too_many_approvals(approval: &Approval) -> ToolError {
    let message = format!(
        "`{}` needs a person's confirmation and has not run, and too many calls wait for one already; \
         try again once some have been answered or have expired",
        approval.question.tool_id
    );
    ToolError::limit("approvals", message).at_stage(Stage::Confirm)
}
