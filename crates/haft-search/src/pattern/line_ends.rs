//! Decides whether a pattern is matched against CRLF as it is stored, or against the line feed that `read` shows.

use regex_syntax::ast::{Ast, ClassSet, ClassSetItem, RepetitionKind};
use regex_syntax::hir::{Class, Hir, HirKind, Look};

/// Whether the pattern is about carriage returns, as `\r$` and `[^\r]$` are. `\r?$` and `[^\r\n]` only allow for them.
pub fn asks_for_carriage_return(ast: &Ast) -> bool {
    match ast {
        Ast::Literal(literal) => literal.c == '\r',
        Ast::ClassBracketed(class) => match &class.kind {
            ClassSet::Item(item) => contains_literal(item, '\r') && !contains_literal(item, '\n'),
            ClassSet::BinaryOp(_) => false,
        },
        Ast::Repetition(repeat) => {
            let is_optional = matches!(repeat.op.kind, RepetitionKind::ZeroOrOne | RepetitionKind::ZeroOrMore);
            !is_optional && asks_for_carriage_return(&repeat.ast)
        }
        Ast::Group(group) => asks_for_carriage_return(&group.ast),
        Ast::Alternation(options) => options.asts.iter().any(asks_for_carriage_return),
        Ast::Concat(parts) => parts.asts.iter().any(asks_for_carriage_return),
        _ => false,
    }
}

fn contains_literal(item: &ClassSetItem, character: char) -> bool {
    match item {
        ClassSetItem::Literal(literal) => literal.c == character,
        ClassSetItem::Union(union) => union.items.iter().any(|item| contains_literal(item, character)),
        _ => false,
    }
}

/// False if each match within a line ends with an ordinary character. How the line ends then makes no difference.
pub fn can_reach_line_end(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => true,
        HirKind::Literal(literal) => literal.0.ends_with(b"\r"),
        HirKind::Class(Class::Unicode(class)) => {
            class.iter().any(|range| (range.start()..=range.end()).contains(&'\r'))
        }
        HirKind::Class(Class::Bytes(class)) => class.iter().any(|range| (range.start()..=range.end()).contains(&b'\r')),
        HirKind::Capture(group) => can_reach_line_end(&group.sub),
        HirKind::Repetition(repeat) => repeat.min == 0 || can_reach_line_end(&repeat.sub),
        HirKind::Alternation(options) => options.iter().any(can_reach_line_end),
        HirKind::Concat(parts) => {
            let is_word_boundary = |part: &Hir| matches!(part.kind(), HirKind::Look(Look::WordUnicode));
            parts.iter().rfind(|part| !is_word_boundary(part)).is_none_or(can_reach_line_end)
        }
    }
}
