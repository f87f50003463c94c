//! The built-in plugin `files`. It sees only the folders that `allow.files` grants. The sandbox
//! enforces that; the checks here are for the sake of good messages.

mod browse;
mod change;
mod place;
mod read;
mod search;

toolcrib_sdk::plugin! {
    name: "files",
    tools: [
        read::read,
        change::write,
        change::edit,
        change::make_folder,
        change::rename,
        browse::list,
        browse::stat,
        search::glob,
        search::grep,
    ],
}
