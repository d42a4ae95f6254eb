//! Which hosts may be reached. These are rules only: whoever connects asks them first.
//!
//! [`Rules`] judge a host and a port before the name is resolved, since a query alone can carry data out. They answer
//! with the [`AddressRules`] for whatever the name then resolves to.

mod address;
mod domain;
mod rules;
mod url_pattern;
mod url_regex;

pub use domain::{Host, HostPattern};
pub use rules::{AddressRules, Refusal, Rules};
pub use url_pattern::UrlPattern;

/// The `network` option.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Network {
    #[default]
    Off,
    /// `true`: commands share the host's network, and the web tools reach any public host.
    Open,
    /// Any object: commands go through the proxy.
    Filtered(Rules),
}

impl Network {
    /// The rules for the commands' proxy, if they need one.
    pub fn filter(&self) -> Option<&Rules> {
        match self {
            Self::Filtered(rules) => Some(rules),
            Self::Off | Self::Open => None,
        }
    }

    /// The rules for the web tools. `None` when the network is off.
    pub fn web_rules(&self) -> Option<&Rules> {
        static ANY_PUBLIC_HOST: Rules = Rules {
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
