//! Requests and responses are written as the JSON that JavaScript sends and reads.

use std::io::Cursor;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::{GrayImage, ImageFormat};
use serde_json::{Value, json};

use super::*;
use crate::cut::safe_cuts;
use crate::shrink::excerpt;
use crate::transcript::transcript;

/// A part with `text`, its sizes, and further `fields`.
fn part(text: &str, mut fields: Value) -> Value {
    fields["text"] = json!(text);
    fields["bytes"] = json!(text.len());
    fields["chars"] = json!(text.encode_utf16().count());
    fields
}

fn message(role: &str, parts: &[Value]) -> Message {
    serde_json::from_value(json!({ "role": role, "isSummary": false, "parts": parts })).unwrap()
}

fn text(role: &str, text: &str) -> Message {
    message(role, &[part(text, json!({}))])
}

fn summary(content: &str) -> Message {
    Message { is_summary: true, ..text("user", content) }
}

fn call(id: &str) -> Message {
    message("assistant", &[part("{}", json!({ "kind": "call", "toolName": "read", "opens": id }))])
}

fn result_in(form: &str, id: &str, text: &str) -> Message {
    message("tool", &[part(text, json!({ "kind": "result", "toolName": "read", "follows": id, "form": form }))])
}

fn result(id: &str, text: &str) -> Message {
    result_in("text", id, text)
}

fn ask(request: Value, messages: &[Message]) -> Value {
    json!(respond(&serde_json::from_value(request).unwrap(), messages))
}

fn plan(messages: &[Message], threshold: usize, keep_recent: usize) -> Value {
    let request =
        json!({ "ask": "plan", "threshold": threshold, "summary": 50, "keepRecent": keep_recent, "mayShrink": true });
    ask(request, messages)
}

fn cut_positions(messages: &[Message]) -> Vec<usize> {
    let is_safe = safe_cuts(messages);
    (0..is_safe.len()).filter(|position| is_safe[*position]).collect()
}

/// What is left of a result of `length` times `x`, if `kept` of them stay at each end.
fn shrunk(length: usize, kept: usize) -> String {
    let end = "x".repeat(kept);
    let advice = "Call the tool again, for less, if you need them";
    format!("{end}\n[{} characters left out to save room. {advice}.]\n{end}", length - 2 * kept)
}

#[test]
fn text_costs_by_its_bytes_and_not_its_characters() {
    let tokens = |content: &str| ask(json!({ "ask": "tokens" }), &[text("user", content)]);
    assert_eq!([tokens("abcd"), tokens("abcde"), tokens("漢字漢字")], [1, 2, 3]);
}

#[test]
fn an_image_costs_by_its_pixels_and_a_file_by_its_size() {
    let tokens = |attachment: Value| {
        ask(json!({ "ask": "tokens" }), &[message("user", &[json!({ "attachments": [attachment] })])])
    };
    let image = |width, height| {
        let mut png = Cursor::new(Vec::new());
        GrayImage::new(width, height).write_to(&mut png, ImageFormat::Png).unwrap();
        json!({ "mediaType": "image/png", "start": BASE64_STANDARD.encode(png.into_inner()) })
    };
    assert_eq!([tokens(image(8, 8)), tokens(image(750, 200)), tokens(image(1500, 1000))], [85, 200, 1600]);
    assert_eq!(tokens(json!({ "mediaType": "image/png", "start": "not base64" })), 1600);
    assert_eq!(tokens(json!({ "mediaType": "text/plain", "bytes": 400 })), 100);
    assert_eq!(tokens(json!({ "mediaType": "application/pdf", "bytes": 1_000_000 })), 10_000);
}

#[test]
fn a_call_is_never_cut_from_its_result() {
    let messages = [text("user", "go"), call("a"), result("a", "1"), text("assistant", "done")];
    assert_eq!(cut_positions(&messages), [0, 1, 3, 4]);
}

#[test]
fn an_id_that_is_used_again_does_not_tie_two_turns_together() {
    assert_eq!(cut_positions(&[call("a"), result("a", "1"), call("a"), result("a", "2")]), [0, 2, 4]);
}

#[test]
fn a_call_that_waits_for_its_result_is_kept_until_the_user_moves_on() {
    assert_eq!(cut_positions(&[text("user", "go"), call("a"), text("assistant", "waiting")]), [0, 1]);
    assert_eq!(cut_positions(&[text("user", "go"), call("a"), text("user", "never mind")]), [0, 1, 2, 3]);
}

#[test]
fn reasoning_is_never_cut_from_the_reply_that_follows_it() {
    let reasoning = message("assistant", &[part("hm", json!({ "kind": "reasoning" }))]);
    assert_eq!(cut_positions(&[reasoning, text("assistant", "yes")]), [0, 2]);
}

