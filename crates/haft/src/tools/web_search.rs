//! `web_search`: searches the web through the program's `onSearch`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::wording::THIRD_PARTY_NOTICE;
use crate::tool::{Effect, Output, Tool};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::{Callback, Error, Result};

pub struct WebSearch;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    query: String,
    /// Only results from these domains.
    allowed_domains: Option<Vec<String>>,
    /// No results from these domains.
    blocked_domains: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// Searches with a provider of your choice. What is not text is sent to the model as JSON.
    #[schemars(extend("tsType" = "OnSearch"))]
    on_search: Option<Callback>,
}

#[derive(Serialize, JsonSchema)]
pub struct Data {
    query: String,
    /// All that `onSearch` gave.
    results: String,
}

impl Tool for WebSearch {
    const NAME: &'static str = "web_search";
    const LABEL: &'static str = "Search the web";
    const ORDER: CallOrder = CallOrder::Free;
    const EFFECT: Effect = Effect::ReadOnly;
    const NEEDS_HOST_FUNCTION: bool = true;
    type Input = Input;
    type Data = Data;
    type Options = Options;

    fn description(_: &Options, _: &Workspace) -> String {
        "Search the web, for what may be newer than your knowledge. Name the sources that you use.".into()
    }

    fn activity(input: &Input) -> String {
        format!("Searching for {}", input.query)
    }

    fn is_default(_: &Workspace) -> bool {
        false
    }

    fn run(context: &ToolContext<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let Input { query, allowed_domains, blocked_domains } = input;
        if query.trim().chars().count() < 2 {
            return Err(Error::invalid_input("`query` has fewer than 2 characters", "Give a few words to search for"));
        }
        let filters = [("allowed_domains", allowed_domains), ("blocked_domains", blocked_domains)];
        let filters: serde_json::Value = filters.into_iter().filter_map(|(name, list)| Some((name, list?))).collect();
        let timeout = Duration::from_millis(context.limits.web_search_timeout);
        let args = json!([query, filters]);
        let results = context.callbacks().call("onSearch", options.on_search.as_ref(), args, Some(timeout))?;
        let text = match results.trim() {
            "" => "No results. Try other words, or fewer filters.".into(),
            found => format!("{THIRD_PARTY_NOTICE}\n{found}"),
        };
        Ok(Output::new(text, Data { query, results }))
    }
}
