//! The checksums at the end of every page of the catalog, and the mending of one flipped bit.
//!
//! A page holds rows of many tables, so merely detecting a flipped bit would let it take them all away.

use twox_hash::XxHash64;

pub(super) const PAGE_BYTES: usize = 4096;
/// A CRC-32, a hash, and two words that hide both from the checksum of SQLite's write-ahead log.
pub(super) const TRAILER_BYTES: usize = 16;
const BODY_BYTES: usize = PAGE_BYTES - TRAILER_BYTES;

pub(super) type Page = [u8; PAGE_BYTES];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Condition {
    Sound,
    /// One bit was wrong, and has been put right in memory.
    Mended,
    Damaged,
}

fn checksums(page: &Page, place: u64) -> [u32; 2] {
    let body = &page[..BODY_BYTES];
    [crc32fast::hash(body), XxHash64::oneshot(place, body) as u32]
}

fn trailer(page: &Page) -> [[u8; 4]; 4] {
    std::array::from_fn(|word| page[BODY_BYTES..].as_chunks().0[word])
}

/// `place` seeds the hash, so that the right bytes in the wrong place fail too.
pub(super) fn stamp(page: &mut Page, place: u64) {
    let [crc, hash] = checksums(page, place).map(u32::to_le_bytes);
    // SQLite has summed the page for its log already, as `s += x + t; t += y + s` over pairs of native words. The
    // last pair undoes our change to the one before it, so that any SQLite still accepts the log.
    let old = trailer(page).map(u32::from_ne_bytes);
    let s = u32::from_ne_bytes(crc).wrapping_sub(old[0]);
    let t = u32::from_ne_bytes(hash).wrapping_sub(old[1]).wrapping_add(s);
    let [x, y] = [old[2].wrapping_sub(s).wrapping_sub(t), old[3].wrapping_sub(t)].map(u32::to_ne_bytes);
    page[BODY_BYTES..].copy_from_slice([crc, hash, x, y].as_flattened());
}

pub(super) fn verify(page: &mut Page, place: u64) -> Condition {
    let differences = |page: &Page| {
        let (found, stored) = (checksums(page, place), trailer(page).map(u32::from_le_bytes));
        [found[0] ^ stored[0], found[1] ^ stored[1]]
    };
    let suspect = match differences(page) {
        [0, 0] => return Condition::Sound,
        [crc, 0] if crc.is_power_of_two() => Some(8 * BODY_BYTES + crc.ilog2() as usize),
        [0, hash] => Some(8 * BODY_BYTES + 32 + hash.ilog2() as usize),
        [crc, _] => bit_that_changes_crc_by(crc),
    };
    let Some(bit) = suspect else { return Condition::Damaged };
    let mut mended = *page;
    mended[bit / 8] ^= 1 << (bit % 8);
    if differences(&mended) != [0, 0] {
        return Condition::Damaged;
    }
    *page = mended;
    Condition::Mended
}

/// A CRC is linear: what a flipped bit does to it depends only on how far the bit is from the end.
fn bit_that_changes_crc_by(difference: u32) -> Option<usize> {
    const POLYNOMIAL: u32 = 0xedb8_8320;
    let mut effect = 1;
    (0..8 * BODY_BYTES).rev().find(|_| {
        effect = (effect >> 1) ^ ((effect & 1) * POLYNOMIAL);
        effect == difference
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_page(random: &mut fastrand::Rng) -> Page {
        std::array::from_fn(|_| random.u8(..))
    }

    #[test]
    fn one_flipped_bit_is_mended_and_two_are_refused() {
        let mut random = fastrand::Rng::with_seed(0);
        let mut sound = random_page(&mut random);
        stamp(&mut sound, 7);
        assert_eq!(verify(&mut sound, 7), Condition::Sound);
        assert_eq!(verify(&mut sound, 8), Condition::Damaged);
        assert_eq!(verify(&mut [0; PAGE_BYTES], 0), Condition::Damaged);
        let bits = 8 * (BODY_BYTES + 8);
        for bit in (0..bits).step_by(257).chain(bits - 72..bits) {
            let mut page = sound;
            page[bit / 8] ^= 1 << (bit % 8);
            let (mut twice, other) = (page, (bit + random.usize(1..bits)) % bits);
            twice[other / 8] ^= 1 << (other % 8);
            assert_eq!((verify(&mut page, 7), page), (Condition::Mended, sound), "bit {bit}");
            assert_eq!(verify(&mut twice, 7), Condition::Damaged, "bits {bit} and {other}");
        }
    }
}
