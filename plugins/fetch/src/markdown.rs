//! A page's content as Markdown.

use dom_query::Document;
use toolcrib_sdk::http::Url;

/// What holds no words of the page.
const CODE: &str = "head, script, style, template";
/// What a reader would not see, or would skip.
const CLUTTER: &str = "noscript, svg, canvas, iframe, nav, select, dialog, \
                       [hidden], [aria-hidden=true], [role=navigation], body > footer, body > aside";

pub struct Converted {
    pub title: Option<String>,
    /// The main content.
    pub markdown: String,
    /// How much of the page's text is not in `markdown`, not counting white space.
    pub characters_left_out: usize,
}

fn count_characters(text: &str) -> usize {
    text.chars().filter(|character| !character.is_whitespace()).count()
}

pub fn convert(html: &str, url: &Url) -> Converted {
    let document = Document::from(html);
    let title = document.select_single("head > title").text().split_whitespace().collect::<Vec<_>>().join(" ");
    let base = document.select_single("base[href]").attr("href").and_then(|href| url.join(&href).ok());
    document.select(CODE).remove();

    // Markdown has no form for these, and without a mark their text would run into its neighbours'.
    for (selector, mark) in [("sup", "^"), ("sub", "_")] {
        for node in document.select(selector).nodes() {
            let (open, close) = if node.text().chars().count() > 1 { ("(", ")") } else { ("", "") };
            node.prepend_html(format!("{mark}{open}"));
            node.append_html(close);
        }
    }
    document.select("pre div + div").prepend_html("\n");

    // A link is of use to a model only if it can be fetched as it stands.
    for (selector, attribute) in [("a[href]", "href"), ("img[src]", "src")] {
        for node in document.select(selector).nodes() {
            let target = node.attr(attribute).and_then(|target| base.as_ref().unwrap_or(url).join(&target).ok());
            match target.filter(|target| !matches!(target.scheme(), "data" | "javascript")) {
                Some(target) => node.set_attr(attribute, target.as_str()),
                None => node.remove_attr(attribute),
            }
        }
    }

    let all_characters = count_characters(&document.text());
    document.select(CLUTTER).remove();
    let main = document.select("main, [role=main]");
    let content = match main.nodes() {
        [main] if !main.text().trim().is_empty() => *main,
        _ => document.root(),
    };
    Converted {
        title: Some(title).filter(|title| !title.is_empty()),
        markdown: content.md(None).trim().into(),
        characters_left_out: all_characters.saturating_sub(count_characters(&content.text())),
    }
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
