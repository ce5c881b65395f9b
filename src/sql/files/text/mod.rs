//! What CSV and JSON share: unpacking and decoding a file, cutting it into chunks, and gathering rows from them.

mod batch;
mod chunks;
mod input;
mod output;
mod place;
mod search;

pub(super) use self::batch::Batch;
pub(super) use self::chunks::{Decoded, Decoder, Emit, Ending, decode};
pub(super) use self::input::{Charset, Input};
pub(super) use self::output::Output;
pub(super) use self::search::{find, line_end};