#[test]
fn a_plan_keeps_the_system_messages_and_whole_recent_exchanges() {
    let messages = [text("system", "be brief"), text("user", "go"), call("a"), result("a", "1")];
    assert_eq!(plan(&messages, 1000, 1), json!({ "start": 1, "cut": 2, "hasNews": true, "changes": [] }));
    assert_eq!(plan(&messages, 1000, 9), json!({ "start": 1, "cut": 1, "hasNews": false, "changes": [] }));
}

#[test]
fn a_summary_and_a_short_reply_are_not_worth_summarising_again() {
    let has_news = |reply: &str| {
        plan(&[summary("so far"), text("assistant", reply), text("user", "next")], 1000, 1)["hasNews"].clone()
    };
    assert_eq!([has_news("ok"), has_news(&"x".repeat(1000))], [false, true]);
}

#[test]
fn the_oldest_results_shrink_until_half_of_the_threshold_is_reached() {
    let large = "x".repeat(4000);
    let messages = [call("a"), result("a", &large), call("b"), result("b", &large), text("user", "next")];
    let change = |message: usize| json!({ "message": message, "part": 0, "text": shrunk(4000, 138) });
    assert_eq!(plan(&messages, 5000, 1)["changes"], json!([]));
    assert_eq!(plan(&messages, 3000, 1)["changes"], json!([change(1)]));
    assert_eq!(plan(&messages, 1000, 1)["changes"], json!([change(1), change(3)]));
}

#[test]
fn a_recent_result_shrinks_only_if_that_is_needed_and_enough() {
    let messages = [call("a"), result("a", &"x".repeat(40_000))];
    assert_eq!(plan(&messages, 20_000, 2)["changes"], json!([]));
    // The call and a stub take 102 tokens. A third of the other 900 stays free, which leaves 700 for the result.
    assert_eq!(plan(&messages, 1002, 2)["changes"], json!([{ "message": 1, "part": 0, "text": shrunk(40_000, 1338) }]));
    assert_eq!(plan(&messages, 50, 2)["changes"], json!([]));
}

#[test]
fn a_json_result_keeps_its_shape() {
    let output = json!({ "ok": true, "pages": ["x".repeat(4000)] }).to_string();
    let messages = [call("a"), result_in("json", "a", &output), text("user", "next")];
    let expected = json!({ "ok": true, "pages": [shrunk(4000, 39)] }).to_string();
    assert_eq!(plan(&messages, 1000, 1)["changes"], json!([{ "message": 1, "part": 0, "json": expected }]));
}

#[test]
fn an_excerpt_splits_no_character_and_counts_as_javascript_does() {
    assert_eq!(excerpt(&"😀".repeat(10), 20, 11, ""), "😀\n[16 characters left out.]\n😀");
    assert_eq!(excerpt("whole", 5, 5, ""), "whole");
    // Only the two ends of a longer text were sent.
    assert_eq!(excerpt("abyz", 26, 100, ""), "ab\n[22 characters left out.]\nyz");
}

#[test]
fn a_transcript_labels_each_part_and_leaves_out_reasoning_and_images() {
    let picture = json!({ "attachments": [{ "mediaType": "image/png", "filename": "a.png" }] });
    let messages = [
        summary("so far"),
        message("user", &[part("look", picture)]),
        message("assistant", &[part("hm", json!({ "kind": "reasoning" }))]),
        call("a"),
        result("a", "0123456789"),
        message("tool", &[part("", json!({ "kind": "result", "toolName": "read", "isError": true }))]),
    ];
    let expected = "[summary of all before]\nso far\n\n[user]\nlook\n[image a.png (image/png) left out]\n\n\
        [call to read]\n{}\n\n[result of read]\n01\n[6 characters left out.]\n89\n\n[error from read]\n\n\n";
    assert_eq!(transcript(&messages, 4), expected);
}

#[test]
fn chunks_leave_room_for_the_summaries_and_an_oversized_message_becomes_text() {
    // A lone chunk has room for 80 tokens. Each of several has room for 70, which is 280 bytes.
    let request = json!({ "ask": "chunks", "size": 100, "summary": 10, "takesMessages": true });
    let of_tokens = |tokens: usize| text("user", &"x".repeat(tokens * 4));
    let range = |start: usize, end: usize| json!({ "messages": { "start": start, "end": end } });
    assert_eq!(ask(request.clone(), &[40, 40].map(of_tokens)), json!([range(0, 2)]));
    assert_eq!(ask(request.clone(), &[40, 40, 30].map(of_tokens)), json!([range(0, 1), range(1, 3)]));

    let long = format!("[user]\n{}\n\n", "x".repeat(400));
    let expected = json!([range(0, 1), { "text": long[..280] }, { "text": long[280..] }]);
    assert_eq!(ask(request, &[40, 100].map(of_tokens)), expected);
}
