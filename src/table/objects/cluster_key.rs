//! Clustering keys as users give them, and how they become part of a table's definition.

use super::Alteration;
use crate::catalog::{Clustering, KeyTerm, TableDefinition};
use crate::error::{Error, Result};
use crate::store::MICROS_PER_DAY;
use crate::table::{ExpressionContext, Statement};
use crate::types::{Column, ColumnType, Identifier, find_column};

const MAX_LINEAR_TERMS: usize = 16;
/// A place on the curve must fit in 64 bits.
const MAX_HILBERT_TERMS: usize = 6;

/// The order that a table's rows should be kept in, so that filters on it skip most partitions.
///
/// Each term is a column's name or, with the `sql` feature, an expression such as `TO_DATE(ts)`.
#[derive(Clone, Debug)]
pub struct ClusterKey {
    pub(crate) terms: Vec<TermSpec>,
    pub(crate) is_hilbert: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum TermSpec {
    Column(Identifier),
    Expression(String),
    /// From a program, which does not say which it is.
    Either(String),
}

impl ClusterKey {
    /// Sorts by the first term, then by the second, and so on. Best for filters that include the first.
    pub fn linear(terms: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { terms: terms.into_iter().map(|term| TermSpec::Either(term.into())).collect(), is_hilbert: false }
    }

    /// Sorts along a Hilbert curve, which favours no term. Best where each is filtered without the others.
    pub fn hilbert(terms: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { is_hilbert: true, ..Self::linear(terms) }
    }

    pub(crate) fn bind(&self, statement: &Statement<'_>, columns: &[Column]) -> Result<Clustering> {
        let most = if self.is_hilbert { MAX_HILBERT_TERMS } else { MAX_LINEAR_TERMS };
        if !(1..=most).contains(&self.terms.len()) {
            return Err(Error::invalid(format!(
                "this clustering key has {} terms, and must have from 1 to {most}; keep those that are filtered most",
                self.terms.len()
            )));
        }
        let mut terms = Vec::new();
        for spec in &self.terms {
            let (TermSpec::Column(Identifier { text, .. }) | TermSpec::Expression(text) | TermSpec::Either(text)) =
                spec;
            let unsuitable = |error: Error| error.within(format_args!("cannot cluster by {text}"));
            let term = spec.bind(statement, columns).map_err(unsuitable)?;
            if terms.contains(&term) {
                return Err(unsuitable(Error::invalid("it is in the key twice; leave one out")));
            }
            terms.push(term);
        }
        Ok(Clustering { terms, is_hilbert: self.is_hilbert, is_suspended: false })
    }
}

impl TermSpec {
    fn bind(&self, statement: &Statement<'_>, columns: &[Column]) -> Result<KeyTerm> {
        let column = |name: &Identifier| {
            let column = &columns[find_column(columns, name)?];
            check_ordered(column.column_type).map(|()| KeyTerm::Column(column.id))
        };
        match self {
            Self::Column(name) => column(name),
            Self::Expression(sql) => bind_expression(statement, sql, columns),
            Self::Either(text) => {
                let name = Identifier::from_text(text);
                let is_only_a_name = !name.quoted || name.text != *text;
                column(&Identifier::lenient(text))
                    .or_else(|_| if is_only_a_name { column(&name) } else { bind_expression(statement, text, columns) })
            }
        }
    }
}

fn bind_expression(statement: &Statement<'_>, sql: &str, columns: &[Column]) -> Result<KeyTerm> {
    let time_zone = statement.database().time_zone();
    let compile = |now_micros| {
        let context = ExpressionContext { now_micros, time_zone: time_zone.clone() };
        (statement.engine().compile_expression)(sql, columns, None, &context)
    };
    // The statement's time is compiled in as a constant, so only a second compilation shows that it is used.
    let (compiled, later) = (compile(0)?, compile(400 * MICROS_PER_DAY + MICROS_PER_DAY / 7)?);
    if compiled.stable_form.is_none() || compiled.stable_form != later.stable_form {
        return Err(Error::invalid("its value changes from one time to the next; use only the row's own values"));
    }
    if compiled.used_columns.is_empty() {
        return Err(Error::invalid("it is the same for every row; use a column"));
    }
    check_ordered(compiled.result)?;
    let used = compiled.used_columns.iter().map(|at| (columns[*at].name.clone(), columns[*at].id));
    Ok(KeyTerm::Expression { sql: sql.to_owned(), columns: used.collect(), paths: compiled.used_paths, time_zone })
}

fn check_ordered(column_type: ColumnType) -> Result<()> {
    if column_type.is_semi_structured() {
        return Err(Error::invalid(format!("it is of type {column_type}; cast a path of it, as in v:day::DATE")));
    }
    Ok(())
}

impl Alteration {
    pub fn cluster_by(&mut self, statement: &Statement<'_>, key: &ClusterKey) -> Result<()> {
        self.definition.clustering = Some(key.bind(statement, self.columns())?);
        Ok(())
    }

    pub fn drop_clustering_key(&mut self) -> Result<()> {
        self.definition.clustering.take().map(drop).ok_or_else(no_key)
    }

    pub fn suspend_reclustering(&mut self, is_suspended: bool) -> Result<()> {
        self.definition.clustering.as_mut().map(|key| key.is_suspended = is_suspended).ok_or_else(no_key)
    }
}

fn no_key() -> Error {
    Error::invalid("it has no clustering key; give it one with CLUSTER BY (…)")
}

impl TableDefinition {
    /// A clone keeps the key if it has the columns. Rewriting would end its sharing of storage, so that waits to be asked for.
    pub(super) fn suspend_clustering_of_clone(&mut self) {
        let has_column = |id| self.columns.iter().any(|column| column.id == id);
        let key = self.clustering.take().filter(|key| key.column_ids().into_iter().all(has_column));
        self.clustering = key.map(|key| Clustering { is_suspended: true, ..key });
    }
}
