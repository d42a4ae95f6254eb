//! An HTTP proxy that holds commands to the network rules. It runs in the host, and listens inside the sandbox.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http_body_util::{Either, Empty, Full};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};

use super::ports::connect_inside;
use crate::Environment;
use crate::system::Supervisor;
use haft_policy::network::{AddressRules, Host, Refusal, Rules};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const REFUSALS_KEPT: usize = 32;
const LOCAL_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

type Reply = Response<Either<Incoming, Full<Bytes>>>;
/// The client's and the server's side of a connection that is about to carry plain bytes.
type Tunnel = (OnUpgrade, Peer);

enum Peer {
    Direct(TcpStream),
    Upgraded(OnUpgrade),
}

enum Failure {
    Refused(Refusal),
    BadRequest(&'static str),
    Unreachable(String),
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Unreachable(error.to_string())
    }
}

pub struct Proxy {
    rules: Rules,
    /// The user's own proxy, which the host must use to get out.
    upstream: Matcher,
    /// Present when the sandbox has a localhost of its own.
    inside: Option<Arc<Supervisor>>,
    refusals: Mutex<VecDeque<(Instant, Refusal)>>,
}

impl Proxy {
    pub fn new(rules: Rules, host_proxies: &Environment, inside: Option<Arc<Supervisor>>) -> Self {
        Self { rules, upstream: host_proxies.proxy_matcher(), inside, refusals: Mutex::default() }
    }

    /// The variables that send programs here. They reach the sandbox's localhost directly, unless the rules allow
    /// the host's, which only the proxy can reach.
    pub fn variables(&self, port: u16) -> Vec<(String, String)> {
        let is_refused = |name: &&str| name.parse().is_ok_and(|host| !self.rules.lets_commands_reach(&host));
        let direct = LOCAL_HOSTS.into_iter().filter(is_refused).collect::<Vec<_>>().join(",");
        let url = format!("http://127.0.0.1:{port}");
        let settings = [("HTTP_PROXY", &url), ("HTTPS_PROXY", &url), ("ALL_PROXY", &url), ("NO_PROXY", &direct)];
        let both_cases = settings
            .into_iter()
            .flat_map(|(name, value)| [name.into(), name.to_lowercase()].map(|n| (n, value.clone())));
        both_cases.chain([("NODE_USE_ENV_PROXY".into(), "1".into())]).collect()
    }

    /// Clients rarely show why a proxy said no, so the result of the command does.
    pub fn refusals_since(&self, start: Instant) -> Vec<Refusal> {
        self.refusals.lock().iter().filter(|(at, _)| *at >= start).map(|(_, refusal)| refusal.clone()).collect()
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        super::serve(listener, |client| self.clone().converse(client)).await;
    }

    async fn converse(self: Arc<Self>, client: TcpStream) {
        let tunnel = Mutex::new(None);
        let service = hyper::service::service_fn(|request| async {
            Ok::<_, Infallible>(self.answer(request, &tunnel).await.unwrap_or_else(|failure| self.reject(failure)))
        });
        let mut server = hyper::server::conn::http1::Builder::new();
        let _ = server.preserve_header_case(true).serve_connection(TokioIo::new(client), service).with_upgrades().await;

        let Some((client, peer)) = tunnel.into_inner() else { return };
        let Ok(mut client) = client.await.map(TokioIo::new) else { return };
        let _ = match peer {
            Peer::Direct(mut server) => tokio::io::copy_bidirectional(&mut client, &mut server).await,
            Peer::Upgraded(server) => match server.await {
                Ok(server) => tokio::io::copy_bidirectional(&mut client, &mut TokioIo::new(server)).await,
                Err(_) => return,
            },
        };
    }

