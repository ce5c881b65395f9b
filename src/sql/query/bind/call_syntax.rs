//! Takes a function call apart: its name, its arguments and its clauses.

use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgumentClause};

use super::{refuse_any, unsupported};
use crate::error::{Error, Result};
use crate::types::suggestion;

const TAKE_STAR: [&str; 4] = ["hash", "array_construct", "object_construct", "object_construct_keep_null"];

/// A call with its clauses, wherever they were written.
pub(super) struct Call {
    /// In lower case.
    pub name: String,
    pub arguments: Vec<ast::Expr>,
    /// `*` or `t.*` in place of the arguments.
    pub star: Option<(Option<ast::ObjectName>, ast::WildcardAdditionalOptions)>,
    pub is_distinct: bool,
    pub null_treatment: Option<ast::NullTreatment>,
    pub order_by: Vec<ast::OrderByExpr>,
    pub over: Option<ast::WindowType>,
}

impl Call {
    pub fn read(function: ast::Function) -> Result<Self> {
        let ast::Function { name, uses_odbc_syntax: _, parameters, args, filter, null_treatment, over, within_group } =
            function;
        refuse_any(&[
            (parameters != ast::FunctionArguments::None, "a second list of arguments"),
            (filter.is_some(), "FILTER"),
        ])?;
        let name = match &name.0[..] {
            [ast::ObjectNamePart::Identifier(name)] => name.value.to_lowercase(),
            _ => return Err(Error::invalid(format!("unknown function {name}"))),
        };
        let (arguments, order_by) = (Vec::new(), within_group);
        let mut call = Self { name, arguments, star: None, is_distinct: false, null_treatment, order_by, over };
        match args {
            ast::FunctionArguments::None => {}
            ast::FunctionArguments::Subquery(query) => call.arguments.push(ast::Expr::Subquery(query)),
            ast::FunctionArguments::List(list) => call.read_list(list)?,
        }
        Ok(call)
    }

    fn read_list(&mut self, list: ast::FunctionArgumentList) -> Result<()> {
        let ast::FunctionArgumentList { duplicate_treatment, args, clauses } = list;
        self.is_distinct = duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
        let counts_rows = self.name == "count" && args.len() == 1 && !self.is_distinct;
        let takes_star = args.len() == 1 && TAKE_STAR.contains(&self.name.as_str());
        for argument in args {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => self.arguments.push(expr),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if counts_rows => {
                    self.arguments.push(ast::Expr::value(ast::Value::Number("1".to_owned(), false)));
                }
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if takes_star => self.star = Some(Default::default()),
                FunctionArg::Unnamed(FunctionArgExpr::WildcardWithOptions(options)) if takes_star => {
                    self.star = Some((None, options));
                }
                FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(table)) if takes_star => {
                    self.star = Some((Some(table), Default::default()));
                }
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if self.name != "count" => {
                    let (name, nearest) = (self.name.to_uppercase(), suggestion(&self.name, ["COUNT"]));
                    let remedy = if nearest.is_empty() { "; name a column" } else { &nearest };
                    return Err(Error::unsupported(format!("the argument * of {name} is not supported{remedy}")));
                }
                other => return Err(unsupported(format_args!("the argument {other} of {}", self.name.to_uppercase()))),
            }
        }
        for clause in clauses {
            match clause {
                FunctionArgumentClause::IgnoreOrRespectNulls(treatment) if self.null_treatment.is_none() => {
                    self.null_treatment = Some(treatment);
                }
                FunctionArgumentClause::OrderBy(keys) if self.order_by.is_empty() => self.order_by = keys,
                other => return Err(unsupported(other)),
            }
        }
        Ok(())
    }

    /// Fails if the call has one of the clauses that are not `allowed`.
    pub fn allow_only(&self, allowed: &[&str]) -> Result<()> {
        let clauses = [
            (self.is_distinct, "DISTINCT"),
            (self.null_treatment.is_some(), "IGNORE NULLS"),
            (!self.order_by.is_empty(), "WITHIN GROUP"),
            (self.over.is_some(), "OVER"),
        ];
        let refused = clauses.iter().find(|(is_present, clause)| *is_present && !allowed.contains(clause));
        refused.map_or(Ok(()), |(_, clause)| {
            Err(unsupported(format_args!("{clause} on this {}", self.name.to_uppercase())))
        })
    }
}
