//! A quick test that rules out most names before a glob is tried on their paths.

use std::ffi::OsStr;

/// Every name that a glob matches holds one of `texts`. If there are no texts, any name may match.
#[derive(Default)]
pub struct NameHint {
    texts: Vec<String>,
    /// Whether the text must be at the end of the name.
    is_at_end: bool,
}

impl NameHint {
    /// Takes the literal text from the end of the glob, as far back as it is sure to lie within the file's name.
    pub fn of(glob: &str) -> Self {
        const SPECIAL: [char; 9] = ['/', '*', '?', '[', ']', '{', '}', ',', '\\'];
        let plain_end = |text: &str| text.rsplit(SPECIAL).next().unwrap_or_default().to_owned();
        let group = glob.strip_suffix('}').and_then(|rest| rest.rsplit_once('{'));
        if let Some((before, options)) = group.filter(|(before, _)| !before.contains(['\\', '[', '{'])) {
            let is_plain = options.split(',').all(|option| !option.contains(SPECIAL));
            // A glob with braces also matches a name that holds the braces themselves.
            let texts = options.split(',').map(|option| plain_end(before) + option).chain(["}".to_owned()]);
            return if is_plain { Self { texts: texts.collect(), is_at_end: true } } else { Self::default() };
        }
        let tail = glob.rsplit(['/', '[', ']', '{', '}', '\\']).next().unwrap_or_default();
        let runs = || tail.split(['*', '?']);
        let last = runs().next_back().unwrap_or_default();
        let longest = runs().max_by_key(|run| run.len()).unwrap_or_default();
        let is_at_end = last.len() > 1 || longest == last;
        let text = if is_at_end { last } else { longest };
        Self { texts: vec![text.to_owned()], is_at_end }
    }

    /// Whether a matching name may end in `byte`.
    pub fn allows_last(&self, byte: u8) -> bool {
        let fits = |text: &String| text.as_bytes().last().is_none_or(|last| *last == byte);
        !self.is_at_end || self.texts.is_empty() || self.texts.iter().any(fits)
    }

    pub fn allows(&self, name: &OsStr) -> bool {
        let name = name.as_encoded_bytes();
        // Comparing one byte first settles nearly every name without a call.
        let holds = |text: &[u8]| match text {
            [] => true,
            [.., last] if self.is_at_end => name.last() == Some(last) && name.ends_with(text),
            [first, ..] => name.windows(text.len()).any(|part| part[0] == *first && part == text),
        };
        self.texts.is_empty() || self.texts.iter().any(|text| holds(text.as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use haft_base::text::PathGlob;

    #[test]
    fn it_never_rules_out_a_name_that_the_glob_matches() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text =
            |parts: &[&str]| (0..random.usize(1..6)).map(|_| parts[random.usize(..parts.len())]).collect::<String>();
        let (mut matched, mut ruled_out) = (0, 0);
        for _ in 0..2000 {
            let source =
                text(&["a", "b", ".", "*", "?", "/", "**/", "{a,b}", "{,a/b}", "[!a]", "[ab]", "\\*", "\\{", ",", "}"]);
            let Ok(glob) = PathGlob::new(&source) else { continue };
            let hint = NameHint::of(&source);
            for _ in 0..50 {
                let path = text(&["a", "b", ".", "a/", "b/", "*", "{a,b}", "[ab]"]);
                let name = OsStr::new(path.rsplit('/').next().unwrap());
                let is_match = !name.is_empty() && glob.is_match(Path::new(&path));
                assert!(
                    !is_match || (hint.allows(name) && hint.allows_last(path.as_bytes()[path.len() - 1])),
                    "{source} matches {path}"
                );
                matched += usize::from(is_match);
                ruled_out += usize::from(!hint.allows(name));
            }
        }
        assert!(matched > 1000 && ruled_out > 10_000, "{matched} {ruled_out}");
    }
}
