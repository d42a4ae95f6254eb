//! Converts any text as a web page, and then as the code inside one.

#![no_main]

use haft_base::{Cancel, ErrorCode, Result};
use haft_web::html::{Extent, to_markdown};
use libfuzzer_sys::fuzz_target;
use url::Url;

fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    check_bounded(&text, Extent::Main);
    check_bounded(&text, Extent::Whole);
    check_code_survives(&text);
});

fn convert(html: &str, extent: Extent) -> Result<String> {
    // The URL is only the base for relative links.
    let url = Url::parse("http://localhost/docs/page.html").unwrap();
    Ok(to_markdown(html, &url, extent, &Cancel::default())?.markdown)
}

fn check_bounded(html: &str, extent: Extent) {
    // The converter's own bound, and room for the line that names a redirect.
    let max_bytes = html.len() * 8 + 1_000_000 + 100_000;
    match convert(html, extent) {
        Ok(markdown) => assert!(markdown.len() <= max_bytes, "the Markdown has {} bytes", markdown.len()),
        Err(error) => assert_eq!(error.code, ErrorCode::TooLarge),
    }
}

fn check_code_survives(text: &str) {
    // The converter changes these three on purpose.
    let code = text.replace(['\0', '\r', '\u{A0}'], " ");
    let escaped = code.replace('&', "&amp;").replace('<', "&lt;");
    let markdown = convert(&format!("<pre>{escaped}</pre>"), Extent::Whole).unwrap();
    let mut rest = markdown.as_str();
    for line in code.lines().map(str::trim) {
        let (_, after) = rest.split_once(line).unwrap_or_else(|| panic!("the line {line:?} is lost"));
        rest = after;
    }
}
