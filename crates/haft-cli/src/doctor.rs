//! `haft doctor`. It tries what it can, under the flags that it is given, and changes no file.

use std::env::consts::{ARCH, OS};
use std::path::Path;

use clap::ArgMatches;
use serde::Serialize;
use serde_json::{Value, json};

use crate::call::call_tool;
use crate::output::{Exit, print};
use haft::tool::CallRequest;
use haft::tools::ToolboxConfig;
use haft::{ToolError, ToolOutput, Toolbox};
use haft_base::Cancel;
use haft_fs::stores::shell_word;
use haft_lsp::{ServerDiscovery, ServerSet};

/// An index may take half of the system's inotify watches. With fewer than this, that is too few for a large repository.
const ENOUGH_WATCHES: u64 = 30_000;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// It works less well than it could.
    Warn,
    Fail,
}

#[derive(Serialize)]
struct Check {
    name: String,
    status: Status,
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cure: Option<String>,
    /// Further to_text, such as the protections that the sandbox cannot give.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

impl Check {
    fn ok(name: &str, text: impl Into<String>) -> Self {
        Self { name: name.into(), status: Status::Ok, text: text.into(), cure: None, notes: Vec::new() }
    }

    fn problem(status: Status, name: &str, text: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { status, cure: Some(cure.into()), ..Self::ok(name, text) }
    }

