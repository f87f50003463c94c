//! What an expression uses, as far as that shows before it runs.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};

/// Names that are CEL's own.
const BUILT_IN: [&str; 14] = [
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
/// Functions that take no longer than it does to read their arguments. So do all operators.
const QUICK: [&str; 12] = [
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

#[derive(Default)]
pub(super) struct Survey {
    /// Each variable, with the field that is taken from it if one is.
    pub uses: Vec<(String, Option<String>)>,
    /// Each variable that is compared with a literal text, and that text.
    pub compared: Vec<(String, String)>,
    /// Whether it has a loop, or a function such as a regular expression.
    pub may_be_slow: bool,
}

impl Survey {
    /// It looks no deeper than `depth`, where an expression is refused anyway.
    pub fn of(tree: &IdedExpr, depth: u16) -> Self {
        let mut survey = Self::default();
        survey.visit(tree, &[], depth);
        survey
    }

    fn note_comparison(&mut self, call: &CallExpr, bound: &[&str]) {
        let is_comparison = [operators::EQUALS, operators::NOT_EQUALS, operators::IN].contains(&&*call.func_name);
        let ([left, right], true) = (call.args.as_slice(), is_comparison) else {
            return;
        };
        let (variable, other) = match (&left.expr, &right.expr) {
            (Expr::Ident(variable), _) => (variable, right),
            (_, Expr::Ident(variable)) => (variable, left),
            _ => return,
        };
        if bound.contains(&variable.as_str()) {
            return;
        }
        let candidates = match &other.expr {
            Expr::List(list) => list.elements.as_slice(),
            _ => std::slice::from_ref(other),
        };
        for candidate in candidates {
            if let Expr::Literal(LiteralValue::String(text)) = &candidate.expr {
                self.compared.push((variable.clone(), text.inner().into()));
            }
        }
    }

    fn visit(&mut self, tree: &IdedExpr, bound: &[&str], depth: u16) {
        let Some(depth) = depth.checked_sub(1) else { return };
        let is_variable = |name: &str| !bound.contains(&name) && !BUILT_IN.contains(&name);
        let parts: Vec<&IdedExpr> = match &tree.expr {
            Expr::Ident(name) if is_variable(name) => return self.uses.push((name.clone(), None)),
            Expr::Select(select) => match &select.operand.expr {
                Expr::Ident(name) if is_variable(name) && !select.test => {
                    return self.uses.push((name.clone(), Some(select.field.clone())));
                }
                _ => vec![&select.operand],
            },
            Expr::List(list) => list.elements.iter().collect(),
            Expr::Map(map) => (map.entries.iter())
                .flat_map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                    EntryExpr::StructField(field) => vec![&field.value],
                })
                .collect(),
            Expr::Call(call) => {
                let name = call.func_name.as_str();
                self.note_comparison(call, bound);
                self.may_be_slow |= name.starts_with(char::is_alphabetic) && !QUICK.contains(&name);
                call.target.as_deref().into_iter().chain(&call.args).collect()
            }
            Expr::Comprehension(each) => {
                self.may_be_slow = true;
                let own = [&each.iter_var, &each.accu_var].into_iter().chain(&each.iter_var2).map(String::as_str);
                let inside: Vec<_> = bound.iter().copied().chain(own).collect();
                [&each.loop_cond, &each.loop_step, &each.result]
                    .into_iter()
                    .for_each(|it| self.visit(it, &inside, depth));
                vec![&each.iter_range, &each.accu_init]
            }
            _ => return,
        };
        parts.into_iter().for_each(|part| self.visit(part, bound, depth));
    }
}
