//! What `#[tool(…)]` and `#[example(…)]` say.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, LitBool, LitStr, Token};

/// Each hint's name in `#[tool(…)]`, and its name in MCP.
const HINTS: [(&str, &str); 4] = [
    ("read_only", "readOnlyHint"),
    ("destructive", "destructiveHint"),
    ("idempotent", "idempotentHint"),
    ("open_world", "openWorldHint"),
];

#[derive(Default)]
pub(crate) struct Options {
    pub name: Option<String>,
    pub title: String,
    pub tags: Vec<LitStr>,
    /// `(MCP's name, value)` tuples.
    pub hints: Vec<TokenStream>,
}

impl Options {
    pub fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let mut options = Self::default();
        let parser = syn::meta::parser(|meta| {
            if let Some((_, hint)) = HINTS.iter().find(|(key, _)| meta.path.is_ident(key)) {
                let has_value = meta.input.peek(Token![=]);
                let value = if has_value { meta.value()?.parse::<LitBool>()?.value } else { true };
                options.hints.push(quote!((#hint, #value)));
            } else if meta.path.is_ident("name") {
                options.name = Some(meta.value()?.parse::<LitStr>()?.value());
            } else if meta.path.is_ident("title") {
                options.title = meta.value()?.parse::<LitStr>()?.value();
            } else if meta.path.is_ident("tags") {
                let list;
                syn::parenthesized!(list in meta.input);
                options.tags.extend(Punctuated::<LitStr, Token![,]>::parse_terminated(&list)?);
            } else {
                return Err(meta.error(
                    "expected `name`, `title`, `tags`, `read_only`, `destructive`, `idempotent` or `open_world`",
                ));
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        Ok(options)
    }
}

/// An expression that builds the example which `attribute` declares.
pub(crate) fn expand_example(attribute: &Attribute) -> syn::Result<TokenStream> {
    let mut title = String::new();
    let mut description = String::new();
    let mut hint = String::new();
    let mut args = quote!({});
    let mut result = quote!(None);
    attribute.parse_nested_meta(|meta| {
        let key = meta.path.require_ident()?.to_string();
        match key.as_str() {
            "title" => title = meta.value()?.parse::<LitStr>()?.value(),
            "description" => description = meta.value()?.parse::<LitStr>()?.value(),
            "hint" => hint = meta.value()?.parse::<LitStr>()?.value(),
            "args" => args = take_json_tokens(meta.value()?)?,
            "result" => {
                let value = take_json_tokens(meta.value()?)?;
                result = quote!(Some(::toolcrib_sdk::json!(#value)));
            }
            _ => return Err(meta.error("expected `title`, `description`, `args`, `result` or `hint`")),
        }
        Ok(())
    })?;
    Ok(quote! {
        ::toolcrib_sdk::__private::Example {
            title: #title,
            description: #description,
            hint: #hint,
            args: ::toolcrib_sdk::json!(#args),
            result: #result,
        }
    })
}

/// The tokens up to the next comma, for `json!` to make sense of.
fn take_json_tokens(input: ParseStream<'_>) -> syn::Result<TokenStream> {
    let mut tokens = Vec::new();
    while !input.is_empty() && !input.peek(Token![,]) {
        tokens.push(input.parse::<TokenTree>()?);
    }
    Ok(tokens.into_iter().collect())
}
