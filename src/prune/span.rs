//! What an expression can come to over the rows of one zone, and how such bounds combine.

use std::cmp::Ordering;

use crate::partition::StatsColumn;
use crate::types::Key;

/// Holds every value that the expression takes in the zone, and perhaps more. False is 0 and true is 1.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Span {
    /// The least and greatest value. `None` if they are not known.
    pub range: Option<(Key, Key)>,
    pub has_values: bool,
    pub has_nulls: bool,
}

impl Span {
    pub const UNKNOWN: Self = Self { range: None, has_values: true, has_nulls: true };
    pub const NULL: Self = Self { range: None, has_values: false, has_nulls: true };
    pub const EMPTY: Self = Self { range: None, has_values: false, has_nulls: false };

    pub fn of_zone(stats: &StatsColumn, zone: usize) -> Self {
        let range = || (stats.min.get(zone).to_owned(), stats.max.get(zone).to_owned());
        let (has_values, has_nulls) = (stats.values[zone] > 0, stats.nulls[zone] > 0);
        Self { range: (has_values && stats.has_range.value(zone)).then(range), has_values, has_nulls }
    }

    pub fn point(key: Key) -> Self {
        Self { range: Some((key.clone(), key)), has_values: true, has_nulls: false }
    }

    pub fn truth(may_be_true: bool, may_be_false: bool, has_nulls: bool) -> Self {
        let has_values = may_be_true || may_be_false;
        let range = has_values.then(|| (Key::Int((!may_be_false).into()), Key::Int(may_be_true.into())));
        Self { range, has_values, has_nulls }
    }

    pub fn may_be(&self, truth: bool) -> bool {
        let key = Key::Int(truth.into());
        self.has_values && self.range.as_ref().is_none_or(|(low, high)| (low..=high).contains(&&key))
    }

    /// Whether its values, if it has any, are all one.
    pub fn is_point(&self) -> bool {
        self.range.as_ref().is_some_and(|(low, high)| low == high)
    }

    pub fn union(&self, other: &Self) -> Self {
        let range = match (&self.range, &other.range) {
            (range, _) if !other.has_values => range.clone(),
            (_, range) if !self.has_values => range.clone(),
            (Some(a), Some(b)) => Some(((&a.0).min(&b.0).clone(), (&a.1).max(&b.1).clone())),
            _ => None,
        };
        Self { range, has_values: self.has_values || other.has_values, has_nulls: self.has_nulls || other.has_nulls }
    }

    pub fn compare(&self, other: &Self, holds: fn(Ordering) -> bool) -> Self {
        let orders = match (&self.range, &other.range) {
            _ if !self.has_values || !other.has_values => [false; 3],
            (Some(a), Some(b)) => [a.0 < b.1, a.0 <= b.1 && b.0 <= a.1, a.1 > b.0],
            _ => [true; 3],
        };
        let may_be = |truth| {
            let mut each = [Ordering::Less, Ordering::Equal, Ordering::Greater].into_iter().zip(orders);
            each.any(|(order, occurs)| occurs && holds(order) == truth)
        };
        Self::truth(may_be(true), may_be(false), self.has_nulls || other.has_nulls)
    }

    /// Equality in which NULL is a value like any other.
    pub fn is_same(&self, other: &Self) -> Self {
        let equal = self.compare(other, Ordering::is_eq);
        let only_one_null = (self.has_nulls && other.has_values) || (self.has_values && other.has_nulls);
        let both_null = self.has_nulls && other.has_nulls;
        Self::truth(equal.may_be(true) || both_null, equal.may_be(false) || only_one_null, false)
    }

    pub fn is_null(&self) -> Self {
        Self::truth(self.has_nulls, self.has_values, false)
    }

    pub fn not(&self) -> Self {
        Self::truth(self.may_be(false), self.may_be(true), self.has_nulls)
    }

    pub fn and(&self, other: &Self) -> Self {
        let leaves_null = |one: &Self, other: &Self| one.has_nulls && (other.has_nulls || other.may_be(true));
        let has_nulls = leaves_null(self, other) || leaves_null(other, self);
        Self::truth(self.may_be(true) && other.may_be(true), self.may_be(false) || other.may_be(false), has_nulls)
    }

    pub fn or(&self, other: &Self) -> Self {
        self.not().and(&other.not()).not()
    }

    /// `then` where this is true, and `otherwise` where it is false or NULL.
    pub fn choose(&self, then: &Self, otherwise: &Self) -> Self {
        let then = if self.may_be(true) { then } else { &Self::EMPTY };
        then.union(if self.may_be(false) || self.has_nulls { otherwise } else { &Self::EMPTY })
    }

    /// This, and `otherwise` where this is NULL.
    pub fn coalesce(&self, otherwise: &Self) -> Self {
        self.is_null().choose(otherwise, &Self { has_nulls: false, ..self.clone() })
    }
}
