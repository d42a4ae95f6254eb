//! The entries of `allowedUrls`.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use globset::{GlobBuilder, GlobMatcher};
use percent_encoding::percent_decode_str;
use url::Url;

use super::Host;
use super::domain::DomainPattern;
use super::url_regex::UrlRegex;

/// An entry of `allowedUrls`: a glob such as `https://example.com/docs/**`, or a regex written as `/source/flags`.
#[derive(Clone, Debug)]
pub struct UrlPattern {
    source: String,
    form: PatternForm,
}

#[derive(Clone, Debug)]
enum PatternForm {
    Glob(UrlGlob),
    Regex(UrlRegex),
}

/// `scheme://host:port/path`, where each part may be a wildcard, or `**` for every URL.
#[derive(Clone, Debug)]
struct UrlGlob {
    /// `None` matches both `http` and `https`.
    scheme: Option<&'static str>,
    host: DomainPattern,
    port: Port,
    path: GlobMatcher,
}

#[derive(Clone, Copy, Debug)]
enum Port {
    Any,
    SchemeDefault,
    Exactly(u16),
}

impl UrlPattern {
    /// Whether the entry spells out its host, with no wildcard. Such an entry may lead to a private address.
    pub(super) fn names_one_host(&self) -> bool {
        match &self.form {
            PatternForm::Glob(glob) => matches!(glob.host, DomainPattern::Exact(_)),
            PatternForm::Regex(regex) => regex.has_literal_host,
        }
    }

    /// False for entries such as `https://*.com`, under which anyone can have a host.
    pub(super) fn is_specific(&self) -> bool {
        match &self.form {
            PatternForm::Glob(glob) => glob.host.is_specific(),
            PatternForm::Regex(regex) => regex.has_literal_host,
        }
    }

    /// The entry's port, if it is written as a number.
    pub(super) fn port(&self) -> Option<u16> {
        match self.form {
            PatternForm::Glob(UrlGlob { port: Port::Exactly(port), .. }) => Some(port),
            _ => None,
        }
    }

    /// Whether the entry matches any path. Always false for a regex, where that is too hard to tell.
    pub(super) fn covers_every_path(&self) -> bool {
        matches!(&self.form, PatternForm::Glob(glob) if glob.path.glob().glob() == "/**")
    }

    /// Whether the entry matches every path of the server at `host` and `port`.
    pub(super) fn covers_server(&self, host: &Host, port: u16) -> bool {
        let PatternForm::Glob(glob) = &self.form else { return false };
        let is_port = match glob.port {
            Port::Any => true,
            Port::SchemeDefault => {
                matches!((glob.scheme, port), (None | Some("http"), 80) | (None | Some("https"), 443))
            }
            Port::Exactly(own) => own == port,
        };
        self.covers_every_path() && glob.host.matches(host) && is_port
    }

    pub(super) fn matches(&self, url: &Url, host: &Host) -> bool {
        // A server may decode `..%2F`, or drop what follows `..;`, and so leave the allowed folder.
        let path = percent_decode_str(url.path()).decode_utf8_lossy();
        if !self.covers_every_path() && path.split(['/', '\\', ';']).any(|part| part == "..") {
            return false;
        }
        match &self.form {
            PatternForm::Glob(glob) => glob.matches(url, host, &path),
            PatternForm::Regex(regex) => regex.matches(url),
        }
    }
}

impl UrlGlob {
    /// `path` is that of `url`, decoded.
    fn matches(&self, url: &Url, host: &Host, path: &str) -> bool {
        let is_port = match self.port {
            Port::Any => true,
            Port::SchemeDefault => url.port().is_none(),
            Port::Exactly(port) => url.port_or_known_default() == Some(port),
        };
        let is_path = self.path.is_match(path) || self.path.is_match(format!("{path}/"));
        self.scheme.is_none_or(|scheme| scheme == url.scheme()) && self.host.matches(host) && is_port && is_path
    }
}

impl FromStr for UrlPattern {
    type Err = &'static str;

    fn from_str(source: &str) -> Result<Self, Self::Err> {
        let form = if source.starts_with('/') {
            PatternForm::Regex(source.parse()?)
        } else {
            PatternForm::Glob(source.parse()?)
        };
        Ok(Self { source: source.to_owned(), form })
    }
}

impl FromStr for UrlGlob {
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
            None => (authority, Port::SchemeDefault),
        };
        let path = percent_decode_str(path).decode_utf8_lossy();
        let path = GlobBuilder::new(&path).literal_separator(true).build().map_err(|_| "the path is not a glob")?;
        let host = if host == "**" { DomainPattern::Any } else { host.parse()? };
        Ok(Self { scheme, host, port, path: path.compile_matcher() })
    }
}

impl PartialEq for UrlPattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Eq for UrlPattern {}

impl Hash for UrlPattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.source.hash(state);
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
            (r"/https:\/\/example\.com\/docs\/.*/", "https://example.com/docs/a", true),
            (r"/https:\/\/example\.com\/docs\/.*/", "https://example.com/docs/..%2Fadmin", false),
            ("**", "http://example.com:81/a", true),
        ] {
            let url = Url::parse(url).unwrap();
            let host = url.host_str().unwrap().parse().unwrap();
            assert_eq!(pattern.parse::<UrlPattern>().unwrap().matches(&url, &host), matches, "{pattern} {url}");
        }
    }
}
