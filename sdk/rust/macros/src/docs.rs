//! A tool's doc comment, as the description and notes that a model reads.

use syn::{Attribute, Error, Expr, ExprLit, ItemFn, Lit};

pub(crate) struct Docs {
    pub description: String,
    /// What follows the heading `# Notes`. Empty if there is no such heading.
    pub notes: String,
}

impl Docs {
    pub fn read(function: &ItemFn) -> syn::Result<Self> {
        let text = join_doc_lines(&function.attrs);
        let (description, notes) = text.split_once("\n# Notes\n").unwrap_or((&text, ""));
        let description = description.trim();
        if description.is_empty() {
            let message = "a tool needs a doc comment: it is how a model finds and understands it";
            return Err(Error::new_spanned(&function.sig.ident, message));
        }
        Ok(Self { description: description.to_owned(), notes: notes.trim().to_owned() })
    }
}

/// The compiler hands a doc comment over as one attribute `#[doc = " line"]` for each line.
fn join_doc_lines(attributes: &[Attribute]) -> String {
    let mut text = String::new();
    for attribute in attributes {
        if attribute.path().is_ident("doc")
            && let Ok(name_value) = attribute.meta.require_name_value()
            && let Expr::Lit(ExprLit { lit: Lit::Str(literal), .. }) = &name_value.value
        {
            let line = literal.value();
            text.push_str(line.strip_prefix(' ').unwrap_or(&line));
            text.push('\n');
        }
    }
    text
}
