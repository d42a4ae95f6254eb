//! The tokenizer's input. Its own reader prepares a wide search for each run, which costs more than it saves on the
//! few bytes of a name.

use std::convert::Infallible;

use html5gum::Reader;

pub struct Input<'a>(pub &'a [u8]);

impl Reader for Input<'_> {
    type Error = Infallible;

    #[inline(always)]
    fn read_byte(&mut self) -> Result<Option<u8>, Infallible> {
        Ok(self.0.split_off_first().copied())
    }

    #[inline(always)]
    fn try_read_string(&mut self, wanted: &[u8], is_case_sensitive: bool) -> Result<bool, Infallible> {
        let fits = |start: &[u8]| if is_case_sensitive { start == wanted } else { start.eq_ignore_ascii_case(wanted) };
        let rest = self.0.split_at_checked(wanted.len()).filter(|(start, _)| fits(start));
        Ok(rest.map(|(_, rest)| self.0 = rest).is_some())
    }

    /// Inlined, `stops` is a constant, and so is the set that is made from it.
    #[inline(always)]
    fn read_until<'b>(&'b mut self, stops: &[u8], _: &'b mut [u8; 4]) -> Result<Option<&'b [u8]>, Infallible> {
        let (mut low, mut has_high) = (0_u64, false);
        for stop in stops {
            low |= 1_u64.unbounded_shl((*stop).into());
            has_high |= *stop >= 64;
        }
        let is_stop = |byte: &u8| if *byte < 64 { low >> byte & 1 == 1 } else { has_high && stops.contains(byte) };
        if self.0.first().is_some_and(is_stop) {
            return Ok(self.0.split_off(..1));
        }
        // Text and quoted values have few stops, and run long.
        let clear = if stops.len() <= 4 { clear_length(self.0, stops) } else { 0 };
        let length = self.0[clear..].iter().position(is_stop).map_or(self.0.len(), |at| clear + at);
        Ok(self.0.split_off(..length).filter(|run| !run.is_empty()))
    }
}

/// How many bytes come before the first stop, looking only at whole words of eight.
#[inline(always)]
fn clear_length(bytes: &[u8], stops: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xFF;
    let words = bytes.as_chunks::<8>().0;
    for (index, word) in words.iter().enumerate() {
        let mut found = 0;
        for stop in stops {
            // Subtracting one sets the top bit of the first byte that is zero, and of none before it.
            let difference = u64::from_le_bytes(*word) ^ (ONES * u64::from(*stop));
            found |= difference.wrapping_sub(ONES) & !difference & (ONES << 7);
        }
        if found != 0 {
            return index * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8
}

#[cfg(test)]
mod tests {
    use html5gum::{Readable, Tokenizer};

    use super::*;

    #[test]
    fn it_gives_the_tokens_that_the_tokenizers_own_reader_does() {
        let pieces = "<a <B </a> > /> = ' \" ` &amp; &no \0 \r \n é <!-- --> <![CDATA[ ]]> <!DOCTYPE some-longer-word";
        let pieces: Vec<_> = pieces.split(' ').chain([" "]).collect();
        for seed in 0..2_000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let html: String = (0..30).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let ours: Vec<_> = Tokenizer::new(Input(html.as_bytes())).collect();
            assert_eq!(ours, Tokenizer::new(html.to_reader()).collect::<Vec<_>>(), "{html:?}");
        }
    }
}
