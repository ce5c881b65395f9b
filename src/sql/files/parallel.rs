//! Works on the pieces of a file with several threads, and hands the results over in order.

use std::collections::VecDeque;
use std::sync::LazyLock;

use crossbeam::channel::{Sender, bounded, unbounded};

use crate::error::{Error, Result};

/// More would outrun the one thread that reads the pieces.
const MAX_THREADS: usize = 8;
const PIECES_PER_THREAD: usize = 2;
/// Enough for the deepest JSON value in a build without optimisation.
pub(super) const STACK_BYTES: usize = 8 << 20;

pub(super) static THREADS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS));

/// Stops early if `consume` returns false. Only a few pieces are in memory at once, and a lone one starts no thread.
pub(super) fn in_order<Piece: Send, Done: Send>(
    pieces: impl Iterator<Item = Result<Piece>>,
    work: impl Fn(Piece) -> Done + Sync,
    mut consume: impl FnMut(Done) -> Result<bool>,
) -> Result<()> {
    let mut pieces = pieces.peekable();
    let Some(first) = pieces.next().transpose()? else { return Ok(()) };
    if pieces.peek().is_none() {
        return consume(work(first)).map(drop);
    }
    let mut pieces = std::iter::once(Ok(first)).chain(pieces).fuse();
    std::thread::scope(|scope| {
        let (jobs, queue) = unbounded::<(Piece, Sender<Done>)>();
        for _ in 0..*THREADS {
            let (queue, work) = (queue.clone(), &work);
            let serve = move || queue.iter().try_for_each(|(piece, reply)| reply.send(work(piece)).ok());
            let thread = std::thread::Builder::new().name("firndb-decode".into()).stack_size(STACK_BYTES);
            thread.spawn_scoped(scope, serve).map_err(Error::internal)?;
        }
        let (mut pending, mut ending) = (VecDeque::new(), Ok(()));
        loop {
            while ending.is_ok() && pending.len() < *THREADS * PIECES_PER_THREAD {
                let (reply, done) = bounded(1);
                match pieces.next() {
                    Some(Ok(piece)) => jobs.send((piece, reply)).map_err(Error::internal)?,
                    Some(Err(error)) => {
                        ending = Err(error);
                        break;
                    }
                    None => break,
                }
                pending.push_back(done);
            }
            let Some(done) = pending.pop_front() else { return ending };
            if !consume(done.recv().map_err(Error::internal)?)? {
                return Ok(());
            }
        }
    })
}
