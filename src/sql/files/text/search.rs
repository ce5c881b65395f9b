//! Finds bytes eight at a time. Most fields end before a vectorised search would have paid for its call.

/// The position of the first of `wanted` at or after `from`, or else the text's length.
#[inline]
pub(crate) fn find<const N: usize>(text: &[u8], from: usize, wanted: [u8; N]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let mut at = from;
    while let Some(word) = text.get(at..).and_then(<[u8]>::first_chunk::<8>) {
        let (word, mut hits) = (u64::from_le_bytes(*word), 0);
        for byte in wanted {
            let differences = word ^ (ONES * u64::from(byte));
            hits |= differences.wrapping_sub(ONES) & !differences & (ONES << 7);
        }
        if hits != 0 {
            return at + hits.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    (at..text.len()).find(|&at| wanted.contains(&text[at])).unwrap_or(text.len())
}

pub(crate) fn line_end(text: &[u8], from: usize) -> usize {
    find(text, from, *b"\r\n")
}
