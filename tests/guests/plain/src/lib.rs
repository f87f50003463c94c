//! A component that was built without the SDK, and uses every kind of WIT type.
#![cfg(target_family = "wasm")]
#![allow(missing_docs, unsafe_code, reason = "generated bindings")]

wit_bindgen::generate!();

use exports::example::shapes::{geometry, numbers};

struct Shapes;
export!(Shapes);

impl Guest for Shapes {
    fn greet(name: String) -> String {
        // It writes to stderr so that it really imports WASI. Tests patch the edition in the built file.
        eprint!("{}", std::hint::black_box(""));
        format!("Hello, {name}, from {}", std::hint::black_box("edition-1"))
    }

    fn consult() -> String {
        example::shapes::oracle::Session::new().ask()
    }

    fn nothing() {}
}

impl geometry::Guest for Shapes {
    fn translate(point: geometry::Point, by: Option<f32>) -> geometry::Point {
        geometry::Point { x: point.x + by.unwrap_or(1.0), ..point }
    }

    fn copy(drawings: Vec<geometry::Drawing>) -> Vec<geometry::Drawing> {
        drawings
    }

    fn name() -> String {
        "geometry".into()
    }
}

impl numbers::GuestCounter for Shapes {
    fn new() -> Self {
        Self
    }
}

impl numbers::Guest for Shapes {
    type Counter = Self;

    fn same(unsigned: u64, signed: i64) -> (u64, i64) {
        (unsigned, signed)
    }

    fn divide(a: i32, b: i32) -> Result<i32, numbers::Problem> {
        a.checked_div(b).ok_or_else(|| numbers::Problem { code: 7, reason: "division by zero".into() })
    }

    fn root(x: f64) -> f64 {
        x.sqrt()
    }

    fn reverse(bytes: Vec<u8>) -> Vec<u8> {
        bytes.into_iter().rev().collect()
    }

    fn new_counter() -> numbers::Counter {
        numbers::Counter::new(Self)
    }

    fn name() -> String {
        "numbers".into()
    }
}
