//! Parsing a script.

use std::borrow::Cow;

use oxc::allocator::Allocator;
use oxc::ast::ast::{Expression, Program, Statement};
use oxc::diagnostics::Diagnostics;
use oxc::parser::{ParseOptions, Parser};
use oxc::span::{GetSpan, SourceType};

use crate::Fault;

/// How many braces are tried as the start of a final object literal.
const MAX_TRIES: usize = 20;

/// An object literal that ends a script would be read as a block. This makes it an expression.
pub fn without_ambiguity(code: &str) -> Cow<'_, str> {
    let is_blank = |rest| {
        let is_empty = |it: &Statement<'_>| matches!(it, Statement::EmptyStatement(_));
        parse(&Allocator::default(), rest, SourceType::ts()).is_ok_and(|it| it.body.iter().all(is_empty))
    };
    // Comments may follow the last semicolon.
    let semicolons = code.rmatch_indices(';').take(MAX_TRIES).map(|(at, _)| code.split_at(at));
    let cut = semicolons.filter(|(before, rest)| before.ends_with('}') && is_blank(rest)).map(|(before, _)| before);
    let mut ends = [code.trim_end().trim_end_matches(';')].into_iter().chain(cut.take(1));
    ends.find_map(with_final_object).map_or(code.into(), Cow::Owned)
}

fn with_final_object(code: &str) -> Option<String> {
    let may_start_statement = |before: &str| {
        let before = before.trim_end_matches([' ', '\t']);
        before.is_empty() || before.ends_with(['\n', ';', '}', '/']) && !before.trim_end().ends_with([',', '[', '('])
    };
    let splits = code.rmatch_indices('{').map(|(at, _)| code.split_at(at));
    let mut tries = splits.filter(|(before, _)| may_start_statement(before)).take(MAX_TRIES);
    tries.find_map(|(before, last)| with_object(before, last))
}

/// The script, if `last` is an object literal and a statement of its own.
fn with_object(before: &str, last: &str) -> Option<String> {
    let (allocator, object) = (Allocator::default(), format!("({last}\n)"));
    let alone = parse(&allocator, &object, SourceType::ts()).ok()?;
    let [Statement::ExpressionStatement(only)] = &alone.body[..] else { return None };
    matches!(only.expression.without_parentheses(), Expression::ObjectExpression(_)).then_some(())?;

    // A parenthesis would continue the line before it, which a number cannot.
    let script = format!("{before}0, {object}");
    let is_statement = match &parse(&allocator, &script, SourceType::ts()).ok()?.body[..] {
        [.., Statement::FunctionDeclaration(function), _] if function.body.is_none() => false,
        statements => statements.last()?.span().start as usize == before.len(),
    };
    is_statement.then_some(script)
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