    fn to_text(&self) -> String {
        let mut text = format!("{:<5} {:<9} {}", text_of(&json!(self.status)), self.name, self.text);
        let cure = self.cure.as_ref().map(|cure| format!("Cure: {cure}"));
        for line in self.notes.iter().chain(&cure) {
            text.push_str(&format!("\n{:16}{line}", ""));
        }
        text
    }
}

type Outcome = Result<ToolOutput, ToolError>;

/// Fails with what is wrong in the arguments.
pub fn run(config: &ToolboxConfig, matches: &ArgMatches, interrupt: &Cancel) -> Result<Exit, String> {
    // The checks call the tools by Haft's own names and fields.
    let mut options = config.options.clone();
    for tool_options in options.values_mut().filter_map(Value::as_object_mut) {
        tool_options.remove("signature");
    }
    let toolbox = Toolbox::new(options, config.setup.clone())?;
    let call = |name, input: Value| {
        call_tool(&toolbox, name, (&input).into(), CallRequest::default(), interrupt).map(|result| result.outcome)
    };
    let environment = data_of(&call("describe_env", json!({}))?);
    let cwd = text_of(&environment["cwd"]);
    let capabilities = &environment["sandbox"];
    let mut checks = vec![
        Check::ok("haft", format!("{} on {OS} {ARCH}", env!("CARGO_PKG_VERSION"))),
        check_files(cwd, call("ls", json!({ "depth": 1 }))?),
    ];
    if config.allows("bash") {
        checks.push(check_sandbox(capabilities));
        if capabilities["available"] == true {
            checks.push(check_commands(call("bash", json!({ "command": "echo works" }))?));
        }
    }
    checks.push(check_search());
    let commands_may_read = |path: &Path| {
        let command = format!("test -r {}", shell_word(&path.to_string_lossy()));
        path.starts_with(cwd)
            || call("bash", json!({ "command": command }))
                .is_ok_and(|outcome| outcome.is_ok_and(|output| !output.has_work_failed))
    };
    checks.extend(check_language_servers(&toolbox, Path::new(cwd), &commands_may_read));
    toolbox.close();

    let have_all_passed = checks.iter().all(|check| check.status != Status::Fail);
    let text = if matches.get_flag("json") {
        json!({ "ok": have_all_passed, "checks": checks, "sandbox": capabilities }).to_string()
    } else {
        checks.iter().map(Check::to_text).collect::<Vec<_>>().join("\n")
    };
    Ok(print(text, if have_all_passed { Exit::Done } else { Exit::Failed }, interrupt))
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// `null` for a call that failed. The check that wanted the data then fails too.
fn data_of(outcome: &Outcome) -> Value {
    outcome.as_ref().ok().and_then(|output| output.data().ok()).unwrap_or_default()
}

/// Drops the last sentence of an error, which is advice for a model.
fn without_next_step(error: &str) -> &str {
    error.rsplit_once(". ").map_or(error, |(cause, _)| cause)
}

fn check_files(cwd: &str, listing: Outcome) -> Check {
    let cure = "Name a folder that this user may read with --cwd, and have --allow-read cover it";
    match listing {
        Ok(_) => Check::ok("files", format!("{cwd} can be read")),
        Err(error) => Check::problem(Status::Fail, "files", error.cause, cure),
    }
}

fn check_sandbox(capabilities: &Value) -> Check {
    let namespaces = "Allow user namespaces: `sysctl kernel.apparmor_restrict_unprivileged_userns=0` on Ubuntu, \
                      `sysctl user.max_user_namespaces=15000` elsewhere, and for a container see \
                      docs/guide/remote-workspaces.md";
    let tier = text_of(&capabilities["tier"]);
    let reason = text_of(&capabilities["fallbackReason"]);
    let mut check = if capabilities["available"] != true {
        let problem = without_next_step(text_of(&capabilities["problem"]));
        let cure = match problem {
            _ if problem.contains("temporary folder") => "Free some space, or set TMPDIR or --tmp-dir".into(),
            _ if problem.contains("does not start") => "Install @haft/tools again, where programs may be run".into(),
            _ if problem.contains("cannot be opened") => "Free that port, or choose another".into(),
            _ if OS == "linux" => format!("{namespaces}. Or use Linux 5.13 with Landlock, or pass --no-sandbox"),
            _ => "Pass --no-sandbox, and confine the whole machine instead".into(),
        };
        Check::problem(Status::Fail, "sandbox", problem, cure)
    } else if tier.is_empty() {
        Check::problem(Status::Warn, "sandbox", "It is off", "Leave out --no-sandbox")
    } else if reason.is_empty() {
        Check::ok("sandbox", format!("The {tier} tier confines commands"))
    } else {
        Check::problem(
            Status::Warn,
            "sandbox",
            format!("The weaker {tier} tier confines commands ({reason})"),
            namespaces,
        )
    };
    let unmet = capabilities["unmet"].as_array().into_iter().flatten();
    check.notes = unmet.map(|gap| text_of(&gap["text"]).to_owned()).collect();
    check
}

fn check_commands(echo: Outcome) -> Check {
    if text_of(&data_of(&echo)["stdout"]).trim() == "works" {
        return Check::ok("commands", "A command ran");
    }
    let text = match echo {
        Ok(output) => output.text,
        Err(error) => error.cause,
    };
    let cure = r#"Install bash or sh, or name a shell: --options '{"bash":{"shell":"/path"}}'"#;
    Check::problem(Status::Fail, "commands", text, cure)
}

fn check_search() -> Check {
    // Only Linux has this file.
    let watches = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok();
    match watches.and_then(|text| text.trim().parse::<u64>().ok()) {
        None => Check::ok("search", "The index compares each file's size and times, at each search"),
        Some(watches @ ENOUGH_WATCHES..) => Check::ok("search", format!("An index can watch {} folders", watches / 2)),
        Some(watches) => {
            let text =
                format!("An index can watch only {} folders, so a larger tree is searched more slowly", watches / 2);
            Check::problem(Status::Warn, "search", text, "`sysctl fs.inotify.max_user_watches=524288`")
        }
    }
}

/// A missing server is a failure if the options name it, and only a warning if it is one of the well-known ones.
fn check_language_servers(toolbox: &Toolbox, cwd: &Path, commands_may_read: &dyn Fn(&Path) -> bool) -> Vec<Check> {
    let workspace = &toolbox.workspace;
    let Some(servers) = &workspace.language.servers else {
        return vec![Check::ok("lsp", "It is off; --lsp turns it on, and checks for servers")];
    };
    let search_path = workspace.commands.search_path();
    let lookup = ServerDiscovery { cwd, search_path: &search_path, commands_may_read };
    let check = |extension: &str| {
        let name = format!("lsp {extension}");
        let sample = format!("file{extension}");
        match servers.for_file(Path::new(&sample), &lookup).and_then(|server| server.program(cwd, &search_path)) {
            Ok(program) => Check::ok(&name, format!("{} is there", program.display())),
            Err(error) => match (servers, ServerSet::install_command(extension)) {
                (ServerSet::Auto, Some(command)) => {
                    Check::problem(Status::Warn, &name, error.cause, format!("`{command}`"))
                }
                _ => Check::problem(
                    Status::Fail,
                    &name,
                    error.cause,
                    "Install it, or correct `lsp.servers` in --options",
                ),
            },
        }
    };
    servers.sample_extensions().into_iter().map(check).collect()
}
