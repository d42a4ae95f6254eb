//! Decides whether the network policy allows a URL.

use url::Url;

use super::shown_url;
use haft_base::{Error, ErrorCode, Result, listed};
use haft_policy::network::{AddressRules, Host, Network, Refusal};

/// Applies a workspace's network policy to URLs.
pub struct UrlPolicy {
    /// The policy to apply.
    pub network: Network,
}

impl UrlPolicy {
    /// Checks `url` against the policy, and returns the rules that its host's addresses must still pass. It makes no
    /// DNS query.
    pub(crate) fn rules_for(&self, url: &Url) -> Result<AddressRules> {
        let Some(rules) = self.network.web_rules() else {
            return Err(Error::new(ErrorCode::Denied, "The network is off", "Ask the user to set the network option")
                .with_reason("network-off"));
        };
        let name = url.host_str().unwrap_or_default();
        let host: Host =
            name.parse().map_err(|_| Error::invalid_input(format!("{name} is not a host name"), "Correct `url`"))?;
        rules.for_url(url, &host).map_err(|refusal| match (&refusal, rules.allowed_urls.as_deref()) {
            (Refusal::NotInUrls(_), Some(urls)) => {
                let entries = if urls.is_empty() { "it is empty".to_owned() } else { listed(urls) };
                denied(&refusal, format!("{} is not in network.allowedUrls ({entries})", shown_url(url)))
            }
            _ => refused(&refusal),
        })
    }
}

/// Words the policy's refusal for the model.
pub(crate) fn refused(refusal: &Refusal) -> Error {
    denied(refusal, refusal.to_string())
}

fn denied(refusal: &Refusal, cause: String) -> Error {
    Error::new(ErrorCode::Denied, cause, "Use another address, or ask the user for access")
        .with_reason(refusal.reason())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse_url;
    use haft_policy::network::NetworkRules;

    /// Empty `entries` mean that `allowedUrls` is not set.
    fn rules_for(entries: &[&str], url: &str) -> Result<AddressRules> {
        let allowed_urls = (!entries.is_empty()).then(|| entries.iter().map(|entry| entry.parse().unwrap()).collect());
        UrlPolicy { network: Network::Filtered(NetworkRules { allowed_urls, ..NetworkRules::default() }) }
            .rules_for(&parse_url(url)?)
    }

    #[test]
    fn a_private_address_is_denied_in_every_spelling() {
        let hosts = "10.0.0.1 10.1 0xa.0.0.1 012.0.0.1 167772161 0xA000001 10.0.0.1. １０。０。０。１ %31%30.0.0.1 0 [::] \
            [::ffff:a00:1] [::ffff:10.0.0.1] [64:ff9b::a00:1] [fe80::1] 169.254.1.1 example.com@10.0.0.1";
        for host in hosts.split_whitespace() {
            for allowed_urls in [&[][..], &["**"], &["http://*/**"]] {
                let refusal = rules_for(allowed_urls, &format!("http://{host}/")).unwrap_err();
                assert!(refusal.cause.contains("is a private address"), "{host}: {refusal}");
            }
        }
    }

    #[test]
    fn a_refusal_has_the_reason_of_its_rule() {
        let reason = |entries, url| rules_for(entries, url).unwrap_err().reason.unwrap();
        assert_eq!(reason(&["https://example.com/a"], "https://example.com/b"), "url-not-allowed");
        assert_eq!(reason(&[], "http://10.0.0.1/"), "private-address");
    }

    #[test]
    fn only_an_entry_that_names_the_host_opens_its_private_addresses() {
        let is_open = |patterns| {
            let rules = rules_for(patterns, "https://wiki.example.com/a").unwrap();
            rules.usable(&"wiki.example.com".parse().unwrap(), ["10.0.0.1:443".parse().unwrap()].into_iter()).is_ok()
        };
        assert!(is_open(&["https://wiki.example.com/**"]));
        assert!(!is_open(&["https://*.example.com/**"]));
        assert!(!is_open(&["**", "https://wiki.example.com/b"]));
        assert!(!is_open(&[]));
    }
}
