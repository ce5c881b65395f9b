//! The variables of the script that is running.

use std::sync::Arc;

use datafusion::common::ScalarValue;

use super::rows::{OpenCursor, Row};
use crate::error::{Error, Result};
use crate::sql::command::script::Source;
use crate::sql::parameter::Bound;
use crate::sql::spool::Spool;
use crate::types::{ColumnType, Name, display_name, suggestion};

#[derive(Default)]
pub(crate) struct Variables {
    /// In the order of their declaration. A later one hides an earlier one of its name.
    declared: Vec<(String, Variable)>,
    /// The values after USING, or a prepared statement's.
    pub(super) positional: Vec<ScalarValue>,
    /// How many calls lie around the script.
    pub(super) depth: usize,
}

pub(super) enum Variable {
    /// It lacks a type only while it has held nothing but an untyped NULL.
    Value(Option<ColumnType>, ScalarValue),
    Row(Row),
    ResultSet(Option<Spool>),
    Cursor(Arc<Source>, Option<OpenCursor>),
}

impl Variables {
    pub(in crate::sql) fn of_parameters(Bound { positional, named }: Bound) -> Self {
        let declared = named.into_iter().map(|(name, value)| (name, Variable::Value(None, value))).collect();
        Self { declared, positional, depth: 0 }
    }

    pub(super) fn for_callee(&self, positional: Vec<ScalarValue>) -> Self {
        Self { declared: Vec::new(), positional, depth: self.depth + 1 }
    }

    pub(super) fn declare_built_in(&mut self) {
        self.declare_value("SQLID", ScalarValue::Utf8(None));
        self.declare_value("SQLROWCOUNT", ScalarValue::Int64(None));
        self.declare_value("SQLFOUND", ScalarValue::Boolean(None));
        self.declare_value("SQLNOTFOUND", ScalarValue::Boolean(None));
        self.declare_error(0, String::new(), "00000");
    }

    pub(super) fn declare_error(&mut self, code: i64, message: String, state: &str) {
        self.declare_value("SQLCODE", code.into());
        self.declare_value("SQLERRM", message.into());
        self.declare_value("SQLSTATE", state.into());
    }

    pub(super) fn note_statement(&mut self, id: &str, rows_changed: Option<u64>) {
        self.set_built_in("SQLID", id.into());
        if let Some(rows) = rows_changed {
            self.set_built_in("SQLROWCOUNT", (rows as i64).into());
            self.set_built_in("SQLFOUND", (rows > 0).into());
            self.set_built_in("SQLNOTFOUND", (rows == 0).into());
        }
    }

    fn set_built_in(&mut self, name: &str, new: ScalarValue) {
        if let Some((_, Variable::Value(_, value))) = self.declared.iter_mut().find(|(own, _)| own == name) {
            *value = new;
        }
    }

    pub(super) fn declare_value(&mut self, name: &str, value: ScalarValue) {
        self.declare(name, Variable::Value(ColumnType::from_arrow(&value.data_type()), value));
    }

    pub(super) fn declare(&mut self, name: &str, variable: Variable) {
        self.declared.push((name.to_owned(), variable));
    }

    /// A mark for [`Self::end_scope`].
    pub(super) fn begin_scope(&self) -> usize {
        self.declared.len()
    }

    pub(super) fn end_scope(&mut self, mark: usize) {
        self.declared.truncate(mark);
    }

    pub(super) fn get_mut(&mut self, name: &str) -> Result<&mut Variable> {
        let Some(at) = self.declared.iter().rposition(|(own, _)| own == name) else {
            let nearest = suggestion(name, self.declared.iter().map(|(own, _)| own.as_str()));
            let name = display_name(name);
            return Err(Error::invalid(format!(
                "variable {name} is not declared, so add it with DECLARE or LET{nearest}"
            )));
        };
        Ok(&mut self.declared[at].1)
    }

    /// The value of `x`, `row.x` or a position. `None` if no variable has the name.
    pub fn value(&self, name: &Name) -> Option<Result<ScalarValue>> {
        let (first, fields) = name.0.split_first()?;
        if let Ok(position) = first.text.parse::<usize>() {
            return self.positional.get(position.checked_sub(1)?).cloned().map(Ok);
        }
        let has_no_value = |why| Some(Err(Error::invalid(format!("{name} is {why}"))));
        match (&self.declared.iter().rfind(|(own, _)| *own == first.text)?.1, fields) {
            (Variable::Value(_, value), []) => Some(Ok(value.clone())),
            (Variable::Row(row), [field]) => Some(row.field(field).map_err(|error| error.within(name))),
            (Variable::Row(_), []) => has_no_value("a row; name one of its columns after a dot"),
            (_, []) => has_no_value("not a single value; read its rows with FOR, or return them with RETURN TABLE"),
            _ => None,
        }
    }
}
