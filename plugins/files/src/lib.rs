//! The built-in plugin `files`. It sees only the folders that `allow.files` grants. The sandbox
//! enforces that; the checks here are for the sake of good messages.

mod browse;
mod change;
mod granted_path;
mod host;
mod read;
mod search;
mod skipped;
mod walk;

toolcrib_sdk::plugin! {
    name: "files",
    tools: [
        read::read,
        change::write,
        change::edit,
        change::make_folder,
        change::rename,
        change::delete,
        browse::list,
        browse::stat,
        search::glob,
        search::grep,
    ],
}
