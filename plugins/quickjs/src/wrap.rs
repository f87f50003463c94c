//! Makes a script the body of an async function that returns its value. No edit moves code to another line.

use std::borrow::Cow;

use oxc::allocator::{self, Allocator};
use oxc::ast::ast::{ExportDefaultDeclarationKind, Program, Statement, ThrowStatement};
use oxc::ast_visit::{Visit, walk};
use oxc::span::{GetSpan, SourceType, Span};

use crate::error::{NO_MODULES, ScriptError};
use crate::{entry, syntax};

/// Gives the source of the function. The function takes an object `__run`, in which it leaves `out`, a way to read the
/// script's variable `__out`, and `line`, the line of the last `throw`.
pub fn as_function(code: &str) -> Result<String, ScriptError> {
    let allocator = Allocator::default();
    let program = syntax::parse(&allocator, code, SourceType::mjs())?;
    let mut editor = Editor { code, edits: Vec::new(), counted_offset: 0, counted_line: 1 };
    if let Some(hashbang) = &program.hashbang {
        editor.erase(hashbang.span);
    }
    let default_export = editor.remove_exports(&program)?;
    editor.visit_program(&program);

    // A script that has an entry function returns that function, which the engine then calls.
    let entry = default_export.or_else(|| entry::find_uncalled(&program));
    if entry.is_none() {
        editor.return_script_value(&program);
    }

    let is_strict = program.directives.first().is_some_and(|first| first.directive == "use strict");
    // Strict code cannot assign to a variable that is not declared, so `__out` is declared for it.
    let prologue = if is_strict { r#""use strict"; var __out;"# } else { "" };
    let expose_out = if code.contains("__out") { "__run.out = () => __out;" } else { "" };
    let body = editor.apply();
    let entry = entry.unwrap_or_default();
    Ok(format!("(async function (__run) {{{prologue}{{{expose_out}{body}\n;return {entry}}}}})"))
}

/// Replaces a span of the code. An empty span makes the edit an insertion.
struct Edit {
    span: Span,
    replacement: Cow<'static, str>,
}

/// Collects edits to a script, and then applies them all at once.
struct Editor<'a> {
    code: &'a str,
    edits: Vec<Edit>,
    /// How far lines have been counted, so that the lines of all `throw`s are found in one pass.
    counted_offset: usize,
    /// The line at `counted_offset`.
    counted_line: usize,
}

