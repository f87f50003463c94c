//! A skill that turns a tool with pages into one list, which a declared skill cannot: it has to loop.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use toolcrib_sdk::{Error, Result, Skill, Step, Steps, Value, data, json, plugin, tools};

plugin! {
    skills: [Gather],
    requests: {"tools": ["*:list*", "*:search*"]},
}

const ATTEMPTS: u32 = 3;

#[data]
struct Input {
    /// The tool that gives one page.
    tool_id: String,
    /// Its arguments, without a cursor.
    #[serde(default)]
    args: BTreeMap<String, Value>,
    /// The field of a page that has its items.
    items: String,
    /// The field of a page that has the next one's cursor. Default `nextCursor`.
    next: Option<String>,
    /// The argument that takes a cursor. Default `cursor`.
    cursor: Option<String>,
    /// The most pages to fetch. Default 10.
    pages: Option<u32>,
}

struct Gather;

impl Skill for Gather {
    const NAME: &str = "gather";
    const DESCRIPTION: &str = "Fetches the pages of a tool's list, and gives their items as one list.";

    type Input = Input;

    fn plan(input: Input) -> Result<Vec<Step>> {
        tools::describe(&input.tool_id)?;
        Ok(vec![Step::new("page-1", input.tool_id, json!(input.args))])
    }

    fn run(input: Input, steps: &mut Steps) -> Result<()> {
        let (mut args, mut all, mut next) = (input.args, Vec::new(), Value::Null);
        for number in 1..=input.pages.unwrap_or(10) {
            let id = format!("page-{number}");
            let page = fetch(&input.tool_id, &args).or_else(|error| steps.note(&id, Err(error)))?;
            let no_list = || Error::invalid_input(format!("page {number} has no list `{}`", input.items));
            all.extend_from_slice(page[&input.items].as_array().ok_or_else(no_list)?);

            next = page[input.next.as_deref().unwrap_or("nextCursor")].clone();
            if next.is_null() || next == "" {
                break;
            }
            args.insert(input.cursor.clone().unwrap_or("cursor".into()), next.clone());
        }
        steps.note("all", Ok(json!({"items": all, "nextCursor": next}))).map(drop)
    }
}

/// Tries again, after a longer wait each time, where the failure says that the tool did nothing.
fn fetch(tool_id: &str, args: &BTreeMap<String, Value>) -> Result<Value> {
    for attempt in 1..ATTEMPTS {
        match tools::call(tool_id, args) {
            Err(error) if matches!(error.code(), "rate_limited" | "no_backends") => {
                sleep(Duration::from_millis(50 << attempt))
            }
            outcome => return outcome,
        }
    }
    tools::call(tool_id, args)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use toolcrib_sdk::testing;

    use super::*;

    #[test]
    fn pages_are_joined_and_a_busy_tool_is_tried_again() {
        let calls = Cell::new(0);
        testing::on_call(move |_, args| match (calls.replace(calls.get() + 1), args["cursor"].as_str()) {
            (0, None) => Ok(json!({"rows": [1], "nextCursor": "b"})),
            (1, Some("b")) => Err(Error::new("slow down").with_code("rate_limited")),
            (_, cursor) => Ok(json!({"rows": [cursor]})),
        });
        let (args, mut steps) = (BTreeMap::new(), Steps::default());
        let input =
            Input { tool_id: "db:list".into(), args, items: "rows".into(), next: None, cursor: None, pages: None };
        Gather::run(input, &mut steps).unwrap();
        assert_eq!(steps.results(), [json!({"step_id": "all", "value": {"items": [1, "b"], "nextCursor": null}})]);
    }
}
