//! The tools of an agent, as a Rust library: read, edit and search files, run commands, fetch pages and more.
//!
//! A [`Toolbox`] is a workspace with its tools. Give the model the [`ToolDefinition`]s, and pass each call that it makes
//! to [`Toolbox::call`]. A call gives text for the model and data for the program, or a [`ToolError`] that tells the
//! model what to do next.
//!
//! ```
//! use haft::{ErrorCode, Toolbox};
//! use serde_json::json;
//!
//! # let tree = haft_test_support::Tree::new(&[("project/notes.txt", "Buy milk\n")]);
//! # let folder = tree.path("project");
//! # let folder = folder.to_str().unwrap();
//! let toolbox = Toolbox::open(folder)?;
//! assert!(toolbox.definitions().iter().any(|tool| tool.name == "edit"));
//!
//! let page = toolbox.call("read", &json!({ "file_path": "notes.txt" }))?;
//! assert!(page.text.contains("Buy milk"));
//!
//! let edit = json!({ "file_path": "notes.txt", "old_string": "milk", "new_string": "bread" });
//! let change = toolbox.call("edit", &edit)?;
//! assert_eq!(change.data()?["replacements"], 1);
//!
//! // The tools are confined to the folder.
//! let refusal = toolbox.call("read", &json!({ "file_path": "../secret.txt" })).unwrap_err();
//! assert_eq!(refusal.code, ErrorCode::Denied);
//!
//! toolbox.close();
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Toolbox::new`] takes all the options of `createWorkspace()`. Commands and PDFs need the programs `haft-supervisor`
//! and `haft-document-parser`, whose place is given in the [`WorkspaceSetup`]. To abort a call, to follow its progress
//! or to make it without blocking, use [`tool::start`].
//!
//! # How the parts meet
//!
//! - [`tools`] has each tool's input, description and wording, and the registry that lists them.
//! - [`tool`] has the [`Tool`](tool::Tool) trait, and the steps that every call takes: queue, repair the input, run,
//!   cap the result.
//! - [`workspace`] holds what lasts between calls, and gives a running tool its files and services under the policy.
//! - [`naming`] rewrites schemas and messages for a model that knows the tools by other names.
//! - [`agents`] keeps track of sub-agents.
//!
//! The work itself is done by the engine crates, such as `haft-edit` and `haft-search`. This crate knows none of its
//! front ends, which are the Node addon, the `haft` command and the remote protocol.

pub mod agents;
pub mod naming;
pub mod tool;
pub mod tools;
pub mod workspace;

pub use haft_base::{ErrorCode, init_logging};
pub use haft_media::Media;
pub use tool::{ToolDefinition, ToolError, ToolOutput};
pub use tools::Toolbox;
pub use workspace::WorkspaceSetup;
