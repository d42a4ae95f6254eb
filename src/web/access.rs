use url::Url;

use super::shown_url;
use crate::base::{Error, ErrorCode, Result, listed};
use crate::network::{Host, Network, Refusal, Rules, UrlPattern};

/// The network policy, as it bears on URLs.
pub struct Access {
    pub network: Network,
    /// Empty when there is no such list.
    pub allowed_urls: Vec<UrlPattern>,
}

impl Access {
    /// The rules that the addresses of `url`'s host must pass. It resolves nothing.
    pub fn rules_for(&self, url: &Url) -> Result<Rules> {
        let Network::On(rules) = &self.network else {
            return Err(Error::new(ErrorCode::Denied, "The network is off", "Ask the user to set the network option"));
        };
        let name = url.host_str().unwrap_or_default();
        let host: Host =
            name.parse().map_err(|_| Error::invalid_input(format!("{name} is not a host name"), "Correct `url`"))?;
        let matching: Vec<_> = self.allowed_urls.iter().filter(|pattern| pattern.matches(url, &host)).collect();
        if matching.is_empty() && !self.allowed_urls.is_empty() {
            return Err(denied(format!(
                "{} is not in network.allowedUrls ({})",
                shown_url(url),
                listed(&self.allowed_urls)
            )));
        }
        let is_named = matching.iter().any(|pattern| pattern.names_one_host());
        let rules = Rules { allow_private_network: rules.allow_private_network || is_named, ..rules.clone() };
        rules.check_host(&host).map_err(|refusal| refused(&refusal))?;
        Ok(rules)
    }
}

pub fn refused(refusal: &Refusal) -> Error {
    denied(refusal.to_string())
}

fn denied(cause: String) -> Error {
    Error::new(ErrorCode::Denied, cause, "Use another address, or ask the user for access")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::web::parse_url;

    fn rules_for(allowed_urls: &[&str], url: &str) -> Result<Rules> {
        let allowed_urls = allowed_urls.iter().map(|pattern| pattern.parse().unwrap()).collect();
        Access { network: Network::On(Rules::default()), allowed_urls }.rules_for(&parse_url(url)?)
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
    fn only_an_entry_that_names_the_host_opens_its_private_addresses() {
        let is_open = |patterns| rules_for(patterns, "https://wiki.example.com/a").unwrap().allow_private_network;
        assert!(is_open(&["https://wiki.example.com/**"]));
        assert!(!is_open(&["https://*.example.com/**"]));
        assert!(!is_open(&["**", "https://wiki.example.com/b"]));
        assert!(!is_open(&[]));
    }
}
