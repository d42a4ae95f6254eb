use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::wording::THIRD_PARTY;
use crate::tool::{Output, Tool};
use crate::workspace::{Call, Order, Workspace};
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
    const ORDER: Order = Order::Free;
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

    fn is_read_only(_: &Input) -> bool {
        true
    }

    fn run(call: &Call<'_>, options: &Options, input: Input) -> Result<Output<Data>> {
        let Input { query, allowed_domains, blocked_domains } = input;
        if query.trim().chars().nth(1).is_none() {
            return Err(Error::invalid_input("`query` has fewer than 2 characters", "Give a few words to search for"));
        }
        let filters = [("allowed_domains", allowed_domains), ("blocked_domains", blocked_domains)];
        let filters: serde_json::Value = filters.into_iter().filter_map(|(name, list)| Some((name, list?))).collect();
        let timeout = Duration::from_millis(call.limits.web_search_timeout);
        let results = call.call_back(("onSearch", &options.on_search), json!([query, filters]), Some(timeout))?;
        let text = match results.trim() {
            "" => "No results. Try other words, or fewer filters.".into(),
            found => format!("{THIRD_PARTY}\n{found}"),
        };
        Ok(Output::new(text, Data { query, results }))
    }
}
