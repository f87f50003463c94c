//! A tool function's parameter, as a field of its arguments.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, Expr, ExprLit, FnArg, Lit, Pat, Type};

pub(crate) struct Argument {
    /// Its declaration in the struct of arguments.
    pub field: TokenStream,
    /// The function that gives its default, if it has one.
    pub default: TokenStream,
    /// How it is passed from `args` to the tool.
    pub pass: TokenStream,
}

impl Argument {
    /// Takes the attributes off `parameter`, where the compiler would not accept them.
    pub fn take(parameter: &mut FnArg) -> syn::Result<Self> {
        let FnArg::Typed(parameter) = parameter else {
            return Err(Error::new_spanned(parameter, "a tool is a free function, so it has no `self`"));
        };
        let Pat::Ident(syn::PatIdent { ident: name, .. }) = &*parameter.pat else {
            return Err(Error::new_spanned(&parameter.pat, "a tool's parameter needs a plain name, which callers use"));
        };
        let (ty, pass) = match &*parameter.ty {
            Type::Reference(syn::TypeReference { elem, .. }) => {
                (quote!(<#elem as ::std::borrow::ToOwned>::Owned), quote!(&args.#name))
            }
            ty => (quote!(#ty), quote!(args.#name)),
        };

        let (mut attributes, mut default) = (Vec::new(), TokenStream::new());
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
            default = quote!(fn #function() -> #ty { #value });
        }
        Ok(Self { field: quote!(#(#attributes)* #name: #ty), default, pass })
    }
}
