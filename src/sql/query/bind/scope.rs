//! Finds what a name in an expression refers to.
//!
//! The nearest query that has the name wins. Within a query an exact match wins, and failing that an unquoted name
//! matches in any case: so `id` in a subquery over a Parquet file is the file's `id`, not an outer table's `ID`.

use std::rc::Rc;

use arrow::datatypes::Field;
use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::Expr;

use super::typed::Typed;
use super::{Binder, unsupported_subquery};
use crate::error::{Error, Result};
use crate::types::{Identifier, Name, suggestion};

/// A column of a FROM clause.
#[derive(Clone)]
pub(super) struct SourceColumn {
    pub table: Option<Table>,
    pub name: String,
    pub value: Typed,
    /// USING has put another column in its place, so only a qualified name reaches it.
    pub is_replaced: bool,
    /// It comes straight from a table, whose scan can prune by it.
    pub is_stored: bool,
    /// `*` leaves it out, and only its name reaches it.
    pub is_hidden: bool,
}

#[derive(Clone)]
pub(super) enum Table {
    /// As written, which may be the end of its full name.
    Named(Rc<Name>),
    Aliased(Rc<Name>),
}

impl Table {
    pub fn own_name(&self) -> &str {
        let (Self::Named(name) | Self::Aliased(name)) = self;
        name.0.last().map_or("", |last| &last.text)
    }
}

impl SourceColumn {
    pub fn new(name: String, value: Typed) -> Self {
        Self { table: None, name, value, is_replaced: false, is_stored: false, is_hidden: false }
    }

    fn belongs_to(&self, qualifier: &[Identifier], matches: fn(&Identifier, &Identifier) -> bool) -> bool {
        match &self.table {
            None => false,
            Some(Table::Aliased(_)) if qualifier.len() > 1 => false,
            Some(Table::Named(name) | Table::Aliased(name)) => {
                qualifier.iter().rev().zip(name.0.iter().rev()).all(|(wanted, part)| matches(wanted, part))
            }
        }
    }
}

/// An entry of a select list.
pub(super) struct Item {
    pub name: String,
    pub value: Typed,
    pub is_alias: bool,
    /// A volatile value cannot be copied, so uses of its alias read it from a column of this name.
    pub shared_as: Option<Column>,
}

impl Item {
    pub fn new(name: String, value: Typed) -> Self {
        Self { name, value, is_alias: false, shared_as: None }
    }
}

/// What an expression can see.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub columns: &'a [SourceColumn],
    pub items: &'a [Item],
    /// As in ORDER BY, where an alias hides a column.
    pub prefers_aliases: bool,
    /// The column that numbers the rows, for SEQ4 and its kin.
    pub row_number: Option<&'a Column>,
    /// In WHERE, HAVING or QUALIFY, the only places where DataFusion can run EXISTS and IN.
    pub is_filter: bool,
}

impl<'a> Scope<'a> {
    pub fn of(columns: &'a [SourceColumn]) -> Self {
        Self { columns, items: &[], prefers_aliases: false, row_number: None, is_filter: false }
    }
}

/// The positions of the names that are exactly `wanted` or, if none is, that differ from it only in case.
pub(super) fn matches<'a>(wanted: &Identifier, names: impl Iterator<Item = (usize, &'a str)> + Clone) -> Vec<usize> {
    let exact: Vec<_> = names.clone().filter(|(_, name)| *name == wanted.text).map(|(at, _)| at).collect();
    if !exact.is_empty() || wanted.quoted {
        return exact;
    }
    names.filter(|(_, name)| name.to_uppercase() == wanted.text).map(|(at, _)| at).collect()
}

/// The positions of the columns that `qualifier.*` covers, or `*` if the qualifier is empty.
pub(super) fn covered(columns: &[SourceColumn], qualifier: &[Identifier]) -> Vec<usize> {
    let those = |is_covered: &dyn Fn(&SourceColumn) -> bool| -> Vec<usize> {
        columns.iter().enumerate().filter(|(_, column)| is_covered(column)).map(|(at, _)| at).collect()
    };
    if qualifier.is_empty() {
        return those(&|column| !column.is_replaced);
    }
    let exact = those(&|column| column.belongs_to(qualifier, |wanted, part| wanted.text == part.text));
    let loosely = |wanted: &Identifier, part: &Identifier| wanted.find(std::iter::once(part.text.as_str())).is_some();
    if exact.is_empty() { those(&|column| column.belongs_to(qualifier, loosely)) } else { exact }
}

pub(super) fn find_column(columns: &[SourceColumn], parts: &[Identifier]) -> Result<Option<usize>> {
    let Some((name, qualifier)) = parts.split_last() else { return Ok(None) };
    let candidates = covered(columns, qualifier);
    if let Some(Ok(ordinal)) = name.text.strip_prefix('$').filter(|_| !name.quoted).map(str::parse::<usize>) {
        let found = ordinal.checked_sub(1).and_then(|at| candidates.get(at).copied());
        return Ok(found.filter(|at| !columns[*at].is_hidden || columns[*at].name.starts_with('$')));
    }
    match matches(name, candidates.iter().map(|&at| (at, columns[at].name.as_str())))[..] {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        _ => Err(ambiguous(parts)),
    }
}

/// The entry of a select list with this name, among those that are `eligible`.
pub(super) fn find_item(items: &[Item], name: &Identifier, eligible: fn(&Item) -> bool) -> Result<Option<usize>> {
    let named = items.iter().enumerate().filter(|(_, item)| eligible(item)).map(|(at, item)| (at, item.name.as_str()));
    let found = matches(name, named);
    if found.windows(2).any(|pair| items[pair[0]].value != items[pair[1]].value) {
        return Err(ambiguous(std::slice::from_ref(name)));
    }
    Ok(found.first().copied())
}

