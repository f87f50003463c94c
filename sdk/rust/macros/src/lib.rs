//! The attributes of `toolcrib-sdk`, which documents them. Depend on that crate, not on this one.

mod argument;
mod docs;
mod options;
mod tool;

use proc_macro::TokenStream;
use quote::quote;
use syn::{DeriveInput, ItemFn, parse_macro_input};

#[expect(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    let function = parse_macro_input!(item as ItemFn);
    tool::expand(options.into(), function).unwrap_or_else(syn::Error::into_compile_error).into()
}

#[expect(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro_attribute]
pub fn data(options: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(options as syn::parse::Nothing);
    let item = parse_macro_input!(item as DeriveInput);
    quote! {
        #[derive(
            ::toolcrib_sdk::__private::serde::Serialize,
            ::toolcrib_sdk::__private::serde::Deserialize,
            ::toolcrib_sdk::__private::schemars::JsonSchema,
        )]
        #[serde(crate = "::toolcrib_sdk::__private::serde")]
        #[schemars(crate = "::toolcrib_sdk::__private::schemars")]
        #item
    }
    .into()
}
