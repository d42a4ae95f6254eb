//! `describe_env`: tells the model the rules that it works under. `capabilities()` gives the same data to the program.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::command_wording::max_text_bytes;
use super::wording::Rows;
use crate::tool::{Effect, NoOptions, Output, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::{Limits, Result, byte_size};
use haft_fs::spelling::shown;
use haft_policy::network::Network;
use haft_shell::sandbox::{Capabilities, Grant, GrantPurpose, Plan};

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
    purpose: GrantPurpose,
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
    const ORDER: CallOrder = CallOrder::Follows;
    const EFFECT: Effect = Effect::ReadOnly;
    // `capabilities()` and `warm()` need it.
    const IS_ALWAYS_SERVED: bool = true;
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

    fn is_default(_: &Workspace) -> bool {
        false
    }

    fn run(context: &ToolContext<'_>, _: &NoOptions, _: Input) -> Result<Output<Data>> {
        let settings = &context.workspace.commands.settings;
        let (sandbox, plan) = context.commands().warm();
        context.cancel.check()?;
        let rules = context.commands().path_rules();
        let inherited = settings.inherited.iter().filter(|_| context.workspace.is_local());
        let mut env: Vec<_> = inherited.chain(settings.assigned.iter()).map(|(name, _)| name.to_owned()).collect();
        env.sort();
        env.dedup();
        let enforced_plan = plan.iter().filter(|_| sandbox.denies_inside_allowed);
        let protected = enforced_plan.flat_map(|plan| plan.write_protected_paths());
        let data = Data {
            cwd: shown(context.cwd()),
            allow_read: to_strings(rules.allow_read),
            allow_write: to_strings(rules.allow_write),
            deny_read: to_strings(rules.deny_read),
            deny_write: to_strings(rules.deny_write),
            network: NetworkPolicy::of(&settings.network, &sandbox),
            tmp_dir: context
                .commands()
                .runner()
                .ok()
                .filter(|_| sandbox.available)
                .map(|runner| shown(&runner.folders().tmp)),
            env,
            grants: plan.as_deref().map(built_in_grants).unwrap_or_default(),
            protected: protected.map(|path| path.display().to_string()).collect(),
            sandbox,
            runner: context.workspace.commands.runner.as_ref().map(|runner| runner.name.clone()),
            limits: context.limits.clone(),
        };
        let lines = describe(&data, &settings.network);
        let rows = Rows::new(context).fill(&lines);
        let more = (rows.count < lines.len()).then(|| "The rest was left out at the size limit.".to_owned());
        Ok(Output::new(rows.finish("", more), data))
    }
}

fn to_strings(items: &[impl ToString]) -> Vec<String> {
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
            allowed_domains: rules.allowed_domains.as_deref().map(to_strings),
            denied_domains: to_strings(&rules.denied_domains),
            allow_private_network: rules.allow_private_network,
            allowed_urls: rules.allowed_urls.as_deref().map(to_strings).unwrap_or_default(),
            command_hosts,
        }
    }
}

/// What the sandbox allows besides the path options, such as the system folders.
fn built_in_grants(plan: &Plan) -> Vec<CommandGrant> {
    // A system folder may be granted entry by entry, around its secrets. It is named once.
    let system = || plan.grants.iter().filter(|grant| grant.purpose == GrantPurpose::System);
    let is_entry =
        |grant: &Grant| system().any(|outer| Some(outer.target.path.as_path()) == grant.target.path.parent());
    let built_in = plan.grants.iter().filter(|grant| grant.purpose != GrantPurpose::Policy && !is_entry(grant));
    let describe = |grant: &Grant| {
        let access = if grant.writes() {
            Access::Write
        } else if grant.reads() || grant.purpose == GrantPurpose::System {
            Access::Read
        } else {
            Access::List
        };
        CommandGrant { path: grant.target.path.display().to_string(), access, purpose: grant.purpose }
    };
    built_in.map(describe).collect()
}

/// The lines that the model is shown.
fn describe(data: &Data, network: &Network) -> Vec<String> {
    let Data { sandbox, limits, network: policy, .. } = data;
    let join = |items: &[String]| if items.is_empty() { "nothing".to_owned() } else { items.join(", ") };
    let granted = |access| {
        let grants = data.grants.iter().filter(|grant| grant.access == access);
        join(&grants.map(|grant| grant.path.clone()).collect::<Vec<_>>())
    };
    let hosts = |allowed: Option<&[String]>| {
        format!(
            "HTTP and HTTPS to {}; except: {}; private addresses: {}",
            allowed.map_or("any domain".to_owned(), join),
            join(&policy.denied_domains),
            if policy.allow_private_network { "allowed" } else { "refused" },
        )
    };
    let mut lines = vec![
        format!("Working folder: {}", data.cwd),
        format!("May read: {}; except: {}", join(&data.allow_read), join(&data.deny_read)),
        format!("May write: {}; except: {}", join(&data.allow_write), join(&data.deny_write)),
    ];
    if let Some(folder) = &data.tmp_dir {
        lines.push(format!("Temporary folder, for every tool ($TMPDIR): {folder}"));
    }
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
            format!("Write-protected: {}", join(&data.protected)),
        ]),
    }
    if policy.enabled {
        lines.push(format!("Network for the web tools: {}", hosts(policy.allowed_domains.as_deref())));
    }
    if network.proxy_rules().is_some_and(|rules| rules.allowed_urls.is_some()) {
        lines.push(format!("The web tools may request: {}", join(&policy.allowed_urls)));
    }
    if let Some(name) = &data.runner {
        lines.push(format!("Commands are run by: {name}"));
    }
    lines.extend(sandbox.unmet.iter().map(|unmet| unmet.text.to_owned()));
    lines.push(format!("Variables: {}", join(&data.env)));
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
