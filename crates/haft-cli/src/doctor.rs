//! `haft doctor`. It tries what it can, under the flags that it is given, and changes no file.

use std::env::consts::{ARCH, OS};
use std::path::Path;

use clap::ArgMatches;
use serde::Serialize;
use serde_json::{Value, json};

use super::call::once;
use super::{Exit, print};
use haft::tool::Request;
use haft::tools::{Offer, Toolbox};
use haft_base::{Cancel, runtime};
use haft_fs::stores::shell_word;
use haft_lsp::{Lookup, Servers};

/// With fewer, a large repository has more folders than the half of the watches that an index may take.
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
    /// What holds besides.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

impl Check {
    fn ok(name: &str, text: impl Into<String>) -> Self {
        Self { name: name.into(), status: Status::Ok, text: text.into(), cure: None, notes: Vec::new() }
    }

    fn ailing(status: Status, name: &str, text: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { status, cure: Some(cure.into()), ..Self::ok(name, text) }
    }

    fn lines(&self) -> String {
        let first = format!("{:<5} {:<9} {}", text_of(&json!(self.status)), self.name, self.text);
        let cure = self.cure.iter().map(|cure| format!("Cure: {cure}"));
        self.notes.iter().cloned().chain(cure).fold(first, |lines, line| format!("{lines}\n{:16}{line}", ""))
    }
}

pub fn run(offer: &Offer, matches: &ArgMatches, interrupt: &Cancel) -> Result<Exit, String> {
    // The checks use the tools by their own names and fields.
    let mut options = offer.options.clone();
    options.values_mut().filter_map(Value::as_object_mut).for_each(|tool| _ = tool.remove("signature"));
    let toolbox = Toolbox::new(options, offer.origin.clone())?;
    let call = |name, input: Value| once(&toolbox, name, input.to_string(), Request::default(), interrupt);
    let environment = call("describe_env", json!({}))?;
    let (cwd, capabilities) = (text_of(&environment["data"]["cwd"]), &environment["data"]["sandbox"]);
    let mut checks = vec![
        Check::ok("haft", format!("{} on {OS} {ARCH}", env!("CARGO_PKG_VERSION"))),
        files(cwd, &call("ls", json!({ "depth": 1 }))?),
    ];
    if offer.allows("bash") {
        checks.push(sandbox(capabilities));
        if capabilities["available"] == true {
            checks.push(commands(&call("bash", json!({ "command": "echo works" }))?));
        }
    }
    checks.push(search());
    let commands_may_read = |path: &Path| {
        let command = format!("test -r {}", shell_word(&path.to_string_lossy()));
        path.starts_with(cwd)
            || call("bash", json!({ "command": command })).is_ok_and(|result| result["data"]["exitCode"] == 0)
    };
    checks.extend(language_servers(&toolbox, Path::new(cwd), &commands_may_read));
    runtime().block_on(toolbox.workspace.close());

    let is_well = checks.iter().all(|check| check.status != Status::Fail);
    let text = match matches.get_flag("json") {
        true => json!({ "ok": is_well, "checks": checks, "sandbox": capabilities }).to_string(),
        false => checks.iter().map(Check::lines).collect::<Vec<_>>().join("\n"),
    };
    Ok(print(text, if is_well { Exit::Done } else { Exit::Failed }, interrupt))
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The next step in a tool's error is meant for a model.
fn cause_of(error: &Value) -> &str {
    let sentences = text_of(error).split_once("]: ").map_or(text_of(error), |(_, sentences)| sentences);
    sentences.rsplit_once(". ").map_or(sentences, |(cause, _)| cause)
}

fn files(cwd: &str, listing: &Value) -> Check {
    if listing["status"] == "ok" {
        return Check::ok("files", format!("{cwd} can be read"));
    }
    let cure = "Name a folder that this user may read with --cwd, and have --allow-read cover it";
    Check::ailing(Status::Fail, "files", cause_of(&listing["text"]), cure)
}

fn sandbox(capabilities: &Value) -> Check {
    let namespaces = "Allow user namespaces: `sysctl kernel.apparmor_restrict_unprivileged_userns=0` on Ubuntu, \
                      `sysctl user.max_user_namespaces=15000` elsewhere, and for a container see docs/deployment.md";
    let (tier, reason) = (text_of(&capabilities["tier"]), text_of(&capabilities["fallbackReason"]));
    let mut check = if capabilities["available"] != true {
        let problem = cause_of(&capabilities["problem"]);
        let cure = match problem {
            _ if problem.contains("temporary folder") => "Free some space, or set TMPDIR or --tmp-dir".into(),
            _ if problem.contains("does not start") => "Install @haft/tools again, where programs may be run".into(),
            _ if problem.contains("cannot be opened") => "Free that port, or choose another".into(),
            _ if OS == "linux" => format!("{namespaces}. Or use Linux 5.13 with Landlock, or pass --no-sandbox"),
            _ => "Pass --no-sandbox, and confine the whole machine instead".into(),
        };
        Check::ailing(Status::Fail, "sandbox", problem, cure)
    } else if tier.is_empty() {
        Check::ailing(Status::Warn, "sandbox", "It is off", "Leave out --no-sandbox")
    } else if reason.is_empty() {
        Check::ok("sandbox", format!("The {tier} tier confines commands"))
    } else {
        Check::ailing(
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

fn commands(result: &Value) -> Check {
    if text_of(&result["data"]["stdout"]).trim() == "works" {
        return Check::ok("commands", "A command ran");
    }
    let text = if result["status"] == "ok" { text_of(&result["text"]) } else { cause_of(&result["text"]) };
    let cure = r#"Install bash or sh, or name a shell: --options '{"bash":{"shell":"/path"}}'"#;
    Check::ailing(Status::Fail, "commands", text, cure)
}

fn search() -> Check {
    let watches = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok();
    match watches.and_then(|text| text.trim().parse::<u64>().ok()) {
        None => Check::ok("search", "The index compares each file's size and times, at each search"),
        Some(watches @ ENOUGH_WATCHES..) => Check::ok("search", format!("An index can watch {} folders", watches / 2)),
        Some(watches) => {
            let text =
                format!("An index can watch only {} folders, so a larger tree is searched more slowly", watches / 2);
            Check::ailing(Status::Warn, "search", text, "`sysctl fs.inotify.max_user_watches=524288`")
        }
    }
}

/// A server that was asked for by name must be there. The well-known ones are only on offer.
fn language_servers(toolbox: &Toolbox, cwd: &Path, commands_may_read: &dyn Fn(&Path) -> bool) -> Vec<Check> {
    let workspace = &toolbox.workspace;
    let Some(servers) = &workspace.language.servers else {
        return vec![Check::ok("lsp", "It is off; --lsp turns it on, and checks for servers")];
    };
    let search_path = workspace.commands.search_path();
    let lookup = Lookup { cwd, search_path: &search_path, commands_may_read };
    let check = |extension: &str| {
        let (name, sample) = (format!("lsp {extension}"), format!("file{extension}"));
        match servers.for_file(Path::new(&sample), &lookup).and_then(|server| server.program(cwd, &search_path)) {
            Ok(program) => Check::ok(&name, format!("{} is there", program.display())),
            Err(error) => match (servers, Servers::installation(extension)) {
                (Servers::Auto, Some(command)) => {
                    Check::ailing(Status::Warn, &name, error.cause, format!("`{command}`"))
                }
                _ => {
                    Check::ailing(Status::Fail, &name, error.cause, "Install it, or correct `lsp.servers` in --options")
                }
            },
        }
    };
    servers.samples().into_iter().map(check).collect()
}
