//! Opens the database, and brings its format up to date.

use std::error::Error;
use std::fs::{DirBuilder, File};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use crate::encoding::newer_format_message;

/// Each migration brings the database from the format version that is its index to the next. The version is
/// SQLite's `user_version`. Once released, a migration never changes.
const MIGRATIONS: [&str; 2] = [
    "
    CREATE TABLE plugin_values (
        plugin TEXT NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL, PRIMARY KEY (plugin, key)
    ) STRICT;
    CREATE TABLE plugin_usage (plugin TEXT PRIMARY KEY, bytes INTEGER NOT NULL) STRICT;
    CREATE TABLE records (kind TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (kind, key)) STRICT;
",
    "
    CREATE TABLE approvals (
        id TEXT PRIMARY KEY, caller TEXT NOT NULL, realm TEXT NOT NULL, request TEXT NOT NULL, state TEXT NOT NULL,
        created INTEGER NOT NULL, expires INTEGER NOT NULL,
        tool_id TEXT NOT NULL, calls_made TEXT NOT NULL, args TEXT, run BLOB
    ) STRICT;
    CREATE INDEX approvals_by_request ON approvals (caller, request);
",
];

/// How long to wait for another process that is writing.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// How often the switch to the write-ahead log is tried while another process is in the way.
const BUSY_RETRY_INTERVAL: Duration = Duration::from_millis(10);

pub(super) fn open_database(file: &Path) -> Result<Connection, Box<dyn Error>> {
    // SQLite gives its log the permissions of the database, so the database is created here. A file that exists is not
    // opened, since closing a file that SQLite has open would drop SQLite's locks.
    if !file.exists() {
        open_private_file(file)?;
    }
    let mut connection = Connection::open(file)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // The version is checked before anything is written, so that a newer toolcrib's state is left as it is.
    read_supported_version(&connection)?;
    use_write_ahead_log(&connection)?;
    connection.pragma_update(None, "synchronous", "FULL")?;
    connection.pragma_update(None, "secure_delete", true)?;
    migrate(&mut connection)?;
    Ok(connection)
}

/// Opens `file`. If the file or its folder is missing, it is created so that only this user can read it.
pub(super) fn open_private_file(file: &Path) -> io::Result<File> {
    let mut folder = DirBuilder::new();
    let mut options = File::options();
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    folder.recursive(true).create(file.parent().unwrap_or(file))?;
    options.create(true).append(true).open(file)
}

fn migrate(connection: &mut Connection) -> Result<(), Box<dyn Error>> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let current_version = read_supported_version(&transaction)?;
    for (from_version, migration) in MIGRATIONS.iter().enumerate().skip(current_version) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", from_version as i64 + 1)?;
    }
    transaction.commit()?;
    Ok(())
}

/// Reads the database's format version, and fails if it is from a newer toolcrib.
fn read_supported_version(connection: &Connection) -> Result<usize, Box<dyn Error>> {
    let version = connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
    if version > MIGRATIONS.len() {
        return Err(newer_format_message(version).into());
    }
    Ok(version)
}

/// SQLite does not wait for this switch as it does for a write, so two first starts can collide and have to retry.
fn use_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    let start = Instant::now();
    loop {
        let Err(cause) = connection.pragma_update(None, "journal_mode", "WAL") else {
            return Ok(());
        };
        let is_busy = cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
        if !is_busy || start.elapsed() >= BUSY_TIMEOUT {
            return Err(cause);
        }
        std::thread::sleep(BUSY_RETRY_INTERVAL);
    }
}
