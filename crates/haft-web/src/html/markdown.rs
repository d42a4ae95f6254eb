//! Walks the selected content, and decides what Markdown each element becomes.

use std::borrow::Cow;

use html5ever::{LocalName, local_name};
use url::{Position, Url};

use super::classes::ClassRole;
use super::code;
use super::content::SelectedContent;
use super::svg::{self, Part};
use super::table::Table;
use super::tree::NodeId;
use super::writer::{Gap, Layout, Writer, collapse_white_space};

/// The parser bounds the open elements, but mending misnested tags can leave the tree deeper than that.
const MAX_DEPTH: usize = 256;
const PERMALINK_SIGNS: [&str; 5] = ["#", "¶", "§", "🔗", "\u{200B}"];

/// A heading with more text than this was probably never closed.
const MAX_HEADING_BYTES: u32 = 1_000;

/// The Markdown has grown past the bytes that were allowed for it.
pub struct OverBudget;

pub type Result<T> = std::result::Result<T, OverBudget>;

/// Renders the content in at most `budget` bytes.
pub fn render(content: &SelectedContent<'_>, base: &Url, budget: usize) -> Result<String> {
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
    content: &'a SelectedContent<'a>,
    base: &'a Url,
    budget: usize,
    out: Writer,
    depth: usize,
}

