//! The lists of the `network` option, and how they decide one connection.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use url::Url;

use super::address::{is_link_local_or_metadata, is_public};
use super::domain::DomainPattern;
use super::{Host, HostPattern, UrlPattern};

/// The names under which clouds offer their metadata service.
const METADATA_NAMES: [&str; 4] =
    ["instance-data", "instance-data.ec2.internal", "metadata.goog", "metadata.google.internal"];
/// Stands for every port that no entry names. An entry of a list of domains cannot name port 0.
const UNLISTED_PORT: u16 = 0;

/// The object form of the `network` option. The default allows every public host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NetworkRules {
    /// The only hosts that may be reached. `None` sets no limit, and an empty list allows nothing.
    pub allowed_domains: Option<Vec<HostPattern>>,
    /// Hosts that may not be reached, whatever the other lists say.
    pub denied_domains: Vec<HostPattern>,
    /// The only URLs that the web tools may request. `None` sets no limit, and an empty list allows nothing. Commands
    /// are bound by this list only if there is no `allowed_domains`.
    pub allowed_urls: Option<Vec<UrlPattern>>,
    /// Whether loopback and private addresses may be reached. Link-local and metadata addresses stay closed unless an
    /// allow list names the host.
    pub allow_private_network: bool,
}

impl NetworkRules {
    /// Checks a request of a web tool. `host` must be the host of `url`.
    pub fn for_url(&self, url: &Url, host: &Host) -> Result<AddressRules, Refusal> {
        let matching: Vec<_> = self.allowed_urls.iter().flatten().filter(|entry| entry.matches(url, host)).collect();
        if self.allowed_urls.is_some() && matching.is_empty() {
            return Err(Refusal::NotInUrls(host.to_string()));
        }
        self.for_host(host, url.port_or_known_default().unwrap_or(UNLISTED_PORT), &matching)
    }

    /// Checks a connection of a command. The proxy cannot see the paths inside TLS, so an entry of `allowedUrls` counts
    /// only if it covers every path.
    pub fn for_command(&self, host: &Host, port: u16) -> Result<AddressRules, Refusal> {
        let Some(urls) = self.urls_for_commands() else { return self.for_host(host, port, &[]) };
        let matching: Vec<_> = urls.iter().filter(|entry| entry.covers_server(host, port)).collect();
        if matching.is_empty() {
            return Err(Refusal::NotInUrls(host.with_port(port)));
        }
        self.for_host(host, port, &matching)
    }

    /// Whether commands may reach `host` on any port at all.
    pub fn lets_commands_reach(&self, host: &Host) -> bool {
        let of_domains = self.allowed_domains.iter().flatten().filter_map(HostPattern::port);
        let of_urls = self.allowed_urls.iter().flatten().filter_map(UrlPattern::port);
        of_domains.chain(of_urls).chain([80, 443, UNLISTED_PORT]).any(|port| self.for_command(host, port).is_ok())
    }

    /// The entries that say where commands may connect, as text. `None` means that no allow list binds commands.
    pub fn entries_for_commands(&self) -> Option<Vec<String>> {
        if let Some(urls) = self.urls_for_commands() {
            return Some(urls.iter().filter(|entry| entry.covers_every_path()).map(ToString::to_string).collect());
        }
        Some(self.allowed_domains.as_ref()?.iter().map(ToString::to_string).collect())
    }

    /// Whether the web tools reach only hosts that the program has chosen, so that the model cannot name its own.
    pub fn lists_specific_hosts(&self) -> bool {
        self.allowed_domains.as_ref().is_some_and(|list| list.iter().all(HostPattern::is_specific))
            || self.allowed_urls.as_ref().is_some_and(|list| list.iter().all(UrlPattern::is_specific))
    }

    /// `allowedUrls`, if that list binds commands.
    fn urls_for_commands(&self) -> Option<&[UrlPattern]> {
        if self.allowed_domains.is_some() { None } else { self.allowed_urls.as_deref() }
    }

