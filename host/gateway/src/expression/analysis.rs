//! What an expression uses, as far as that shows before it runs.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, MapExpr, SelectExpr, operators};

/// Names that are CEL's own.
const BUILT_IN_NAMES: [&str; 14] = [
    "bool",
    "bytes",
    "double",
    "dyn",
    "google",
    "int",
    "list",
    "lists",
    "map",
    "null_type",
    "optional",
    "string",
    "type",
    "uint",
];
/// Functions that take no longer than it does to read their arguments. All operators are as quick.
const QUICK_FUNCTIONS: [&str; 12] = [
    "bool",
    "contains",
    "double",
    "endsWith",
    "hasValue",
    "int",
    "lowerAscii",
    "orValue",
    "size",
    "startsWith",
    "string",
    "upperAscii",
];

/// One place where an expression reads a variable.
#[derive(Clone)]
pub(super) struct VariableUse {
    pub variable: String,
    /// The field that is taken from the variable, if one is.
    pub field: Option<String>,
}

/// One place where an expression compares a variable with a string literal.
#[derive(Clone)]
pub(super) struct Comparison {
    pub variable: String,
    pub text: String,
}

/// What a walk over an expression's tree finds.
///
/// In its methods, `locals` are the names that the enclosing loops bind, which are not variables.
#[derive(Clone, Default)]
pub(super) struct Analysis {
    pub uses: Vec<VariableUse>,
    pub comparisons: Vec<Comparison>,
    /// Whether the expression has a loop, or a function such as a regular expression.
    pub may_be_slow: bool,
}

impl Analysis {
    /// Analyses `tree` down to `max_depth`, below which an expression is refused anyway.
    pub fn of(tree: &IdedExpr, max_depth: u16) -> Self {
        let mut analysis = Self::default();
        analysis.visit(tree, &[], max_depth);
        analysis
    }

    fn visit(&mut self, tree: &IdedExpr, locals: &[&str], max_depth: u16) {
        let Some(max_depth) = max_depth.checked_sub(1) else {
            return;
        };
        match &tree.expr {
            Expr::Ident(name) if is_variable(name, locals) => {
                self.uses.push(VariableUse { variable: name.clone(), field: None });
            }
            Expr::Select(select) => self.visit_select(select, locals, max_depth),
            Expr::List(list) => {
                for element in &list.elements {
                    self.visit(element, locals, max_depth);
                }
            }
            Expr::Map(map) => self.visit_map(map, locals, max_depth),
            Expr::Call(call) => self.visit_call(call, locals, max_depth),
            Expr::Comprehension(comprehension) => self.visit_comprehension(comprehension, locals, max_depth),
            _ => {}
        }
    }

    fn visit_select(&mut self, select: &SelectExpr, locals: &[&str], max_depth: u16) {
        // `has(a.b)` only tests for the field, so it does not need the field to be there.
        if let Expr::Ident(name) = &select.operand.expr
            && is_variable(name, locals)
            && !select.test
        {
            self.uses.push(VariableUse { variable: name.clone(), field: Some(select.field.clone()) });
        } else {
            self.visit(&select.operand, locals, max_depth);
        }
    }

    fn visit_map(&mut self, map: &MapExpr, locals: &[&str], max_depth: u16) {
        for entry in &map.entries {
            match &entry.expr {
                EntryExpr::MapEntry(entry) => {
                    self.visit(&entry.key, locals, max_depth);
                    self.visit(&entry.value, locals, max_depth);
                }
                EntryExpr::StructField(field) => self.visit(&field.value, locals, max_depth),
            }
        }
    }

    fn visit_call(&mut self, call: &CallExpr, locals: &[&str], max_depth: u16) {
        self.record_comparisons(call, locals);
        let name = call.func_name.as_str();
        let is_operator = !name.starts_with(char::is_alphabetic);
        if !is_operator && !QUICK_FUNCTIONS.contains(&name) {
            self.may_be_slow = true;
        }
        if let Some(target) = &call.target {
            self.visit(target, locals, max_depth);
        }
        for argument in &call.args {
            self.visit(argument, locals, max_depth);
        }
    }

    fn visit_comprehension(&mut self, comprehension: &ComprehensionExpr, locals: &[&str], max_depth: u16) {
        self.may_be_slow = true;
        let mut inner_locals = locals.to_vec();
        inner_locals.push(comprehension.iter_var.as_str());
        inner_locals.push(comprehension.accu_var.as_str());
        if let Some(second_variable) = &comprehension.iter_var2 {
            inner_locals.push(second_variable.as_str());
        }
        self.visit(&comprehension.loop_cond, &inner_locals, max_depth);
        self.visit(&comprehension.loop_step, &inner_locals, max_depth);
        self.visit(&comprehension.result, &inner_locals, max_depth);
        self.visit(&comprehension.iter_range, locals, max_depth);
        self.visit(&comprehension.accu_init, locals, max_depth);
    }

    /// If `call` compares a variable with a string literal, or with a list that has some, records each of them.
    fn record_comparisons(&mut self, call: &CallExpr, locals: &[&str]) {
        if ![operators::EQUALS, operators::NOT_EQUALS, operators::IN].contains(&call.func_name.as_str()) {
            return;
        }
        let [left, right] = call.args.as_slice() else {
            return;
        };
        if let Expr::Ident(name) = &left.expr {
            self.record_literals(name, right, locals);
        } else if let Expr::Ident(name) = &right.expr {
            self.record_literals(name, left, locals);
        }
    }

    fn record_literals(&mut self, name: &str, compared_with: &IdedExpr, locals: &[&str]) {
        if locals.contains(&name) {
            return;
        }
        let candidates = match &compared_with.expr {
            Expr::List(list) => list.elements.as_slice(),
            _ => std::slice::from_ref(compared_with),
        };
        for candidate in candidates {
            if let Expr::Literal(LiteralValue::String(text)) = &candidate.expr {
                self.comparisons.push(Comparison { variable: name.into(), text: text.inner().into() });
            }
        }
    }
}

fn is_variable(name: &str, locals: &[&str]) -> bool {
    !locals.contains(&name) && !BUILT_IN_NAMES.contains(&name)
}
