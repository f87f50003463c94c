use act_sdk::prelude::*;

#[act_component]
mod component {
    use super::*;

    #[act_tool(description = "Gives its text back.")]
    fn echo(text: String) -> ActResult<String> {
        Ok(text)
    }
}
