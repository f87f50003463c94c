//! The page and its files, which are part of the program.

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../web/", $name)))),*] };
}

/// The name and the text of each file in `web/`.
const FILES: &[(&str, &str)] = &embedded![
    "activity.js",
    "api.js",
    "approvals.js",
    "chart.js",
    "console.css",
    "dom.js",
    "fields.js",
    "form.js",
    "format.js",
    "icon.svg",
    "index.html",
    "json.js",
    "main.js",
    "parts.js",
    "poll.js",
    "result.js",
    "schema.js",
    "sources.js",
    "tool.js",
    "tools.js"
];

/// The file that is served for the empty path, and for no other.
const PAGE: &str = "index.html";

pub(crate) struct Asset {
    pub media_type: &'static str,
    pub text: &'static str,
}

/// Finds the file at `path`, which is what follows `/console/`.
pub(crate) fn find(path: &str) -> Option<Asset> {
    let file_name = match path {
        "" => PAGE,
        PAGE => return None,
        other => other,
    };
    let &(_, text) = FILES.iter().find(|(name, _)| *name == file_name)?;
    let media_type = match file_name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    Some(Asset { media_type, text })
}
