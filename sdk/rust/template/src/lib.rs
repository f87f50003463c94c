//! A toolcrib plugin. A tool is a documented function.

use toolcrib_sdk::{plugin, tool};

/// Greets someone by name.
#[tool(read_only)]
#[example(title = "Greet Ada", args = {"name": "Ada"}, result = "Hello, Ada!")]
fn greet(
    /// Who to greet.
    name: &str,
) -> String {
    format!("Hello, {name}!")
}

plugin! { tools: [greet] }

#[test]
fn the_example_is_true() {
    toolcrib_sdk::testing::check_examples::<greet>();
}
