//! The web console: its page, and the data behind it.
//!
//! [`Console`] is the [`HttpRoutes`](toolcrib_core::HttpRoutes) that a server mounts under `/console`. This crate
//! touches no socket and no file, and reaches tools and sources only through a [`ServerView`].

mod activity;
mod api;
mod assets;
mod histogram;
mod response;
mod routes;
mod server;

pub use self::activity::Activity;
pub use self::routes::Console;
pub use self::server::ServerView;
