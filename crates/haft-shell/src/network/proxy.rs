//! An HTTP proxy that holds commands to the network rules. It runs in the host, and listens inside the sandbox.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http_body_util::{Either, Empty, Full};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header;
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tracing::debug;

use super::ports::connect_inside;
use super::request::{Destination, ProxyError, remove_hop_headers, strip_origin};
use crate::Environment;
use crate::system::Supervisor;
use haft_policy::network::{AddressRules, Host, NetworkRules, Refusal};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REFUSALS_KEPT: usize = 32;
const LOCAL_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

type Reply = Response<Either<Incoming, Full<Bytes>>>;

/// A connection that will carry plain bytes once the answer to its `CONNECT` has been sent.
struct Tunnel {
    client: OnUpgrade,
    server: TunnelServer,
}

enum TunnelServer {
    Direct(TcpStream),
    /// A tunnel through the host's own proxy.
    Upstream(OnUpgrade),
}

impl Tunnel {
    /// Copies bytes both ways until both sides have closed.
    async fn relay(self) -> io::Result<()> {
        let mut client = TokioIo::new(self.client.await.map_err(io::Error::other)?);
        match self.server {
            TunnelServer::Direct(mut server) => tokio::io::copy_bidirectional(&mut client, &mut server).await?,
            TunnelServer::Upstream(server) => {
                let mut server = TokioIo::new(server.await.map_err(io::Error::other)?);
                tokio::io::copy_bidirectional(&mut client, &mut server).await?
            }
        };
        Ok(())
    }
}

pub(crate) struct Proxy {
    rules: NetworkRules,
    /// The user's own proxy, which the host must use to get out.
    upstream: Matcher,
    /// Present when the sandbox has a localhost of its own.
    private_network: Option<Arc<Supervisor>>,
    /// The latest first, each only once.
    refusals: Mutex<VecDeque<(Instant, Refusal)>>,
}

impl Proxy {
    pub fn new(rules: NetworkRules, host_proxies: &Environment, private_network: Option<Arc<Supervisor>>) -> Self {
        Self { rules, upstream: host_proxies.proxy_matcher(), private_network, refusals: Mutex::default() }
    }

    /// The variables that send programs here. They reach the sandbox's localhost directly, unless the rules allow
    /// the host's, which only the proxy can reach.
    pub fn variables(&self, port: u16) -> Vec<(String, String)> {
        let is_refused = |name: &&str| name.parse().is_ok_and(|host| !self.rules.lets_commands_reach(&host));
        let direct = LOCAL_HOSTS.into_iter().filter(is_refused).collect::<Vec<_>>().join(",");
        let url = format!("http://127.0.0.1:{port}");
        let mut variables = Vec::new();
        for (name, value) in [("HTTP_PROXY", &url), ("HTTPS_PROXY", &url), ("ALL_PROXY", &url), ("NO_PROXY", &direct)] {
            variables.push((name.to_owned(), value.clone()));
            variables.push((name.to_lowercase(), value.clone()));
        }
        variables.push(("NODE_USE_ENV_PROXY".into(), "1".into()));
        variables
    }

    /// The refusals since `start`, the latest first. Clients rarely show why a proxy said no, so the command's result
    /// does.
    pub fn refusals_since(&self, start: Instant) -> Vec<Refusal> {
        self.refusals.lock().iter().filter(|(at, _)| *at >= start).map(|(_, refusal)| refusal.clone()).collect()
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        super::serve(listener, |client| self.clone().serve_connection(client)).await;
    }

    async fn serve_connection(self: Arc<Self>, client: TcpStream) {
        let tunnel = Mutex::new(None);
        serve_http(client, |request| async {
            self.forward(request, &tunnel).await.unwrap_or_else(|error| self.reject(error))
        })
        .await;
        let Some(tunnel) = tunnel.into_inner() else { return };
        if let Err(error) = tunnel.relay().await {
            debug!(%error, "a tunnel of the proxy broke");
        }
    }

