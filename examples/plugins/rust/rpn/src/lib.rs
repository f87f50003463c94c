//! An executor: it adds the language `rpn`, a calculator in reverse Polish notation, to `execute_code`.

use toolcrib_sdk::{Error, Executor, Result, plugin};

struct Rpn;

impl Executor for Rpn {
    const LANGUAGES: &[&str] = &["rpn"];

    /// What is left on the stack.
    type Value = Vec<i64>;

    fn execute(_language: &str, code: &str) -> Result<Vec<i64>> {
        let mut stack = Vec::new();
        for (line, text) in (1..).zip(code.lines()) {
            for word in text.split_whitespace() {
                let failed = || Error::new(format!("line {line}: `{word}` cannot be done")).with_detail("line", line);
                step(word, &mut stack).ok_or_else(failed)?;
            }
        }
        Ok(stack)
    }
}

plugin! { executor: Rpn, requests: {"languages": ["rpn"]} }

fn step(word: &str, stack: &mut Vec<i64>) -> Option<()> {
    let top = match word {
        "+" => stack.pop()?.checked_add(stack.pop()?)?,
        "*" => stack.pop()?.checked_mul(stack.pop()?)?,
        "print" => stack.pop().inspect(|top| eprintln!("{top}"))?,
        number => number.parse().ok()?,
    };
    stack.push(top);
    Some(())
}

#[test]
fn an_error_has_its_line() {
    assert_eq!(Rpn::execute("rpn", "2 3 + 4 *"), Ok(vec![20]));
    assert_eq!(Rpn::execute("rpn", "2\n+").unwrap_err().detail("line"), Some(&2.into()));
}
