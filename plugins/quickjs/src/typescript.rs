//! TypeScript as JavaScript. Types are removed, and not checked.

use std::path::Path;

use oxc::allocator::Allocator;
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;
use oxc::transformer::{TransformOptions, Transformer};
use oxc_codegen::{Codegen, CodegenOptions, CommentOptions};

use crate::{Fault, syntax};

pub struct Stripped {
    pub code: String,
    /// A line and column of `code`, and the line that it came from. All count from 0.
    origins: Vec<((u32, u32), u32)>,
}

pub fn strip(source: &str) -> Result<Stripped, Fault> {
    let (allocator, path) = (Allocator::default(), Path::new("script.ts"));
    let mut program = syntax::parse(&allocator, source, SourceType::ts())?;
    let scoping = SemanticBuilder::new_compiler().with_enum_eval(true).build(&program).semantic.into_scoping();
    let transformer = Transformer::new(&allocator, path, &TransformOptions::default());
    syntax::check(source, &transformer.build_with_scoping(scoping, &mut program).diagnostics)?;

    let (source_map_path, comments) = (Some(path.into()), CommentOptions::disabled());
    let options = CodegenOptions { source_map_path, comments, ..CodegenOptions::default() };
    let printed = Codegen::new().with_options(options).build(&program);
    let tokens = printed.map.iter().flat_map(|map| map.get_tokens());
    let origins = tokens.map(|token| ((token.get_dst_line(), token.get_dst_col()), token.get_src_line())).collect();
    Ok(Stripped { code: printed.code, origins })
}

impl Stripped {
    /// The line of the source that a place in the JavaScript came from. All count from 1.
    pub fn origin(&self, line: u32, column: Option<u32>) -> Option<u32> {
        let (line, column) = (line.checked_sub(1)?, column.unwrap_or(1).saturating_sub(1));
        let on_line = || self.origins.iter().filter(|((own, _), _)| *own == line);
        on_line().rfind(|((_, own), _)| *own <= column).or_else(|| on_line().next()).map(|(_, origin)| origin + 1)
    }
}
