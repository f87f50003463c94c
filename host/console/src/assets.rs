//! The page and its files, which are part of the program.

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../web/", $name)))),*] };
}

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

/// A file's media type and text. The empty name is the page.
pub(crate) fn named(name: &str) -> Option<(&'static str, &'static str)> {
    let (_, text) = FILES.iter().find(|(own, _)| own.strip_suffix("index.html").unwrap_or(own) == name)?;
    let media_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    Some((media_type, text))
}
