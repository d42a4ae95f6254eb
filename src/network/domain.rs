use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

/// A host in one spelling: a name in lower case with no final dot, or an address with IPv4 unwrapped.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    Name(String),
    Address(IpAddr),
}

impl FromStr for Host {
    type Err = &'static str;

    fn from_str(source: &str) -> Result<Self, Self::Err> {
        let name = source.strip_suffix('.').unwrap_or(source);
        let unbracketed = source.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(name);
        if let Ok(address) = unbracketed.parse::<IpAddr>() {
            return Ok(Self::Address(address.to_canonical()));
        }
        let is_label = |label: &str| {
            !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        if name.len() > 253 || !name.split('.').all(is_label) {
            return Err("write a host alone, in ASCII, with no scheme, port or path");
        }
        Ok(Self::Name(name.to_ascii_lowercase()))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(formatter),
            Self::Address(address) => address.fmt(formatter),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DomainPattern {
    /// `*`
    Any,
    /// `example.com`, and none of its subdomains.
    Exact(Host),
    /// `*.example.com`: its subdomains at any depth, and not itself.
    Below(String),
}

impl DomainPattern {
    pub fn matches(&self, host: &Host) -> bool {
        match (self, host) {
            (Self::Any, _) => true,
            (Self::Exact(exact), _) => exact == host,
            (Self::Below(parent), Host::Name(name)) => name.strip_suffix(parent).is_some_and(|sub| sub.ends_with('.')),
            (Self::Below(_), Host::Address(_)) => false,
        }
    }
}

impl FromStr for DomainPattern {
    type Err = &'static str;

    fn from_str(source: &str) -> Result<Self, Self::Err> {
        match source.strip_prefix("*.").map(str::parse) {
            None if source == "*" => Ok(Self::Any),
            None => source.parse().map(Self::Exact),
            Some(Ok(Host::Name(parent))) => Ok(Self::Below(parent)),
            Some(Ok(Host::Address(_))) => Err("an address has no subdomains"),
            Some(Err(reason)) => Err(reason),
        }
    }
}

impl fmt::Display for DomainPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => formatter.write_str("*"),
            Self::Exact(host) => host.fmt(formatter),
            Self::Below(parent) => write!(formatter, "*.{parent}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_whole_labels_in_any_spelling() {
        for (pattern, host, matches) in [
            ("example.com", "EXAMPLE.com.", true),
            ("example.com", "www.example.com", false),
            ("example.com", "example.com.example.org", false),
            ("*.example.com", "a.b.example.com", true),
            ("*.example.com", "example.com", false),
            ("*.example.com", "notexample.com", false),
            ("127.0.0.1", "[::ffff:7f00:1]", true),
            ("*", "[::1]", true),
        ] {
            assert_eq!(pattern.parse::<DomainPattern>().unwrap().matches(&host.parse().unwrap()), matches, "{host}");
        }
    }

    #[test]
    fn what_could_never_match_is_no_pattern() {
        for source in ["", "https://example.com", "example.com:443", "example.com/a", "a.*.com", "*example.com", "a..b"]
        {
            assert!(source.parse::<DomainPattern>().is_err(), "{source}");
        }
    }
}
