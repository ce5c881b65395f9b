//! A stage in a FROM clause. Its CSV files have as many fields as the query mentions, so `*` cannot cover them.

use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, Visit};

use super::from::{Source, scan};
use super::{Binder, unsupported};
use crate::error::Result;
use crate::limits::{MAX_COLUMNS, at_most};
use crate::sql::syntax::{self, Node, any_node, for_each_node};
use crate::types::variant::kind_of;

/// The text of `@stage/path`, which the parser takes for a name in single quotes.
pub(super) fn location(name: &ast::ObjectName) -> Option<&str> {
    let [only] = &name.0[..] else { return None };
    only.as_ident()
        .filter(|name| name.quote_style == Some('\'') && name.value.starts_with('@'))
        .map(|name| &*name.value)
}

/// The 2 of `$2` or `t.$2`.
pub(crate) fn field_position(expr: &ast::Expr) -> Option<usize> {
    let name = match expr {
        ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(name), .. }) => name,
        ast::Expr::Identifier(name) => &name.value,
        ast::Expr::CompoundIdentifier(parts) => &parts.last()?.value,
        _ => return None,
    };
    name.strip_prefix('$')?.parse().ok().filter(|position| *position > 0)
}

/// Each as often as it occurs.
pub(crate) fn fields_mentioned(tree: &impl Visit) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for_each_node(tree, |node| {
        if let Node::Expr(expr) = node {
            positions.extend(field_position(expr));
        }
    });
    let last = positions.iter().copied().max().unwrap_or(0);
    at_most(MAX_COLUMNS, last, "fields read from a file", "use an earlier one").map(|()| positions)
}

/// In the functions that read files, a bare name stands for itself, and a list for its argument repeated.
pub(super) fn with_names_as_text(arguments: Vec<FunctionArg>) -> Vec<FunctionArg> {
    let values = |value: FunctionArgExpr| match value {
        FunctionArgExpr::Expr(name @ (ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_))) => {
            vec![FunctionArgExpr::Expr(ast::Expr::value(ast::Value::SingleQuotedString(name.to_string())))]
        }
        FunctionArgExpr::Expr(ast::Expr::Tuple(items)) => items.into_iter().map(FunctionArgExpr::Expr).collect(),
        other => vec![other],
    };
    let spelled = |argument| match argument {
        FunctionArg::Unnamed(value) => values(value).into_iter().map(FunctionArg::Unnamed).collect(),
        FunctionArg::Named { name, arg, operator } => values(arg)
            .into_iter()
            .map(|arg| FunctionArg::Named { name: name.clone(), arg, operator: operator.clone() })
            .collect(),
        other => vec![other],
    };
    arguments.into_iter().flat_map(spelled).collect()
}

impl Binder<'_> {
    /// To be called before the FROM clause is bound.
    pub(super) fn count_staged_fields(&self, select: &ast::Select, order_by: &Option<ast::OrderBy>) -> Result<()> {
        if any_node(&select.from, |node| matches!(node, Node::Relation(name) if location(name).is_some())) {
            let last = fields_mentioned(select)?.into_iter().chain(fields_mentioned(order_by)?).max();
            self.planner.ledger.staged_fields.update(|known| known.max(last.unwrap_or(0)));
        }
        Ok(())
    }

    pub(super) fn staged(
        &self,
        location: &str,
        arguments: Vec<FunctionArg>,
        alias: Option<ast::TableAlias>,
    ) -> Result<Source> {
        let evaluate = |argument| match argument {
            FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), operator: _ } => {
                Ok((syntax::identifier(&name).text, self.constant(value)?))
            }
            other => Err(unsupported(format_args!("the argument {other} of {location}"))),
        };
        let named = with_names_as_text(arguments).into_iter().map(evaluate).collect::<Result<Vec<_>>>()?;
        let rows = self.planner.environment.staged_rows(location, &named, self.planner.ledger.staged_fields.get())?;
        let mut source = self.source(scan(location.to_owned(), rows)?, None, alias)?;
        source.columns.iter_mut().for_each(|column| column.is_hidden = kind_of(&column.value.data_type).is_none());
        Ok(source)
    }
}
