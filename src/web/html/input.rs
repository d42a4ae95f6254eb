//! The tokenizer's input. Its own reader prepares a wide search for each run, which costs more than it saves on the
//! few bytes of a name or a class.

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
        let length = self.0.iter().position(is_stop).unwrap_or(self.0.len());
        Ok(self.0.split_off(..length.max(1)))
    }
}
