//! `tool_search`: finds tools by name or description, among those that the program lists.

use std::num::NonZeroUsize;
use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::wording::{Rows, one_line};
use crate::tool::{Effect, Output, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::text::excerpt_around;
use haft_base::{Error, Result, counted, listed, quoted};
use haft_search::ranking::Bm25Index;

const DEFAULT_RESULTS: usize = 5;
const MAX_DESCRIPTION_CHARS: usize = 500;

pub struct ToolSearch;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// Words for what the tool does, or the names of tools.
    query: String,
    /// Default: 5.
    max_results: Option<NonZeroUsize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// What is searched, by name: AI SDK tools, or any objects with a `description`.
    #[schemars(with = "Option<std::collections::BTreeMap<String, serde_json::Value>>")]
    #[serde(default, deserialize_with = "tools_in_order")]
    tools: Vec<FoundTool>,
    #[serde(skip)]
    index: OnceLock<Bm25Index>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct FoundTool {
    name: String,
    description: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Data {
    /// Best first.
    tools: Vec<FoundTool>,
}

impl Tool for ToolSearch {
    const NAME: &'static str = "tool_search";
    const LABEL: &'static str = "Find tools";
    const ORDER: CallOrder = CallOrder::Free;
    const EFFECT: Effect = Effect::ReadOnly;
    const NEEDS_HOST_FUNCTION: bool = true;
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(options: &Options, _: &Workspace) -> String {
        let task = "Find more tools by what they do or by name. Search before you decide that no tool fits.";
        if options.tools.is_empty() { task.to_owned() } else { format!("{task} There are {}.", names(&options.tools)) }
    }

    fn activity(input: &Input) -> String {
        format!("Finding tools for {}", input.query)
    }

    fn is_default(_: &Workspace) -> bool {
        false
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let all = &options.tools;
        if input.query.trim().is_empty() {
            return Err(Error::invalid_input("`query` is empty", "Say what the tool should do"));
        }
        let entries = || all.iter().map(|tool| (&*tool.name, &*tool.description)).collect::<Vec<_>>();
        let found = options.index.get_or_init(|| Bm25Index::new(&entries())).search(&input.query);
        let max_results = input.max_results.map_or(DEFAULT_RESULTS, NonZeroUsize::get);
        let tools: Vec<_> = found.iter().take(max_results).map(|entry| all[*entry].clone()).collect();

        let rows = Rows::new(context).fill(tools.iter().map(row));
        let more = (rows.count < found.len()).then(|| {
            let or_raise = if rows.count == tools.len() { ", or raise `max_results`" } else { "" };
            format!("The best {} of {}. Narrow `query`{or_raise}.", rows.count, counted(found.len(), "match"))
        });
        let if_empty = match all.len() {
            0 => "No tools registered. Go on with the tools that you have.".to_owned(),
            _ => format!("No tools matched {}. Try other words, or a name: {}.", quoted(&input.query), names(all)),
        };
        Ok(Output::new(rows.finish(&if_empty, more), Data { tools }))
    }
}

fn names(tools: &[FoundTool]) -> String {
    listed(tools.iter().map(|tool| one_line(&excerpt_around(&tool.name, 0, 100))))
}

fn row(tool: &FoundTool) -> String {
    let description = excerpt_around(&tool.description, 0, MAX_DESCRIPTION_CHARS);
    format!("{}: {}", one_line(&tool.name), description.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// JavaScript has reduced each tool to `{ description }`.
fn tools_in_order<'de, D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Vec<FoundTool>, D::Error> {
    let described = |(name, tool): (String, serde_json::Value)| match tool["description"].as_str() {
        Some(description) => Ok(FoundTool { name, description: description.to_owned() }),
        None => Err(serde::de::Error::custom(format!("{} must be a tool, or `{{ description }}`", quoted(&name)))),
    };
    serde_json::Map::deserialize(from)?.into_iter().map(described).collect()
}
