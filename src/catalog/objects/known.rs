//! The objects that one connection has read and decoded, kept for as long as no object changes.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use crate::catalog::Object;
use crate::version::{ObjectId, Version};

const MAX_ANSWERS: usize = 1024;

#[derive(PartialEq, Eq, Hash)]
pub(in crate::catalog) enum Question {
    Id(ObjectId),
    Child(ObjectId, String),
}

#[derive(Default)]
pub(in crate::catalog) struct KnownObjects {
    /// Committed versions, in all of which every object is the same.
    versions: Option<RangeInclusive<Version>>,
    answers: HashMap<Question, Vec<Object>>,
}

impl KnownObjects {
    /// No object has changed after the first of these versions, which are all committed.
    pub fn note_unchanged(&mut self, versions: RangeInclusive<Version>) {
        if self.versions.as_ref().is_none_or(|known| known.start() != versions.start()) {
            self.answers.clear();
        }
        self.versions = Some(versions);
    }

    fn covers(&self, version: Version) -> bool {
        self.versions.as_ref().is_some_and(|versions| versions.contains(&version))
    }

    pub fn get(&self, question: &Question, version: Version) -> Option<Vec<Object>> {
        self.answers.get(question).filter(|_| self.covers(version)).cloned()
    }

    pub fn remember(&mut self, question: Question, version: Version, answer: &[Object]) {
        if self.covers(version) {
            if self.answers.len() == MAX_ANSWERS {
                self.answers.clear();
            }
            self.answers.insert(question, answer.to_vec());
        }
    }
}
