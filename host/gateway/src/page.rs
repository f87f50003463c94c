//! Paging. A cursor is an offset, sealed to one listing of one state of the catalogue, so that
//! the server keeps nothing and a client never gets a page that skips or repeats a tool.

use std::hash::{DefaultHasher, Hash, Hasher};

use toolcrib_core::Refusal;

/// The part of a listing that one request asks for.
pub(crate) struct Page {
    listing_hash: u64,
    offset: usize,
    limit: usize,
}

impl Page {
    /// The page that `cursor` points to, or the first. `listing` is whatever decides the items and their order.
    pub fn new(listing: impl Hash, limit: usize, cursor: Option<&str>) -> Result<Self, Refusal> {
        let first_page = Self { listing_hash: hash(listing), offset: 0, limit };
        let Some(cursor) = cursor else {
            return Ok(first_page);
        };
        let Some(offset) = first_page.verified_offset(cursor) else {
            let message = "the cursor is not from this listing, or the catalogue has changed; start again without one";
            return Err(Refusal::BadRequest(message.into()));
        };
        Ok(Self { offset, ..first_page })
    }

    /// How many items from the start it takes to fill the page and know whether there are more.
    pub fn items_needed(&self) -> usize {
        self.offset.saturating_add(self.limit + 1)
    }

    /// This page of `all`, with `show` applied to each item, and the cursor of the next page if there is one.
    pub fn cut<T, U>(&self, all: impl IntoIterator<Item = T>, show: impl Fn(T) -> U) -> (Vec<U>, Option<String>) {
        let mut rest = all.into_iter().skip(self.offset);
        let items = rest.by_ref().take(self.limit).map(show).collect();
        let has_more = rest.next().is_some();
        let next_cursor = if has_more { Some(self.cursor_at(self.offset + self.limit)) } else { None };
        (items, next_cursor)
    }

    fn cursor_at(&self, offset: usize) -> String {
        let seal = hash((self.listing_hash, offset));
        format!("{offset:x}.{seal:x}")
    }

    /// The offset in `cursor`, if that is exactly the cursor which this listing gives for the offset.
    fn verified_offset(&self, cursor: &str) -> Option<usize> {
        let (hex_offset, _seal) = cursor.split_once('.')?;
        let offset = u32::from_str_radix(hex_offset, 16).ok()? as usize;
        if self.cursor_at(offset) != cursor {
            return None;
        }
        Some(offset)
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn pages_of_any_sizes_give_each_item_once(total in 0..300usize, limits in prop::collection::vec(1..150usize, 1..5)) {
            let mut seen = Vec::new();
            let mut cursor: Option<String> = None;
            for limit in limits.into_iter().cycle() {
                let page = Page::new("listing", limit, cursor.as_deref()).unwrap();
                let (items, next_cursor) = page.cut(0..total, |item| item);
                cursor = next_cursor;
                prop_assert!(items.len() <= limit && (total == 0 || !items.is_empty()));
                seen.extend(items);
                let Some(cursor) = &cursor else { break };
                prop_assert!(Page::new("another listing", 1, Some(cursor)).is_err());
            }
            prop_assert_eq!(seen, Vec::from_iter(0..total));
        }

        #[test]
        fn a_made_up_cursor_is_refused(cursor in r"[0-9a-f]{0,20}\.?[0-9a-f]{0,16}|\PC*") {
            prop_assert!(Page::new("listing", 1, Some(&cursor)).is_err());
        }
    }
}
