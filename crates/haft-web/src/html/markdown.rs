//! What each element becomes.

use std::borrow::Cow;

use html5ever::{LocalName, local_name};
use url::{Position, Url};

use super::classes::Meaning;
use super::code;
use super::content::Content;
use super::drawing::{self, Part};
use super::table::Table;
use super::tree::Id;
use super::writer::{Gap, Layout, Writer, collapse};

/// The parser bounds the open elements, but mending misnested tags can leave the tree deeper than that.
const MAX_DEPTH: usize = 256;
const PERMALINK_SIGNS: [&str; 5] = ["#", "¶", "§", "🔗", "\u{200B}"];

/// `None` if the Markdown would be over `budget` bytes.
pub fn render(content: &Content<'_>, base: &Url, budget: usize) -> Option<String> {
    Renderer { content, base, budget, out: Writer::new(Layout::Blocks), depth: 0 }.run(content.root)
}

pub fn is_block(name: &LocalName) -> bool {
    macro_rules! any_of {
        ($($block:tt)*) => { matches!(*name, $(local_name!($block))|*) };
    }
    any_of!(
        "address" "article" "aside" "blockquote" "caption" "center" "dd" "details" "dialog" "div" "dl" "dt" "fieldset"
        "figcaption" "figure" "footer" "form" "h1" "h2" "h3" "h4" "h5" "h6" "header" "hgroup" "legend" "li" "main" "nav"
        "ol" "p" "pre" "section" "summary" "table" "td" "textarea" "th" "tr" "ul"
    )
}

struct Renderer<'a> {
    content: &'a Content<'a>,
    base: &'a Url,
    budget: usize,
    out: Writer,
    depth: usize,
}

