//! Makes a failing history as short as it can be while it still fails.

use super::history::*;

/// Drops runs of steps, then single steps, then single rows, until nothing more can go.
pub fn shrink(mut history: History, fails: impl Fn(&History) -> bool) -> History {
    let mut length = history.0.len().div_ceil(2).max(1);
    loop {
        let before = history.0.len();
        for start in (0..before).step_by(length).rev() {
            let mut shorter = history.clone();
            shorter.0.drain(start..(start + length).min(history.0.len()));
            if fails(&shorter) {
                history = shorter;
            }
        }
        if length == 1 && history.0.len() == before {
            break;
        }
        length = length.div_ceil(2);
    }
    for step in 0..history.0.len() {
        for row in (0..rows_of(&mut history.0[step]).map_or(0, |rows| rows.len())).rev() {
            let mut smaller = history.clone();
            rows_of(&mut smaller.0[step]).unwrap().remove(row);
            if fails(&smaller) {
                history = smaller;
            }
        }
    }
    history
}

fn rows_of(step: &mut Step) -> Option<&mut Vec<Vec<Cell>>> {
    match &mut step.op {
        Op::Write(_, _, Write::Insert(batch) | Write::Overwrite(batch) | Write::Merge(Merge { source: batch, .. })) => {
            Some(&mut batch.rows)
        }
        _ => None,
    }
}