    /// Checks `request` and passes it on. For a `CONNECT`, it leaves the two connections in `tunnel`.
    async fn forward(
        &self,
        mut request: Request<Incoming>,
        tunnel: &Mutex<Option<Tunnel>>,
    ) -> Result<Reply, ProxyError> {
        let destination = Destination::of(&request)?;
        let host = &destination.host;
        let port = destination.port;
        let upstream = if host.is_loopback() { None } else { self.upstream.intercept(&destination.origin) };
        let server = match self.connect_sandbox_server(host, port).await {
            Some(server) => server,
            None => {
                let rules = self.rules.for_command(host, port).map_err(ProxyError::Refused)?;
                match &upstream {
                    Some(upstream) => self.connect_upstream(upstream, host).await?,
                    None => self.connect(host, port, &rules).await?,
                }
            }
        };
        destination.rewrite_headers(request.headers_mut())?;
        if let Some(credentials) = upstream.as_ref().and_then(Intercept::basic_auth) {
            request.headers_mut().insert(header::PROXY_AUTHORIZATION, credentials.clone());
        }

        if !destination.is_tunnel {
            if upstream.is_none() {
                strip_origin(&mut request)?;
            }
            let mut response = send(server, request).await?;
            remove_hop_headers(response.headers_mut());
            return Ok(response.map(Either::Left));
        }
        let client = hyper::upgrade::on(&mut request);
        let server = if upstream.is_some() {
            let response = send(server, request.map(|_| Empty::<Bytes>::new())).await?;
            if !response.status().is_success() {
                return Err(ProxyError::Unreachable(format!("the host's proxy answered {}", response.status())));
            }
            TunnelServer::Upstream(hyper::upgrade::on(response))
        } else {
            TunnelServer::Direct(server)
        };
        *tunnel.lock() = Some(Tunnel { client, server });
        Ok(Response::new(Either::Right(Full::default())))
    }

    /// Connects to a server on the sandbox's own localhost, if one listens there. That needs no rule, since commands
    /// can reach it directly too.
    async fn connect_sandbox_server(&self, host: &Host, port: u16) -> Option<TcpStream> {
        let supervisor = self.private_network.as_ref()?;
        if !host.is_loopback() {
            return None;
        }
        connect_inside(supervisor, port).await.ok()
    }

    /// Resolves `host` once, and connects only to those of its addresses that `rules` allow.
    async fn connect(&self, host: &Host, port: u16, rules: &AddressRules) -> Result<TcpStream, ProxyError> {
        let resolved = tokio::net::lookup_host((host.to_string(), port)).await?;
        let addresses = rules.usable(host, resolved).map_err(ProxyError::Refused)?;
        let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in addresses {
            outcome = connect_in_time(address).await;
            if outcome.is_ok() {
                break;
            }
        }
        Ok(outcome?)
    }

    /// Connects to the host's own proxy. It resolves names itself and might read one such as `0x7f.1` as an address,
    /// so such names are refused.
    async fn connect_upstream(&self, upstream: &Intercept, host: &Host) -> Result<TcpStream, ProxyError> {
        let is_numeric = |label: &str| label.starts_with("0x") || label.bytes().all(|byte| byte.is_ascii_digit());
        if matches!(host, Host::Name(name) if name.rsplit('.').next().is_some_and(is_numeric)) {
            return Err(ProxyError::BadRequest("write an address in its usual form"));
        }
        let uri = upstream.uri();
        let name = uri.host().filter(|_| uri.scheme_str() == Some("http"));
        let name = name.ok_or_else(|| ProxyError::Unreachable("the host's proxy is not an http:// one".into()))?;
        Ok(connect_in_time(format!("{name}:{}", uri.port_u16().unwrap_or(80))).await?)
    }

    /// The reply that says why a request was not passed on.
    fn reject(&self, error: ProxyError) -> Reply {
        let (status, reason) = match error {
            ProxyError::BadRequest(reason) => (StatusCode::BAD_REQUEST, reason.to_owned()),
            ProxyError::Unreachable(reason) => (StatusCode::BAD_GATEWAY, reason),
            ProxyError::Refused(refusal) => {
                let mut refusals = self.refusals.lock();
                refusals.retain(|(_, earlier)| *earlier != refusal);
                refusals.truncate(MAX_REFUSALS_KEPT - 1);
                refusals.push_front((Instant::now(), refusal.clone()));
                (StatusCode::FORBIDDEN, refusal.to_string())
            }
        };
        debug!(status = status.as_u16(), %reason, "the proxy refused a request");
        let mut reply = Response::new(Either::Right(format!("The sandbox's proxy says: {reason}.\n").into()));
        *reply.status_mut() = status;
        reply
    }
}

