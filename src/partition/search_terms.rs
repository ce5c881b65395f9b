//! What a search index holds of a value: the hashes of its terms. Changing any of this changes the format.

use twox_hash::XxHash64;

use crate::types::{KeyRef, SearchMethod};

/// Shorter pieces of text occur in nearly every block.
pub(crate) const GRAM_BYTES: usize = 5;

/// Visits the terms of a value or, for a substring, terms that every text which contains it has too.
pub(crate) fn for_each_term(method: SearchMethod, key: KeyRef<'_>, mut visit: impl FnMut(u64)) {
    let mut hash = |bytes: &[u8]| visit(XxHash64::oneshot(0, bytes));
    match (method, key) {
        (SearchMethod::Equality, KeyRef::Int(value)) => hash(&value.to_le_bytes()),
        (SearchMethod::Equality, KeyRef::Bytes(bytes)) => hash(bytes),
        (SearchMethod::Substring, KeyRef::Bytes(text)) => fold_case(text).windows(GRAM_BYTES).for_each(hash),
        (SearchMethod::Substring, KeyRef::Int(_)) => {}
    }
}

/// Lowers ASCII letters, and the two other characters that ILIKE takes for ASCII letters. The rest keep their
/// case, so that an index does not depend on a version of Unicode.
fn fold_case(text: &[u8]) -> Vec<u8> {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    String::from_utf8_lossy(text).replace('\u{212a}', "k").replace('\u{17f}', "s").to_ascii_lowercase().into_bytes()
}
