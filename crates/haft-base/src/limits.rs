//! Every size, count and time limit. The doc comments here are also the typings and the reference page.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Declares each limit once, with its default and the least value that still leaves the tools usable.
macro_rules! limits {
    ($($(#[$doc:meta])* $name:ident: $kind:ty = $default:expr, at least $least:expr;)*) => {
        /// Every size, count and time limit. Sizes are in bytes and times in milliseconds.
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields, rename_all = "camelCase")]
        pub struct Limits {
            $($(#[$doc])* #[schemars(range(min = $least))] pub $name: $kind,)*
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl Limits {
            /// Names the first limit that is too small.
            pub fn validate(&self) -> Result<(), String> {
                $(if self.$name < $least {
                    return Err(format!("`limits.{}` must be at least {}", super::wording::camel_case(stringify!($name)), $least));
                })*
                Ok(())
            }
        }
    };
}

limits! {
    /// The `text` of one result.
    max_text_bytes: usize = 50_000, at least 500;
    /// The input of one call.
    max_input_bytes: usize = 100_000_000, at least 1;
    /// Lines in a page of `read` when the call gives no `limit`.
    read_lines: usize = 2_000, at least 1;
    /// A file that the tools change. Larger files can still be read and searched.
    max_edit_bytes: usize = 32_000_000, at least 1;
    /// All the files of one change together.
    max_change_bytes: usize = 256_000_000, at least 1;
    /// Edits in one `multi_edit`.
    max_edits: usize = 1_000, at least 1;
    /// Places that one call replaces.
    max_replacements: usize = 1_000_000, at least 1;
    /// Files in one patch.
    max_patch_files: usize = 1_000, at least 1;
    /// The content kept for undo. Past it the oldest checkpoints are given up.
    max_journal_bytes: usize = 128_000_000, at least 1;
    /// An image file.
    max_image_bytes: usize = 20_000_000, at least 1;
    /// An image's width times its height, checked before it is decoded.
    max_image_pixels: u64 = 120_000_000, at least 1;
    /// Images in one page of a notebook.
    images_per_result: usize = 6, at least 1;
    /// A PDF file.
    max_pdf_bytes: usize = 100_000_000, at least 1;
    /// The wait for the text of a PDF.
    pdf_timeout: u64 = 60_000, at least 1;
    /// A binary file that `read` attaches.
    max_attachment_bytes: usize = 10_000_000, at least 1;
    /// The wait for a file that another process is changing.
    lock_timeout: u64 = 10_000, at least 1;
    /// The wait for one answer from the `fs` option, or about a file in an AI SDK sandbox.
    back_end_timeout: u64 = 30_000, at least 1;
    /// A file that is read from either of those, which give only whole files.
    max_back_end_file_bytes: u64 = 100_000_000, at least 1;
    /// Entries in a listing of a folder.
    list_entries: usize = 1_000, at least 1;
    /// Files from `glob` when the call gives no `head_limit`.
    glob_results: usize = 100, at least 1;
    /// Results from `grep` when the call gives no `head_limit`.
    grep_results: usize = 250, at least 1;
    /// Characters shown of one line in a search result.
    match_line_chars: usize = 500, at least 20;
    /// The lines that one search may collect.
    max_search_result_bytes: usize = 100_000_000, at least 1;
    /// Files, or lines with their context, in one result of `grep` or `glob`. Parsing more would stall the event loop.
    max_search_results: usize = 100_000, at least 1;
    /// The `data` of such a result, as JSON.
    max_search_data_bytes: usize = 5_000_000, at least 1;
    /// One line of a searched file, or the whole file under `multiline`. A file past it is left out and named.
    max_search_buffer_bytes: usize = 256_000_000, at least 100_000;
    /// One entry of `memory`.
    max_memory_bytes: usize = 1_000_000, at least 1;
    /// The file that holds all the tasks.
    max_tasks_bytes: usize = 32_000_000, at least 1;
    /// The wait for `onSearch`.
    web_search_timeout: u64 = 60_000, at least 1;
    /// Sub-agents that have ended and are remembered.
    max_ended_agents: usize = 100, at least 1;
    /// A command, or a wait for a job, when the call gives no `timeout`.
    command_timeout: u64 = 120_000, at least 1;
    /// The longest `timeout` of a call that waits. A background job has none unless it is given one.
    max_command_timeout: u64 = 600_000, at least 1;
    /// The time between SIGTERM and SIGKILL when a command is ended.
    kill_grace: u64 = 1_000, at least 1;
    /// The `text` of one result of `bash` or `job`, and each of `stdout` and `stderr`.
    max_output_bytes: usize = 30_000, at least 1_000;
    /// The same, in lines.
    max_output_lines: usize = 2_000, at least 10;
    /// The file that keeps one command's long output. Old files go when all of them hold ten times as much.
    max_saved_output_bytes: u64 = 32_000_000, at least 1;
    /// Jobs that run at once. As many ended jobs are remembered.
    max_jobs: usize = 32, at least 1;
    /// A web request, with its redirects and its body, when neither the call nor the tool gives a timeout.
    web_timeout: u64 = 30_000, at least 1;
    /// The longest `timeout` of `http_request`.
    max_web_timeout: u64 = 600_000, at least 1;
    /// The body of a response, after decompression.
    max_download_bytes: usize = 20_000_000, at least 1;
    /// Redirects that one request follows.
    max_redirects: usize = 10, at least 1;
    /// The pages that a workspace keeps for reading on by `offset`.
    web_cache_bytes: usize = 50_000_000, at least 1;
    /// How long after its last use such a page may still be read on.
    web_cache_time: u64 = 300_000, at least 1;
    /// The JSON that `output_validator` checks.
    max_validated_bytes: usize = 10_000_000, at least 1;
    /// Errors in one result of `output_validator`.
    validation_errors: usize = 100, at least 1;
    /// One check by `output_validator`.
    validation_timeout: u64 = 10_000, at least 1;
    /// The search index of one folder. Files that find no room in it are scanned.
    max_index_bytes: usize = 512_000_000, at least 1;
    /// The fewest files for which a folder gets a search index. Each 32 KB of content counts as one more.
    index_min_files: usize = 500, at least 1;
    /// The time without a search after which an index is dropped.
    index_idle_timeout: u64 = 900_000, at least 1;
    /// One question to a language server, with its start and its indexing.
    lsp_timeout: u64 = 60_000, at least 1;
    /// The wait for the errors that a change introduced.
    diagnostics_wait: u64 = 3_000, at least 1;
    /// How long a language server runs unused.
    lsp_idle_time: u64 = 600_000, at least 1;
    /// Locations or diagnostics in one answer of `lsp`.
    lsp_results: usize = 1_000, at least 1;
    /// Files and folders whose changes a language server is told of.
    lsp_followed_files: usize = 200_000, at least 1;
    /// One message from a language server.
    max_lsp_message_bytes: usize = 64_000_000, at least 1;
}