/// Answers the HTTP/1 requests on `client`, until it closes or becomes a tunnel.
async fn serve_http<Answer: Future<Output = Reply>>(
    client: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    answer: impl Fn(Request<Incoming>) -> Answer,
) {
    let service = hyper::service::service_fn(|request| {
        let reply = answer(request);
        async { Ok::<_, Infallible>(reply.await) }
    });
    let mut server = hyper::server::conn::http1::Builder::new();
    let connection = server.preserve_header_case(true).serve_connection(TokioIo::new(client), service);
    if let Err(error) = connection.with_upgrades().await {
        debug!(%error, "a connection to the proxy broke");
    }
}

async fn connect_in_time(address: impl tokio::net::ToSocketAddrs) -> io::Result<TcpStream> {
    let stream = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await??;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn send<B>(server: TcpStream, request: Request<B>) -> hyper::Result<Response<Incoming>>
where
    B: Body<Data: Send, Error: std::error::Error + Send + Sync> + Send + 'static,
{
    let mut client = hyper::client::conn::http1::Builder::new();
    let (mut sender, connection) = client.preserve_header_case(true).handshake(TokioIo::new(server)).await?;
    // This ends by itself when the response is dropped.
    tokio::spawn(connection.with_upgrades());
    sender.send_request(request).await
}

/// Returns what the proxy answers to `bytes`, if only `example.com` is allowed. It is for tests and fuzzing.
///
/// It opens no connection and resolves no name. A request that would be passed on is answered with its URL and its
/// `Host` header, as the server would get them.
pub fn answer_offline(bytes: &[u8]) -> Vec<u8> {
    let allowed = "example.com".parse().expect("this is a valid host");
    let rules = NetworkRules { allowed_domains: Some(vec![allowed]), ..NetworkRules::default() };
    let proxy = Proxy::new(rules, &Environment::default(), None);
    let check = |mut request: Request<Incoming>| -> Result<Reply, ProxyError> {
        let destination = Destination::of(&request)?;
        proxy.rules.for_command(&destination.host, destination.port).map_err(ProxyError::Refused)?;
        destination.rewrite_headers(request.headers_mut())?;
        if !destination.is_tunnel {
            strip_origin(&mut request)?;
        }
        let summary = format!("{} {:?}", request.uri(), request.headers()[header::HOST]);
        Ok(Response::new(Either::Right(if destination.is_tunnel { Full::default() } else { summary.into() })))
    };

    let (client, server) = tokio::io::duplex(64 << 10);
    let (mut reader, mut writer) = tokio::io::split(client);
    let serve =
        serve_http(server, |request| std::future::ready(check(request).unwrap_or_else(|error| proxy.reject(error))));
    // The server may close at any byte, so an error here is an ordinary outcome.
    let write = async {
        let _ = writer.write_all(bytes).await;
        // This lets the server answer before it sees the end of its input.
        tokio::task::yield_now().await;
        let _ = writer.shutdown().await;
    };
    let mut reply = Vec::new();
    let read = async {
        let _ = reader.read_to_end(&mut reply).await;
    };
    let runtime = tokio::runtime::Builder::new_current_thread().build().expect("this runtime needs no resources");
    runtime.block_on(async { tokio::join!(write, serve, read) });
    reply
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The status and the body of the answer.
    fn answer(request_line: &str) -> String {
        let request = format!("{request_line} HTTP/1.1\r\nHost: other.example\r\n\r\n");
        let reply = String::from_utf8(answer_offline(request.as_bytes())).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        format!("{} {}", head.split(' ').nth(1).unwrap(), body.trim_end())
    }

    #[test]
    fn a_server_is_asked_for_the_host_that_was_checked() {
        assert_eq!(answer("GET http://example.com:8080/a?b"), "200 /a?b \"example.com:8080\"");
    }

    #[test]
    fn a_host_outside_the_rules_is_refused_with_the_rule() {
        let refused = "403 The sandbox's proxy says: other.example is not in network.allowedDomains.";
        assert_eq!(answer("CONNECT other.example:443"), refused);
        assert_eq!(answer("GET http://example.com@other.example/"), refused);
    }

    #[test]
    fn a_request_that_names_no_http_host_is_a_bad_request() {
        let bad = "400 The sandbox's proxy says: this proxy takes CONNECT and absolute http URLs.";
        assert_eq!(answer("GET /path"), bad);
        assert_eq!(answer("GET https://example.com/"), bad);
    }
}
