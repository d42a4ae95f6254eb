//! HTTP clients, pooled by all that decides where they may connect.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use hyper_util::client::proxy::matcher::Matcher;
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Certificate, Client, Proxy, redirect};
use url::Url;

use haft_base::{Error, ErrorCode, Result};
use haft_policy::network::{AddressRules, Host};

const IDLE_CONNECTION_TIME: Duration = Duration::from_secs(30);
const IDLE_CONNECTIONS_PER_HOST: usize = 8;

/// How this process reaches the network, according to its environment.
pub struct Route {
    pub proxies: Matcher,
    pub extra_certificates: Option<PathBuf>,
}

/// A kept connection is never checked again, so clients with different rules must not share it.
#[derive(Clone, PartialEq, Eq)]
struct Key {
    rules: AddressRules,
    /// Its address and its credentials.
    proxy: Option<(String, Option<reqwest::header::HeaderValue>)>,
    extra_certificates: Option<PathBuf>,
}

static POOL: Mutex<Vec<(Key, Weak<Client>)>> = Mutex::new(Vec::new());

impl Route {
    pub fn client(&self, url: &Url, rules: AddressRules) -> Result<Arc<Client>> {
        let origin = url.origin().ascii_serialization().parse().ok();
        let proxy = origin.and_then(|origin| self.proxies.intercept(&origin));
        if proxy.as_ref().is_some_and(|proxy| !matches!(proxy.uri().scheme_str(), Some("http" | "https"))) {
            return Err(unavailable("The proxy that the environment names is not an HTTP one".into()));
        }
        let proxy = proxy.map(|proxy| (proxy.uri().to_string(), proxy.basic_auth().cloned()));
        let key = Key { rules, proxy, extra_certificates: self.extra_certificates.clone() };
        let mut pool = POOL.lock();
        pool.retain(|(_, client)| client.strong_count() > 0);
        if let Some(client) = pool.iter().find(|(known, _)| *known == key).and_then(|(_, client)| client.upgrade()) {
            return Ok(client);
        }
        let client =
            Arc::new(key.build().map_err(|error| unavailable(format!("No HTTP client can be made: {error}")))?);
        pool.push((key, Arc::downgrade(&client)));
        Ok(client)
    }
}

fn unavailable(cause: String) -> Error {
    Error::new(ErrorCode::Unavailable, cause, "Tell the user")
}

impl Key {
    fn build(&self) -> reqwest::Result<Client> {
        // It fails only when it has been done already.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let extra = || self.extra_certificates.as_deref().map(certificates_in).unwrap_or_default();
        // Slim containers have no certificates of their own, and Node works there all the same.
        let bundled = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().filter_map(|der| Certificate::from_der(der).ok());
        match self.builder()?.build() {
            Ok(client) if self.extra_certificates.is_none() => Ok(client),
            Ok(client) => self.builder()?.tls_certs_merge(extra()).build().or(Ok(client)),
            Err(_) => self.builder()?.tls_certs_only(bundled.chain(extra())).build(),
        }
    }

    fn builder(&self) -> reqwest::Result<reqwest::ClientBuilder> {
        let builder = Client::builder()
            .redirect(redirect::Policy::none())
            .pool_idle_timeout(IDLE_CONNECTION_TIME)
            .pool_max_idle_per_host(IDLE_CONNECTIONS_PER_HOST)
            .no_proxy();
        Ok(match &self.proxy {
            None => builder.dns_resolver(Arc::new(CheckedResolver(self.rules.clone()))),
            Some((address, None)) => builder.proxy(Proxy::all(address)?),
            Some((address, Some(login))) => builder.proxy(Proxy::all(address)?.custom_http_auth(login.clone())),
        })
    }
}

/// As in Node, a file that cannot be used adds nothing.
fn certificates_in(file: &Path) -> Vec<Certificate> {
    std::fs::read(file).ok().and_then(|pem| Certificate::from_pem_bundle(&pem).ok()).unwrap_or_default()
}

/// The client connects to the very addresses that this has checked.
struct CheckedResolver(AddressRules);

impl Resolve for CheckedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let rules = self.0.clone();
        Box::pin(async move {
            let host: Host = name.as_str().parse()?;
            let addresses = rules.usable(&host, tokio::net::lookup_host((name.as_str(), 0)).await?)?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}
