//! A stream of events is the same however it is cut, and what comes in it never stops the repair of an ID.

#![no_main]

#[path = "../../host/mcp/src/wire/repair.rs"]
mod repair;
#[path = "../../host/mcp/src/wire/sse.rs"]
mod sse;

const MAX_MESSAGE: usize = 1 << 20;

fn read(stream: &[u8], size: usize) -> (Vec<sse::Event>, Option<String>) {
    let mut parser = sse::Parser::default();
    let mut events: Vec<_> = stream.chunks(size).flat_map(|piece| parser.feed(piece).unwrap()).collect();
    events.extend(parser.finish());
    (events, parser.last_id)
}

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    assert_eq!(read(stream, 1 + stream.len() % 7), read(stream, MAX_MESSAGE));
    let (head, tail) = stream.split_at(stream.len() / 2);
    let _ = (repair::id(stream), repair::id_at_either_end(head, tail));
    if let Ok(json) = serde_json::from_slice::<serde_json::Value>(stream) {
        assert_eq!(serde_json::from_str(&repair::repair_json(stream).text).ok(), Some(json), "mending leaves good JSON alone");
    }
    repair::repair_json(stream);
});