    /// `urls` are the entries of `allowedUrls` that allow the connection.
    fn for_host(&self, host: &Host, port: u16, urls: &[&UrlPattern]) -> Result<AddressRules, Refusal> {
        if let Some(entry) = self.denied_domains.iter().find(|entry| entry.matches(host, port)) {
            return Err(Refusal::Denied(entry.port().map_or_else(|| host.to_string(), |port| host.with_port(port))));
        }
        let allowed = || self.allowed_domains.iter().flatten();
        if self.allowed_domains.is_some() && !allowed().any(|entry| entry.matches(host, port)) {
            let has_other_port = allowed().any(|entry| entry.domain.matches(host));
            return Err(Refusal::NotAllowed(if has_other_port { host.with_port(port) } else { host.to_string() }));
        }

        let is_named_by_url = urls.iter().any(|entry| entry.names_one_host());
        let is_named_by_domain =
            allowed().any(|entry| entry.matches(host, port) && matches!(entry.domain, DomainPattern::Exact(_)));
        let scope = if !self.allow_private_network && !is_named_by_url {
            AddressScope::Public
        } else if (is_named_by_url || is_named_by_domain) && !is_public_dns_name(host) {
            AddressScope::Everything
        } else {
            AddressScope::Private
        };
        let denied = self.denied_domains.iter().filter_map(|entry| entry.address_on(port)).collect();
        let rules = AddressRules { denied, scope };
        if let Some(address) = known_address(host) {
            rules.check(host, address)?;
        }
        Ok(rules)
    }
}

/// The host's address, if it is known without a DNS query. Behind the user's own proxy Haft resolves no name, so this
/// is the only address that it can check.
fn known_address(host: &Host) -> Option<IpAddr> {
    match host {
        Host::Address(address) => Some(*address),
        Host::Name(_) if host.is_loopback() => Some(Ipv4Addr::LOCALHOST.into()),
        Host::Name(name) if METADATA_NAMES.contains(&name.as_str()) => Some(Ipv4Addr::new(169, 254, 169, 254).into()),
        Host::Name(_) => None,
    }
}

/// Whether the name is in the public DNS, where its owner can point it at the metadata service.
fn is_public_dns_name(host: &Host) -> bool {
    let Host::Name(name) = host else { return false };
    let is_local = name.rsplit_once('.').is_none_or(|(_, last)| ["internal", "local"].contains(&last));
    !is_local && !METADATA_NAMES.contains(&name.as_str())
}

/// The kinds of address that a host may resolve to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum AddressScope {
    Public,
    /// Also loopback and private addresses, but no link-local or metadata ones.
    Private,
    Everything,
}

/// Checks the addresses that an allowed host resolves to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AddressRules {
    denied: Vec<IpAddr>,
    scope: AddressScope,
}

impl AddressRules {
    /// Returns those of the `resolved` addresses that may be used. One denied or private address refuses the whole
    /// host, while a link-local one is only left out.
    ///
    /// Connect to exactly the returned addresses, because a name can resolve differently each time.
    pub fn usable(&self, host: &Host, resolved: impl Iterator<Item = SocketAddr>) -> Result<Vec<SocketAddr>, Refusal> {
        let mut usable = Vec::new();
        let mut skipped = None;
        for address in resolved {
            match self.check(host, address.ip()) {
                Ok(()) => usable.push(address),
                // A machine on the local network often has such an address beside its ordinary one.
                Err(refusal @ Refusal::LinkLocal(_)) => skipped = Some(refusal),
                Err(refusal) => return Err(refusal),
            }
        }
        match skipped {
            Some(refusal) if usable.is_empty() => Err(refusal),
            _ => Ok(usable),
        }
    }

    fn check(&self, host: &Host, address: IpAddr) -> Result<(), Refusal> {
        let address = address.to_canonical();
        if self.denied.contains(&address) {
            return Err(Refusal::Denied(address.to_string()));
        }
        match self.scope {
            AddressScope::Public if !is_public(address) => Err(Refusal::Private(host.to_string())),
            AddressScope::Private if is_link_local_or_metadata(address) => Err(Refusal::LinkLocal(host.to_string())),
            _ => Ok(()),
        }
    }
}

/// Why a connection is refused. Each variant holds the host, with its port if the port matters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The host or its address is in `deniedDomains`.
    Denied(String),
    /// The host is not in `allowedDomains`.
    NotAllowed(String),
    /// No entry of `allowedUrls` covers the request.
    NotInUrls(String),
    /// The host has an address that is not public.
    Private(String),
    /// The host has only link-local or cloud metadata addresses.
    LinkLocal(String),
}

