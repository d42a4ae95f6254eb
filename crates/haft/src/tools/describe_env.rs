use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::command_wording::max_text_bytes;
use super::wording::Rows;
use crate::tool::{NoOptions, Output, Tool};
use crate::workspace::{Call, Order, Workspace};
use haft_base::{Limits, Result, byte_size};
use haft_fs::spelling::shown;
use haft_policy::network::Network;
use haft_shell::sandbox::{Capabilities, Grant, Plan, Purpose};

pub struct DescribeEnv;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Data {
    cwd: String,
    allow_read: Vec<String>,
    allow_write: Vec<String>,
    deny_read: Vec<String>,
    deny_write: Vec<String>,
    network: NetworkPolicy,
    /// The commands' `TMPDIR`, which the file tools may use too.
    tmp_dir: Option<String>,
    /// The names of the variables that commands inherit or are given.
    env: Vec<String>,
    sandbox: Capabilities,
    /// The `id` of the `runner` option, or `sandbox` inside an AI SDK sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    runner: Option<String>,
    /// What confined commands may use beyond `allowRead` and `allowWrite`.
    grants: Vec<CommandGrant>,
    /// What confined commands may not write, although it lies in a folder that they may.
    protected: Vec<String>,
    limits: Limits,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct NetworkPolicy {
    enabled: bool,
    /// `null` allows every domain that is not denied.
    allowed_domains: Option<Vec<String>>,
    denied_domains: Vec<String>,
    allow_private_network: bool,
    /// Also empty when there is no such list.
    allowed_urls: Vec<String>,
    /// The entries of either allow list that commands may reach. `null` is any host, and an empty list is none.
    command_hosts: Option<Vec<String>>,
}

#[derive(Serialize, JsonSchema)]
struct CommandGrant {
    path: String,
    access: Access,
    purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Access {
    List,
    Read,
    Write,
}

impl Tool for DescribeEnv {
    const NAME: &'static str = "describe_env";
    const LABEL: &'static str = "Describe environment";
    const ORDER: Order = Order::Follows;
    type Input = Input;
    type Data = Data;
    type Options = NoOptions;

    fn description(_: &NoOptions, _: &Workspace) -> String {
        "Show the working folder, the paths and domains that may be used, what the sandbox enforces, and the limits."
            .into()
    }

    fn activity(_: &Input) -> String {
        "Describing the environment".into()
    }

    fn is_read_only(_: &Input) -> bool {
        true
    }

    fn is_default(_: &Workspace) -> bool {
        false
    }