impl Renderer<'_> {
    fn run(mut self, root: NodeId) -> Result<String> {
        if self.content.shows(root) {
            self.children(root)?;
        }
        self.check_budget()?;
        Ok(self.out.finish())
    }

    fn check_budget(&self) -> Result<()> {
        if self.out.len() > self.budget {
            return Err(OverBudget);
        }
        Ok(())
    }

    fn children(&mut self, parent: NodeId) -> Result<()> {
        let content = self.content;
        content.children(parent).try_for_each(|child| self.node(child))
    }

    fn node(&mut self, id: NodeId) -> Result<()> {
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
        self.check_budget()
    }

    fn element(&mut self, id: NodeId, name: &LocalName) -> Result<()> {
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
            local_name!("li") => self.list_item(id, "- ")?,
            local_name!("blockquote") => self.block(|this| this.indented(id, "> "))?,
            local_name!("table") => self.table(id)?,
            // Sphinx sets a signature in italics, whose stars would mix with those of `*args`.
            local_name!("dt") if tree.has_class(id, ClassRole::Signature) => self.block(|this| this.code(id))?,
            local_name!("br") => self.out.line_break(),
            local_name!("hr") => self.out.lines(["---"], self.budget),
            local_name!("img") => self.image(id),
            local_name!("svg") => self.svg(id)?,
            local_name!("frame") | local_name!("iframe") => self.frame(id),
            local_name!("script") => self.tex(id),
            local_name!("math") => self.formula(id)?,
            local_name!("mfrac") => self.infix(id, &["/"])?,
            local_name!("msup") | local_name!("mover") => self.infix(id, &["^"])?,
            local_name!("msub") | local_name!("munder") => self.infix(id, &["_"])?,
            local_name!("msubsup") | local_name!("munderover") => self.infix(id, &["_", "^"])?,
            local_name!("msqrt") => self.parenthesized("√(", |this| this.children(id))?,
            local_name!("mroot") => self.parenthesized("root(", |this| this.infix(id, &[", "]))?,
            local_name!("mtable") => self.parenthesized("(", |this| this.infix(id, &["; "]))?,
            local_name!("mtr") => self.infix(id, &[", "])?,
            local_name!("input") if tree.attribute(id, local_name!("type")) == Some("checkbox") => self.checkbox(id),
            _ if is_block(name) => self.block(|this| this.children(id))?,
            _ => self.children(id)?,
        }
        Ok(())
    }

    /// Renders `inside` with a blank line before and after it.
    fn block(&mut self, inside: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.out.gap(Gap::Paragraph);
        inside(self)?;
        self.out.gap(Gap::Paragraph);
        Ok(())
    }

    /// Renders the children between two marks, unless the same mark is open already.
    fn marked(&mut self, id: NodeId, opening: &'static str, closing: Cow<'static, str>) -> Result<()> {
        if self.out.is_marked(opening) {
            return self.children(id);
        }
        self.out.open(opening, closing);
        self.children(id)?;
        self.out.close();
        Ok(())
    }

    fn indented(&mut self, id: NodeId, marker: &str) -> Result<()> {
        if self.out.layout == Layout::Line {
            return self.children(id);
        }
        self.out.indent(marker);
        self.children(id)?;
        self.out.outdent(marker);
        Ok(())
    }

    fn heading(&mut self, id: NodeId, marker: &'static str) -> Result<()> {
        self.block(|this| {
            if this.out.layout != Layout::Blocks {
                return this.children(id);
            }
            this.out.heading(marker);
            // An unclosed heading holds the rest of the page, which must not be joined into one line.
            if !this.content.stats_of(id).has_code_block && this.content.text_bytes(id) < MAX_HEADING_BYTES {
                this.out.layout = Layout::Line;
            }
            this.children(id)?;
            this.out.layout = Layout::Blocks;
            this.out.heading("");
            Ok(())
        })
    }

    fn list(&mut self, list: NodeId) -> Result<()> {
        let content = self.content;
        let tree = content.tree;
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
                    self.list_item(child, &format!("{number}. "))?;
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
        Ok(())
    }

    fn list_item(&mut self, id: NodeId, marker: &str) -> Result<()> {
        let before = self.out.len();
        self.out.gap(Gap::Line);
        self.indented(id, marker)?;
        self.out.gap(Gap::Line);
        if self.out.len() > before {
            self.out.tighten();
        }
        Ok(())
    }

    fn checkbox(&mut self, id: NodeId) {
        let tree = self.content.tree;
        // Only checkboxes in lists and tables are shown. Elsewhere they mostly open and close a menu.
        let mut around = std::iter::successors(tree.parent(id), |id| tree.parent(*id)).take(2);
        if around.any(|id| tree.is(id, local_name!("li")) || tree.is(id, local_name!("td"))) {
            self.out.markup(&[if tree.attribute(id, local_name!("checked")).is_some() { "[x]" } else { "[ ]" }]);
            self.out.gap(Gap::Space);
        }
    }

    fn link(&mut self, id: NodeId) -> Result<()> {
        let tree = self.content.tree;
        let Some(href) = tree.attribute(id, local_name!("href")) else { return self.children(id) };
        if href.starts_with('#') && self.content.text_bytes(id) <= 4 {
            let mut texts = self.content.walk(id).filter_map(|id| tree.text(id));
            if texts.next().is_some_and(|text| PERMALINK_SIGNS.contains(&text.trim())) {
                return Ok(());
            }
        }
        // A link within the page that holds only an icon is a permalink too.
        let icon = self.content.children(id).find(|child| tree.is(*child, local_name!("svg")));
        if href.starts_with('#') && icon.is_some() && self.content.text_bytes(id) == 0 {
            return Ok(());
        }
        let is_own_heading = href.starts_with('#') && self.out.layout == Layout::Line;
        match self.destination(href).filter(|_| !is_own_heading) {
            Some(url) => self.marked(id, "[", ["](", &url, ")"].concat().into()),
            None => self.children(id),
        }
    }

    fn image(&mut self, id: NodeId) {
        let tree = self.content.tree;
        let alt = tree.attribute(id, local_name!("alt")).map(collapse_white_space);
        // A lazy-loading page keeps a placeholder in `src`, and the real URL in `data-src`.
        let mut sources = [local_name!("data"), local_name!("src")].into_iter();
        match (alt.as_deref(), sources.find_map(|name| self.destination(tree.attribute(id, name)?))) {
            (Some(""), _) | (None, None) => {}
            (alt, Some(url)) => self.out.markup(&["![", alt.unwrap_or_default(), "](", &url, ")"]),
            (Some(alt), None) => self.out.text(alt),
        }
    }

    fn svg(&mut self, id: NodeId) -> Result<()> {
        let parts = svg::parts(self.content, id);
        // A single label is the name of an icon, and stays inline.
        let gap = if parts.len() > 1 { Gap::Line } else { Gap::Space };
        for part in parts {
            self.out.gap(gap);
            match part {
                Part::Label(label) => self.out.text(&label),
                Part::Html(html) => self.node(html)?,
            }
            self.out.gap(gap);
            self.check_budget()?;
        }
        Ok(())
    }

    fn frame(&mut self, id: NodeId) {
        let tree = self.content.tree;
        let url = tree.attribute(id, local_name!("src")).filter(|src| !src.is_empty() && !src.starts_with("about:"));
        let Some(url) = url.and_then(|src| self.destination(src)) else { return };
        let name = collapse_white_space(tree.attribute(id, local_name!("alt")).unwrap_or_default());
        self.out.gap(Gap::Line);
        self.out.markup(&["[Frame", if name.is_empty() { "" } else { ": " }, &name, "](", &url, ")"]);
        self.out.gap(Gap::Line);
    }

    /// Renders a `<script>` that holds TeX. No other script is ever shown.
    fn tex(&mut self, id: NodeId) {
        let tree = self.content.tree;
        let source = tree.text_within(id);
        // Jekyll wraps formulas in CDATA marks, inside TeX comments.
        let wrapped = source.trim().strip_prefix("% <![CDATA[").and_then(|rest| rest.strip_suffix("%]]>"));
        let tex = collapse_white_space(wrapped.unwrap_or(&source));
        let is_display = tree.attribute(id, local_name!("type")).is_some_and(|kind| kind.contains("display"));
        let (gap, sign) = if is_display { (Gap::Paragraph, "$$") } else { (Gap::None, "$") };
        if !tex.is_empty() {
            self.out.gap(gap);
            self.out.markup(&[sign, &tex, sign]);
            self.out.gap(gap);
        }
    }

    /// The absolute URL for a link or an image, escaped for Markdown. `None` if it is of no use to a reader.
    fn destination(&self, reference: &str) -> Option<String> {
        let is_shown = |url: &Url| !matches!(url.scheme(), "blob" | "data" | "javascript");
        let is_word =
            |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_'));
        let url = match reference.strip_prefix('#') {
            // The many links to a plain fragment need no URL parser.
            Some(name) if is_word(name) && is_shown(self.base) => {
                [&self.base[..Position::AfterQuery], reference].concat()
            }
            _ => self.base.join(reference).ok().filter(is_shown)?.into(),
        };
        let is_plain = memchr::memchr3(b'(', b')', b' ', url.as_bytes()).is_none();
        Some(if is_plain { url } else { url.replace('(', "%28").replace(')', "%29").replace(' ', "%20") })
    }

    fn formula(&mut self, id: NodeId) -> Result<()> {
        let tree = self.content.tree;
        let alt = tree.attribute(id, local_name!("alt")).map(str::to_owned);
        match alt.or_else(|| tree.find(id, local_name!("annotation")).map(|tex| tree.text_within(tex))) {
            Some(tex) => self.out.markup(&["$", &collapse_white_space(&tex), "$"]),
            None => self.children(id)?,
        }
        Ok(())
    }

    /// Renders MathML children with `signs` between them, where the last sign repeats. Without it, ½ would read as 12.
    fn infix(&mut self, id: NodeId, signs: &[&str]) -> Result<()> {
        let content = self.content;
        for (index, part) in content.children(id).filter(|part| content.tree.name(*part).is_some()).enumerate() {
            let (open, close) = if content.tree.is(part, local_name!("mrow")) { ("(", ")") } else { ("", "") };
            let sign = index.checked_sub(1).map_or("", |gap| signs[gap.min(signs.len() - 1)]);
            self.out.text(&[sign, open].concat());
            self.node(part)?;
            self.out.text(close);
        }
        Ok(())
    }

    /// Renders `inside` between `opening` and a closing parenthesis.
    fn parenthesized(&mut self, opening: &str, inside: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.out.text(opening);
        inside(self)?;
        self.out.text(")");
        Ok(())
    }

    fn code(&mut self, id: NodeId) -> Result<()> {
        if self.content.stats_of(id).has_code_block {
            return self.children(id);
        }
        let code = code::text(self.content, id);
        if code.trim_ascii().contains('\n') && self.content.tree.find(id, local_name!("br")).is_some() {
            self.code_block(id);
            return Ok(());
        }
        let space_at = |end: Option<char>| if end.is_some_and(char::is_whitespace) { Gap::Space } else { Gap::None };
        self.out.gap(space_at(code.chars().next()));
        self.code_span(&code.trim_ascii().replace('\n', " "));
        self.out.gap(space_at(code.chars().next_back()));
        Ok(())
    }

    fn code_span(&mut self, code: &str) {
        if !code.is_empty() {
            let fence = code::fence(code, 1);
            let padding = if fence.len() > 1 { " " } else { "" };
            self.out.markup(&[&fence, padding, code, padding, &fence]);
        }
    }

    fn code_block(&mut self, id: NodeId) {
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

    fn table(&mut self, id: NodeId) -> Result<()> {
        let Self { content, base, depth, .. } = *self;
        let table = if self.out.layout == Layout::Blocks { Table::from_data_table(content, id) } else { None };
        let Some(table) = table else {
            return self.block(|this| this.children(id));
        };
        let mut captions = content.children(id).filter(|child| content.tree.is(*child, local_name!("caption")));
        captions.try_for_each(|caption| self.node(caption))?;
        let cell = |cell, budget| Renderer { content, base, budget, out: Writer::new(Layout::Cell), depth }.run(cell);
        let budget = self.budget.checked_sub(self.out.len()).ok_or(OverBudget)?;
        let lines = table.render(budget, cell)?;
        self.out.lines(lines.lines(), self.budget);
        Ok(())
    }
}
