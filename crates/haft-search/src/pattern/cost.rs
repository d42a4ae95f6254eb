//! Estimates the time and memory that a pattern takes, before the regex library is asked to spend them.

use std::ops::Range;

use regex_syntax::ast::{self, Ast, ClassPerlKind, ClassSet, ClassSetItem, Flag, GroupKind};
use regex_syntax::hir::{Class, Hir, HirKind};

use super::{Pattern, too_complex};
use haft_base::{Error, ErrorCode, Result};

/// No character from this code point on has an upper or lower case.
const CASED_CHARACTERS_END: usize = 0x1F000;
/// To ignore case, the library looks up each character of a class. This many take about a tenth of a second.
const MAX_FOLDED_CHARACTERS: usize = 25 * CASED_CHARACTERS_END;
/// The limit on the character ranges of all classes together. `\w` has about 800.
const MAX_RANGES: usize = 1_000_000;
/// A pattern with more estimated states is refused at once, because the library would take long to reach its own limit.
const MAX_STATES: usize = 300_000;
/// The work, in states times bytes of text, that the slowest engine does in about a tenth of a second.
const WORK_PER_STEP: usize = 4_000_000;
const MIN_STEP_BYTES: usize = 16;
/// The memory that all the threads of one search may use for matching.
const MAX_MATCHING_BYTES: usize = 120 << 20;
const MIN_CACHE_BYTES: usize = 8 << 20;
const MAX_CACHE_BYTES: usize = 32 << 20;
/// Memory for each state of the automaton: in the DFA's cache, in a thread's other tables, and in the compiler.
const CACHE_BYTES_PER_STATE: usize = 2_000;
const THREAD_BYTES_PER_STATE: usize = 100;
const COMPILE_BYTES_PER_STATE: usize = 300;

/// The size of a pattern's automaton, roughly.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    states: usize,
    /// How many states one byte of text may have to visit.
    width: usize,
}

impl Cost {
    pub fn of(hir: &Hir) -> Self {
        match hir.kind() {
            HirKind::Empty => Self::default(),
            HirKind::Literal(literal) => Self { states: literal.0.len(), width: literal.0.len() },
            HirKind::Class(Class::Unicode(class)) if !class.is_ascii() => {
                Self { states: 8 + class.ranges().len() / 2, width: 2 }
            }
            HirKind::Class(_) => Self { states: 1, width: 1 },
            HirKind::Look(_) => Self { states: 1, width: 2 },
            HirKind::Capture(group) => Self::of(&group.sub),
            HirKind::Concat(parts) => parts.iter().map(Self::of).fold(Self::default(), Self::plus),
            HirKind::Alternation(options) => {
                let costs = options.iter().map(Self::of);
                let all = costs.clone().fold(Self { states: 1, width: options.len() }, Self::plus);
                // Plain texts are compiled to a trie, in which a match follows one branch.
                if options.iter().all(|option| matches!(option.kind(), HirKind::Literal(_))) {
                    return Self { width: 2 * costs.map(|cost| cost.width).max().unwrap_or_default(), ..all };
                }
                all
            }
            HirKind::Repetition(repeat) => {
                let copies = repeat.max.unwrap_or(repeat.min).max(1) as usize;
                let once = Self::of(&repeat.sub).plus(Self { states: 1, width: 1 });
                Self { states: once.states.saturating_mul(copies), width: once.width.saturating_mul(copies) }
            }
        }
    }

    fn plus(self, other: Self) -> Self {
        Self { states: self.states.saturating_add(other.states), width: self.width.saturating_add(other.width) }
    }

    pub fn is_too_high(self) -> bool {
        self.states > MAX_STATES
    }

    /// How much text may be matched between two checks for an abort.
    pub fn step_bytes(self) -> usize {
        (WORK_PER_STEP / self.width.max(1)).max(MIN_STEP_BYTES)
    }