    fn run(call: &Call<'_>, _: &NoOptions, _: Input) -> Result<Output<Data>> {
        let settings = &call.workspace.commands.settings;
        let (sandbox, plan) = call.warm();
        call.cancel.check()?;
        let rules = call.launch(None).rules;
        let inherited = settings.inherited.iter().filter(|_| call.workspace.is_here());
        let mut env: Vec<_> = inherited.chain(settings.assigned.iter()).map(|(name, _)| name.to_owned()).collect();
        env.sort();
        env.dedup();
        let guarded = plan.iter().filter(|_| sandbox.denies_inside_allowed);
        let protected = guarded.flat_map(|plan| plan.kept_from_writing());
        let data = Data {
            cwd: shown(call.cwd()),
            allow_read: strings(rules.allow_read),
            allow_write: strings(rules.allow_write),
            deny_read: strings(rules.deny_read),
            deny_write: strings(rules.deny_write),
            network: NetworkPolicy::of(&settings.network, &sandbox),
            tmp_dir: call.runner().ok().filter(|_| sandbox.available).map(|r| shown(&r.folders().scratch)),
            env,
            grants: plan.as_deref().map(grants).unwrap_or_default(),
            protected: protected.map(|path| path.display().to_string()).collect(),
            sandbox,
            runner: call.workspace.commands.runner.as_ref().map(|runner| runner.name.clone()),
            limits: call.limits.clone(),
        };
        let lines = lines(&data, &settings.network);
        let rows = Rows::new(call).fill(&lines);
        let more = (rows.count < lines.len()).then(|| "The rest was left out at the size limit.".to_owned());
        Ok(Output::new(rows.finish("", more), data))
    }
}

fn strings(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

impl NetworkPolicy {
    fn of(network: &Network, sandbox: &Capabilities) -> Self {
        let command_hosts = match (network, sandbox.tier) {
            _ if !sandbox.available => Some(Vec::new()),
            (Network::Open, _) | (_, None) => None,
            (Network::Filtered(rules), Some(tier)) if tier.has_proxy() => rules.entries_for_commands(),
            _ => Some(Vec::new()),
        };
        let Some(rules) = network.web_rules() else { return Self { command_hosts, ..Self::default() } };
        Self {
            enabled: true,
            allowed_domains: rules.allowed_domains.as_deref().map(strings),
            denied_domains: strings(&rules.denied_domains),
            allow_private_network: rules.allow_private_network,
            allowed_urls: rules.allowed_urls.as_deref().map(strings).unwrap_or_default(),
            command_hosts,
        }
    }
}

fn grants(plan: &Plan) -> Vec<CommandGrant> {
    // A system folder may be granted entry by entry, around its secrets. It is named once.
    let system = || plan.grants.iter().filter(|grant| grant.purpose == Purpose::System);
    let is_entry = |grant: &Grant| system().any(|outer| Some(outer.place.path.as_path()) == grant.place.path.parent());
    let built_in = plan.grants.iter().filter(|grant| grant.purpose != Purpose::Policy && !is_entry(grant));
    let describe = |grant: &Grant| {
        let access = match (grant.writes(), grant.reads() || grant.purpose == Purpose::System) {
            (true, _) => Access::Write,
            (false, true) => Access::Read,
            (false, false) => Access::List,
        };
        CommandGrant { path: grant.place.path.display().to_string(), access, purpose: grant.purpose }
    };
    built_in.map(describe).collect()
}

fn lines(data: &Data, network: &Network) -> Vec<String> {
    let Data { sandbox, limits, network: policy, .. } = data;
    let all = |items: &[String]| if items.is_empty() { "nothing".to_owned() } else { items.join(", ") };
    let granted =
        |access| all(&data.grants.iter().filter(|g| g.access == access).map(|g| g.path.clone()).collect::<Vec<_>>());
    let hosts = |allowed: Option<&[String]>| {
        format!(
            "HTTP and HTTPS to {}; except: {}; private addresses: {}",
            allowed.map_or("any domain".to_owned(), all),
            all(&policy.denied_domains),
            if policy.allow_private_network { "allowed" } else { "refused" },
        )
    };
    let mut lines = vec![
        format!("Working folder: {}", data.cwd),
        format!("May read: {}; except: {}", all(&data.allow_read), all(&data.deny_read)),
        format!("May write: {}; except: {}", all(&data.allow_write), all(&data.deny_write)),
    ];
    lines.extend(data.tmp_dir.iter().map(|folder| format!("Temporary folder, for every tool ($TMPDIR): {folder}")));
    match (&sandbox.problem, sandbox.tier) {
        (Some(problem), _) => lines.push(problem.clone()),
        (None, None) => {}
        (None, Some(tier)) => lines.extend([
            format!("Commands run in a sandbox ({} tier).", tier.name()),
            match network {
                Network::Off => "Network: off".to_owned(),
                Network::Open => "Network: the host's".to_owned(),
                Network::Filtered(_) if !tier.has_proxy() => "Network: off for commands".to_owned(),
                Network::Filtered(_) => format!("Network: {}", hosts(policy.command_hosts.as_deref())),
            },
            format!("Commands may also read: {}", granted(Access::Read)),
            format!("Commands may also write: {}", granted(Access::Write)),
            format!("Write-protected: {}", all(&data.protected)),
        ]),
    }
    if policy.enabled {
        lines.push(format!("Network for the web tools: {}", hosts(policy.allowed_domains.as_deref())));
    }
    if network.filter().is_some_and(|rules| rules.allowed_urls.is_some()) {
        lines.push(format!("The web tools may request: {}", all(&policy.allowed_urls)));
    }
    lines.extend(data.runner.iter().map(|name| format!("Commands are run by: {name}")));
    lines.extend(sandbox.unmet.iter().map(|unmet| unmet.text.to_owned()));
    lines.push(format!("Variables: {}", all(&data.env)));
    lines.push(format!(
        "Limits: a command runs for {} ms by default and {} ms at most, and shows {} lines or {}; {} jobs at once; {} in \
         other results; files up to {} can be changed",
        limits.command_timeout.min(limits.max_command_timeout),
        limits.max_command_timeout,
        limits.max_output_lines,
        byte_size(max_text_bytes(limits) as u64),
        limits.max_jobs,
        byte_size(limits.max_text_bytes as u64),
        byte_size(limits.max_edit_bytes as u64),
    ));
    lines
}
