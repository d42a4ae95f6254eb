//! Network rules: which hosts and addresses may be reached. The code that connects asks them first.
//!
//! A connection is checked in two steps. [`NetworkRules`] check the host and the port before the name is resolved,
//! because a DNS query alone can carry data out. They return [`AddressRules`], which then check the addresses that the
//! name resolves to. Either step can fail with a [`Refusal`].

mod address;
mod domain;
mod rules;
mod url_pattern;
mod url_regex;

pub use domain::{Host, HostPattern};
pub use rules::{AddressRules, NetworkRules, Refusal};
pub use url_pattern::UrlPattern;

/// The `network` option.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Network {
    /// `false`: nothing outside the workspace can be reached.
    #[default]
    Off,
    /// `true`: commands share the host's network, and the web tools reach any public host.
    Open,
    /// Any object: commands go through the proxy.
    Filtered(NetworkRules),
}

impl Network {
    /// The rules for the commands' proxy. `None` if commands need no proxy.
    pub fn proxy_rules(&self) -> Option<&NetworkRules> {
        match self {
            Self::Filtered(rules) => Some(rules),
            Self::Off | Self::Open => None,
        }
    }

    /// The rules for the web tools. `None` when the network is off.
    pub fn web_rules(&self) -> Option<&NetworkRules> {
        static ANY_PUBLIC_HOST: NetworkRules = NetworkRules {
            allowed_domains: None,
            denied_domains: Vec::new(),
            allowed_urls: None,
            allow_private_network: false,
        };
        match self {
            Self::Off => None,
            Self::Open => Some(&ANY_PUBLIC_HOST),
            Self::Filtered(rules) => Some(rules),
        }
    }

    /// Whether commands share the host's network.
    pub fn is_open(&self) -> bool {
        *self == Self::Open
    }
}
