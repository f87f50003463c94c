//! Expands `#[tool]`: the function stays as it is, and a type of the same name describes it.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, Error, ItemFn, ReturnType, Signature, Type};

use crate::argument::Argument;
use crate::docs::Docs;
use crate::options::{self, Options};

pub(crate) fn expand(options: TokenStream, mut function: ItemFn) -> syn::Result<TokenStream> {
    let options = Options::parse(options)?;
    if function.sig.asyncness.is_some() || !function.sig.generics.params.is_empty() {
        return Err(Error::new_spanned(&function.sig, "a tool is neither `async` nor generic"));
    }
    let arguments = function.sig.inputs.iter_mut().map(Argument::take_from).collect::<syn::Result<Vec<_>>>()?;
    let docs = Docs::read(&function)?;
    let examples = take_examples(&mut function.attrs)?;

    let spec_method = expand_spec_method(&options, &docs, &examples, &function.sig.output);
    let call_method = expand_call_method(&function.sig, &arguments);
    let fields = arguments.iter().map(|argument| &argument.field);
    let default_functions = arguments.iter().map(|argument| &argument.default_function);
    let ident = &function.sig.ident;
    let visibility = &function.vis;
    let name = options.name.unwrap_or_else(|| ident.unraw().to_string());
    let sdk = sdk_path();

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

            #(#default_functions)*

            impl #sdk::Tool for #ident {
                const NAME: &'static str = #name;

                #spec_method

                #call_method
            }
        };
    })
}

/// The module of the SDK that generated code uses.
fn sdk_path() -> TokenStream {
    quote!(::toolcrib_sdk::__private)
}

/// Takes each `#[example]` out of `attributes`, and gives the expressions that build them.
fn take_examples(attributes: &mut Vec<Attribute>) -> syn::Result<Vec<TokenStream>> {
    let examples = attributes.extract_if(.., |attribute| attribute.path().is_ident("example"));
    examples.map(|attribute| options::expand_example(&attribute)).collect()
}

/// Generates `Tool::spec`.
fn expand_spec_method(options: &Options, docs: &Docs, examples: &[TokenStream], output: &ReturnType) -> TokenStream {
    let Options { title, tags, hints, .. } = options;
    let Docs { description, notes } = docs;
    let sdk = sdk_path();
    let output_type = match output {
        ReturnType::Type(_, ty) if is_result(ty) => quote!(<#ty as #sdk::Fallible>::Ok),
        ReturnType::Type(_, ty) => quote!(#ty),
        ReturnType::Default => quote!(()),
    };
    quote! {
        fn spec() -> #sdk::Spec {
            #sdk::Spec {
                title: #title,
                description: #description,
                notes: #notes,
                tags: &[#(#tags),*],
                hints: &[#(#hints),*],
                examples: ::std::vec![#(#examples),*],
                input: #sdk::input_schema::<__Args>(),
                output: #sdk::output_schema::<#output_type>(),
            }
        }
    }
}

/// Generates `Tool::call`.
fn expand_call_method(signature: &Signature, arguments: &[Argument]) -> TokenStream {
    let sdk = sdk_path();
    let ident = &signature.ident;
    let call_expressions = arguments.iter().map(|argument| &argument.call_expression);
    let mut call = quote!(#ident(#(#call_expressions),*));
    if let ReturnType::Type(_, ty) = &signature.output
        && is_result(ty)
    {
        call = quote!(#call?);
    }
    quote! {
        fn call(args: &str) -> ::toolcrib_sdk::Result<::std::string::String> {
            #[allow(unused_variables)]
            let args: __Args = #sdk::read_args(args)?;
            #sdk::write_result(&#call)
        }
    }
}

/// A `Result` can be serialised like any other value, so only its name tells that it is one.
fn is_result(ty: &Type) -> bool {
    matches!(ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == "Result"))
}
