//! Parses a patch, and applies each of its updates to one file in memory.

#![no_main]

use haft_base::Cancel;
use haft_base::text::{Document, Format, apply_splices};
use haft_edit::patch::{Operation, locate, parse};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|data: &[u8]| {
    check(&String::from_utf8_lossy(data));
});

fn check(input: &str) {
    let (patch, file) = input.split_once("\n====\n").unwrap_or((input, ""));
    let Ok(operations) = parse(patch) else { return };
    let document = Document::with_format(file.as_bytes(), Format::PLAIN);

    for operation in operations {
        let Operation::Update { chunks, .. } = operation else { continue };
        let Ok(located) = locate(&document, "file", &chunks, &Cancel::default()) else { continue };
        // This panics if the splices are out of order, overlap, or split a character.
        let expected = apply_splices(document.text(), &located.splices);
        let Ok(bytes) = document.apply(&located.splices) else { continue };
        let patched = String::from_utf8(bytes).expect("a UTF-8 file stays UTF-8");
        // With carriage returns, the file's line endings differ from those of its text.
        if !input.contains('\r') {
            assert_eq!(patched, expected);
        }
    }
}
