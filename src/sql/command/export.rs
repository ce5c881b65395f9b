//! The grammar of EXPORT TABLE and DROP EXPORT.

use datafusion::sql::sqlparser::ast::{Expr, ObjectName};

use super::{Command, Cursor, Point, Property};
use crate::error::Result;

pub(crate) enum ExportCommand {
    Export { table: ObjectName, point: Option<Point>, directory: Expr, properties: Vec<Property> },
    Drop { directory: Expr, if_exists: bool },
}

impl Cursor<'_> {
    pub(super) fn export(&mut self) -> Result<Command> {
        self.expect("TABLE")?;
        let (table, point) = (self.name()?, self.point()?);
        self.expect("TO ICEBERG")?;
        let (directory, properties) = (self.expr()?, self.properties()?);
        Ok(Command::Export(Box::new(ExportCommand::Export { table, point, directory, properties })))
    }

    pub(super) fn drop_export(&mut self) -> Result<Command> {
        let (if_exists, directory) = (self.eat("IF EXISTS"), self.expr()?);
        Ok(Command::Export(Box::new(ExportCommand::Drop { directory, if_exists })))
    }
}