impl Refusal {
    /// The stable name of the rule that refused, for an error's `reason`.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Denied(_) => "denied-domain",
            Self::NotAllowed(_) => "domain-not-allowed",
            Self::NotInUrls(_) => "url-not-allowed",
            Self::Private(_) => "private-address",
            Self::LinkLocal(_) => "metadata-address",
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Denied(host) => write!(formatter, "{host} is in network.deniedDomains"),
            Self::NotAllowed(host) => write!(formatter, "{host} is not in network.allowedDomains"),
            Self::NotInUrls(host) => write!(formatter, "no entry of network.allowedUrls covers every path of {host}"),
            Self::Private(host) => write!(formatter, "{host} is a private address, and allowPrivateNetwork is off"),
            Self::LinkLocal(host) => {
                write!(formatter, "{host} is a link-local or cloud metadata address, and no allow list names it")
            }
        }
    }
}

impl std::error::Error for Refusal {}

#[cfg(test)]
mod tests {
    use std::str::FromStr;

    use super::*;

    fn list<Entry: FromStr<Err = &'static str>>(sources: &[&str]) -> Vec<Entry> {
        sources.iter().map(|source| source.parse().unwrap()).collect()
    }

    fn domains(sources: &[&str]) -> NetworkRules {
        NetworkRules { allowed_domains: Some(list(sources)), ..NetworkRules::default() }
    }

    fn urls(sources: &[&str]) -> NetworkRules {
        NetworkRules { allowed_urls: Some(list(sources)), ..NetworkRules::default() }
    }

    fn with_private(rules: NetworkRules) -> NetworkRules {
        NetworkRules { allow_private_network: true, ..rules }
    }

    fn refusal(rules: &NetworkRules, host: &str, port: u16) -> Option<Refusal> {
        rules.for_command(&host.parse().unwrap(), port).err()
    }

    /// How many of the addresses that `host` is said to have may be connected to.
    fn usable(rules: &NetworkRules, host: &str, addresses: &[&str]) -> Result<usize, Refusal> {
        let host = host.parse().unwrap();
        let resolved = addresses.iter().map(|address| SocketAddr::new(address.parse().unwrap(), 80));
        Ok(rules.for_command(&host, 80)?.usable(&host, resolved)?.len())
    }

    #[test]
    fn a_denied_domain_wins_over_an_allowed_one() {
        let rules = NetworkRules { denied_domains: list(&["ads.example.com"]), ..domains(&["*.example.com"]) };
        assert_eq!(refusal(&rules, "api.example.com", 443), None);
        assert_eq!(refusal(&rules, "ADS.example.com.", 443), Some(Refusal::Denied("ads.example.com".into())));
        assert_eq!(refusal(&rules, "example.org", 443), Some(Refusal::NotAllowed("example.org".into())));
    }

    #[test]
    fn a_web_request_must_pass_both_allow_lists_and_each_refusal_has_its_reason() {
        let rules = NetworkRules {
            allowed_domains: Some(list(&["*.example", "localhost"])),
            denied_domains: list(&["ads.example"]),
            ..urls(&["https://*/docs/**"])
        };
        let reason = |url: &str| {
            let url = Url::parse(url).unwrap();
            rules.for_url(&url, &url.host_str().unwrap().parse().unwrap()).err().map(|refusal| refusal.reason())
        };
        assert_eq!(reason("https://a.example/docs/x"), None);
        assert_eq!(reason("https://a.example/admin"), Some("url-not-allowed"));
        assert_eq!(reason("https://ads.example/docs/x"), Some("denied-domain"));
        assert_eq!(reason("https://a.test/docs/x"), Some("domain-not-allowed"));
        assert_eq!(reason("https://localhost/docs/x"), Some("private-address"));
    }

    #[test]
    fn a_host_is_within_reach_of_commands_if_any_one_port_is() {
        let rules = NetworkRules { denied_domains: list(&["b.example"]), ..domains(&["a.example:8443", "b.example"]) };
        let can_reach = |host: &str| rules.lets_commands_reach(&host.parse().unwrap());
        assert_eq!(["a.example", "b.example", "c.example"].map(can_reach), [true, false, false]);
    }

    #[test]
    fn the_entries_for_commands_are_those_that_bind_them() {
        let by_url = urls(&["https://a.example", "https://b.example/docs/**"]);
        assert_eq!(by_url.entries_for_commands(), Some(vec!["https://a.example".to_owned()]));
        let by_domain = NetworkRules { allowed_domains: Some(list(&["c.example:22"])), ..by_url };
        assert_eq!(by_domain.entries_for_commands(), Some(vec!["c.example:22".to_owned()]));
        assert_eq!(NetworkRules::default().entries_for_commands(), None);
    }

    #[test]
    fn a_list_is_specific_only_if_nobody_else_can_have_a_host_in_it() {
        for rules in [domains(&["a.example", "*.b.example"]), urls(&["https://*.a.example/**"]), domains(&[])] {
            assert!(rules.lists_specific_hosts(), "{rules:?}");
        }
        for rules in [NetworkRules::default(), domains(&["a.example", "*.com"]), domains(&["*:443"]), urls(&["**"])] {
            assert!(!rules.lists_specific_hosts(), "{rules:?}");
        }
    }

    #[test]
    fn an_empty_allow_list_allows_nothing() {
        assert!(refusal(&domains(&[]), "example.com", 443).is_some());
        assert!(refusal(&urls(&[]), "example.com", 443).is_some());
        assert_eq!(refusal(&NetworkRules::default(), "example.com", 443), None);
    }

    #[test]
    fn an_entry_with_a_port_speaks_of_that_port_alone() {
        let rules = NetworkRules { denied_domains: list(&["*:25"]), ..domains(&["example.com:443", "example.org"]) };
        assert_eq!(refusal(&rules, "example.com", 443), None);
        assert_eq!(refusal(&rules, "example.com", 22), Some(Refusal::NotAllowed("example.com:22".into())));
        assert_eq!(refusal(&rules, "example.org", 22), None);
        assert_eq!(refusal(&rules, "example.org", 25), Some(Refusal::Denied("example.org:25".into())));
    }

    #[test]
    fn commands_get_the_hosts_of_the_urls_that_cover_every_path() {
        let rules =
            urls(&["https://a.example", "*://b.example/**", "https://c.example/docs/**", "http://d.example:81"]);
        let open_ports = |host| -> Vec<_> {
            [22, 80, 81, 443].into_iter().filter(|&port| refusal(&rules, host, port).is_none()).collect()
        };
        let found = ["a.example", "b.example", "c.example", "d.example", "e.example"].map(open_ports);
        assert_eq!(found, [vec![443], vec![80, 443], vec![], vec![81], vec![]]);
    }

    #[test]
    fn a_list_of_domains_binds_commands_in_place_of_the_urls() {
        let rules = NetworkRules { allowed_domains: Some(list(&["a.example"])), ..urls(&["https://b.example"]) };
        assert_eq!(refusal(&rules, "a.example", 443), None);
        assert_eq!(refusal(&rules, "b.example", 443), Some(Refusal::NotAllowed("b.example".into())));
    }

    #[test]
    fn an_allowed_name_that_resolves_to_a_private_address_needs_its_own_permission() {
        let addresses = ["11.0.0.1", "10.0.0.1"];
        for closed in [NetworkRules::default(), domains(&["example.com"]), urls(&["**"])] {
            assert_eq!(usable(&closed, "example.com", &addresses), Err(Refusal::Private("example.com".into())));
        }
        for open in [with_private(NetworkRules::default()), urls(&["http://example.com"])] {
            assert_eq!(usable(&open, "example.com", &addresses), Ok(2));
        }
    }

    #[test]
    fn a_denied_address_is_denied_under_every_name() {
        let denying = |entry| with_private(NetworkRules { denied_domains: list(&[entry]), ..NetworkRules::default() });
        for entry in ["10.0.0.1", "10.0.0.1:80"] {
            assert_eq!(usable(&denying(entry), "0xa.1", &["::ffff:10.0.0.1"]), Err(Refusal::Denied("10.0.0.1".into())));
        }
        assert_eq!(usable(&denying("10.0.0.1:81"), "0xa.1", &["10.0.0.1"]), Ok(1));
    }

    #[test]
    fn the_metadata_service_is_closed_unless_a_list_names_it() {
        for host in ["169.254.169.254", "metadata.google.internal"] {
            assert_eq!(refusal(&NetworkRules::default(), host, 80), Some(Refusal::Private(host.into())));
            for rules in [NetworkRules::default(), domains(&["*"]), urls(&["**"])] {
                assert_eq!(refusal(&with_private(rules), host, 80), Some(Refusal::LinkLocal(host.into())));
            }
            assert_eq!(refusal(&with_private(domains(&[host])), host, 80), None);
            assert_eq!(refusal(&urls(&[&format!("http://{host}")]), host, 80), None);
        }
    }

    #[test]
    fn a_public_name_never_leads_to_a_link_local_address() {
        let rules = with_private(domains(&["example.com"]));
        assert_eq!(usable(&rules, "example.com", &["169.254.1.1"]), Err(Refusal::LinkLocal("example.com".into())));
        assert_eq!(usable(&rules, "example.com", &["fe80::1", "10.0.0.1"]), Ok(1));
    }
}
