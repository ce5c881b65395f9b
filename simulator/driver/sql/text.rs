//! Spells the parts of a history in SQL.

use std::cmp::Ordering;

use firndb::{At, Value};

use crate::simulator::history::*;
use crate::simulator::spelling::{self, Schema};

pub fn list(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

pub fn fork_kind(is_tag: bool) -> &'static str {
    if is_tag { "TAG" } else { "BRANCH" }
}

fn literal(of_type: Type, cell: Cell) -> String {
    match spelling::value(of_type, cell) {
        Value::Null => "NULL".into(),
        Value::Number { digits, scale: 0 } => digits.to_string(),
        Value::Float(value) => format!("'{value}'::FLOAT"),
        Value::Date(days) => format!("('1970-01-01'::DATE + {days})"),
        Value::Number { digits, scale } => {
            let (unit, places) = (10i128.pow(scale.into()), usize::from(scale));
            format!("{}.{:0places$}", digits / unit, digits % unit)
        }
        Value::Text(text) => format!("'{text}'"),
        other => panic!("no history writes {other:?}"),
    }
}

pub fn column(Column { name, of_type, default, not_null }: &Column) -> String {
    let default = default.map(|_| format!(" DEFAULT {}", literal(*of_type, *default))).unwrap_or_default();
    format!("{name} {}{default}{}", spelling::column_type(*of_type), if *not_null { " NOT NULL" } else { "" })
}

/// The clause with a space before it, or nothing for the present.
pub fn point(at: &At) -> String {
    match at {
        At::Now => String::new(),
        At::Version(version) => format!(" AT(VERSION => {version})"),
        At::Timestamp(micros) => format!(" AT(TIMESTAMP => TO_TIMESTAMP({micros}, 6))"),
        At::Statement(id) => format!(" AT(STATEMENT => '{id}')"),
        At::BeforeStatement(id) => format!(" BEFORE(STATEMENT => '{id}')"),
        At::Tag(name) => format!(" AT(TAG => '{name}')"),
        At::Branch(name) => format!(" AT(BRANCH => '{name}')"),
        At::Stream(name) => format!(" AT(STREAM => '{name}')"),
        other => panic!("no history names {other:?}"),
    }
}

pub fn alter(change: &Alter) -> String {
    match change {
        Alter::AddColumn(new) => format!("ADD COLUMN {}", column(new)),
        Alter::DropColumn(name) => format!("DROP COLUMN {name}"),
        Alter::RenameColumn(name, new_name) => format!("RENAME COLUMN {name} TO {new_name}"),
        Alter::Retype(name, to) => format!("ALTER COLUMN {name} SET DATA TYPE {}", spelling::column_type(*to)),
        Alter::NotNull(name, true) => format!("ALTER COLUMN {name} SET NOT NULL"),
        Alter::NotNull(name, false) => format!("ALTER COLUMN {name} DROP NOT NULL"),
        Alter::Index(name) => format!("ADD SEARCH OPTIMIZATION ON EQUALITY({name})"),
        Alter::Extension(days) => format!("SET MAX_DATA_EXTENSION_TIME_IN_DAYS = {days}"),
        Alter::Retention(days) => format!("SET DATA_RETENTION_TIME_IN_DAYS = {days}"),
        Alter::Rename(new_name) => format!("RENAME TO {new_name}"),
        Alter::Swap(other) => format!("SWAP WITH {other}"),
    }
}

/// `qualifier` goes before each column's name.
pub fn condition(schema: &Schema, qualifier: &str, test: &Condition) -> String {
    let part = |inner| condition(schema, qualifier, inner);
    match test {
        Condition::True => "TRUE".into(),
        Condition::Compare(name, ordering, rank) => {
            let operator = match ordering {
                Ordering::Less => "<",
                Ordering::Equal => "=",
                Ordering::Greater => ">",
            };
            format!("{qualifier}{name} {operator} {}", literal(schema.type_of(name), Some(*rank)))
        }
        Condition::IsNull(name) => format!("{qualifier}{name} IS NULL"),
        Condition::Not(inner) => format!("NOT ({})", part(inner)),
        Condition::And(both) => format!("({} AND {})", part(&both[0]), part(&both[1])),
        Condition::Or(both) => format!("({} OR {})", part(&both[0]), part(&both[1])),
    }
}