impl Renderer<'_> {
    fn run(mut self, root: Id) -> Option<String> {
        if self.content.shows(root) {
            self.children(root)?;
        }
        (self.out.len() <= self.budget).then(|| self.out.finish())
    }

    fn children(&mut self, parent: Id) -> Option<()> {
        let content = self.content;
        content.children(parent).try_for_each(|child| self.node(child))
    }

    fn node(&mut self, id: Id) -> Option<()> {
        let tree = self.content.tree;
        match tree.name(id) {
            None => self.out.text(tree.text(id).unwrap_or_default()),
            Some(_) if self.depth >= MAX_DEPTH => self.out.text(&code::text(self.content, id)),
            Some(name) => {
                self.depth += 1;
                self.element(id, name)?;
                self.depth -= 1;
            }
        }
        (self.out.len() <= self.budget).then_some(())
    }

    fn element(&mut self, id: Id, name: &LocalName) -> Option<()> {
        let tree = self.content.tree;
        match *name {
            local_name!("a") => self.link(id)?,
            local_name!("b") | local_name!("strong") => self.marked(id, "**", "**".into())?,
            local_name!("em") | local_name!("i") => self.marked(id, "*", "*".into())?,
            local_name!("del") | local_name!("s") | local_name!("strike") => self.marked(id, "~~", "~~".into())?,
            local_name!("sub") => self.marked(id, "<sub>", "</sub>".into())?,
            local_name!("sup") => self.marked(id, "<sup>", "</sup>".into())?,
            local_name!("q") => self.marked(id, "\"", "\"".into())?,
            local_name!("rt") => self.marked(id, "(", ")".into())?,
            local_name!("rp") => {}
            local_name!("code") | local_name!("kbd") | local_name!("samp") | local_name!("tt") => self.code(id)?,
            local_name!("pre") | local_name!("listing") | local_name!("plaintext") | local_name!("xmp") => {
                self.code_block(id);
            }
            local_name!("h1") => self.heading(id, "# ")?,
            local_name!("h2") => self.heading(id, "## ")?,
            local_name!("h3") => self.heading(id, "### ")?,
            local_name!("h4") => self.heading(id, "#### ")?,
            local_name!("h5") => self.heading(id, "##### ")?,
            local_name!("h6") => self.heading(id, "###### ")?,
            local_name!("menu") | local_name!("ol") | local_name!("ul") => self.list(id)?,
            local_name!("li") => self.item(id, "- ")?,
            local_name!("blockquote") => self.block(|this| this.indented(id, "> "))?,
            local_name!("table") => self.table(id)?,
            // Sphinx sets a signature in italics, whose stars would mix with those of `*args`.
            local_name!("dt") if tree.has_class(id, Meaning::Signature) => self.block(|this| this.code(id))?,
            local_name!("br") => self.out.line_break(),
            local_name!("hr") => self.out.lines(["---"], self.budget),
            local_name!("img") => self.image(id),
            local_name!("svg") => self.drawing(id)?,
            local_name!("frame") | local_name!("iframe") => self.frame(id),
            local_name!("script") => self.tex(id),
            local_name!("math") => self.formula(id)?,
            local_name!("mfrac") => self.infix(id, &["/"])?,
            local_name!("msup") | local_name!("mover") => self.infix(id, &["^"])?,
            local_name!("msub") | local_name!("munder") => self.infix(id, &["_"])?,
            local_name!("msubsup") | local_name!("munderover") => self.infix(id, &["_", "^"])?,
            local_name!("msqrt") => self.applied("√(", |this| this.children(id))?,
            local_name!("mroot") => self.applied("root(", |this| this.infix(id, &[", "]))?,
            local_name!("mtable") => self.applied("(", |this| this.infix(id, &["; "]))?,
            local_name!("mtr") => self.infix(id, &[", "])?,
            local_name!("input") if tree.attribute(id, local_name!("type")) == Some("checkbox") => self.checkbox(id),
            _ if is_block(name) => self.block(|this| this.children(id))?,
            _ => self.children(id)?,
        }
        Some(())
    }

    fn block(&mut self, inside: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        self.out.gap(Gap::Paragraph);
        inside(self)?;
        self.out.gap(Gap::Paragraph);
        Some(())
    }

    fn marked(&mut self, id: Id, opening: &'static str, closing: Cow<'static, str>) -> Option<()> {
        if self.out.is_marked(opening) {
            return self.children(id);
        }
        self.out.open(opening, closing);
        self.children(id)?;
        self.out.close();
        Some(())
    }

    fn indented(&mut self, id: Id, marker: &str) -> Option<()> {
        if self.out.layout == Layout::Line {
            return self.children(id);
        }
        self.out.indent(marker);
        self.children(id)?;
        self.out.outdent(marker);
        Some(())
    }

    fn heading(&mut self, id: Id, marker: &'static str) -> Option<()> {
        self.block(|this| {
            if this.out.layout != Layout::Blocks {
                return this.children(id);
            }
            this.out.heading(marker);
            // An unclosed heading holds what follows it.
            if !this.content.measure_of(id).has_code_block && this.content.text_bytes(id) < 1_000 {
                this.out.layout = Layout::Line;
            }
            this.children(id)?;
            this.out.layout = Layout::Blocks;
            this.out.heading("");
            Some(())
        })
    }

    fn list(&mut self, list: Id) -> Option<()> {
        let (content, tree) = (self.content, self.content.tree);
        let is_nested =
            matches!(tree.parent(list).and_then(|id| tree.name(id)).map(|name| &**name), Some("li" | "ol" | "ul"));
        let integer = |id, name| tree.attribute(id, name)?.trim().parse::<i32>().ok().map(i64::from);
        let (first, step) = match tree.attribute(list, local_name!("reversed")) {
            Some(_) => (content.children(list).filter(|id| tree.is(*id, local_name!("li"))).count() as i64, -1),
            None => (1, 1),
        };
        let mut number = integer(list, local_name!("start")).unwrap_or(first);
        let gap = if is_nested { Gap::Line } else { Gap::Paragraph };
        self.out.gap(gap);
        for child in content.children(list) {
            match tree.name(child) {
                Some(&local_name!("li")) if tree.is(list, local_name!("ol")) => {
                    number = integer(child, local_name!("value")).unwrap_or(number);
                    self.item(child, &format!("{number}. "))?;
                    number += step;
                }
                // A list right inside a list belongs to the item before it.
                Some(&local_name!("ol") | &local_name!("ul")) => {
                    self.out.indent("  ");
                    self.node(child)?;
                    self.out.outdent("  ");
                    self.out.tighten();
                }
                _ => self.node(child)?,
            }
        }
        self.out.gap(Gap::Paragraph);
        Some(())
    }

    fn item(&mut self, id: Id, marker: &str) -> Option<()> {
        let before = self.out.len();
        self.out.gap(Gap::Line);
        self.indented(id, marker)?;
        self.out.gap(Gap::Line);
        if self.out.len() > before {
            self.out.tighten();
        }
        Some(())
    }

    fn checkbox(&mut self, id: Id) {
        let tree = self.content.tree;
        // Elsewhere a checkbox is mostly the switch of a menu.
        let mut around = std::iter::successors(tree.parent(id), |id| tree.parent(*id)).take(2);
        if around.any(|id| tree.is(id, local_name!("li")) || tree.is(id, local_name!("td"))) {
            self.out.markup(&[if tree.attribute(id, local_name!("checked")).is_some() { "[x]" } else { "[ ]" }]);
            self.out.gap(Gap::Space);
        }
    }

    fn link(&mut self, id: Id) -> Option<()> {
        let tree = self.content.tree;
        let Some(href) = tree.attribute(id, local_name!("href")) else { return self.children(id) };
        if href.starts_with('#') && self.content.text_bytes(id) <= 4 {
            let mut texts = self.content.walk(id).filter_map(|id| tree.text(id));
            if texts.next().is_some_and(|text| PERMALINK_SIGNS.contains(&text.trim())) {
                return Some(());
            }
        }
        // So is a link into the page that is only an icon.
        let icon = self.content.children(id).find(|child| tree.is(*child, local_name!("svg")));
        if href.starts_with('#') && icon.is_some() && self.content.text_bytes(id) == 0 {
            return Some(());
        }
        let is_own_heading = href.starts_with('#') && self.out.layout == Layout::Line;
        match self.destination(href).filter(|_| !is_own_heading) {
            Some(url) => self.marked(id, "[", ["](", &url, ")"].concat().into()),
            None => self.children(id),
        }
    }

    fn image(&mut self, id: Id) {
        let tree = self.content.tree;
        let alt = tree.attribute(id, local_name!("alt")).map(collapse);
        // A page that loads images late keeps a placeholder in `src`.
        let mut sources = [local_name!("data"), local_name!("src")].into_iter();
        match (alt.as_deref(), sources.find_map(|name| self.destination(tree.attribute(id, name)?))) {
            (Some(""), _) | (None, None) => {}
            (alt, Some(url)) => self.out.markup(&["![", alt.unwrap_or_default(), "](", &url, ")"]),
            (Some(alt), None) => self.out.text(alt),
        }
    }

    fn drawing(&mut self, id: Id) -> Option<()> {
        let parts = drawing::parts(self.content, id);
        // One label is the name of an icon, and stands in its line.
        let gap = if parts.len() > 1 { Gap::Line } else { Gap::Space };
        for part in parts {
            self.out.gap(gap);
            match part {
                Part::Label(label) => self.out.text(&label),
                Part::Html(html) => self.node(html)?,
            }
            self.out.gap(gap);
            (self.out.len() <= self.budget).then_some(())?;
        }
        Some(())
    }

    fn frame(&mut self, id: Id) {
        let tree = self.content.tree;
        let url = tree.attribute(id, local_name!("src")).filter(|src| !src.is_empty() && !src.starts_with("about:"));
        let Some(url) = url.and_then(|src| self.destination(src)) else { return };
        let name = collapse(tree.attribute(id, local_name!("alt")).unwrap_or_default());
        self.out.gap(Gap::Line);
        self.out.markup(&["[Frame", if name.is_empty() { "" } else { ": " }, &name, "](", &url, ")"]);
        self.out.gap(Gap::Line);
    }

    /// The only scripts that are shown are formulas.
    fn tex(&mut self, id: Id) {
        let tree = self.content.tree;
        let source = tree.text_within(id);
        // Jekyll wraps them so, in comments of TeX.
        let wrapped = source.trim().strip_prefix("% <![CDATA[").and_then(|rest| rest.strip_suffix("%]]>"));
        let tex = collapse(wrapped.unwrap_or(&source));
        let is_display = tree.attribute(id, local_name!("type")).is_some_and(|kind| kind.contains("display"));
        let (gap, sign) = if is_display { (Gap::Paragraph, "$$") } else { (Gap::None, "$") };
        if !tex.is_empty() {
            self.out.gap(gap);
            self.out.markup(&[sign, &tex, sign]);
            self.out.gap(gap);
        }
    }

    fn destination(&self, reference: &str) -> Option<String> {
        let is_shown = |url: &Url| !matches!(url.scheme(), "blob" | "data" | "javascript");
        let is_word =
            |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_'));
        let url = match reference.strip_prefix('#') {
            Some(name) if is_word(name) && is_shown(self.base) => {
                [&self.base[..Position::AfterQuery], reference].concat()
            }
            _ => self.base.join(reference).ok().filter(is_shown)?.into(),
        };
        let is_plain = memchr::memchr3(b'(', b')', b' ', url.as_bytes()).is_none();
        Some(if is_plain { url } else { url.replace('(', "%28").replace(')', "%29").replace(' ', "%20") })
    }

    fn formula(&mut self, id: Id) -> Option<()> {
        let tree = self.content.tree;
        let alt = tree.attribute(id, local_name!("alt")).map(str::to_owned);
        match alt.or_else(|| tree.find(id, local_name!("annotation")).map(|tex| tree.text_within(tex))) {
            Some(tex) => self.out.markup(&["$", &collapse(&tex), "$"]),
            None => self.children(id)?,
        }
        Some(())
    }

    /// MathML with no TeX beside it. Run together, one half would read as twelve.
    fn infix(&mut self, id: Id, signs: &[&str]) -> Option<()> {
        let content = self.content;
        for (index, part) in content.children(id).filter(|part| content.tree.name(*part).is_some()).enumerate() {
            let (open, close) = if content.tree.is(part, local_name!("mrow")) { ("(", ")") } else { ("", "") };
            let sign = index.checked_sub(1).map_or("", |gap| signs[gap.min(signs.len() - 1)]);
            self.out.text(&[sign, open].concat());
            self.node(part)?;
            self.out.text(close);
        }
        Some(())
    }

    fn applied(&mut self, opening: &str, inside: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        self.out.text(opening);
        inside(self)?;
        self.out.text(")");
        Some(())
    }

    fn code(&mut self, id: Id) -> Option<()> {
        if self.content.measure_of(id).has_code_block {
            return self.children(id);
        }
        let code = code::text(self.content, id);
        if code.trim_ascii().contains('\n') && self.content.tree.find(id, local_name!("br")).is_some() {
            self.code_block(id);
            return Some(());
        }
        let space_at = |end: Option<char>| if end.is_some_and(char::is_whitespace) { Gap::Space } else { Gap::None };
        self.out.gap(space_at(code.chars().next()));
        self.code_span(&code.trim_ascii().replace('\n', " "));
        self.out.gap(space_at(code.chars().next_back()));
        Some(())
    }

    fn code_span(&mut self, code: &str) {
        if !code.is_empty() {
            let fence = code::fence(code, 1);
            let padding = if fence.len() > 1 { " " } else { "" };
            self.out.markup(&[&fence, padding, code, padding, &fence]);
        }
    }

    fn code_block(&mut self, id: Id) {
        let code = code::text(self.content, id);
        let code = code.trim_ascii_end().trim_start_matches('\n');
        if self.out.layout != Layout::Blocks {
            for line in code.lines() {
                self.out.gap(Gap::Line);
                self.code_span(line);
                if self.out.len() > self.budget {
                    break;
                }
            }
            self.out.gap(Gap::Line);
        } else if !code.is_empty() {
            let fence = code::fence(code, 3);
            let opening = [&fence, code::language(self.content.tree, id)].concat();
            self.out.lines([&*opening].into_iter().chain(code.lines()).chain([&*fence]), self.budget);
        }
    }

    fn table(&mut self, id: Id) -> Option<()> {
        let Self { content, base, depth, .. } = *self;
        let Some(table) = (self.out.layout == Layout::Blocks).then(|| Table::of_data(content, id)).flatten() else {
            return self.block(|this| this.children(id));
        };
        let mut captions = content.children(id).filter(|child| content.tree.is(*child, local_name!("caption")));
        captions.try_for_each(|caption| self.node(caption))?;
        let cell = |cell, budget| Renderer { content, base, budget, out: Writer::new(Layout::Cell), depth }.run(cell);
        let lines = table.render(self.budget.checked_sub(self.out.len())?, cell)?;
        self.out.lines(lines.lines(), self.budget);
        Some(())
    }
}
