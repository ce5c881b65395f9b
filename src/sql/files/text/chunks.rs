//! Decodes a text file in chunks on several threads.
//!
//! Where a record starts can be known only by reading all that comes before it. So each chunk is cut where one
//! *seems* to start, and decoded on that guess. If the chunk before does not end there after all, the work is thrown
//! away and done again from the true start. A wrong guess costs time, and never changes a value.

use std::ops::Range;

use super::Input;
use super::place::Place;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::MAX_RECORD_BYTES;
use crate::monitor::Monitor;
use crate::sql::files::Records;
use crate::sql::files::parallel::in_order;

const CHUNK_BYTES: usize = 1 << 20;

pub(crate) trait Decoder: Sync {
    /// What must be remembered from one record to the next. The default is that of a file's start.
    type State: Copy + Default + PartialEq + Send;

    /// Guesses a late place in `text` where a record starts, and the state there.
    fn cut(&self, text: &[u8]) -> Option<(usize, Self::State)>;

    /// Reads whole records from the start of `text`. It may leave some text only if `is_last` is false.
    fn decode(&self, text: &[u8], state: &mut Self::State, is_last: bool) -> Result<Decoded>;

    /// What to do about a record that is too long.
    fn long_record_remedy(&self) -> &'static str;
}

/// The places in it count from the start of the text that was decoded.
pub(crate) struct Decoded {
    pub(super) records: Records,
    pub(super) last_record: Range<usize>,
    pub(super) end: Place,
    pub(super) ending: Ending,
}

/// Why decoding stopped.
pub(crate) enum Ending {
    OutOfText,
    BatchIsFull,
    RecordIsTooLong,
    /// There is no telling where the next record starts.
    Lost(Error),
}

/// Takes a batch and the text of its last record, and says whether to go on.
pub(crate) type Emit<'a> = &'a mut dyn FnMut(Records, &[u8]) -> Result<bool>;

struct Chunk<State> {
    text: Vec<u8>,
    state: State,
    is_last: bool,
}

/// The errors about the file start with `name`; those of `emit` pass unchanged.
pub(crate) fn decode<D: Decoder>(
    mut input: Input,
    name: &str,
    decoder: &D,
    monitor: &Monitor,
    emit: Emit,
) -> Result<()> {
    let (place, state) = (input.place, D::State::default());
    let mut reader = Reader { name, decoder, monitor, emit, place, rows: 0, state, rest: Vec::new(), retry_at: 0 };
    let mut next_state = Some(state);
    let chunks = std::iter::from_fn(|| {
        let state = next_state.take()?;
        Some(input.fill(CHUNK_BYTES).map_err(|error| error.within(name)).map(|()| {
            let (text, is_last) = (input.text(), input.is_whole());
            let mut end = text.len();
            if !is_last {
                // Cutting between CR and LF would count two lines.
                let anywhere = (end - usize::from(text.ends_with(b"\r")), state);
                let (cut, state) = decoder.cut(text).filter(|&(cut, _)| cut > end / 2).unwrap_or(anywhere);
                (end, next_state) = (cut, Some(state));
            }
            Chunk { text: input.take(end), state, is_last }
        }))
    });
    let guess = |chunk: Chunk<D::State>| {
        let mut state = chunk.state;
        let decoded = decoder.decode(&chunk.text, &mut state, chunk.is_last);
        (chunk, decoded, state)
    };
    in_order(chunks, guess, |(chunk, decoded, state)| reader.accept(chunk, decoded, state))
}

/// Follows the true boundaries of records from chunk to chunk.
struct Reader<'a, D: Decoder> {
    name: &'a str,
    decoder: &'a D,
    monitor: &'a Monitor,
    emit: Emit<'a>,
    place: Place,
    rows: u64,
    state: D::State,
    /// The text that has not been decoded, which starts at `place`.
    rest: Vec<u8>,
    /// An unfinished record is tried again only when its text has doubled, which keeps the work linear.
    retry_at: usize,
}

impl<D: Decoder> Reader<'_, D> {
    fn accept(&mut self, chunk: Chunk<D::State>, guess: Result<Decoded>, state_after: D::State) -> Result<bool> {
        let mut guess = (self.rest.is_empty() && self.state == chunk.state).then_some(guess);
        if guess.is_some() {
            (self.rest, self.state) = (chunk.text, state_after);
        } else {
            self.rest.extend(chunk.text);
        }
        loop {
            self.monitor.check_cancelled()?;
            if self.rest.len() < self.retry_at && !chunk.is_last {
                return Ok(true);
            }
            let decoded =
                guess.take().unwrap_or_else(|| self.decoder.decode(&self.rest, &mut self.state, chunk.is_last));
            let Decoded { mut records, last_record, end, ending } = decoded.map_err(|error| error.within(self.name))?;
            self.locate(&mut records);
            if records.len() > 0 && !(self.emit)(records, &self.rest[last_record])? {
                return Ok(false);
            }
            self.rest.drain(..end.bytes as usize);
            (self.place, self.retry_at) = (self.place.then(end), 0);
            let error = match ending {
                Ending::BatchIsFull => continue,
                Ending::OutOfText if self.rest.len() <= MAX_RECORD_BYTES => {
                    self.retry_at = (2 * self.rest.len()).min(MAX_RECORD_BYTES + 1);
                    return Ok(true);
                }
                Ending::Lost(error) => error,
                _ => {
                    let (limit, remedy) = (MAX_RECORD_BYTES >> 20, self.decoder.long_record_remedy());
                    Error::new(ErrorKind::LimitExceeded, format!("the record is longer than {limit} MiB; {remedy}"))
                }
            };
            let (name, line, character) = (self.name, self.place.lines + 1, self.place.characters + 1);
            return Err(error.within(format_args!("{name}: line {line}, character {character}")));
        }
    }

    /// Makes the places in a batch count from the start of the file.
    fn locate(&mut self, records: &mut Records) {
        records.lines.iter_mut().for_each(|line| *line += self.place.lines);
        records.row_numbers.iter_mut().for_each(|row| *row += self.rows);
        for rejected in &mut records.rejected {
            rejected.character += if rejected.line == 1 { self.place.characters } else { 0 };
            rejected.line += self.place.lines;
            rejected.byte_offset += self.place.bytes;
            rejected.row_number += self.rows;
        }
        self.rows += records.len() as u64;
    }
}
