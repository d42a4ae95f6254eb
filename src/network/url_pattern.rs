use std::fmt;
use std::str::FromStr;

use globset::{GlobBuilder, GlobMatcher};
use percent_encoding::percent_decode_str;
use url::Url;

use super::{DomainPattern, Host};

/// An entry of `allowedUrls`: `scheme://host:port/path`, where each part may be a wildcard, or `**` for every URL.
#[derive(Clone, Debug)]
pub struct UrlPattern {
    source: String,
    /// `None` is either scheme.
    scheme: Option<&'static str>,
    host: DomainPattern,
    port: Port,
    path: GlobMatcher,
}

#[derive(Clone, Copy, Debug)]
enum Port {
    Any,
    OfScheme,
    Exactly(u16),
}

impl UrlPattern {
    pub fn names_one_host(&self) -> bool {
        matches!(self.host, DomainPattern::Exact(_))
    }

    pub fn matches(&self, url: &Url, host: &Host) -> bool {
        let is_port = match self.port {
            Port::Any => true,
            Port::OfScheme => url.port().is_none(),
            Port::Exactly(port) => url.port_or_known_default() == Some(port),
        };
        // A server may decode `..%2F`, or drop what follows `..;`, and so leave the allowed folder.
        let path = percent_decode_str(url.path()).decode_utf8_lossy();
        let climbs = self.path.glob().glob() != "/**" && path.split(['/', '\\', ';']).any(|part| part == "..");
        let is_path = !climbs && (self.path.is_match(&*path) || self.path.is_match(format!("{path}/")));
        self.scheme.is_none_or(|scheme| scheme == url.scheme()) && self.host.matches(host) && is_port && is_path
    }
}

impl FromStr for UrlPattern {
    type Err = &'static str;

    fn from_str(source: &str) -> Result<Self, Self::Err> {
        let (scheme, rest) = match source.split_once("://") {
            None if source == "**" => (None, "*"),
            Some(("*", rest)) => (None, rest),
            Some(("http", rest)) => (Some("http"), rest),
            Some(("https", rest)) => (Some("https"), rest),
            _ => return Err("start with http://, https:// or *://"),
        };
        if rest.contains(['?', '#']) {
            return Err("a pattern has no query or fragment");
        }
        let (authority, path) = rest.find('/').map_or((rest, "/**"), |at| rest.split_at(at));
        let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((host, "*")) => (host, Port::Any),
            Some((host, port)) => (host, Port::Exactly(port.parse().map_err(|_| "the port is not a number or *")?)),
            None if matches!(authority, "*" | "**") => (authority, Port::Any),
            None => (authority, Port::OfScheme),
        };
        let path = percent_decode_str(path).decode_utf8_lossy();
        let path = GlobBuilder::new(&path).literal_separator(true).build().map_err(|_| "the path is not a glob")?;
        let host = if host == "**" { DomainPattern::Any } else { host.parse()? };
        Ok(Self { source: source.to_owned(), scheme, host, port, path: path.compile_matcher() })
    }
}

impl fmt::Display for UrlPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_of_a_url_is_matched_on_its_own() {
        for (pattern, url, matches) in [
            ("https://example.com/docs/**", "https://EXAMPLE.com:443/docs/a/b?q=1", true),
            ("https://example.com/docs/**", "https://example.com/docs", true),
            ("https://example.com/docs/**", "https://example.com/docs-old/a", false),
            ("https://example.com/docs/**", "https://example.com/docs/../admin", false),
            ("https://example.com/docs/**", "https://example.com/docs/..%2Fadmin", false),
            ("https://example.com/docs/**", "https://example.com/docs/..;/admin", false),
            ("https://example.com/docs/*", "https://example.com/docs/a/b", false),
            ("https://example.com", "https://example.com", true),
            ("https://example.com", "http://example.com/", false),
            ("https://example.com", "https://example.com:8443/", false),
            ("https://example.com", "https://example.com@example.org/", false),
            ("https://*.example.com/**", "https://example.org/.example.com/", false),
            ("*://[::1]:*", "http://[::1]:3000/a", true),
            ("**", "http://example.com:81/a", true),
        ] {
            let url = Url::parse(url).unwrap();
            let host = url.host_str().unwrap().parse().unwrap();
            assert_eq!(pattern.parse::<UrlPattern>().unwrap().matches(&url, &host), matches, "{pattern} {url}");
        }
    }
}
