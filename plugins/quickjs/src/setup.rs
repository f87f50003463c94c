//! The export that the host calls once, before it takes the snapshot from which every instance starts.

#![allow(missing_docs, unsafe_code, reason = "generated bindings")]

wit_bindgen::generate!({ inline: "package toolcrib:quickjs; world setup { export wizer-initialize: func(); }" });

struct Setup;
export!(Setup);

impl Guest for Setup {
    fn wizer_initialize() {
        crate::engine::prepare().expect("the engine's own libraries load");
    }
}
