//! Finds a function that a script only declares, and plainly means to have called.

use oxc::ast::ast::{Declaration, Expression, FormalParameters, IdentifierReference, Program, Statement};
use oxc::ast_visit::Visit;

/// That is a lone function, or a `main` that nothing uses and only declarations follow.
pub fn uncalled<'a>(program: &Program<'a>) -> Option<&'a str> {
    let counts =
        |it: &&Statement<'_>| !matches!(it, Statement::EmptyStatement(_) | Statement::ExportNamedDeclaration(_));
    let statements = || program.body.iter().filter(counts);
    let mut last_functions = statements().rev().map_while(declaration).filter_map(function);
    let (name, parameters) = last_functions.find(|(name, _)| *name == "main" || statements().count() == 1)?;

    let mut uses = Uses { name, is_used: false };
    let others = statements().filter(|it| declaration(it).and_then(function).is_none_or(|(own, _)| own != name));
    others.for_each(|statement| uses.visit_statement(statement));
    let takes_only_tools = parameters
        .items
        .iter()
        .all(|it| it.pattern.get_binding_identifier().is_some_and(|id| id.name.as_str() == "tools"));
    (takes_only_tools && parameters.rest.is_none() && !uses.is_used).then_some(name)
}

fn declaration<'s, 'a>(statement: &'s Statement<'a>) -> Option<&'s Declaration<'a>> {
    match statement {
        Statement::ExportDeclaration(export) => Some(&export.declaration),
        other => other.as_declaration(),
    }
}

fn function<'s, 'a>(declaration: &'s Declaration<'a>) -> Option<(&'a str, &'s FormalParameters<'a>)> {
    match declaration {
        Declaration::FunctionDeclaration(it) => Some((it.id.as_ref()?.name.as_str(), &*it.params)),
        Declaration::VariableDeclaration(it) => {
            let [variable] = &it.declarations[..] else { return None };
            let parameters = match variable.init.as_ref()? {
                Expression::ArrowFunctionExpression(it) => &*it.params,
                Expression::FunctionExpression(it) => &*it.params,
                _ => return None,
            };
            Some((variable.id.get_binding_identifier()?.name.as_str(), parameters))
        }
        _ => None,
    }
}

struct Uses<'a> {
    name: &'a str,
    is_used: bool,
}

impl<'a> Visit<'a> for Uses<'_> {
    fn visit_identifier_reference(&mut self, it: &IdentifierReference<'a>) {
        self.is_used |= it.name.as_str() == self.name;
    }
}
