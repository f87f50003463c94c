//! A page's content as Markdown.

use dom_query::Document;
use toolcrib_sdk::http::Url;

/// Selects the elements that hold no words of the page.
const NON_TEXT_ELEMENTS: &str = "head, script, style, template";
/// Selects the elements that a reader would not see, or would skip.
const CLUTTER_ELEMENTS: &str = "noscript, svg, canvas, iframe, nav, select, dialog, \
                       [hidden], [aria-hidden=true], [role=navigation], body > footer, body > aside";

pub struct Converted {
    pub title: Option<String>,
    /// The main content.
    pub markdown: String,
    /// How much of the page's text is not in `markdown`, not counting white space.
    pub characters_left_out: usize,
}

/// Converts the HTML of the page at `url`.
pub fn convert(html: &str, url: &Url) -> Converted {
    let document = Document::from(html);
    // The title and the base URL are in `<head>`, so they are read before that is removed.
    let title = read_title(&document);
    let base_url = document.select_single("base[href]").attr("href").and_then(|href| url.join(&href).ok());
    document.select(NON_TEXT_ELEMENTS).remove();

    // Markdown has no form for superscripts and subscripts. Unmarked, their text would run into its neighbours'.
    prefix_with_mark(&document, "sup", "^");
    prefix_with_mark(&document, "sub", "_");
    // Some code blocks have a `<div>` for each line, and no line breaks.
    document.select("pre div + div").prepend_html("\n");

    let base_url = base_url.as_ref().unwrap_or(url);
    make_urls_absolute(&document, "a[href]", "href", base_url);
    make_urls_absolute(&document, "img[src]", "src", base_url);

    let all_characters = count_visible_characters(&document.text());
    document.select(CLUTTER_ELEMENTS).remove();
    let main = document.select("main, [role=main]");
    let content = match main.nodes() {
        [main] if !main.text().trim().is_empty() => *main,
        _ => document.root(),
    };
    Converted {
        title,
        markdown: content.md(None).trim().into(),
        characters_left_out: all_characters.saturating_sub(count_visible_characters(&content.text())),
    }
}

fn read_title(document: &Document) -> Option<String> {
    let text = document.select_single("head > title").text();
    let words: Vec<&str> = text.split_whitespace().collect();
    if words.is_empty() {
        return None;
    }
    Some(words.join(" "))
}

/// Writes `mark` before the text of each selected element. A text of several characters also gets parentheses.
fn prefix_with_mark(document: &Document, selector: &str, mark: &str) {
    for node in document.select(selector).nodes() {
        if node.text().chars().count() > 1 {
            node.prepend_html(format!("{mark}("));
            node.append_html(")");
        } else {
            node.prepend_html(mark);
        }
    }
}

/// A link is of use to a model only if it can be fetched as it stands, so one that cannot be is removed.
fn make_urls_absolute(document: &Document, selector: &str, attribute: &str, base_url: &Url) {
    for node in document.select(selector).nodes() {
        if let Some(reference) = node.attr(attribute)
            && let Ok(target) = base_url.join(&reference)
            && !matches!(target.scheme(), "data" | "javascript")
        {
            node.set_attr(attribute, target.as_str());
        } else {
            node.remove_attr(attribute);
        }
    }
}

fn count_visible_characters(text: &str) -> usize {
    text.chars().filter(|character| !character.is_whitespace()).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_keeps_its_structure_and_loses_its_clutter() {
        let html = r#"<title> The
            title </title><nav>Menu</nav><header>Banner</header>
            <main><h1>Head</h1><script>alert(1)</script><p hidden>Ignore this</p>
            <p>It costs 1.5 (or less). See <a href="../b?c=d">this</a>!<img src="data:image/png;base64,AAAA">
            <ul><li>one<li><b>two</b></ul>101<sub>2</sub><pre><code>let x_y = 1;</code></pre>
            <table><tr><th>k<th>v<tr><td>a<td>1</table><h3><button>Why x<sup>2</sup>, 2<sup>n-1</sup>?</button></h3><pre><div>l1</div><div>l2</div></pre></main>"#;
        let Converted { title, markdown, characters_left_out } = convert(html, &"https://a.test/x/y".parse().unwrap());
        assert_eq!(characters_left_out, "MenuBannerIgnorethis".len());
        assert_eq!(title.as_deref(), Some("The title"));
        for kept in [
            "# Head",
            "### Why x^2, 2^(n-1)?",
            "_2",
            "l1\nl2",
            "It costs 1.5 (or less). See [this](https://a.test/b?c=d)!",
            "- one\n- **two**",
            "let x_y = 1;",
            "| a | 1 |",
        ] {
            assert!(markdown.contains(kept), "{kept} in:\n{markdown}");
        }
        for lost in ["Menu", "Banner", "alert", "Ignore", "AAAA"] {
            assert!(!markdown.contains(lost), "{lost} in:\n{markdown}");
        }
    }
}
