//! Reading the web.
//!
//! [`Web`] sends a [`Request`] and follows its redirects. For each hop, [`Access`] says under which rules it may go, and
//! `client` has the connections that keep to those. A [`Response`] knows what its body is, and [`html`] turns pages
//! into Markdown. The [`Cache`] keeps a [`Page`] while it is read.

mod access;
mod cache;
mod client;
mod credentials;
mod exchange;
pub mod html;
mod page;
mod request;
mod response;

pub use access::Access;
pub use cache::Cache;
pub use client::Route;
pub use credentials::first_credential;
pub use exchange::Web;
pub use page::{Content, Page};
pub use request::{Request, header_map, parse_url, shown_url};
pub use response::{Body, Response};
