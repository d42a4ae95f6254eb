//! Which hosts may be reached. These are rules only: whoever connects asks them first.

mod address;
mod domain;
mod url_pattern;

use std::fmt;
use std::net::IpAddr;

pub use address::is_public;
pub use domain::{DomainPattern, Host};
pub use url_pattern::UrlPattern;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Network {
    #[default]
    Off,
    On(Rules),
}

impl Network {
    /// The rules, if they name domains, so that commands need the proxy.
    pub fn filter(&self) -> Option<&Rules> {
        match self {
            Self::On(rules) if rules.allowed_domains.is_some() || !rules.denied_domains.is_empty() => Some(rules),
            _ => None,
        }
    }

    /// Whether commands share the host's network.
    pub fn is_open(&self) -> bool {
        *self != Self::Off && self.filter().is_none()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rules {
    /// `None` allows every domain that is not denied.
    pub allowed_domains: Option<Vec<DomainPattern>>,
    pub denied_domains: Vec<DomainPattern>,
    pub allow_private_network: bool,
}

impl Rules {
    /// Ask before resolving a name, since a query alone can carry data out.
    pub fn check_host(&self, host: &Host) -> Result<(), Refusal> {
        let names_host = |patterns: &[DomainPattern]| patterns.iter().any(|pattern| pattern.matches(host));
        if names_host(&self.denied_domains) {
            return Err(Refusal::Denied(host.clone()));
        }
        if !self.allowed_domains.as_deref().is_none_or(names_host) {
            return Err(Refusal::NotAllowed(host.clone()));
        }
        match host {
            Host::Address(address) => self.check_address(host, *address),
            Host::Name(_) => Ok(()),
        }
    }

    /// Ask for the very address that is then connected to, since a name can resolve differently each time.
    pub fn check_address(&self, host: &Host, address: IpAddr) -> Result<(), Refusal> {
        let literal = Host::Address(address.to_canonical());
        if self.denied_domains.iter().any(|pattern| *pattern == DomainPattern::Exact(literal.clone())) {
            return Err(Refusal::Denied(literal));
        }
        if self.allow_private_network || is_public(address) { Ok(()) } else { Err(Refusal::Private(host.clone())) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    Denied(Host),
    NotAllowed(Host),
    Private(Host),
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Denied(host) => write!(formatter, "{host} is in network.deniedDomains"),
            Self::NotAllowed(host) => write!(formatter, "{host} is not in network.allowedDomains"),
            Self::Private(host) => write!(formatter, "{host} is a private address, and allowPrivateNetwork is off"),
        }
    }
}

impl std::error::Error for Refusal {}

#[cfg(test)]
mod tests {
    use super::*;

    fn patterns(sources: &[&str]) -> Vec<DomainPattern> {
        sources.iter().map(|source| source.parse().unwrap()).collect()
    }

    fn host(source: &str) -> Host {
        source.parse().unwrap()
    }

    #[test]
    fn a_denied_domain_wins_over_an_allowed_one() {
        let rules = Rules {
            allowed_domains: Some(patterns(&["*.example.com"])),
            denied_domains: patterns(&["ads.example.com"]),
            ..Rules::default()
        };
        assert_eq!(rules.check_host(&host("api.example.com")), Ok(()));
        assert_eq!(rules.check_host(&host("ADS.example.com.")), Err(Refusal::Denied(host("ads.example.com"))));
        assert_eq!(rules.check_host(&host("example.org")), Err(Refusal::NotAllowed(host("example.org"))));
    }

    #[test]
    fn an_empty_allow_list_allows_nothing() {
        let rules = Rules { allowed_domains: Some(Vec::new()), ..Rules::default() };
        assert!(rules.check_host(&host("example.com")).is_err());
        assert!(Network::On(rules).filter().is_some());
        assert!(Network::On(Rules::default()).is_open());
    }

    #[test]
    fn an_allowed_name_that_resolves_to_a_private_address_needs_its_own_permission() {
        let (name, private) = (host("example.com"), "10.0.0.1".parse().unwrap());
        assert_eq!(Rules::default().check_address(&name, private), Err(Refusal::Private(name.clone())));
        assert_eq!(Rules { allow_private_network: true, ..Rules::default() }.check_address(&name, private), Ok(()));
    }

    #[test]
    fn a_denied_address_is_denied_under_every_name() {
        let rules = Rules { denied_domains: patterns(&["10.0.0.1"]), allow_private_network: true, ..Rules::default() };
        let refusal = rules.check_address(&host("0xa.1"), "::ffff:10.0.0.1".parse().unwrap());
        assert_eq!(refusal, Err(Refusal::Denied(host("10.0.0.1"))));
    }
}
