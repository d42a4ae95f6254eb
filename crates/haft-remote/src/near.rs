//! The caller's tools.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::sync::watch;

use super::link::{Link, Pending};
use super::messages::{Looks, Order, Served, Terms, WORDED_OPTIONS, is_manner};
use super::plan::{ensure_only_looks, runs_near};
use super::{Plan, handshake};
use haft::tool::{Configured, RawInput, Request, Running, ensure_size};
use haft::tools::Toolbox;
use haft::workspace::{Origin, misconfigured};
use haft_base::{Cancel, Error, ErrorCode, Limits, camel_case};

pub struct Remote {
    /// It has the far side's limits and looks. Only its tools that run near are ever run.
    pub near: Toolbox,
    pub default_names: Vec<String>,
    served: BTreeMap<String, Served>,
    link: Arc<Link>,
}

impl Remote {
    /// Blocks. Fails with a message for the programmer.
    pub fn connect(plan: Plan) -> Result<Self, String> {
        let (connection, Terms { tools: served, mut default_names, mut limits, options: worded }) =
            handshake::connect(&plan)?;
        let Plan { greeting, mut options, listener, .. } = plan;
        let silence = Duration::from_millis(greeting.silence_timeout);
        let link = Link::open(connection, silence, listener).map_err(|error| error.to_string())?;
        let plain = Toolbox::new(Map::new(), Origin::default())?;
        let mut absent: Vec<_> = greeting.unwanted.iter().map(String::as_str).collect();
        for name in Toolbox::names().filter(|name| plain.tool(name, Map::new()).is_ok_and(|tool| !runs_near(&*tool))) {
            match served.get(name) {
                Some(tool) => _ = options.insert(camel_case(name), tool.options.clone().into()),
                None => absent.push(name),
            }
        }
        // A later release has limits and tools that this one does not know.
        let known = json!(plain.workspace.limits());
        limits.retain(|name, _| known.get(name).is_some());
        options.insert("limits".into(), limits.into());
        options.extend(worded.into_iter().filter(|(option, _)| WORDED_OPTIONS.contains(&option.as_str())));
        default_names.retain(|name| Toolbox::is_tool(name) && !absent.contains(&name.as_str()));
        let near = Toolbox::leaving_out(&absent, options, Origin::default())?;
        Ok(Self { near, default_names, served, link: Arc::new(link) })
    }

    /// The tool, and the way to the far side unless it runs near.
    pub fn tool(
        &self,
        name: &str,
        overrides: Map<String, Value>,
    ) -> Result<(Arc<dyn Configured>, Option<FarTool>), String> {
        let tool = self.near.tool(name, overrides.clone())?;
        if runs_near(&*tool) {
            return Ok((tool, None));
        }
        let mut looks = overrides.clone();
        looks.retain(|option, _| !is_manner(name, option));
        ensure_only_looks(name, &looks)?;
        let Some(Served { wording, .. }) = self.served.get(name) else {
            return Err(format!("The far side does not offer `{name}`: the flags of `haft mcp` leave it out"));
        };
        // The far side's wording knows nothing of the manners.
        let wording = if looks.len() < overrides.len() { tool.wording(&self.near.workspace) } else { wording.clone() };
        let far = FarTool { wording, looks: overrides, ..self.chore(&*tool) };
        Ok((tool, Some(far)))
    }

    /// The way to the far side for a tool that no model sees.
    pub fn chore(&self, tool: &dyn Configured) -> FarTool {
        let limits = self.near.workspace.limits().clone();
        FarTool {
            wording: String::new(),
            tool: tool.face().tool,
            name: tool.face().name().into(),
            looks: Looks::new(),
            cap: tool.max_text_bytes(&limits),
            limits,
            link: self.link.clone(),
        }
    }

    pub fn forget_reads(&self, reader: Option<String>) {
        self.link.forget_reads(reader);
    }

    pub fn close(&self) -> impl Future<Output = ()> + use<> {
        let (near, far) = (self.near.workspace.close(), self.link.close());
        async move {
            near.await;
            far.await;
        }
    }
}

pub struct FarTool {
    /// Its own description, as the far side gives it.
    pub wording: String,
    tool: &'static str,
    name: String,
    looks: Looks,
    cap: usize,
    limits: Arc<Limits>,
    link: Arc<Link>,
}

impl FarTool {
    /// As [`haft::tool::start`].
    pub fn start(&self, input: RawInput, request: Request, finish: Box<dyn FnOnce(String) + Send>) -> Running {
        let Request { is_aborted, is_preview, wants_basis, basis, reader, sandbox, refusal, mistake, .. } = request;
        // Working anywhere else would betray an application that asked for its own sandbox.
        let refusal = refusal.or(sandbox.map(|_| {
            let cause = "The application supplied its own sandbox, and this tool works only on its remote machine";
            Error::new(ErrorCode::Unsupported, cause, "Tell the user")
        }));
        let (cancel, (progress, receiver)) = (Cancel::default(), watch::channel(String::new()));
        let pending = Pending { name: self.name.clone(), cap: self.cap, progress, finish };
        match refusal.or(mistake.as_deref().map(misconfigured)).or(ensure_size(&input, &self.limits).err()) {
            Some(error) => pending.fail(&error),
            None => {
                let (tool, looks) = (self.tool.into(), self.looks.clone());
                let order = Order { id: 0, tool, looks, is_aborted, is_preview, wants_basis, basis, reader };
                self.link.call(order, input, cancel.clone(), pending);
            }
        }
        Running::elsewhere(cancel, receiver, self.cap)
    }
}
