//! Tests of the text module, through its public items.

use encoding_rs::{EUC_JP, GBK, ISO_8859_2, ISO_8859_3, ISO_8859_15, KOI8_R, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

use super::charset::Endian;
use super::page::{PageRequest, PageResult, Pager, Position};
use super::*;
use crate::{Cancel, ErrorCode, Result};

const JAPANESE: &str = "これは日本語の文章です。表示とソースを確認します";
const UNICODE_CHARSETS: [Charset; 5] = [
    Charset::Utf8,
    Charset::Utf16(Endian::Little),
    Charset::Utf16(Endian::Big),
    Charset::Utf32(Endian::Little),
    Charset::Utf32(Endian::Big),
];

fn encode(charset: Charset, text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    charset.encode(text, &mut bytes).unwrap();
    bytes
}

/// The file's bytes after the first `old` in its text is replaced.
fn replace(bytes: &[u8], old: &str, new: &str) -> Result<Vec<u8>> {
    let document = Document::decode(bytes).unwrap();
    let start = document.text().find(old).unwrap();
    document.apply(&[Splice { range: start..start + old.len(), text: new.into() }])
}

fn read_page(bytes: &[u8], start: Position, max_lines: usize, max_bytes: usize) -> PageResult {
    let format = Format::detect(bytes).unwrap();
    let cancel = Cancel::default();
    let pager = Pager { source: &bytes, size: bytes.len() as u64, format, is_partly_sampled: false, cancel: &cancel };
    pager.read(&PageRequest { start, max_lines, max_bytes }).unwrap()
}

fn text_and_next(result: PageResult) -> (String, Option<Position>) {
    let PageResult::Page(page) = result else { panic!("the position does not exist") };
    (page.text, page.next)
}

fn at(line: i64, column: u64) -> Position {
    Position { line, column }
}

#[test]
fn a_byte_order_mark_decides_the_encoding_and_survives_a_change() {
    for charset in UNICODE_CHARSETS {
        let bytes = encode(charset, "\u{FEFF}😀 one\r\ntwo\n");
        let document = Document::decode(&bytes).unwrap();
        assert_eq!((document.format().charset, document.text()), (charset, "😀 one\ntwo\n"));
        assert_eq!(replace(&bytes, "one", "1\né"), Ok(encode(charset, "\u{FEFF}😀 1\r\né\r\ntwo\n")));
    }
}

#[test]
fn text_without_a_mark_is_detected_and_changed_in_its_own_encoding() {
    for (charset, prose) in [
        (Charset::Utf16(Endian::Little), "Grüße, 世界"),
        (Charset::Utf16(Endian::Big), "Grüße, 世界"),
        (Charset::Legacy(SHIFT_JIS), JAPANESE),
        (Charset::Legacy(GBK), "这是一个用于测试的中文句子，内容很普通"),
        (Charset::Legacy(WINDOWS_1251), "Съешь же ещё этих мягких французских булок"),
        (Charset::Legacy(WINDOWS_1252), "£7 for 5 µg"),
    ] {
        let file = |word: &str| encode(charset, &format!("{prose} {word} {prose}\r\n"));
        assert_eq!(Format::detect(&file("WORD")), Some(Format { charset, bom_length: 0, line_break: '\n' }));
        assert_eq!(replace(&file("WORD"), "WORD", prose), Ok(file(prose)));
    }
}

#[test]
fn a_declared_encoding_holds_for_a_file_a_download_and_a_stream() {
    let xml = "<?xml version=\"1.0\" encoding=\"ISO-8859-2\"?>\n<a>előtt</a>";
    for (charset, text) in [
        (Charset::Legacy(ISO_8859_2), xml),
        (Charset::Legacy(ISO_8859_15), "<!doctype html>\n<meta charset=\"iso-8859-15\">5 €"),
        (Charset::Legacy(ISO_8859_3), "#!/usr/bin/env python\n# -*- coding: iso8859_3 -*-\nname = \"ĝi\""),
        (Charset::Legacy(EUC_JP), "# encoding: euc-jp\nname = \"本\""),
        (Charset::Legacy(KOI8_R), "@charset \"koi8-r\";\na::after { content: \"я\" }"),
        (Charset::Utf8, xml),
    ] {
        let bytes = encode(charset, text);
        assert_eq!(Document::decode(&bytes).unwrap().text(), text);
        assert_eq!(decode_download(&bytes, None, Markup::Unknown), text);
        let mut stream = StreamDecoder::default();
        assert_eq!(stream.feed(&bytes) + &stream.finish(), text);
    }
}

#[test]
fn a_servers_default_label_does_not_override_clear_utf8() {
    let label = encoding_from_content_type("text/html; Charset=\"ISO-8859-1\"");
    assert_eq!(label, Some(WINDOWS_1252));
    assert_eq!(decode_download("café".as_bytes(), label, Markup::Html), "café");
    assert_eq!(decode_download(b"caf\xE9", label, Markup::Html), "café");
}

#[test]
fn binary_files_are_not_text_but_a_log_with_one_nul_is() {
    assert_eq!(Format::detect(b"a\0\0b"), None);
    assert_eq!(Format::detect(b"%PDF-1.4\nplain\n"), None);
    assert_eq!(Format::detect(b"first line\nsecond\0 line\n"), Some(Format::PLAIN));
    assert_eq!(Format::detect(b""), Some(Format::PLAIN));
}

#[test]
fn a_sample_that_ends_inside_a_character_is_still_utf8() {
    assert_eq!(Format::detect_from_start(&"ab漢".as_bytes()[..4]), Some(Format::PLAIN));
}

#[test]
fn a_stray_byte_survives_beside_a_change_and_inside_it() {
    let file =
        |before: &str, after: &str| ["é ü ".as_bytes(), before.as_bytes(), b"\xE9", after.as_bytes(), b"\n"].concat();
    let once = replace(&file("one", "two"), "two", "2").unwrap();
    assert_eq!(replace(&once, "one\u{FFFD}2", "1\u{FFFD}zwei"), Ok(file("1", "zwei")));
}

#[test]
fn a_character_that_the_encoding_lacks_or_would_alter_is_refused() {
    let bytes = encode(Charset::Legacy(SHIFT_JIS), &format!("{JAPANESE} WORD"));
    for character in ["😀", "¥"] {
        let error = replace(&bytes, "WORD", character).unwrap_err();
        assert_eq!((error.code, error.reason.as_deref()), (ErrorCode::Encoding, Some("unencodable-character")));
    }
}

#[test]
fn replacing_all_text_keeps_the_mark_and_the_line_endings() {
    let document = Document::decode("\u{FEFF}a\r\nb\r\n".as_bytes()).unwrap();
    assert_eq!(document.replace_all("\u{FEFF}a\nx\ny\n"), Ok("\u{FEFF}a\r\nx\r\ny\r\n".into()));
    assert_eq!(document.replace_all("a\r\nx\n"), Ok("\u{FEFF}a\r\nx\n".into()));
}

#[test]
fn pages_are_the_same_in_every_encoding_and_across_chunks() {
    let lines: String = (1..=20_000).map(|number| format!("é{number}\r\n")).collect();
    for charset in UNICODE_CHARSETS {
        let bytes = encode(charset, &format!("\u{FEFF}{lines}"));
        let page = |line| text_and_next(read_page(&bytes, at(line, 1), 2, 1_000));
        assert_eq!(page(1), ("1\té1\n2\té2".into(), Some(at(3, 1))));
        assert_eq!(page(19_999), ("19999\té19999\n20000\té20000".into(), None));
        assert_eq!(page(-1), ("-1\té20000".into(), None));
        assert_eq!(page(-30_000), page(1));
    }
}

#[test]
fn a_long_line_goes_on_at_the_column_where_it_was_cut() {
    let bytes = "ééééé\nb".as_bytes();
    assert_eq!(text_and_next(read_page(bytes, at(1, 1), 9, 9)), ("1\tééé".into(), Some(at(1, 4))));
    assert_eq!(text_and_next(read_page(bytes, at(1, 4), 9, 99)), ("1\téé\n2\tb".into(), None));
}

#[test]
fn a_position_past_the_end_says_where_the_end_is() {
    assert!(matches!(read_page(b"ab\r\nc", at(3, 1), 9, 99), PageResult::PastLastLine(2)));
    assert!(matches!(read_page(b"ab\r\nc", at(1, 9), 9, 99), PageResult::PastLastColumn(2)));
}

#[test]
fn differences_are_single_characters_or_whole_lines() {
    let old = "a\nport = 3000\nb\n";
    let new = "a\nport = 3080\nb\n";
    assert_eq!(differences(old, new), [Difference { old: 11..12, new: 11..12 }]);
    assert_eq!(line_differences(old, new), [Difference { old: 2..14, new: 2..14 }]);
    assert_eq!(common_ends("aéz", "aèz"), (1, 1));
}

#[test]
fn brackets_and_braces_in_a_glob_also_match_themselves() {
    let matches = |pattern, path: &str| PathGlob::new(pattern).unwrap().is_match(path.as_ref());
    assert!(matches("app/[id]/*.ts", "app/[id]/a.ts"));
    assert!(matches("app/[id]/*.ts", "app/i/a.ts"));
    assert!(matches("[post-id].{ts,js}", "[post-id].js"));
    assert!(matches("{name}.ts", "{name}.ts"));
    assert!(!matches("*.ts", "src/a.ts"));
}

#[test]
fn shortened_text_ends_between_characters() {
    assert_eq!(clip("aé", 2), "a");
    assert_eq!(excerpt_around("0123456789", 5, 3), "…345…");
    assert_eq!(excerpt_around("ééé", 0, 3), "ééé");
}

#[test]
fn half_a_surrogate_pair_in_json_becomes_a_replacement_character() {
    let parsed: String = parse_json_lossy(r#""\ud83d\ude00 \\ud83d \ud83d""#).unwrap();
    assert_eq!(parsed, "😀 \\ud83d \u{FFFD}");
}