impl Editor<'_> {
    fn insert(&mut self, offset: u32, text: impl Into<Cow<'static, str>>) {
        self.edits.push(Edit { span: Span::empty(offset), replacement: text.into() });
    }

    /// Removes all of `span` but its line breaks.
    fn erase(&mut self, span: Span) {
        let line_breaks: String = span.source_text(self.code).matches('\n').collect();
        self.edits.push(Edit { span, replacement: line_breaks.into() });
    }

    /// Makes exports plain declarations, and refuses imports. Gives the name of the default export, if there is one.
    fn remove_exports<'a>(&mut self, program: &Program<'a>) -> Result<Option<&'a str>, ScriptError> {
        let mut default_export = None;
        for statement in &program.body {
            let start = statement.span().start;
            match statement {
                Statement::ExportDeclaration(export) => self.erase(Span::new(start, export.declaration.span().start)),
                Statement::ExportNamedDeclaration(export) => self.erase(export.span),
                Statement::ExportDefaultDeclaration(export) => {
                    self.erase(Span::new(start, export.declaration.span().start));
                    default_export = Some(self.name_default_export(&export.declaration));
                }
                import if import.is_module_declaration() => {
                    let mut error = ScriptError::new(format!("nothing can be imported: {NO_MODULES}"));
                    error.line = Some(syntax::line_at(self.code, start));
                    return Err(error);
                }
                _ => {}
            }
        }
        Ok(default_export)
    }

    /// Gives the name of an exported function. Any other default export is bound to a name first.
    fn name_default_export<'a>(&mut self, exported: &ExportDefaultDeclarationKind<'a>) -> &'a str {
        if let ExportDefaultDeclarationKind::FunctionDeclaration(function) = exported
            && let Some(identifier) = &function.id
        {
            return identifier.name.as_str();
        }
        let span = exported.span();
        self.insert(span.start, "const __default = ");
        self.insert(span.end, ";");
        "__default"
    }

    fn return_script_value(&mut self, program: &Program<'_>) {
        // A string at the start of a script is read as a directive, like "use strict".
        if program.body.is_empty()
            && let Some(string) = program.directives.last()
        {
            self.return_expression(string.expression.span);
        } else {
            self.return_last_expression(&program.body);
        }
    }

    fn return_expression(&mut self, expression: Span) {
        // Reading a name has QuickJS note the line.
        self.insert(expression.start, "return (__run, ");
        self.insert(expression.end, ")");
    }

    /// Makes the code return the last expression that runs, in whichever branch that is.
    fn return_last_expression(&mut self, statements: &[Statement<'_>]) {
        match statements.iter().rfind(|statement| is_executed(statement)) {
            Some(Statement::ExpressionStatement(last)) => self.return_expression(last.expression.span()),
            Some(Statement::BlockStatement(block)) => self.return_last_expression(&block.body),
            Some(Statement::IfStatement(if_statement)) => {
                self.return_last_expression(std::slice::from_ref(&if_statement.consequent));
                if let Some(alternate) = &if_statement.alternate {
                    self.return_last_expression(std::slice::from_ref(alternate));
                }
            }
            Some(Statement::TryStatement(try_statement)) => {
                self.return_last_expression(&try_statement.block.body);
                if let Some(handler) = &try_statement.handler {
                    self.return_last_expression(&handler.body.body);
                }
            }
            _ => {}
        }
    }

    /// The line of the byte at `offset`. An offset before one that was asked for earlier gets that one's line.
    fn count_lines_to(&mut self, offset: usize) -> usize {
        if offset > self.counted_offset {
            self.counted_line += self.code[self.counted_offset..offset].matches('\n').count();
            self.counted_offset = offset;
        }
        self.counted_line
    }

    fn apply(mut self) -> String {
        // The sort is stable, so edits at one offset keep the order in which they were made.
        self.edits.sort_by_key(|edit| edit.span.start);
        let mut edited = String::new();
        let mut copied_up_to = 0;
        for edit in &self.edits {
            edited.push_str(&self.code[copied_up_to..edit.span.start as usize]);
            edited.push_str(&edit.replacement);
            copied_up_to = edit.span.end as usize;
        }
        edited.push_str(&self.code[copied_up_to..]);
        edited
    }
}

/// Whether anything happens when a script reaches `statement`.
fn is_executed(statement: &Statement<'_>) -> bool {
    !matches!(
        statement,
        Statement::EmptyStatement(_) | Statement::FunctionDeclaration(_) | Statement::ExportNamedDeclaration(_)
    )
}

impl<'a> Visit<'a> for Editor<'_> {
    /// QuickJS notes the line of a statement only if that is an expression, so each other one gets one.
    fn visit_statements(&mut self, statements: &allocator::Vec<'a, Statement<'a>>) {
        for statement in statements {
            if !matches!(statement, Statement::ExpressionStatement(_)) && !statement.is_module_declaration() {
                self.insert(statement.span().start, "0;");
            }
            self.visit_statement(statement);
        }
    }

    /// What is thrown need not be an `Error`, and then has no stack to say where it came from.
    fn visit_throw_statement(&mut self, throw: &ThrowStatement<'a>) {
        let start = throw.argument.span().start;
        let line = self.count_lines_to(start as usize);
        self.insert(start, format!(" __run.line = {line}, "));
        walk::walk_throw_statement(self, throw);
    }
}
