//! The resources and prompts of all sources as one set of lists, and the way from each item to the source that owns it.
//!
//! A resource keeps its URI, since tools hand URIs out. Where two sources have the same one, the second's is
//! `toolcrib://<source>/<URI>`. A prompt is named as a direct tool is.

mod lists;
mod owner;
mod router;

pub(crate) use self::router::ResourceRouter;
