//! Finds a function that a script only declares, and plainly means to have called.

use oxc::ast::ast::{Declaration, Expression, FormalParameters, IdentifierReference, Program, Statement};
use oxc::ast_visit::Visit;

/// A function that a script declares at its top level.
struct DeclaredFunction<'s, 'a> {
    name: &'a str,
    parameters: &'s FormalParameters<'a>,
}

/// Gives the name of the function to call: a lone function, or a `main` that only declarations follow. No other
/// statement may use the function, and it may take no parameter but `tools`.
pub fn find_uncalled<'a>(program: &Program<'a>) -> Option<&'a str> {
    let statements: Vec<&Statement<'a>> = program.body.iter().filter(|statement| has_code(statement)).collect();
    let function = find_candidate(&statements)?;
    if !takes_only_tools(function.parameters) || is_used_elsewhere(function.name, &statements) {
        return None;
    }
    Some(function.name)
}

/// An empty statement and a list of exports neither run nor declare anything.
fn has_code(statement: &Statement<'_>) -> bool {
    !matches!(statement, Statement::EmptyStatement(_) | Statement::ExportNamedDeclaration(_))
}

/// Looks for a lone function or a `main` among the declarations that end the script.
fn find_candidate<'s, 'a>(statements: &[&'s Statement<'a>]) -> Option<DeclaredFunction<'s, 'a>> {
    let is_lone = statements.len() == 1;
    for &statement in statements.iter().rev() {
        let declaration = as_declaration(statement)?;
        if let Some(function) = as_function(declaration)
            && (is_lone || function.name == "main")
        {
            return Some(function);
        }
    }
    None
}

fn takes_only_tools(parameters: &FormalParameters<'_>) -> bool {
    if parameters.rest.is_some() {
        return false;
    }
    parameters.items.iter().all(|parameter| {
        parameter.pattern.get_binding_identifier().is_some_and(|identifier| identifier.name.as_str() == "tools")
    })
}

/// Whether any statement refers to the function `name`, other than that function's own declaration.
fn is_used_elsewhere(name: &str, statements: &[&Statement<'_>]) -> bool {
    let mut finder = ReferenceFinder { name, is_found: false };
    for &statement in statements {
        let declared = as_declaration(statement).and_then(as_function);
        let is_own_declaration = declared.is_some_and(|function| function.name == name);
        if !is_own_declaration {
            finder.visit_statement(statement);
        }
    }
    finder.is_found
}

fn as_declaration<'s, 'a>(statement: &'s Statement<'a>) -> Option<&'s Declaration<'a>> {
    match statement {
        Statement::ExportDeclaration(export) => Some(&export.declaration),
        other => other.as_declaration(),
    }
}

/// Recognises `function name() {}`, and a single variable that is set to a function.
fn as_function<'s, 'a>(declaration: &'s Declaration<'a>) -> Option<DeclaredFunction<'s, 'a>> {
    match declaration {
        Declaration::FunctionDeclaration(function) => {
            let name = function.id.as_ref()?.name.as_str();
            Some(DeclaredFunction { name, parameters: &function.params })
        }
        Declaration::VariableDeclaration(variables) => {
            let [variable] = &variables.declarations[..] else { return None };
            let parameters = match variable.init.as_ref()? {
                Expression::ArrowFunctionExpression(function) => &*function.params,
                Expression::FunctionExpression(function) => &*function.params,
                _ => return None,
            };
            let name = variable.id.get_binding_identifier()?.name.as_str();
            Some(DeclaredFunction { name, parameters })
        }
        _ => None,
    }
}

/// Visits code, and notes whether it refers to `name`.
struct ReferenceFinder<'a> {
    name: &'a str,
    is_found: bool,
}

impl<'a> Visit<'a> for ReferenceFinder<'_> {
    fn visit_identifier_reference(&mut self, reference: &IdentifierReference<'a>) {
        if reference.name.as_str() == self.name {
            self.is_found = true;
        }
    }
}
