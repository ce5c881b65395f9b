//! Binds FLATTEN and SPLIT_TO_TABLE. Each is planned over one row; `lateral` then puts the tables it reads beneath it.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{LogicalPlanBuilder, lit};
use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, TableFactor};

use super::scope::SourceColumn;
use super::typed::Typed;
use super::{Binder, Relation, project, unsupported};
use crate::error::{Error, Result};
use crate::sql::constant::Constant;
use crate::sql::query::flatten::{Flatten, Options, PARTS};
use crate::sql::query::kernels::Operation;
use crate::sql::syntax;
use crate::types::{ColumnType, suggestion};

const PARAMETERS: [&str; 5] = ["INPUT", "PATH", "OUTER", "RECURSIVE", "MODE"];

pub(super) fn is_flatten(factor: &TableFactor) -> bool {
    let name = match factor {
        TableFactor::Function { name, .. } => name,
        TableFactor::TableFunction { expr: ast::Expr::Function(call), .. } => &call.name,
        _ => return false,
    };
    matches!(name.to_string().as_str(), "FLATTEN" | "SPLIT_TO_TABLE")
}

/// The argument for each parameter, given by position or by name.
fn assign<const N: usize>(arguments: Vec<FunctionArg>, parameters: [&str; N]) -> Result<[Option<ast::Expr>; N]> {
    let mut values = [const { None }; N];
    for (position, argument) in arguments.into_iter().enumerate() {
        let (at, value) = match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => (position, value),
            FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), operator: _ } => {
                let name = syntax::identifier(&name).text;
                let unknown =
                    || Error::invalid(format!("there is no parameter {name}{}", suggestion(&name, parameters)));
                (parameters.iter().position(|known| *known == name).ok_or_else(unknown)?, value)
            }
            other => return Err(unsupported(format_args!("the argument {other}"))),
        };
        if values.get_mut(at).is_none_or(|given| given.replace(value).is_some()) {
            return Err(Error::invalid(format!("too many arguments; give each of {} once", parameters.join(", "))));
        }
    }
    Ok(values)
}

impl Binder<'_> {
    pub(super) fn flatten(&self, arguments: Vec<FunctionArg>, beside: &[SourceColumn]) -> Result<Relation> {
        let [input, path, outer, recursive, mode] = assign(arguments, PARAMETERS)?;
        let input = input.ok_or_else(|| Error::invalid("there is nothing to expand; write FLATTEN(INPUT => value)"))?;
        let constant = |name, given: Option<ast::Expr>, default: ScalarValue| {
            let value = given.map_or(Ok(default), |given| self.constant(given));
            value.map(|value| Constant::new(name, value)).map_err(|error| error.within(name))
        };
        let (expands_objects, expands_arrays) = match &*constant("MODE", mode, "BOTH".into())?.text()?.to_uppercase() {
            "BOTH" => (true, true),
            "OBJECT" => (true, false),
            "ARRAY" => (false, true),
            _ => return Err(Error::invalid("the MODE is not known; use 'OBJECT', 'ARRAY' or 'BOTH'")),
        };
        let options = Options {
            prefix: constant("PATH", path, "".into())?.text()?,
            is_outer: constant("OUTER", outer, false.into())?.boolean()?,
            is_recursive: constant("RECURSIVE", recursive, false.into())?.boolean()?,
            expands_objects,
            expands_arrays,
            ..self.flatten_options()
        };
        let mut input = self.container(self.lateral_argument(input, beside)?)?;
        if !options.prefix.is_empty() {
            input = self.call_scalar("get_path", vec![input, Typed::literal(options.prefix.as_str())])?;
        }
        expand(input, options)
    }

    pub(super) fn split_to_table(&self, arguments: Vec<FunctionArg>, beside: &[SourceColumn]) -> Result<Relation> {
        let [Some(text), Some(delimiter)] = assign(arguments, ["STRING", "DELIMITER"])? else {
            return Err(Error::invalid("an argument is missing; write SPLIT_TO_TABLE(text, delimiter)"));
        };
        let arguments = vec![self.lateral_argument(text, beside)?, self.lateral_argument(delimiter, beside)?];
        let parts = expand(self.call_scalar("split", arguments)?, self.flatten_options())?;
        let [seq, _, _, index, value, _] =
            <[Typed; 6]>::try_from(parts.columns()).map_err(|_| Error::internal("FLATTEN has other columns"))?;
        let index = self.arithmetic(index, Operation::Add, Typed::literal(1_i64))?;
        let names = ["SEQ", "INDEX", "VALUE"].map(str::to_owned).into();
        self.replace_columns(Relation { names, ..parts }, vec![seq, index, self.cast(value, ColumnType::VARCHAR)?])
    }

    fn flatten_options(&self) -> Options {
        let ledger = &self.planner.ledger;
        Options {
            source: ledger.unique_name("INPUT"),
            parts: PARTS.iter().map(|(part, name, _)| (ledger.unique_name(name), *part)).collect(),
            prefix: String::new(),
            is_outer: false,
            is_recursive: false,
            expands_objects: true,
            expands_arrays: true,
        }
    }
}

fn expand(input: Typed, options: Options) -> Result<Relation> {
    let mut values = vec![input.expr.alias(&options.source)];
    for ((name, _), (.., column_type)) in options.parts.iter().zip(PARTS) {
        values.push(lit(ScalarValue::try_from(column_type.to_arrow())?).alias(name));
    }
    let plan = Flatten::plan(project(values, LogicalPlanBuilder::empty(true).build()?)?, Arc::new(options))?;
    Ok(Relation { plan, names: PARTS.iter().map(|(_, name, _)| (*name).to_owned()).collect() })
}