    async fn answer(&self, mut request: Request<Incoming>, tunnel: &Mutex<Option<Tunnel>>) -> Result<Reply, Failure> {
        let is_tunnel = request.method() == Method::CONNECT;
        let uri = request.uri().clone();
        let name = uri.host().filter(|_| is_tunnel || uri.scheme_str() == Some("http"));
        let name = name.ok_or(Failure::BadRequest("this proxy takes CONNECT and absolute http URLs"))?;
        let host: Host = name.parse().map_err(Failure::BadRequest)?;
        let port = uri.port_u16().unwrap_or(if is_tunnel { 443 } else { 80 });
        let authority = uri.port().map_or(name.to_owned(), |port| format!("{name}:{port}"));

        let target: Uri = format!("{}://{authority}", if is_tunnel { "https" } else { "http" }).parse()?;
        let upstream = self.upstream.intercept(&target).filter(|_| !host.is_loopback());
        let server = match self.connect_own_server(&host, port).await {
            Some(server) => server,
            None => {
                let rules = self.rules.for_command(&host, port).map_err(Failure::Refused)?;
                match &upstream {
                    Some(upstream) => self.connect_upstream(upstream, &host).await?,
                    None => self.connect(&host, port, &rules).await?,
                }
            }
        };
        let headers = request.headers_mut();
        remove_hop_headers(headers);
        // A server that holds several sites must be asked for the one that was checked.
        headers.insert(header::HOST, HeaderValue::from_str(&authority)?);
        if let Some(credentials) = upstream.as_ref().and_then(Intercept::basic_auth) {
            headers.insert(header::PROXY_AUTHORIZATION, credentials.clone());
        }

        if !is_tunnel {
            if upstream.is_none() {
                *request.uri_mut() = uri.path_and_query().map_or("/", |path| path.as_str()).parse()?;
            }
            let mut response = send(server, request).await?;
            remove_hop_headers(response.headers_mut());
            return Ok(response.map(Either::Left));
        }
        let client = hyper::upgrade::on(&mut request);
        let peer = if upstream.is_some() {
            let response = send(server, request.map(|_| Empty::<Bytes>::new())).await?;
            if !response.status().is_success() {
                return Err(Failure::Unreachable(format!("the host's proxy answered {}", response.status())));
            }
            Peer::Upgraded(hyper::upgrade::on(response))
        } else {
            Peer::Direct(server)
        };
        *tunnel.lock() = Some((client, peer));
        Ok(Response::new(Either::Right(Full::default())))
    }

    /// A server on the sandbox's own localhost needs no rule, since commands can reach it directly too.
    async fn connect_own_server(&self, host: &Host, port: u16) -> Option<TcpStream> {
        let supervisor = self.inside.as_ref().filter(|_| host.is_loopback())?;
        connect_inside(supervisor, port).await.ok()
    }

    async fn connect(&self, host: &Host, port: u16, rules: &AddressRules) -> Result<TcpStream, Failure> {
        let resolved = tokio::net::lookup_host((host.to_string(), port)).await?;
        let addresses = rules.usable(host, resolved).map_err(Failure::Refused)?;
        let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in addresses {
            outcome = connect_in_time(address).await;
            if outcome.is_ok() {
                break;
            }
        }
        Ok(outcome?)
    }

    /// The user's proxy resolves names itself, and might read one such as `0x7f.1` as an address.
    async fn connect_upstream(&self, upstream: &Intercept, host: &Host) -> Result<TcpStream, Failure> {
        let is_numeric = |label: &str| label.starts_with("0x") || label.bytes().all(|byte| byte.is_ascii_digit());
        if matches!(host, Host::Name(name) if name.rsplit('.').next().is_some_and(is_numeric)) {
            return Err(Failure::BadRequest("write an address in its usual form"));
        }
        let uri = upstream.uri();
        let name = uri.host().filter(|_| uri.scheme_str() == Some("http"));
        let name = name.ok_or_else(|| Failure::Unreachable("the host's proxy is not an http:// one".into()))?;
        Ok(connect_in_time(format!("{name}:{}", uri.port_u16().unwrap_or(80))).await?)
    }

    fn reject(&self, failure: Failure) -> Reply {
        let (status, reason) = match failure {
            Failure::BadRequest(reason) => (StatusCode::BAD_REQUEST, reason.to_owned()),
            Failure::Unreachable(reason) => (StatusCode::BAD_GATEWAY, reason),
            Failure::Refused(refusal) => {
                let mut refusals = self.refusals.lock();
                refusals.retain(|(_, earlier)| *earlier != refusal);
                refusals.truncate(REFUSALS_KEPT - 1);
                refusals.push_front((Instant::now(), refusal.clone()));
                (StatusCode::FORBIDDEN, refusal.to_string())
            }
        };
        let mut reply = Response::new(Either::Right(format!("The sandbox's proxy says: {reason}.\n").into()));
        *reply.status_mut() = status;
        reply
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

fn remove_hop_headers(headers: &mut HeaderMap) {
    for name in ["connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "upgrade"] {
        headers.remove(name);
    }
}
