//! Adds and drops a table's named constraints: checks and keys.

use super::Alteration;
use crate::catalog::{Check, KeyConstraint};
use crate::error::{Error, ErrorKind, Result};
use crate::table::Statement;
use crate::types::{ColumnType, Identifier, check_identifier, display_name, suggestion};

impl Alteration {
    fn constraint_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.definition
            .checks
            .iter()
            .map(|check| check.name.as_str())
            .chain(self.definition.keys.iter().map(|key| key.name.as_str()))
    }

    fn name_constraint(&self, given: Option<String>, kind: &str) -> Result<String> {
        let is_free = |name: &String| !self.constraint_names().any(|taken| taken == name);
        let generated =
            || (1..).map(|number| format!("{}_{number}", kind.replace(' ', "_"))).find(is_free).unwrap_or_default();
        let name = given.unwrap_or_else(generated);
        check_identifier(&name)?;
        if !is_free(&name) {
            return Err(Error::invalid(format!(
                "constraint {} already exists; choose another name",
                display_name(&name)
            )));
        }
        Ok(name)
    }

    pub fn add_check(&mut self, statement: &Statement<'_>, name: Option<String>, condition: &str) -> Result<()> {
        let compiled = (statement.engine().compile_expression)(
            condition,
            self.columns(),
            Some(ColumnType::Boolean),
            &statement.expression_context(),
        )?;
        let used = compiled.used_columns.iter().map(|position| &self.columns()[*position]);
        let check = Check {
            name: self.name_constraint(name, "CHECK")?,
            sql: condition.to_owned(),
            columns: used.map(|column| (column.name.clone(), column.id)).collect(),
        };
        self.definition.checks.push(check);
        self.adds_constraint = true;
        Ok(())
    }

    /// The key's name may be empty, and its columns are filled in from `columns`.
    pub fn add_key(&mut self, mut key: KeyConstraint, columns: &[Identifier]) -> Result<()> {
        let is_primary = |key: &KeyConstraint| key.kind == "PRIMARY KEY";
        if is_primary(&key) && self.definition.keys.iter().any(is_primary) {
            return Err(Error::invalid(
                "a table can have only one primary key; list all of its columns in one PRIMARY KEY (…)",
            ));
        }
        key.name = self.name_constraint(Some(key.name).filter(|name| !name.is_empty()), &key.kind)?;
        for name in columns {
            key.columns.push(self.column_mut(name)?.id);
            if is_primary(&key) {
                self.set_not_null(name, true)?;
            }
        }
        self.definition.keys.push(key);
        Ok(())
    }

    pub fn drop_constraint(&mut self, name: &Identifier) -> Result<()> {
        let Some(found) = name
            .find(self.constraint_names())
            .and_then(|position| self.constraint_names().nth(position))
            .map(str::to_owned)
        else {
            let message = format!(
                "constraint {} does not exist{}",
                display_name(&name.text),
                suggestion(&name.text, self.constraint_names())
            );
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        self.definition.checks.retain(|check| check.name != found);
        self.definition.keys.retain(|key| key.name != found);
        Ok(())
    }
}
