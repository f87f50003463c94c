//! Expands `#[tool]`: the function stays as it is, and a type of the same name describes it.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, ExprLit, ItemFn, Lit, ReturnType, Type};

use crate::argument::Argument;
use crate::options::{self, Options};

pub(crate) fn expand(options: TokenStream, mut function: ItemFn) -> syn::Result<TokenStream> {
    let Options { name, title, tags, hints } = Options::parse(options)?;
    let signature = &mut function.sig;
    if signature.asyncness.is_some() || !signature.generics.params.is_empty() {
        return Err(Error::new_spanned(signature, "a tool is neither `async` nor generic"));
    }
    let arguments = signature.inputs.iter_mut().map(Argument::take).collect::<syn::Result<Vec<_>>>()?;
    let fields = arguments.iter().map(|argument| &argument.field);
    let defaults = arguments.iter().map(|argument| &argument.default);
    let passed = arguments.iter().map(|argument| &argument.pass);

    let (ident, visibility) = (&function.sig.ident, &function.vis);
    let name = name.unwrap_or_else(|| ident.unraw().to_string());
    let docs = doc_text(&function.attrs);
    let (description, notes) = docs.split_once("\n# Notes\n").unwrap_or((&docs, ""));
    let (description, notes) = (description.trim(), notes.trim());
    if description.is_empty() {
        return Err(Error::new_spanned(
            ident,
            "a tool needs a doc comment: it is how a model finds and understands it",
        ));
    }
    let examples = function.attrs.extract_if(.., |attribute| attribute.path().is_ident("example"));
    let examples = examples.map(|attribute| options::example(&attribute)).collect::<syn::Result<Vec<_>>>()?;

    let sdk = quote!(::toolcrib_sdk::__private);
    let call = quote!(#ident(#(#passed),*));
    let (output, call) = match &function.sig.output {
        ReturnType::Type(_, ty) if is_result(ty) => (quote!(<#ty as #sdk::Fallible>::Ok), quote!(#call?)),
        ReturnType::Type(_, ty) => (quote!(#ty), call),
        ReturnType::Default => (quote!(()), call),
    };

    Ok(quote! {
        #[allow(clippy::too_many_arguments)]
        #function

        // A struct with braces names no value, so it can share the function's name.
        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #visibility struct #ident {}

        const _: () = {
            #[derive(#sdk::serde::Deserialize, #sdk::schemars::JsonSchema)]
            #[serde(crate = "::toolcrib_sdk::__private::serde", deny_unknown_fields)]
            #[schemars(crate = "::toolcrib_sdk::__private::schemars")]
            struct __Args { #(#fields),* }

            #(#defaults)*

            impl #sdk::Tool for #ident {
                const NAME: &'static str = #name;

                fn spec() -> #sdk::Spec {
                    #sdk::Spec {
                        title: #title,
                        description: #description,
                        notes: #notes,
                        tags: &[#(#tags),*],
                        hints: &[#(#hints),*],
                        examples: ::std::vec![#(#examples),*],
                        input: #sdk::input_schema::<__Args>(),
                        output: #sdk::output_schema::<#output>(),
                    }
                }

                fn call(args: &str) -> ::toolcrib_sdk::Result<::std::string::String> {
                    #[allow(unused_variables)]
                    let args: __Args = #sdk::read_args(args)?;
                    #sdk::write_result(&#call)
                }
            }
        };
    })
}

/// A `Result` can be serialised like any other value, so only its name tells that it is one.
fn is_result(ty: &Type) -> bool {
    matches!(ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == "Result"))
}

fn doc_text(attributes: &[Attribute]) -> String {
    let line = |attribute: &Attribute| match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) if attribute.path().is_ident("doc") => Some(text.value()),
        _ => None,
    };
    attributes.iter().filter_map(line).map(|line| format!("{}\n", line.strip_prefix(' ').unwrap_or(&line))).collect()
}
