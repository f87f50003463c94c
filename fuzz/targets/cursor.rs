//! A cursor that is taken is one that this listing gives.

#![no_main]

#[path = "../../host/gateway/src/page.rs"]
mod page;

use page::Page;

libfuzzer_sys::fuzz_target!(|input: (u8, u8, &str)| {
    let (limit, total, cursor) = (usize::from(input.0) + 1, usize::from(input.1), input.2);
    let first = Page::new("listing", limit, None).unwrap().cut(0..total, |n| n);
    if let Some(next) = first.1 {
        assert_eq!(Page::new("listing", 1, Some(&next)).unwrap().cut(0..total, |n| n).0, [limit]);
        assert!(cursor.is_empty() || Page::new("listing", 1, Some(&(next + cursor))).is_err());
    }
    if let Ok(page) = Page::new("listing", limit, Some(cursor)) {
        assert!(page.items_needed() > limit && page.cut(0..total, |n| n).0.len() <= limit);
    }
});
