//! Lets the plain text in a pattern match both its composed and its decomposed form (NFC and NFD).

use std::ops::Range;

use regex_syntax::ast::{Ast, Literal, LiteralKind};

use crate::normal_forms::other_normal_form;

/// Rewrites each run of plain text as `(?:written|other form)`. `None` if no text in `regex` has another form.
pub fn in_both_forms(regex: &str, ast: &Ast) -> Option<String> {
    if regex.is_ascii() {
        return None;
    }
    let mut others = Vec::new();
    collect_other_forms(ast, &mut others);
    if others.is_empty() {
        return None;
    }
    let mut widened = String::new();
    let mut copied = 0;
    for (range, other) in others {
        let before = &regex[copied..range.start];
        let written = &regex[range.clone()];
        widened.extend([before, "(?:", written, "|", &regex_syntax::escape(&other), ")"]);
        copied = range.end;
    }
    Some(widened + &regex[copied..])
}

/// Adds the place and the other form of each run of plain text that has one, in order.
fn collect_other_forms(ast: &Ast, others: &mut Vec<(Range<usize>, String)>) {
    match ast {
        Ast::Literal(_) => others.extend(other_form_of_run(std::slice::from_ref(ast))),
        Ast::Concat(parts) => {
            for run in parts.asts.chunk_by(|left, right| as_plain(left).is_some() && as_plain(right).is_some()) {
                match run {
                    [part] => collect_other_forms(part, others),
                    _ => others.extend(other_form_of_run(run)),
                }
            }
        }
        Ast::Group(group) => collect_other_forms(&group.ast, others),
        Ast::Repetition(repeat) => collect_other_forms(&repeat.ast, others),
        Ast::Alternation(options) => options.asts.iter().for_each(|option| collect_other_forms(option, others)),
        _ => {}
    }
}

/// A character that is given by its code, as `\x{301}`, means just that code.
fn as_plain(ast: &Ast) -> Option<&Literal> {
    match ast {
        Ast::Literal(literal) if literal.kind == LiteralKind::Verbatim => Some(literal),
        _ => None,
    }
}

fn other_form_of_run(run: &[Ast]) -> Option<(Range<usize>, String)> {
    let text: String = run.iter().filter_map(as_plain).map(|literal| literal.c).collect();
    let other = other_normal_form(&text)?;
    Some((run.first()?.span().start.offset..run.last()?.span().end.offset, other))
}
