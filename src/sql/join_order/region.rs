//! A run of joins that give the same rows in any order.
//!
//! Those are inner joins, and the semi and anti joins that subqueries become, which only drop rows. Any other step is
//! one of the region's tables, however much lies beneath it.

use std::collections::HashMap;

use datafusion::common::NullEquality;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan};

/// A bit for each of some of a region's tables.
pub(super) type Tables = u64;

#[derive(Default)]
pub(super) struct Region<'a> {
    pub tables: Vec<&'a LogicalPlan>,
    /// In each of these, all values are equal in every row of the result. Each value comes from one table.
    pub classes: Vec<Vec<(Tables, &'a Expr)>>,
    /// The other conditions of inner joins, each with the tables that it reads.
    pub conditions: Vec<(Tables, &'a Expr)>,
    /// The semi and anti joins, likewise. Their left inputs mean nothing.
    pub sieves: Vec<(Tables, &'a Join)>,
}

impl<'a> Region<'a> {
    /// `None` if the joins that end in `plan` are to stay where they are.
    pub fn of(plan: &'a LogicalPlan) -> Option<Self> {
        let (mut region, mut joins) = (Self::default(), Vec::new());
        region.gather(plan, &mut joins);
        if joins.is_empty() || region.tables.len() > Tables::BITS as usize {
            return None;
        }
        // Two columns of one name may have been kept apart only by the order of the joins.
        let mut owners: HashMap<&str, Tables> = HashMap::new();
        for (position, table) in region.tables.iter().enumerate() {
            for field in table.schema().fields() {
                if owners.insert(field.name(), 1 << position).is_some() {
                    return None;
                }
            }
        }
        let tables_of = |expr: &Expr| -> Tables {
            let columns = expr.column_refs().into_iter();
            columns.filter_map(|column| owners.get(column.name.as_str())).fold(0, |all, table| all | table)
        };
        for join in joins {
            if join.join_type == JoinType::Inner {
                for (left, right) in &join.on {
                    region.equate([left, right].map(|key| (tables_of(key), key)))?;
                }
                let terms = join.filter.iter().flat_map(split_conjunction);
                region.conditions.extend(terms.map(|term| (tables_of(term), term)));
            } else if join.right.schema().fields().iter().any(|field| owners.contains_key(field.name().as_str())) {
                return None;
            } else {
                let read = join.on.iter().map(|(key, _)| key).chain(&join.filter);
                region.sieves.push((read.fold(0, |all, expr| all | tables_of(expr)), join));
            }
        }
        Some(region)
    }

    fn gather(&mut self, plan: &'a LogicalPlan, joins: &mut Vec<&'a Join>) {
        let Some(join) = movable_join(plan) else { return self.tables.push(plan) };
        self.gather(&join.left, joins);
        if join.join_type == JoinType::Inner {
            self.gather(&join.right, joins);
        }
        joins.push(join);
    }

    /// `None` unless each key comes from one table.
    fn equate(&mut self, pair: [(Tables, &'a Expr); 2]) -> Option<()> {
        let mut class = Vec::new();
        for key in pair {
            match self.classes.iter().position(|known| known.contains(&key)) {
                _ if key.0.count_ones() != 1 => return None,
                Some(known) => class.extend(self.classes.remove(known)),
                None if class.contains(&key) => {}
                None => class.push(key),
            }
        }
        self.classes.push(class);
        Some(())
    }
}

/// Looks through steps that only drop columns.
fn movable_join(plan: &LogicalPlan) -> Option<&Join> {
    match plan {
        LogicalPlan::Projection(step) if step.expr.iter().all(|value| value.try_as_col().is_some()) => {
            movable_join(&step.input)
        }
        LogicalPlan::Join(join) => {
            let commutes = match join.join_type {
                JoinType::Inner => join.on.is_empty() || join.null_equality == NullEquality::NullEqualsNothing,
                kind => matches!(kind, JoinType::LeftSemi | JoinType::LeftAnti),
            };
            let mut read = join.on.iter().flat_map(|(left, right)| [left, right]).chain(&join.filter);
            (commutes && !read.any(Expr::is_volatile)).then_some(join)
        }
        _ => None,
    }
}