pub(super) fn ambiguous(parts: &[Identifier]) -> Error {
    Error::invalid(format!(
        "ambiguous column name {}; qualify it, quote it or rename one of them",
        Name(parts.to_vec())
    ))
}

pub(super) fn unknown_column<'a>(parts: &[Identifier], known: impl IntoIterator<Item = &'a str>) -> Error {
    let wanted = parts.last().map_or("", |name| &name.text);
    let nearest = suggestion(wanted, known);
    Error::invalid(format!("invalid identifier {}: there is no such column{nearest}", Name(parts.to_vec())))
}

impl Binder<'_> {
    pub(super) fn column(&self, parts: &[Identifier], scope: Scope) -> Result<Typed> {
        if scope.prefers_aliases
            && let Some(value) = self.alias(parts, scope)?
        {
            return Ok(value);
        }
        if let Some(value) = self.argument(parts)? {
            return Ok(value);
        }
        if let Some(at) = find_column(scope.columns, parts)? {
            return Ok(scope.columns[at].value.clone());
        }
        if let Some(value) = self.alias(parts, scope)? {
            return Ok(value);
        }
        for (distance, columns) in self.outer.iter().rev().enumerate() {
            if let Some(at) = find_column(columns, parts)? {
                if distance > 0 {
                    return Err(unsupported_subquery(format_args!(
                        "{} is more than one query away",
                        Name(parts.to_vec())
                    )));
                }
                return from_outside(columns[at].value.clone(), columns);
            }
        }
        let (environment, name) = (self.planner.environment, Name(parts.to_vec()));
        let reads_variables = self.is_scripting && self.outer.is_empty();
        match environment.script_variable(&name) {
            Some(value) if reads_variables => return self.adopt(Typed::literal(value?)),
            Some(_) => {
                let remedy = format!("inside SQL, write the variable as :{name}");
                return Err(Error::invalid(format!("invalid identifier {name}: there is no such column; {remedy}")));
            }
            None => {}
        }
        match parts {
            [sequence @ .., last] if !sequence.is_empty() && *last == Identifier::unquoted("NEXTVAL") => {
                self.apply_scalar(environment.sequence(&Name(sequence.to_vec()))?, Vec::new())
            }
            [name]
                if !name.quoted && name.text.starts_with("CURRENT_") && environment.is_session_function(&name.text) =>
            {
                self.adopt(Typed::literal(environment.session_function(&name.text, &[])?))
            }
            _ if reads_variables => {
                Err(Error::invalid(format!("invalid identifier {name}: there is no such variable; DECLARE it first")))
            }
            _ => Err(self.not_in_scope(parts, scope)),
        }
    }

    fn alias(&self, parts: &[Identifier], scope: Scope) -> Result<Option<Typed>> {
        let [name] = parts else { return Ok(None) };
        let Some(at) = find_item(scope.items, name, |item| item.is_alias)? else { return Ok(None) };
        let Item { value, shared_as, .. } = &scope.items[at];
        Ok(Some(match shared_as {
            Some(column) => Typed::new(Expr::Column(column.clone()), value.data_type.clone()),
            None => self.planner.ledger.copy(value)?,
        }))
    }

    fn not_in_scope(&self, parts: &[Identifier], scope: Scope) -> Error {
        let qualifier = parts.split_last().map_or(parts, |(_, qualifier)| qualifier);
        let levels = self.outer.iter().chain([&scope.columns]);
        let names =
            levels.flat_map(|columns| covered(columns, qualifier).into_iter().map(|at| columns[at].name.as_str()));
        let mut names: Vec<_> = names.collect();
        if qualifier.is_empty() {
            names.extend(scope.items.iter().filter(|item| item.is_alias).map(|item| item.name.as_str()));
        } else if names.is_empty() {
            return unknown_table(qualifier, scope.columns)
                .within(format_args!("invalid identifier {}", Name(parts.to_vec())));
        }
        let error = unknown_column(parts, names.iter().copied());
        match parts {
            [name] if name.quoted && suggestion(&name.text, names).is_empty() => {
                error.reworded(|message| format!("{message}; if it is text, put it in single quotes"))
            }
            _ => error,
        }
    }
}

pub(super) fn unknown_table(qualifier: &[Identifier], columns: &[SourceColumn]) -> Error {
    let tables = columns.iter().filter_map(|column| column.table.as_ref().map(Table::own_name));
    let nearest = suggestion(qualifier.last().map_or("", |name| &name.text), tables);
    Error::invalid(format!("there is no table or alias {} in the FROM clause{nearest}", Name(qualifier.to_vec())))
}

/// A value over `columns`, as a subquery sees it.
pub(super) fn from_outside(value: Typed, columns: &[SourceColumn]) -> Result<Typed> {
    let Typed { expr, data_type } = value;
    let outside = expr.transform_up(|node| {
        let Expr::Column(column) = &node else { return Ok(Transformed::no(node)) };
        let source = columns.iter().find(|source| source.value.expr == node);
        let source = source.ok_or_else(|| unsupported_subquery("it is compared with a volatile alias or SEQ4"))?;
        let field = Field::new(&column.name, source.value.data_type.clone(), true);
        Ok(Transformed::yes(Expr::OuterReferenceColumn(field.into(), column.clone())))
    });
    Ok(Typed::new(outside?.data, data_type))
}
