//! Fetches URLs under a network policy, and turns web pages into Markdown.
//!
//! [`WebClient`] sends a [`Request`] and follows its redirects. Before each hop, [`UrlPolicy`] checks the URL, and the
//! `client` module supplies a pooled HTTP client that connects only to allowed addresses. The result is a [`Response`].
//! [`Page`] converts a response for reading, through [`html`] if it is a web page, and [`PageCache`] keeps the page
//! while a model reads it in parts.

mod cache;
mod client;
mod credentials;
mod exchange;
pub mod html;
mod page;
mod request;
mod response;
mod url_policy;

pub use cache::PageCache;
pub use client::ConnectionSettings;
pub use credentials::first_credential;
pub use exchange::WebClient;
pub use page::{Page, PageContent, Pdf, PdfText};
pub use request::{Request, header_map, parse_url, shown_url};
pub use response::{Body, Response};
pub use url_policy::UrlPolicy;
