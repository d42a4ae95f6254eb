//! An entry of `allowedUrls` that was a JavaScript RegExp. It arrives as `/source/flags`.

use std::str::FromStr;

use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::ast::{self, AssertionKind, Ast, ClassSetItem, LiteralKind, SpecialLiteralKind};
use regex_syntax::hir::literal::Extractor;
use url::Url;

#[derive(Clone, Debug)]
pub(super) struct UrlRegex {
    /// The regex, wrapped in `^` and `$`.
    anchored: Regex,
    /// Whether every URL that the regex matches has a host that is written out in the regex.
    pub has_literal_host: bool,
}

impl UrlRegex {
    /// All of `scheme://host:port/path` must match. A default port may be written or left out.
    pub fn matches(&self, url: &Url) -> bool {
        let (scheme, host, path) = (url.scheme(), url.host_str().unwrap_or_default(), url.path());
        let port = url.port_or_known_default().unwrap_or_default();
        if self.anchored.is_match(format!("{scheme}://{host}:{port}{path}").as_bytes()) {
            return true;
        }
        url.port().is_none() && self.anchored.is_match(format!("{scheme}://{host}{path}").as_bytes())
    }
}

impl FromStr for UrlRegex {
    type Err = &'static str;

    fn from_str(entry: &str) -> Result<Self, Self::Err> {
        const UNSUPPORTED: &str = "a RegExp here can have no lookaround, no backreference and only ASCII";
        let (source, flags) = entry.strip_prefix('/').and_then(|rest| rest.rsplit_once('/')).ok_or(UNSUPPORTED)?;
        if !flags.chars().all(|flag| "dgimsuvy".contains(flag)) {
            return Err("start with http://, https:// or *://");
        }
        let syntax = ParserBuilder::new().unicode(false).utf8(false).build().parse(source).map_err(|_| UNSUPPORTED)?;
        ast::visit(&ast::parse::Parser::new().parse(source).map_err(|_| UNSUPPORTED)?, JavaScriptCompatibilityCheck)?;
        let prefixes = Extractor::new().extract(&syntax);
        let has_literal_host =
            prefixes.literals().is_some_and(|all| all.iter().all(|prefix| holds_whole_host(prefix.as_bytes())));
        let anchored = RegexBuilder::new(&format!("^(?:{source})$"))
            .unicode(false)
            .case_insensitive(flags.contains('i'))
            .build()
            .map_err(|_| UNSUPPORTED)?;
        Ok(Self { anchored, has_literal_host })
    }
}

/// Refuses the syntax that JavaScript reads in another way, such as `\A` and `[a&&b]`.
struct JavaScriptCompatibilityCheck;

impl JavaScriptCompatibilityCheck {
    const DIFFERS: &str = "a RegExp here can have no needless escape, and in a class no bracket, `--`, `&&` or `~~`";

    fn check_literal(literal: &ast::Literal) -> Result<(), &'static str> {
        match literal.kind {
            LiteralKind::HexBrace(_) | LiteralKind::Special(SpecialLiteralKind::Bell) => Err(Self::DIFFERS),
            _ => Ok(()),
        }
    }
}

impl ast::Visitor for JavaScriptCompatibilityCheck {
    type Output = ();
    type Err = &'static str;

    fn finish(self) -> Result<(), Self::Err> {
        Ok(())
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Self::Err> {
        use AssertionKind::{EndLine, NotWordBoundary, StartLine, WordBoundary};
        match node {
            Ast::Assertion(at) if !matches!(at.kind, StartLine | EndLine | WordBoundary | NotWordBoundary) => {
                Err(Self::DIFFERS)
            }
            Ast::Literal(literal) => Self::check_literal(literal),
            _ => Ok(()),
        }
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Self::Err> {
        match item {
            ClassSetItem::Ascii(_) | ClassSetItem::Bracketed(_) => Err(Self::DIFFERS),
            ClassSetItem::Literal(ast::Literal { c: ']', kind: LiteralKind::Verbatim, .. }) => Err(Self::DIFFERS),
            ClassSetItem::Literal(literal) => Self::check_literal(literal),
            _ => Ok(()),
        }
    }

    fn visit_class_set_binary_op_pre(&mut self, _: &ast::ClassSetBinaryOp) -> Result<(), Self::Err> {
        Err(Self::DIFFERS)
    }
}

/// Whether `prefix`, the start of a URL, goes past the end of the host.
fn holds_whole_host(prefix: &[u8]) -> bool {
    let prefix = String::from_utf8_lossy(prefix);
    match prefix.split_once("://") {
        Some((_, rest)) if rest.starts_with('[') => rest.contains(']'),
        Some((_, rest)) => rest.contains([':', '/']),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_whole_url_must_match_but_for_its_query() {
        for (entry, url, matches) in [
            (r"/https:\/\/example\.com\/docs\/.*/", "https://example.com/docs/a?q=1", true),
            (r"/^https:\/\/example\.com:443\/.*$/g", "https://example.com/a", true),
            (r"/https:\/\/example\.com\/.*/", "https://example.com:8443/a", false),
            (r"/https:\/\/example\.com\/DOCS/i", "https://example.com/docs", true),
            (r"/example\.com/", "https://example.org/example.com", false),
        ] {
            let regex: UrlRegex = entry.parse().unwrap();
            assert_eq!(regex.matches(&Url::parse(url).unwrap()), matches, "{entry} {url}");
        }
    }

    #[test]
    fn what_javascript_reads_in_another_way_is_refused() {
        for entry in [r"/\Ahttp.*/", r"/.*\z/", r"/\a/", r"/[[:alpha:]]/", r"/[a&&b]/", r"/[^]a]/", r"/(?=a).*/"] {
            assert!(entry.parse::<UrlRegex>().is_err(), "{entry}");
        }
        assert!(r"/^https:\/\/xn--a\.example\/[\w\]-]+$/".parse::<UrlRegex>().is_ok());
    }

    #[test]
    fn a_host_is_spelled_out_only_if_nothing_in_it_can_vary() {
        for (entry, is_literal) in [
            (r"/^https?:\/\/wiki\.example\.com(:\d+)?\/.*/", true),
            (r"/http:\/\/wiki\.example\.com.*/", false),
            (r"/http:\/\/[^/]+\.example\.com\/.*/", false),
            (r"/http:\/\/wiki\.example\.com\/a|.*/", false),
            (r"/.*/", false),
        ] {
            assert_eq!(entry.parse::<UrlRegex>().unwrap().has_literal_host, is_literal, "{entry}");
        }
    }
}