    pub fn cache_bytes(self) -> usize {
        self.states.saturating_mul(CACHE_BYTES_PER_STATE).clamp(MIN_CACHE_BYTES, MAX_CACHE_BYTES)
    }

    pub fn compile_bytes(self) -> usize {
        self.states.saturating_mul(COMPILE_BYTES_PER_STATE)
    }

    pub fn max_threads(self) -> usize {
        let per_thread = self.states.saturating_mul(THREAD_BYTES_PER_STATE).saturating_add(self.cache_bytes());
        (MAX_MATCHING_BYTES / per_thread).max(1)
    }
}

/// A regex that matches what `regex` does and is cheaper to compile. Fails if that would still take too long.
pub fn simplified(pattern: &Pattern<'_>, regex: &str, ast: &Ast) -> Result<String> {
    let mut simplifier =
        Simplifier { regex, edits: Vec::new(), ranges: 0, folded_characters: 0, may_ignore_case: pattern.ignores_case };
    simplifier.visit(ast)?;
    if simplifier.may_ignore_case && simplifier.folded_characters > MAX_FOLDED_CHARACTERS {
        return Err(Error::new(
            ErrorCode::TooLarge,
            "`pattern` has too many wide classes to ignore case in them",
            "Write a class once with a count such as {30}, or search for a part of it",
        )
        .with_reason("pattern-too-complex"));
    }
    let mut simplified = String::new();
    let mut copied = 0;
    for (range, text) in simplifier.edits {
        simplified.extend([&regex[copied..range.start], text]);
        copied = range.end;
    }
    Ok(simplified + &regex[copied..])
}

struct Simplifier<'a> {
    regex: &'a str,
    /// Replacements in `regex`, in order.
    edits: Vec<(Range<usize>, &'static str)>,
    ranges: usize,
    /// How many characters the library looks up if it ignores case.
    folded_characters: usize,
    may_ignore_case: bool,
}

