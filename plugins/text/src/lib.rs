//! The built-in plugin `text`. It needs no grants.

mod codec;
mod measure;
mod pattern;
mod query;

toolcrib_sdk::plugin! {
    name: "text",
    tools: [
        pattern::regex_search,
        pattern::regex_replace,
        measure::diff,
        measure::count,
        codec::hash,
        codec::encode,
        codec::decode,
        query::json_query,
    ],
}
