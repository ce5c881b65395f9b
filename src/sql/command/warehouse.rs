//! The grammar of warehouses.

use datafusion::sql::sqlparser::ast::{Expr, ObjectName, Value};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::create::check_replacing;
use super::{Cursor, Property};
use crate::error::{Error, Result};

/// These take a bare word as well as a string.
const WORD_OPTIONS: [&str; 2] = ["WAREHOUSE_SIZE", "SCALING_POLICY"];

pub(crate) enum WarehouseCommand {
    Create {
        name: ObjectName,
        replaces: bool,
        if_not_exists: bool,
        options: WarehouseOptions,
    },
    /// Without a name, it is the session's.
    Alter {
        name: Option<ObjectName>,
        if_exists: bool,
        change: WarehouseChange,
    },
    Drop {
        name: ObjectName,
        if_exists: bool,
    },
    Describe(ObjectName),
    /// `None` is the session's own process.
    Use(Option<ObjectName>),
}

pub(crate) enum WarehouseChange {
    Suspend,
    Resume { if_suspended: bool },
    Rename(ObjectName),
    Options(WarehouseOptions),
}

#[derive(Default)]
pub(crate) struct WarehouseOptions {
    pub properties: Vec<Property>,
    /// Empty where it is being unset.
    pub workers: Option<Vec<Expr>>,
}

impl Cursor<'_> {
    /// `None` if the statement is about something else.
    pub(super) fn warehouse_command(&mut self) -> Result<Option<WarehouseCommand>> {
        // A table or database may be called WAREHOUSE.
        let has_name = matches!(self.token_ahead(2), Token::Word(_));
        let replaces = self.eat("CREATE OR REPLACE WAREHOUSE");
        Ok(Some(if replaces || self.eat("CREATE WAREHOUSE") {
            let (if_not_exists, name) = (self.eat("IF NOT EXISTS"), self.name()?);
            check_replacing(replaces, if_not_exists)?;
            self.eat("WITH");
            WarehouseCommand::Create { name, replaces, if_not_exists, options: self.warehouse_options()? }
        } else if self.eat("ALTER WAREHOUSE") {
            self.alter_warehouse()?
        } else if self.eat("DROP WAREHOUSE") {
            WarehouseCommand::Drop { if_exists: self.eat("IF EXISTS"), name: self.name()? }
        } else if has_name && (self.eat("DESCRIBE WAREHOUSE") || self.eat("DESC WAREHOUSE")) {
            WarehouseCommand::Describe(self.name()?)
        } else if has_name && self.eat("USE WAREHOUSE") {
            WarehouseCommand::Use((!self.eat("NONE")).then(|| self.name()).transpose()?)
        } else {
            return Ok(None);
        }))
    }

    fn alter_warehouse(&mut self) -> Result<WarehouseCommand> {
        let if_exists = self.eat("IF EXISTS");
        let is_last_word = matches!(self.token_ahead(1), Token::EOF | Token::SemiColon);
        let is_unnamed = self.at("RESUME IF") || (is_last_word && (self.at("SUSPEND") || self.at("RESUME")));
        let name = (!is_unnamed).then(|| self.name()).transpose()?;
        let actions = ["SUSPEND", "RESUME", "RENAME TO", "SET", "UNSET"];
        let change = match self.one_of(&actions, &actions.join(", "))? {
            "SUSPEND" => WarehouseChange::Suspend,
            "RESUME" => WarehouseChange::Resume { if_suspended: self.eat("IF SUSPENDED") },
            "RENAME TO" => WarehouseChange::Rename(self.name()?),
            "SET" if *self.token_ahead(1) != Token::Eq => return self.expected("NAME = value"),
            "SET" => WarehouseChange::Options(self.warehouse_options()?),
            _ => {
                let names = self.list(|cursor| Ok((cursor.identifier()?.text, None)))?;
                let (workers, properties): (Vec<Property>, _) = names.into_iter().partition(|it| it.0 == "WORKERS");
                WarehouseChange::Options(WarehouseOptions { properties, workers: workers.first().map(|_| Vec::new()) })
            }
        };
        Ok(WarehouseCommand::Alter { name, if_exists, change })
    }

    fn warehouse_options(&mut self) -> Result<WarehouseOptions> {
        let mut options = WarehouseOptions::default();
        while *self.token_ahead(1) == Token::Eq {
            let name = self.identifier()?.text;
            self.expect("=")?;
            let is_word = matches!(self.token_ahead(0), Token::Word(_)) && WORD_OPTIONS.contains(&name.as_str());
            if name != "WORKERS" {
                let value = match is_word {
                    true => Expr::value(Value::SingleQuotedString(self.identifier()?.text)),
                    false => self.expr()?,
                };
                options.properties.push((name, Some(value)));
            } else if options.workers.replace(self.one_or_several(Self::expr)?).is_some() {
                return Err(Error::invalid("WORKERS is given twice; give it once"));
            }
            self.eat(",");
        }
        Ok(options)
    }
}