impl Simplifier<'_> {
    /// The parser has limited the depth of the tree.
    fn visit(&mut self, ast: &Ast) -> Result<()> {
        match ast {
            Ast::Flags(set) => self.note_flags(&set.flags),
            Ast::Group(group) => {
                // Captures are never used, and a thread's tables would grow with their number times the states.
                let start = group.span.start.offset;
                match &group.kind {
                    GroupKind::CaptureIndex(_) => self.edits.push((start..start + 1, "(?:")),
                    GroupKind::CaptureName { name, .. } => self.edits.push((start..name.span.end.offset + 1, "(?:")),
                    GroupKind::NonCapturing(flags) => self.note_flags(flags),
                }
                self.visit(&group.ast)?;
            }
            Ast::ClassBracketed(class) if is_caseless(&class.kind) => {
                let start = class.span.start.offset;
                let end = class.span.end.offset;
                self.edits.extend([(start..start, "(?-i:"), (end..end, ")")]);
                self.visit_set(&class.kind, 0)?;
            }
            Ast::ClassBracketed(class) => self.visit_set(&class.kind, 1)?,
            Ast::ClassPerl(class) => self.add(perl_class_size(class), 0)?,
            Ast::ClassUnicode(class) => self.add(self.unicode_class_size(class), 1)?,
            Ast::Repetition(repeat) => self.visit(&repeat.ast)?,
            Ast::Alternation(options) => options.asts.iter().try_for_each(|option| self.visit(option))?,
            Ast::Concat(parts) => parts.asts.iter().try_for_each(|part| self.visit(part))?,
            Ast::Empty(_) | Ast::Literal(_) | Ast::Dot(_) | Ast::Assertion(_) => {}
        }
        Ok(())
    }

    fn note_flags(&mut self, flags: &ast::Flags) {
        self.may_ignore_case |= flags.flag_state(Flag::CaseInsensitive) == Some(true);
    }

    /// `folds` is how often the library folds the case of what is here: once for each bracket or operator around it.
    fn visit_set(&mut self, set: &ClassSet, folds: usize) -> Result<()> {
        match set {
            ClassSet::Item(item) => self.visit_item(item, folds),
            ClassSet::BinaryOp(operation) => {
                self.visit_set(&operation.lhs, folds + 1)?;
                self.visit_set(&operation.rhs, folds + 1)
            }
        }
    }

    fn visit_item(&mut self, item: &ClassSetItem, folds: usize) -> Result<()> {
        match item {
            ClassSetItem::Union(union) => union.items.iter().try_for_each(|item| self.visit_item(item, folds)),
            ClassSetItem::Bracketed(class) => {
                // Joining a class to its parent costs about as much as a wide class has ranges.
                let characters = if class.negated { CASED_CHARACTERS_END } else { 0 };
                self.add(ClassSize { ranges: 1_000, characters }, folds)?;
                self.visit_set(&class.kind, folds + 1)
            }
            ClassSetItem::Ascii(class) => {
                let characters = if class.negated { CASED_CHARACTERS_END } else { 128 };
                self.add(ClassSize { ranges: 1_000, characters }, folds)
            }
            ClassSetItem::Perl(class) => self.add(perl_class_size(class), folds),
            ClassSetItem::Unicode(class) => self.add(self.unicode_class_size(class), folds + 1),
            ClassSetItem::Range(range) => {
                self.add(ClassSize { ranges: 1, characters: cased_length(range.start.c, range.end.c) }, folds)
            }
            ClassSetItem::Literal(_) | ClassSetItem::Empty(_) => Ok(()),
        }
    }

    fn add(&mut self, size: ClassSize, folds: usize) -> Result<()> {
        self.ranges += size.ranges;
        self.folded_characters = self.folded_characters.saturating_add(size.characters * folds);
        if self.ranges > MAX_RANGES {
            return Err(too_complex());
        }
        Ok(())
    }

    fn unicode_class_size(&self, class: &ast::ClassUnicode) -> ClassSize {
        let hir = regex_syntax::parse(&self.regex[class.span.start.offset..class.span.end.offset]);
        let ranges = match hir.as_ref().map(Hir::kind) {
            Ok(HirKind::Class(Class::Unicode(class))) => class.ranges(),
            _ => &[],
        };
        let characters = ranges.iter().map(|range| cased_length(range.start(), range.end())).sum();
        // Case is folded before a class is negated. Looking a class up costs as much as some hundred ranges do.
        ClassSize {
            ranges: ranges.len().max(500),
            characters: if class.is_negated() { CASED_CHARACTERS_END } else { characters },
        }
    }
}

#[derive(Clone, Copy)]
struct ClassSize {
    ranges: usize,
    /// How many of its characters the library looks up to ignore case.
    characters: usize,
}

fn perl_class_size(class: &ast::ClassPerl) -> ClassSize {
    match class.kind {
        ClassPerlKind::Word => ClassSize { ranges: 800, characters: 10_000 },
        _ if class.negated => ClassSize { ranges: 80, characters: CASED_CHARACTERS_END },
        _ => ClassSize { ranges: 80, characters: 0 },
    }
}

fn cased_length(first: char, last: char) -> usize {
    CASED_CHARACTERS_END.min(last as usize + 1).saturating_sub(first as usize)
}

/// Whether ignoring case leaves a class as it is, as with `[\s\S]` or `[\w-]`.
fn is_caseless(set: &ClassSet) -> bool {
    let is_caseless_item = |item: &ClassSetItem| match item {
        ClassSetItem::Perl(_) => true,
        ClassSetItem::Literal(literal) => literal.c.is_ascii() && !literal.c.is_ascii_alphabetic(),
        _ => false,
    };
    match set {
        ClassSet::Item(ClassSetItem::Union(union)) => union.items.iter().all(is_caseless_item),
        ClassSet::Item(item) => is_caseless_item(item),
        ClassSet::BinaryOp(_) => false,
    }
}