/// `at` spells a point.
pub fn write(schema: &Schema, table: Name, write: &Write, at: impl Fn(Point) -> String) -> String {
    // Bare VALUES are written without a plan, so both ways get their turn.
    let insert = |batch: &Batch| {
        let rows = if batch.rows.len().is_multiple_of(3) { select(schema, batch) } else { values(schema, batch) };
        format!("INTO {table} ({}) {rows}", list(&batch.columns, ", "))
    };
    match write {
        Write::Insert(batch) => format!("INSERT {}", insert(batch)),
        Write::Overwrite(batch) => format!("INSERT OVERWRITE {}", insert(batch)),
        Write::Update(name, cell, test) => {
            let value = literal(schema.type_of(name), *cell);
            format!("UPDATE {table} SET {name} = {value} WHERE {}", condition(schema, "", test))
        }
        Write::Delete(Condition::True) => format!("DELETE FROM {table}"),
        Write::Delete(test) => format!("DELETE FROM {table} WHERE {}", condition(schema, "", test)),
        Write::Merge(Merge { source, keys, clauses }) => format!(
            "MERGE INTO {table} old USING ({}) new ON {}\n  {}",
            select(schema, source),
            list(keys.iter().map(|key| format!("old.{key} = new.{key}")), " AND "),
            list(clauses.iter().map(|each| clause(schema, &source.columns, each)), "\n  ")
        ),
        Write::Truncate => format!("TRUNCATE TABLE {table}"),
        Write::Restore(point) => format!("ALTER TABLE {table} RESTORE{}", at(*point)),
    }
}

fn values(schema: &Schema, Batch { columns, rows }: &Batch) -> String {
    let row = |row: &Vec<Cell>| {
        format!("({})", list(columns.iter().zip(row).map(|(name, cell)| literal(schema.type_of(name), *cell)), ", "))
    };
    format!("VALUES {}", list(rows.iter().map(row), ", "))
}

/// Its columns are wide enough for every rank, so that it is the table that refuses a value.
fn select(schema: &Schema, batch: &Batch) -> String {
    let output = |(name, position): (&Name, usize)| {
        let widest = match schema.type_of(name) {
            Type::Number(_) => Type::Number(MAX_RANK),
            other => other,
        };
        let value = if batch.rows.is_empty() { "NULL".into() } else { format!("${position}") };
        format!("{value}::{} AS {name}", spelling::column_type(widest))
    };
    let from = if batch.rows.is_empty() { "WHERE FALSE".into() } else { format!("FROM {}", values(schema, batch)) };
    format!("SELECT {} {from}", list(batch.columns.iter().zip(1..).map(output), ", "))
}

fn clause(schema: &Schema, source_columns: &[Name], Clause { when, of_source, of_target, action }: &Clause) -> String {
    let copy = |name: &Name| (*name, format!("new.{name}"));
    let (names, values): (Vec<Name>, Vec<String>) = match action {
        Action::CopyAll => source_columns.iter().map(copy).unzip(),
        Action::Copy(name) => [copy(name)].into_iter().unzip(),
        Action::Set(name, cell) => (vec![*name], vec![literal(schema.type_of(name), *cell)]),
        Action::Delete => Default::default(),
    };
    let assignments = names.iter().zip(&values).map(|(name, value)| format!("{name} = {value}"));
    let action = match (when, action) {
        (When::NotMatched, _) => format!("INSERT ({}) VALUES ({})", list(&names, ", "), list(&values, ", ")),
        (_, Action::Delete) => "DELETE".into(),
        _ => format!("UPDATE SET {}", list(assignments, ", ")),
    };
    let when = match when {
        When::Matched => "MATCHED",
        When::NotMatched => "NOT MATCHED",
        When::NotMatchedBySource => "NOT MATCHED BY SOURCE",
    };
    let (of_source, of_target) = (condition(schema, "new.", of_source), condition(schema, "old.", of_target));
    format!("WHEN {when} AND {of_source} AND {of_target} THEN {action}")
}
