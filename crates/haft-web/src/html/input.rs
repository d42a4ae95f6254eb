//! A faster reader for the tokenizer. html5gum's own reader sets up a SIMD search for each run of bytes, which costs
//! more than it saves on a short tag name.

use std::convert::Infallible;

use html5gum::Reader;

/// The bytes that the tokenizer has not read yet.
pub struct SliceReader<'a>(pub &'a [u8]);

impl Reader for SliceReader<'_> {
    type Error = Infallible;

    #[inline(always)]
    fn read_byte(&mut self) -> Result<Option<u8>, Infallible> {
        Ok(self.0.split_off_first().copied())
    }

    #[inline(always)]
    fn try_read_string(&mut self, wanted: &[u8], is_case_sensitive: bool) -> Result<bool, Infallible> {
        let Some((start, rest)) = self.0.split_at_checked(wanted.len()) else { return Ok(false) };
        let is_match = if is_case_sensitive { start == wanted } else { start.eq_ignore_ascii_case(wanted) };
        if is_match {
            self.0 = rest;
        }
        Ok(is_match)
    }

    /// Once this is inlined, `stops` is a constant, so the compiler computes the bit set ahead of time.
    #[inline(always)]
    fn read_until<'b>(&'b mut self, stops: &[u8], _: &'b mut [u8; 4]) -> Result<Option<&'b [u8]>, Infallible> {
        // A bit for each stop byte below 64. Higher ones are rare, and are looked up in `stops`.
        let mut low_stops = 0_u64;
        let mut has_high_stops = false;
        for stop in stops {
            low_stops |= 1_u64.unbounded_shl((*stop).into());
            has_high_stops |= *stop >= 64;
        }
        let is_stop =
            |byte: &u8| if *byte < 64 { low_stops >> byte & 1 == 1 } else { has_high_stops && stops.contains(byte) };
        if self.0.first().is_some_and(is_stop) {
            return Ok(self.0.split_off(..1));
        }
        // Text and quoted values are long and have few stop bytes, so they are scanned eight bytes at a time.
        let skipped = if stops.len() <= 4 { bytes_before_stop(self.0, stops) } else { 0 };
        let length = self.0[skipped..].iter().position(is_stop).map_or(self.0.len(), |at| skipped + at);
        Ok(self.0.split_off(..length).filter(|run| !run.is_empty()))
    }
}

/// How many bytes come before the first stop, looking only at whole words of eight.
#[inline(always)]
fn bytes_before_stop(bytes: &[u8], stops: &[u8]) -> usize {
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
            let ours: Vec<_> = Tokenizer::new(SliceReader(html.as_bytes())).collect();
            assert_eq!(ours, Tokenizer::new(html.to_reader()).collect::<Vec<_>>(), "{html:?}");
        }
    }
}
