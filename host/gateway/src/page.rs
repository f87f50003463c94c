//! Paging. A cursor is an offset, sealed to one listing of one state of the catalogue, so that
//! the server keeps nothing and a client never gets a page that skips or repeats a tool.

use std::hash::{DefaultHasher, Hash, Hasher};

use toolcrib_core::Refusal;

pub(crate) struct Page {
    listing: u64,
    offset: usize,
    limit: usize,
}

impl Page {
    /// `listing` is whatever decides the items and their order.
    pub fn new(listing: impl Hash, limit: usize, cursor: Option<&str>) -> Result<Self, Refusal> {
        let mut page = Self { listing: hash(listing), offset: 0, limit };
        if let Some(cursor) = cursor {
            let offset = cursor.split_once('.').and_then(|(offset, _)| u32::from_str_radix(offset, 16).ok());
            page.offset = offset.map(|it| it as usize).filter(|&it| page.cursor(it) == cursor).ok_or_else(|| {
                let message =
                    "the cursor is not from this listing, or the catalogue has changed; start again without one";
                Refusal::BadRequest(message.into())
            })?;
        }
        Ok(page)
    }

    /// How many items from the start it takes to fill the page and know whether there are more.
    pub fn reach(&self) -> usize {
        self.offset.saturating_add(self.limit + 1)
    }

    /// This page of `all`, and the cursor of the next if there is one.
    pub fn cut<T, U>(&self, all: impl IntoIterator<Item = T>, show: impl Fn(T) -> U) -> (Vec<U>, Option<String>) {
        let mut rest = all.into_iter().skip(self.offset);
        let items = rest.by_ref().take(self.limit).map(show).collect();
        (items, rest.next().map(|_| self.cursor(self.offset + self.limit)))
    }

    fn cursor(&self, offset: usize) -> String {
        format!("{offset:x}.{:x}", hash((self.listing, offset)))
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
            let (mut seen, mut cursor) = (Vec::new(), None);
            for limit in limits.into_iter().cycle() {
                let page = Page::new("listing", limit, cursor.as_deref()).unwrap();
                let items;
                (items, cursor) = page.cut(0..total, |item| item);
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
