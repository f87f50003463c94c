//! TypeScript as JavaScript. Types are removed, and not checked.

use std::path::Path;

use oxc::allocator::Allocator;
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;
use oxc::transformer::{TransformOptions, Transformer};
use oxc_codegen::{Codegen, CodegenOptions, CommentOptions};

use crate::error::ScriptError;
use crate::syntax;

/// The JavaScript that was made from TypeScript, with its source map.
pub struct Transpiled {
    pub code: String,
    mappings: Vec<Mapping>,
}

/// Ties a position in the JavaScript to the line of TypeScript that it came from. Lines and columns count from 0.
struct Mapping {
    generated_line: u32,
    generated_column: u32,
    source_line: u32,
}

pub fn transpile(source: &str) -> Result<Transpiled, ScriptError> {
    let allocator = Allocator::default();
    let path = Path::new("script.ts");
    let mut program = syntax::parse(&allocator, source, SourceType::ts())?;
    let scoping = SemanticBuilder::new_compiler().with_enum_eval(true).build(&program).semantic.into_scoping();
    let transformer = Transformer::new(&allocator, path, &TransformOptions::default());
    syntax::check_diagnostics(source, &transformer.build_with_scoping(scoping, &mut program).diagnostics)?;

    let options = CodegenOptions {
        source_map_path: Some(path.into()),
        comments: CommentOptions::disabled(),
        ..CodegenOptions::default()
    };
    let printed = Codegen::new().with_options(options).build(&program);
    let mut mappings = Vec::new();
    if let Some(source_map) = &printed.map {
        for token in source_map.get_tokens() {
            mappings.push(Mapping {
                generated_line: token.get_dst_line(),
                generated_column: token.get_dst_col(),
                source_line: token.get_src_line(),
            });
        }
    }
    Ok(Transpiled { code: printed.code, mappings })
}

impl Transpiled {
    /// The line of TypeScript that a position in the JavaScript came from. Lines and columns count from 1.
    pub fn source_line(&self, line: u32, column: Option<u32>) -> Option<u32> {
        let line = line.checked_sub(1)?;
        let column = column.unwrap_or(1).saturating_sub(1);
        let mut on_line = self.mappings.iter().filter(|mapping| mapping.generated_line == line);
        // The last mapping that starts at or before the column applies. If none does, the line's first is taken.
        let first = on_line.next()?;
        let nearest = on_line.rfind(|mapping| mapping.generated_column <= column).unwrap_or(first);
        Some(nearest.source_line + 1)
    }
}
