//! The Language Server Protocol, over a server's standard input and output.
//!
//! What the client sends is built from the types of `gen-lsp-types`, in [`requests`], [`notifications`] and
//! [`handshake`]. What a server sends stays JSON until [`answers`] or the [`inbox`] reads it through [`lenient`]. A
//! [`connection`] carries both ways, in the framing of `frame`.

pub(crate) mod answers;
pub(crate) mod connection;
mod frame;
pub(crate) mod handshake;
pub(crate) mod inbox;
pub(crate) mod lenient;
pub(crate) mod notifications;
pub(crate) mod requests;

use std::path::{Path, PathBuf};

use gen_lsp_types::TextDocumentIdentifier;
use serde::Serialize;
use serde_json::Value;
use tracing::warn;
use url::Url;

/// The `file:` URI of an absolute path, for comparing with what a server sent. It is empty for any other path.
pub(crate) fn path_to_uri(path: &Path) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_default()
}

/// `None` for a URI that names no file, such as that of a class inside an archive.
pub(crate) fn uri_to_path(uri: &str) -> Option<PathBuf> {
    let url = Url::parse(uri).ok()?;
    if url.scheme() != "file" {
        return None;
    }
    url.to_file_path().ok()
}

/// The URI of a path, for sending. A path that has none, such as a Windows device, gets one that names no file.
fn path_to_url(path: &Path) -> Url {
    Url::from_file_path(path).unwrap_or_else(|()| {
        warn!(path = %path.display(), "a path cannot be written as a URI");
        Url::parse("about:invalid").expect("this is a valid URL")
    })
}

fn document_id(path: &Path) -> TextDocumentIdentifier {
    TextDocumentIdentifier { uri: path_to_url(path) }
}

fn to_json(message: impl Serialize) -> Value {
    serde_json::to_value(message).expect("the protocol's types have only strings as keys")
}
