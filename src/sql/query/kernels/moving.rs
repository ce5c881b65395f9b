//! The accumulator of a moving frame. It never subtracts, which could not take a NaN or a huge float out again.

use std::fmt::Debug;

use arrow::array::{Array, ArrayRef};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::Accumulator;

/// What an aggregate keeps of some values. The default is that of none.
pub(crate) trait Summary: Copy + Debug + Default + Send + Sync + 'static {
    /// What else the result depends on.
    type Finish: Debug + Send + Sync;

    /// One for each value that is not NULL.
    fn of_each(values: &ArrayRef) -> impl Iterator<Item = Self>;
    fn with(self, other: Self) -> Self;
    fn result(self, finish: &Self::Finish) -> Result<ScalarValue>;
}

/// A queue made of two stacks.
#[derive(Debug)]
pub(crate) struct Moving<S: Summary> {
    /// The older values, each summed up with those beneath it. The oldest is on top.
    older: Vec<S>,
    newer: Vec<S>,
    of_newer: S,
    finish: S::Finish,
}

impl<S: Summary> Moving<S> {
    pub fn new(finish: S::Finish) -> Self {
        Self { older: Vec::new(), newer: Vec::new(), of_newer: S::default(), finish }
    }
}

impl<S: Summary> Accumulator for Moving<S> {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        for value in S::of_each(&arguments[0]) {
            self.newer.push(value);
            self.of_newer = self.of_newer.with(value);
        }
        Ok(())
    }

    fn retract_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        for _ in arguments[0].null_count()..arguments[0].len() {
            if self.older.is_empty() {
                self.of_newer = S::default();
                self.older.extend(self.newer.drain(..).rev().scan(S::default(), |beneath, value| {
                    *beneath = beneath.with(value);
                    Some(*beneath)
                }));
            }
            self.older.pop();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.older.last().copied().unwrap_or_default().with(self.of_newer).result(&self.finish)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a moving window has no partial state")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        self.state().map(drop)
    }

    fn size(&self) -> usize {
        size_of::<Self>() + (self.older.capacity() + self.newer.capacity()) * size_of::<S>()
    }
}
