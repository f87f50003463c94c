//! Parsing a script.

use std::borrow::Cow;

use oxc::allocator::Allocator;
use oxc::ast::ast::Program;
use oxc::diagnostics::Diagnostics;
use oxc::parser::{ParseOptions, Parser};
use oxc::span::SourceType;

use crate::Fault;

/// A script that is one object literal would be read as a block. This puts it in parentheses.
pub fn without_ambiguity(code: &str) -> Cow<'_, str> {
    let trimmed = code.trim_end().trim_end_matches(';');
    if trimmed.trim_start().starts_with('{') && trimmed.ends_with('}') {
        let object = format!("({trimmed})");
        if parse(&Allocator::default(), &object, SourceType::ts()).is_ok() {
            return object.into();
        }
    }
    code.into()
}

/// With `await` and `return` allowed at the top.
pub fn parse<'a>(allocator: &'a Allocator, code: &'a str, language: SourceType) -> Result<Program<'a>, Fault> {
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let parsed = Parser::new(allocator, code, language.with_module(true)).with_options(options).parse();
    check(code, &parsed.diagnostics).map(|()| parsed.program)
}

/// Fails with the first error, if there is one.
pub fn check(code: &str, diagnostics: &Diagnostics) -> Result<(), Fault> {
    let Some(error) = diagnostics.errors().next() else { return Ok(()) };
    let label = error.labels.iter().find(|label| label.primary()).or(error.labels.first());
    let line = label.map(|label| line_at(code, label.offset()));
    Err(Fault { line, ..Fault::new(format!("SyntaxError: {}", error.message)) })
}

/// The line of a byte. What is missing at the very end is missing on the last line that has code.
pub fn line_at(code: &str, offset: u32) -> u32 {
    code.trim_end().bytes().take(offset as usize).filter(|&byte| byte == b'\n').count() as u32 + 1
}
