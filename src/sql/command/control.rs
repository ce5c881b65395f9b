//! The grammar of a block's branches and loops.

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, Ident};

use super::block::BlockReader;
use super::script::{Action, Block, Condition, Jump, Rounds, Source, Step};
use crate::error::Result;

/// The variable that holds the value after CASE, so that it is evaluated once.
const OPERAND: &str = "the operand of CASE";

impl BlockReader<'_, '_> {
    pub(super) fn control(&mut self) -> Result<Option<Action>> {
        let verbs = ["IF", "CASE", "FOR", "WHILE", "REPEAT", "LOOP", "BREAK", "EXIT", "CONTINUE", "ITERATE"];
        let line = self.cursor.line();
        let Some(verb) = verbs.into_iter().find(|verb| self.cursor.eat(verb)) else { return Ok(None) };
        Ok(Some(match verb {
            "IF" => {
                let choice = self.branches("ELSEIF", |test| test)?;
                self.cursor.expect("END IF").map(|()| choice)?
            }
            "CASE" => self.case(line)?,
            "FOR" | "WHILE" | "REPEAT" | "LOOP" => self.repetition(verb)?,
            _ => {
                let label = self.label()?;
                self.open_jumps.push((line, label.clone()));
                Action::Jump(Jump { leaves: matches!(verb, "BREAK" | "EXIT"), label })
            }
        }))
    }

    fn condition(&mut self) -> Result<Condition> {
        Ok(Condition { line: self.cursor.line(), test: Box::new(self.cursor.expr()?) })
    }

    fn label(&mut self) -> Result<Option<String>> {
        (!self.cursor.at_end()).then(|| Ok(self.cursor.identifier()?.text)).transpose()
    }

    fn branches(&mut self, separator: &str, test_of: fn(Box<Expr>) -> Box<Expr>) -> Result<Action> {
        let mut branches = Vec::new();
        while branches.is_empty() || self.cursor.eat(separator) {
            let Condition { line, test } = self.condition()?;
            self.cursor.expect("THEN")?;
            branches.push((Condition { line, test: test_of(test) }, self.steps()?));
        }
        Ok(Action::Choose { branches, otherwise: if self.cursor.eat("ELSE") { self.steps()? } else { Vec::new() } })
    }

    fn case(&mut self, line: u64) -> Result<Action> {
        let action = if self.cursor.eat("WHEN") {
            self.branches("WHEN", |test| test)?
        } else {
            let operand =
                Action::Declare { name: OPERAND.into(), column_type: None, value: Some(self.cursor.source()?) };
            self.cursor.expect("WHEN")?;
            let choice = self.branches("WHEN", |right| {
                let left = Box::new(Expr::Identifier(Ident::with_quote('"', OPERAND)));
                Box::new(Expr::BinaryOp { left, op: BinaryOperator::Eq, right })
            })?;
            let body = [operand, choice].map(|action| Step { line, action }).into();
            Action::Block(Block { declarations: Vec::new(), body, handlers: Vec::new() })
        };
        self.cursor.expect("END")?;
        self.cursor.eat("CASE");
        Ok(action)
    }

    fn repetition(&mut self, verb: &'static str) -> Result<Action> {
        let outer_jumps = self.open_jumps.len();
        let mut rounds = match verb {
            "FOR" => self.for_rounds()?,
            "WHILE" => Rounds::While(self.condition()?),
            _ => Rounds::Endless,
        };
        let is_closed_as_loop =
            matches!(verb, "FOR" | "WHILE") && self.cursor.one_of(&["DO", "LOOP"], "DO or LOOP")? == "LOOP";
        let body = self.steps()?;
        if verb == "REPEAT" {
            self.cursor.expect("UNTIL")?;
            rounds = Rounds::Until(self.condition()?);
        }
        if !(is_closed_as_loop && self.cursor.eat("END LOOP")) {
            self.cursor.expect(&format!("END {verb}"))?;
        }
        let label = self.label()?;
        let inner_jumps = self.open_jumps.split_off(outer_jumps);
        self.open_jumps.extend(inner_jumps.into_iter().filter(|(_, target)| target.is_some() && *target != label));
        Ok(Action::Loop { rounds, body, label })
    }

    fn for_rounds(&mut self) -> Result<Rounds> {
        let name = self.cursor.identifier()?.text;
        self.cursor.expect("IN")?;
        let is_reversed = self.cursor.eat("REVERSE");
        match self.cursor.source()? {
            Source::Expression(first, _) if is_reversed || self.cursor.at("TO") => {
                self.cursor.expect("TO")?;
                Ok(Rounds::Counted { name, first, last: Box::new(self.cursor.expr()?), is_reversed })
            }
            _ if is_reversed => self.cursor.expected("a range after REVERSE"),
            rows => Ok(Rounds::Rows { name, rows }),
        }
    }
}
