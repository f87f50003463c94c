//! An object literal that ends a script would be read as a block. This module makes it an expression.

use std::borrow::Cow;

use oxc::allocator::Allocator;
use oxc::ast::ast::{Expression, Statement};
use oxc::span::{GetSpan, SourceType};

use crate::syntax;

/// How many braces are tried as the start of the literal, and how many semicolons as its end.
const MAX_TRIES: usize = 20;

/// Gives `code` with its final object literal as an expression, or unchanged if it does not end in one.
pub fn make_expression(code: &str) -> Cow<'_, str> {
    if let Some(rewritten) = rewrite_final_object(code.trim_end().trim_end_matches(';')) {
        return Cow::Owned(rewritten);
    }
    if let Some(without_comments) = strip_semicolon_and_comments(code)
        && let Some(rewritten) = rewrite_final_object(without_comments)
    {
        return Cow::Owned(rewritten);
    }
    Cow::Borrowed(code)
}

/// If `code` ends in `};` and then only comments, gives it up to that brace.
fn strip_semicolon_and_comments(code: &str) -> Option<&str> {
    for (offset, _) in code.rmatch_indices(';').take(MAX_TRIES) {
        let (before, rest) = code.split_at(offset);
        if before.ends_with('}') && has_only_empty_statements(rest) {
            return Some(before);
        }
    }
    None
}

fn has_only_empty_statements(code: &str) -> bool {
    let allocator = Allocator::default();
    let Ok(program) = syntax::parse(&allocator, code, SourceType::ts()) else { return false };
    program.body.iter().all(|statement| matches!(statement, Statement::EmptyStatement(_)))
}

/// Tries the last opening braces of `code`, from the end, as the start of a final object literal.
fn rewrite_final_object(code: &str) -> Option<String> {
    let braces = code.rmatch_indices('{').map(|(offset, _)| offset);
    let candidates = braces.filter(|&offset| may_start_statement(&code[..offset]));
    for offset in candidates.take(MAX_TRIES) {
        let (before, candidate) = code.split_at(offset);
        if let Some(script) = rewrite_if_object(before, candidate) {
            return Some(script);
        }
    }
    None
}

/// Whether a statement could start after `before`. This quick look saves parsing at most braces.
fn may_start_statement(before: &str) -> bool {
    let before = before.trim_end_matches([' ', '\t']);
    if before.is_empty() {
        return true;
    }
    // A slash may be the end of a comment.
    let follows_statement = before.ends_with(['\n', ';', '}', '/']);
    let is_in_list = before.trim_end().ends_with([',', '[', '(']);
    follows_statement && !is_in_list
}

/// Gives the rewritten script, if `candidate` is an object literal and a statement of its own.
fn rewrite_if_object(before: &str, candidate: &str) -> Option<String> {
    let allocator = Allocator::default();
    let parenthesized = format!("({candidate}\n)");
    let alone = syntax::parse(&allocator, &parenthesized, SourceType::ts()).ok()?;
    let [Statement::ExpressionStatement(only)] = &alone.body[..] else { return None };
    if !matches!(only.expression.without_parentheses(), Expression::ObjectExpression(_)) {
        return None;
    }

    // A parenthesis would continue the line before it, which a number cannot.
    let script = format!("{before}0, {parenthesized}");
    let is_own_statement = match &syntax::parse(&allocator, &script, SourceType::ts()).ok()?.body[..] {
        // The braces were the body of this function, which TypeScript now takes for a mere signature.
        [.., Statement::FunctionDeclaration(function), _] if function.body.is_none() => false,
        statements => statements.last()?.span().start as usize == before.len(),
    };
    if is_own_statement { Some(script) } else { None }
}
