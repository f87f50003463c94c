//! Parsing a script.

use oxc::allocator::Allocator;
use oxc::ast::ast::Program;
use oxc::diagnostics::Diagnostics;
use oxc::parser::{ParseOptions, Parser};
use oxc::span::SourceType;

use crate::error::{ErrorKind, ScriptError};

/// Parses a script, with `await` and `return` allowed at the top.
pub fn parse<'a>(allocator: &'a Allocator, code: &'a str, language: SourceType) -> Result<Program<'a>, ScriptError> {
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let parsed = Parser::new(allocator, code, language.with_module(true)).with_options(options).parse();
    check_diagnostics(code, &parsed.diagnostics)?;
    Ok(parsed.program)
}

/// Fails with the first error, if there is one.
pub fn check_diagnostics(code: &str, diagnostics: &Diagnostics) -> Result<(), ScriptError> {
    let Some(error) = diagnostics.errors().next() else { return Ok(()) };
    let label = error.labels.iter().find(|label| label.primary()).or(error.labels.first());
    let line = label.map(|label| line_at(code, label.offset()));
    Err(ScriptError { kind: ErrorKind::Syntax, line, ..ScriptError::new(format!("SyntaxError: {}", error.message)) })
}

/// The line of a byte. What is missing at the very end is missing on the last line that has code.
pub fn line_at(code: &str, offset: u32) -> u32 {
    let bytes_before = code.trim_end().bytes().take(offset as usize);
    let line_breaks = bytes_before.filter(|&byte| byte == b'\n').count();
    line_breaks as u32 + 1
}
