//! Why a script has no value.

use toolcrib_sdk::Error;

/// The most characters of a line that an error quotes.
const MAX_QUOTED: usize = 200;

/// The advice for a script that tries to import something. The libraries under `js/` give it too.
pub const NO_MODULES: &str = "there are no modules, files, network or environment here; use `tools`";

/// The failures that get a treatment of their own.
#[derive(Default, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// oxc could not parse the script.
    Syntax,
    /// The script called something that is not a function or a constructor. QuickJS does not say what that was.
    NotCallable,
    OutOfMemory,
    #[default]
    Other,
}

impl ErrorKind {
    /// Classifies an exception by its message, which is all that QuickJS tells its own errors apart by.
    pub fn from_exception_message(message: &str) -> Self {
        match message {
            "TypeError: not a function" | "TypeError: not a constructor" => Self::NotCallable,
            "InternalError: out of memory" => Self::OutOfMemory,
            _ => Self::Other,
        }
    }
}

#[derive(Default)]
pub struct ScriptError {
    pub kind: ErrorKind,
    pub message: String,
    /// The line, counted from 1.
    pub line: Option<u32>,
    /// The column, counted from 1.
    pub column: Option<u32>,
    /// The error of the tool call that was not caught.
    pub cause: Option<Box<serde_json::Value>>,
}

impl ScriptError {
    pub fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), ..Self::default() }
    }

    /// Keeps the error's line within `code`, and quotes that line where QuickJS does not say what it means.
    pub fn locate_in(mut self, code: &str) -> Self {
        let Some(reported_line) = self.line else { return self };
        let lines_up_to_error = code.trim_end().lines().take(reported_line as usize);
        let Some((index, text)) = lines_up_to_error.enumerate().last() else { return self };
        self.line = Some(index as u32 + 1);
        if self.kind == ErrorKind::NotCallable {
            self.message = format!("{}, in `{:.MAX_QUOTED$}`", self.message, text.trim());
        }
        self
    }
}

impl From<ScriptError> for Error {
    fn from(ScriptError { kind, message, line, cause, .. }: ScriptError) -> Self {
        let error = match line {
            Some(line) => Self::new(format!("line {line}: {message}")).with_detail("line", line),
            None => Self::new(message),
        };
        if let Some(cause) = cause {
            return error.with_detail("cause", *cause);
        }
        if kind == ErrorKind::OutOfMemory {
            return error.with_code("limit_exceeded").with_detail("limit", "memory");
        }
        error
    }
}
