//! A session's part in Iceberg exports. Like DDL, making or dropping one commits the open transaction.

use std::path::PathBuf;

use datafusion::sql::sqlparser::ast::Expr;

use super::{Answer, Session};
use crate::catalog::ObjectKind;
use crate::error::{ErrorKind, Result};
use crate::iceberg::ExportOptions;
use crate::sql::command::ExportCommand;
use crate::sql::constant::{Constant, Properties};
use crate::sql::context::Context;
use crate::sql::result::Output;
use crate::sql::{describe, point};
use crate::table::{At, Table};

fn path(context: &Context<'_>, directory: &Expr) -> Result<PathBuf> {
    let text = Constant::evaluate(&context.planner(), "the directory", directory)?.text()?;
    Ok(text.strip_prefix("file://").unwrap_or(&text).into())
}

impl Session {
    pub(super) fn export_command(&mut self, command: ExportCommand) -> Result<Answer> {
        self.refuse_if_aborted()?;
        self.commit(None)?;
        match command {
            ExportCommand::Export { table, point, directory, properties } => {
                let ((table, directory, options), _) = self.read(|context| {
                    let (planner, now_micros) = (context.planner(), context.statement.now_micros);
                    let table = context.statement.resolve(&planner.name(&table)?, ObjectKind::Table)?;
                    let at = point.map_or(Ok(At::Now), |point| point::at(&planner, now_micros, &point))?;
                    let mut properties = Properties::evaluate(&planner, &properties)?;
                    let truncates = properties.flag("TRUNCATE_NANOSECONDS")?;
                    properties.finish("export")?;
                    let options = ExportOptions::default().at(at).truncate_nanoseconds(truncates);
                    Ok((context.on_branch(table)?, path(context, &directory)?, options))
                })?;
                let report =
                    Table::new(&self.database, &table).export_iceberg(directory, &options.monitor(&self.monitor))?;
                self.answer(describe::export_done(&report).into_output()?)
            }
            ExportCommand::Drop { directory, if_exists } => {
                let (directory, _) = self.read(|context| path(context, &directory))?;
                self.answer(match self.database.drop_export_with(&directory, &self.monitor) {
                    Err(error) if if_exists && error.kind() == ErrorKind::NotFound => Output::done()?,
                    Err(error) => return Err(error),
                    Ok(()) => Output::status(format!("Export {} successfully dropped.", directory.display()))?,
                })
            }
        }
    }
}
