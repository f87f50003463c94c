//! A tool function's parameter, as a field of its arguments.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, Expr, ExprLit, FnArg, Lit, Pat, Type};

pub(crate) struct Argument {
    /// The field's declaration in the struct of arguments.
    pub field: TokenStream,
    /// The function that gives the field's default. Empty if there is no default.
    pub default_function: TokenStream,
    /// The expression that passes the field from `args` to the tool.
    pub call_expression: TokenStream,
}

impl Argument {
    /// Takes the attributes off `parameter`, where the compiler would not accept them.
    pub fn take_from(parameter: &mut FnArg) -> syn::Result<Self> {
        let FnArg::Typed(parameter) = parameter else {
            return Err(Error::new_spanned(parameter, "a tool is a free function, so it has no `self`"));
        };
        let Pat::Ident(syn::PatIdent { ident: name, .. }) = &*parameter.pat else {
            return Err(Error::new_spanned(&parameter.pat, "a tool's parameter needs a plain name, which callers use"));
        };
        // A parameter that borrows, such as a `&str`, is read into its owned type and then lent.
        let field_type = match &*parameter.ty {
            Type::Reference(syn::TypeReference { elem, .. }) => quote!(<#elem as ::std::borrow::ToOwned>::Owned),
            owned => quote!(#owned),
        };
        let is_borrowed = matches!(&*parameter.ty, Type::Reference(_));
        let call_expression = if is_borrowed { quote!(&args.#name) } else { quote!(args.#name) };

        let mut attributes = Vec::new();
        let mut default_function = TokenStream::new();
        for attribute in std::mem::take(&mut parameter.attrs) {
            if !attribute.path().is_ident("default") {
                attributes.push(quote!(#attribute));
                continue;
            }
            let value = match attribute.parse_args()? {
                text @ Expr::Lit(ExprLit { lit: Lit::Str(_), .. }) => quote!(#text.into()),
                value => quote!(#value),
            };
            let function = format_ident!("__default_{}", name.unraw());
            let path = function.to_string();
            attributes.push(quote!(#[serde(default = #path)]));
            default_function = quote!(fn #function() -> #field_type { #value });
        }
        Ok(Self { field: quote!(#(#attributes)* #name: #field_type), default_function, call_expression })
    }
}
