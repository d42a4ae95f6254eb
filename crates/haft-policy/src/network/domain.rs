//! Hosts, and the entries of `allowedDomains` and `deniedDomains` that match them.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU16;
use std::str::FromStr;

/// A host in canonical form, so that two spellings of one host are equal. Make one with `parse`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    /// A DNS name, in lower case and with no final dot.
    Name(String),
    /// An IP address. An IPv4-mapped IPv6 address is stored as IPv4.
    Address(IpAddr),
}

impl Host {
    /// Whether the host is `localhost`, a name below it, or a loopback address. No name is resolved.
    pub fn is_loopback(&self) -> bool {
        match self {
            Self::Name(name) => name == "localhost" || name.ends_with(".localhost"),
            Self::Address(address) => address.is_loopback(),
        }
    }

    /// Formats the host as `host:port`, with brackets around an IPv6 address.
    pub fn with_port(&self, port: u16) -> String {
        match self {
            Self::Name(name) => format!("{name}:{port}"),
            Self::Address(address) => SocketAddr::new(*address, port).to_string(),
        }
    }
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
            return Err("write the host in ASCII, with no scheme or path");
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

/// The host part of an entry in a list of domains or URLs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum DomainPattern {
    /// `*`
    Any,
    /// `example.com`, and none of its subdomains.
    Exact(Host),
    /// `*.example.com`: its subdomains at any depth, and not itself.
    Subdomains(String),
}

impl DomainPattern {
    /// False for `*` and for the likes of `*.com`, under which anyone can have a host.
    pub fn is_specific(&self) -> bool {
        match self {
            Self::Any => false,
            Self::Exact(_) => true,
            Self::Subdomains(parent) => parent.contains('.'),
        }
    }

    pub fn matches(&self, host: &Host) -> bool {
        match (self, host) {
            (Self::Any, _) => true,
            (Self::Exact(exact), _) => exact == host,
            (Self::Subdomains(parent), Host::Name(name)) => {
                name.strip_suffix(parent).is_some_and(|sub| sub.ends_with('.'))
            }
            (Self::Subdomains(_), Host::Address(_)) => false,
        }
    }
}

impl FromStr for DomainPattern {
    type Err = &'static str;

    fn from_str(source: &str) -> Result<Self, Self::Err> {
        match source.strip_prefix("*.").map(str::parse) {
            None if source == "*" => Ok(Self::Any),
            None => source.parse().map(Self::Exact),
            Some(Ok(Host::Name(parent))) => Ok(Self::Subdomains(parent)),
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
            Self::Subdomains(parent) => write!(formatter, "*.{parent}"),
        }
    }
}

/// An entry of a list of domains: `example.com`, `*.example.com` or `*`, with an optional `:port`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPattern {
    pub(super) domain: DomainPattern,
    /// `None` matches every port.
    port: Option<NonZeroU16>,
}

impl HostPattern {
    /// Whether the entry covers a connection to `host` on `port`.
    pub fn matches(&self, host: &Host, port: u16) -> bool {
        self.domain.matches(host) && self.port().is_none_or(|own| own == port)
    }

    /// False for entries such as `*` and `*.com`, under which anyone can have a host.
    pub fn is_specific(&self) -> bool {
        self.domain.is_specific()
    }

    pub(super) fn port(&self) -> Option<u16> {
        self.port.map(NonZeroU16::get)
    }

    /// The IP address that the entry names, if it names one and covers `port`.
    pub(super) fn address_on(&self, port: u16) -> Option<IpAddr> {
        match &self.domain {
            DomainPattern::Exact(host @ Host::Address(address)) if self.matches(host, port) => Some(*address),
            _ => None,
        }
    }
}

impl FromStr for HostPattern {
    type Err = &'static str;

    fn from_str(source: &str) -> Result<Self, Self::Err> {
        // An IPv6 address has colons of its own, and needs brackets before a port.
        match source.rsplit_once(':').filter(|(domain, _)| domain.ends_with(']') || !domain.contains(':')) {
            None => Ok(Self { domain: source.parse()?, port: None }),
            Some((domain, "*")) => Ok(Self { domain: domain.parse()?, port: None }),
            Some((domain, port)) => {
                let port = port.parse().map_err(|_| "write host or host:port, with no scheme or path")?;
                Ok(Self { domain: domain.parse()?, port: Some(port) })
            }
        }
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.domain, self.port()) {
            (domain, None) => domain.fmt(formatter),
            (DomainPattern::Exact(host), Some(port)) => host.with_port(port).fmt(formatter),
            (domain, Some(port)) => write!(formatter, "{domain}:{port}"),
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
    fn a_port_is_told_from_the_colons_of_an_address() {
        for (source, port) in
            [("example.com:443", Some(443)), ("*:80", Some(80)), ("[::1]:80", Some(80)), ("::1:80", None)]
        {
            let pattern: HostPattern = source.parse().unwrap();
            assert_eq!((pattern.port(), pattern.to_string()), (port, source.to_owned()));
        }
    }

    #[test]
    fn what_could_never_match_is_no_pattern() {
        let hosts = ["", "https://example.com", "example.com/a", "a.*.com", "*example.com", "a..b"];
        let ports = ["a:", "a:0", "a:65536", "a:http", "a:80/b", ":80", "a:80:80", "https://a:80"];
        for source in hosts.into_iter().chain(ports) {
            assert!(source.parse::<HostPattern>().is_err(), "{source}");
        }
    }
}
