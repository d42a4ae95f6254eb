//! The options that govern commands and the network, as the program writes them.

use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{WorkspaceOptions, WorkspaceSetup};
use haft_fs::{FileSystem, LocalDisk};
use haft_policy::network::{self, Network};
use haft_policy::paths::expand_home;
use haft_shell::{Environment, JobListener, RunnerSettings, temporary_folder};
use haft_web::{ConnectionSettings, UrlPolicy, WebClient};

/// What the front end knows of the process that Haft runs in.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct HostProcess {
    /// `process.env`. Under Bun and in workers it differs from the environment that native code sees.
    pub env: Environment,
    /// The path of the supervisor program. The document parser lies beside it.
    pub supervisor: PathBuf,
    /// Receives the events of jobs.
    #[serde(skip)]
    pub listener: Option<JobListener>,
}

/// An option that is off, on, or on with settings.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub enum Switch<T> {
    Plain(bool),
    With(T),
}

impl<T: Default + Clone> Switch<T> {
    /// The settings if the option is on. `true` stands for the default settings.
    fn settings(&self) -> Option<T> {
        match self {
            Self::Plain(is_on) => is_on.then(T::default),
            Self::With(settings) => Some(settings.clone()),
        }
    }
}

/// This is not derived, because the error of an untagged enum does not say which setting is wrong.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for Switch<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct SwitchVisitor<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for SwitchVisitor<T> {
            type Value = Switch<T>;

            fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.write_str("true, false or an object")
            }

            fn visit_bool<E>(self, is_on: bool) -> Result<Switch<T>, E> {
                Ok(Switch::Plain(is_on))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Switch<T>, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map)).map(Switch::With)
            }
        }
        deserializer.deserialize_any(SwitchVisitor(PhantomData))
    }
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct NetworkOptions {
    /// The only hosts that may be reached: `example.com`, `*.example.com` for its subdomains, or an address. Each may
    /// end in `:port`.
    #[serde(deserialize_with = "not_null")]
    allowed_domains: Option<Vec<String>>,
    /// Hosts that may not be reached, whatever the other lists say.
    denied_domains: Vec<String>,
    /// Whether a host that the lists allow may have a loopback or private address. A link-local or cloud metadata
    /// address must also be named in an allow list.
    allow_private_network: bool,
    /// The only URLs that the web tools may request, such as `https://example.com/docs/**`. An entry that names one
    /// host also allows that host's private addresses. With no `allowedDomains`, commands reach only the hosts of the
    /// entries that cover every path.
    #[serde(deserialize_with = "not_null")]
    #[schemars(extend("tsType" = "readonly (string | RegExp)[]"))]
    allowed_urls: Option<Vec<String>>,
}

/// Refuses `null`. A list that the program failed to load must not mean "every domain".
fn not_null<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<String>>, D::Error> {
    Vec::deserialize(from).map(Some)
}

impl Switch<NetworkOptions> {
    fn network(&self) -> Result<Network, String> {
        let options = match self {
            Self::Plain(false) => return Ok(Network::Off),
            Self::Plain(true) => return Ok(Network::Open),
            Self::With(options) => options.clone(),
        };
        Ok(Network::Filtered(network::NetworkRules {
            allowed_domains: options
                .allowed_domains
                .map(|entries| parse_patterns("allowedDomains", entries))
                .transpose()?,
            denied_domains: parse_patterns("deniedDomains", options.denied_domains)?,
            allowed_urls: options.allowed_urls.map(|entries| parse_patterns("allowedUrls", entries)).transpose()?,
            allow_private_network: options.allow_private_network,
        }))
    }
}

fn parse_patterns<Pattern>(name: &str, entries: Vec<String>) -> Result<Vec<Pattern>, String>
where
    Pattern: FromStr<Err = &'static str>,
{
    let parse_one =
        |entry: &String| entry.parse().map_err(|why| format!("`network.{name}` cannot use {entry:?}: {why}"));
    entries.iter().map(parse_one).collect()
}

/// The HTTP client of the web tools. Fails with a message that names the wrong option.
pub(super) fn web_client(options: &WorkspaceOptions, setup: &WorkspaceSetup) -> Result<WebClient, String> {
    // A program that creates a web tool by itself wants it to reach the web, so there the network is on by default.
    let network = options.network.as_ref().unwrap_or(&Switch::Plain(setup.is_standalone)).network()?;
    let env = &setup.host.env;
    let extra_certificates = env.get("NODE_EXTRA_CA_CERTS").map(PathBuf::from);
    Ok(WebClient::new(UrlPolicy { network }, ConnectionSettings { proxies: env.proxy_matcher(), extra_certificates }))
}

/// The settings for commands. Fails with a message that names the wrong option.
pub(super) fn shell_settings(
    options: &WorkspaceOptions,
    host: &HostProcess,
    cwd: &Path,
) -> Result<RunnerSettings, String> {
    let mut sandbox = options.sandbox.as_ref().unwrap_or(&Switch::Plain(true)).settings();
    if let Some(folder) = sandbox.as_mut().and_then(|sandbox| sandbox.tmp_dir.as_mut()) {
        if folder.as_os_str().is_empty() {
            return Err("`sandbox.tmpDir` is empty".into());
        }
        let named = cwd.join(&*expand_home(&folder.to_string_lossy()));
        *folder = LocalDisk.resolve(&named).map_err(|error| format!("`sandbox.tmpDir` cannot be used: {error}"))?;
    }
    let network = options.network.as_ref().unwrap_or(&Switch::Plain(false)).network()?;
    let mut assigned = Environment::default();
    assigned.extend(&options.env);
    assigned.validate().map_err(|why| format!("`env`: {why}"))?;
    Ok(RunnerSettings {
        supervisor_program: host.supervisor.clone(),
        host_tmp_folder: temporary_folder(&host.env),
        sandbox,
        network,
        inherited: host.env.inherited(&options.allow_env).map_err(|why| format!("`allowEnv`: {why}"))?,
        assigned,
        host_proxies: host.env.proxies(),
    })
}
