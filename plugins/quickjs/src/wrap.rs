//! Makes a script the body of an async function that returns its value. No edit moves code to another line.

use std::borrow::Cow;

use oxc::allocator::{self, Allocator};
use oxc::ast::ast::{ExportDefaultDeclarationKind, Program, Statement, ThrowStatement};
use oxc::ast_visit::{Visit, walk};
use oxc::span::{GetSpan, SourceType, Span};

use crate::{Fault, entry, syntax};

pub const NO_MODULES: &str = "there are no modules, files, network or environment here; use `tools`";

/// The function takes an object, in which it leaves a way to read `__out`, and the line of the last `throw`.
pub fn as_function(code: &str) -> Result<String, Fault> {
    let allocator = Allocator::default();
    let program = syntax::parse(&allocator, code, SourceType::mjs())?;
    let mut edits = Edits { code, list: Vec::new(), counted: (0, 1) };
    program.hashbang.iter().for_each(|hashbang| edits.erase(hashbang.span));
    let default_export = edits.drop_exports(&program)?;
    edits.visit_program(&program);

    let entry = default_export.or_else(|| entry::uncalled(&program));
    match (entry, program.directives.last()) {
        (Some(_), _) => {}
        // A string at the start of a script is read as a directive, like "use strict".
        (None, Some(string)) if program.body.is_empty() => edits.give(string.expression.span),
        (None, _) => edits.give_last(&program.body),
    }
    let lend = if code.contains("__out") { "__run.out = () => __out;" } else { "" };
    let is_strict = program.directives.first().is_some_and(|it| it.directive == "use strict");
    let mode = if is_strict { r#""use strict"; var __out;"# } else { "" };
    Ok(format!("(async function (__run) {{{mode}{{{lend}{}\n;return {}}}}})", edits.apply(), entry.unwrap_or_default()))
}

struct Edits<'a> {
    code: &'a str,
    list: Vec<(Span, Cow<'static, str>)>,
    /// An offset and its line, so that the lines of all `throw`s are found in one pass.
    counted: (usize, usize),
}

impl Edits<'_> {
    fn insert(&mut self, at: u32, text: impl Into<Cow<'static, str>>) {
        self.list.push((Span::empty(at), text.into()));
    }

    fn erase(&mut self, span: Span) {
        self.list.push((span, span.source_text(self.code).matches('\n').collect::<String>().into()));
    }

    /// Gives the name of the default export, if there is one.
    fn drop_exports<'a>(&mut self, program: &Program<'a>) -> Result<Option<&'a str>, Fault> {
        let mut default = None;
        for statement in &program.body {
            let before = |inner: Span| Span::new(statement.span().start, inner.start);
            match statement {
                Statement::ExportDeclaration(export) => self.erase(before(export.declaration.span())),
                Statement::ExportNamedDeclaration(export) => self.erase(export.span),
                Statement::ExportDefaultDeclaration(export) => {
                    let inner = export.declaration.span();
                    self.erase(before(inner));
                    default = Some(match &export.declaration {
                        ExportDefaultDeclarationKind::FunctionDeclaration(it) if let Some(id) = &it.id => {
                            id.name.as_str()
                        }
                        _ => {
                            self.insert(inner.start, "const __default = ");
                            self.insert(inner.end, ";");
                            "__default"
                        }
                    });
                }
                import if import.is_module_declaration() => {
                    let line = Some(syntax::line_at(self.code, import.span().start));
                    return Err(Fault { line, ..Fault::new(format!("nothing can be imported: {NO_MODULES}")) });
                }
                _ => {}
            }
        }
        Ok(default)
    }

    fn give(&mut self, expression: Span) {
        // Reading a name has QuickJS note the line.
        self.insert(expression.start, "return (__run, ");
        self.insert(expression.end, ")");
    }

    /// Returns the last expression that runs, in whichever branch that is.
    fn give_last(&mut self, statements: &[Statement<'_>]) {
        let runs = |it: &&Statement<'_>| {
            !matches!(
                it,
                Statement::EmptyStatement(_) | Statement::FunctionDeclaration(_) | Statement::ExportNamedDeclaration(_)
            )
        };
        match statements.iter().rfind(runs) {
            Some(Statement::ExpressionStatement(last)) => self.give(last.expression.span()),
            Some(Statement::BlockStatement(block)) => self.give_last(&block.body),
            Some(Statement::IfStatement(choice)) => {
                let branches = [&choice.consequent].into_iter().chain(&choice.alternate);
                branches.for_each(|branch| self.give_last(std::slice::from_ref(branch)));
            }
            Some(Statement::TryStatement(attempt)) => {
                self.give_last(&attempt.block.body);
                attempt.handler.iter().for_each(|handler| self.give_last(&handler.body.body));
            }
            _ => {}
        }
    }

    fn apply(mut self) -> String {
        self.list.sort_by_key(|(span, _)| span.start);
        let (mut edited, mut copied) = (String::new(), 0);
        for (span, text) in &self.list {
            edited.extend([&self.code[copied..span.start as usize], text]);
            copied = span.end as usize;
        }
        edited + &self.code[copied..]
    }
}

impl<'a> Visit<'a> for Edits<'_> {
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
        let (thrown, (from, line)) = (throw.argument.span(), self.counted);
        let start = (thrown.start as usize).max(from);
        self.counted = (start, line + self.code[from..start].matches('\n').count());
        self.insert(thrown.start, format!(" __run.line = {}, ", self.counted.1));
        walk::walk_throw_statement(self, throw);
    }
}
