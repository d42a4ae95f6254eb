//! Builds HTTP clients, and shares them among workspaces that have the same rules, proxy and certificates.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::HeaderValue;
use reqwest::{Certificate, Client, Proxy, redirect};
use tracing::{debug, warn};
use url::Url;

use haft_base::{Error, ErrorCode, Result, WeakPool};
use haft_policy::network::{AddressRules, Host};

const IDLE_CONNECTION_TIME: Duration = Duration::from_secs(30);
const IDLE_CONNECTIONS_PER_HOST: usize = 8;

/// The proxies and certificates that the process's environment names.
pub struct ConnectionSettings {
    /// Picks the proxy for a URL, from `HTTPS_PROXY`, `NO_PROXY` and the like.
    pub proxies: Matcher,
    /// A PEM file of more issuers to trust, from `NODE_EXTRA_CA_CERTS`.
    pub extra_certificates: Option<PathBuf>,
}

/// All that decides where a client may connect. An idle connection is reused without a new check, so two clients whose
/// keys differ must never share one.
#[derive(Clone, PartialEq, Eq)]
struct ClientKey {
    rules: AddressRules,
    proxy: Option<ProxyServer>,
    extra_certificates: Option<PathBuf>,
}

#[derive(Clone, PartialEq, Eq)]
struct ProxyServer {
    address: String,
    authorization: Option<HeaderValue>,
}

static POOL: WeakPool<ClientKey, Client> = WeakPool::new();

impl ConnectionSettings {
    /// Returns a client for `url` that connects only to addresses that `rules` allow, or else through the proxy.
    pub(crate) fn client(&self, url: &Url, rules: AddressRules) -> Result<Arc<Client>> {
        let key = ClientKey { rules, proxy: self.proxy_for(url)?, extra_certificates: self.extra_certificates.clone() };
        POOL.get_or_try_insert_with(key.clone(), || key.build())
            .map_err(|error| unavailable(format!("No HTTP client can be made: {error}")))
    }

    fn proxy_for(&self, url: &Url) -> Result<Option<ProxyServer>> {
        let origin = url.origin().ascii_serialization().parse().ok();
        let Some(proxy) = origin.and_then(|origin| self.proxies.intercept(&origin)) else { return Ok(None) };
        if !matches!(proxy.uri().scheme_str(), Some("http" | "https")) {
            return Err(unavailable("The proxy that the environment names is not an HTTP one".into()));
        }
        Ok(Some(ProxyServer { address: proxy.uri().to_string(), authorization: proxy.basic_auth().cloned() }))
    }
}

fn unavailable(cause: String) -> Error {
    Error::new(ErrorCode::Unavailable, cause, "Tell the user")
}

impl ClientKey {
    fn build(&self) -> reqwest::Result<Client> {
        // This fails only if a provider is already installed.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        debug!(uses_proxy = self.proxy.is_some(), "building an HTTP client");
        let extra = || self.extra_certificates.as_deref().map(certificates_in).unwrap_or_default();
        match self.builder()?.build() {
            Ok(client) if self.extra_certificates.is_none() => Ok(client),
            Ok(client) => match self.builder()?.tls_certs_merge(extra()).build() {
                Ok(client_with_extra) => Ok(client_with_extra),
                Err(error) => {
                    warn!(cause = ?error.without_url(), "the extra certificates are not usable; going on without them");
                    Ok(client)
                }
            },
            // Slim containers have no system certificates. Node works there, so Haft must too.
            Err(error) => {
                warn!(cause = ?error.without_url(), "the system's certificates are not usable; using the bundled ones");
                let roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
                let bundled = roots.filter_map(|der| Certificate::from_der(der).ok());
                self.builder()?.tls_certs_only(bundled.chain(extra())).build()
            }
        }
    }

    fn builder(&self) -> reqwest::Result<reqwest::ClientBuilder> {
        let builder = Client::builder()
            .redirect(redirect::Policy::none())
            .pool_idle_timeout(IDLE_CONNECTION_TIME)
            .pool_max_idle_per_host(IDLE_CONNECTIONS_PER_HOST)
            .no_proxy();
        let Some(server) = &self.proxy else {
            return Ok(builder.dns_resolver(Arc::new(CheckedResolver(self.rules.clone()))));
        };
        let mut proxy = Proxy::all(&server.address)?;
        if let Some(authorization) = &server.authorization {
            proxy = proxy.custom_http_auth(authorization.clone());
        }
        Ok(builder.proxy(proxy))
    }
}

/// Reads a PEM file. As in Node, a file that cannot be read or parsed is ignored.
fn certificates_in(file: &Path) -> Vec<Certificate> {
    let read = std::fs::read(file).and_then(|pem| Certificate::from_pem_bundle(&pem).map_err(std::io::Error::other));
    read.unwrap_or_else(|error| {
        warn!(%error, "ignoring the file that NODE_EXTRA_CA_CERTS names");
        Vec::new()
    })
}

/// Resolves names, and returns only the addresses that the rules allow. The client connects to exactly those, so a
/// second DNS answer cannot lead it elsewhere.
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
