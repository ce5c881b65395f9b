//! `*` and `t.*`, with ILIKE, EXCLUDE, REPLACE and RENAME.

use arrow::array::{Scalar, StringArray};
use datafusion::sql::sqlparser::ast;

use super::scope::{Item, Scope, ambiguous, covered, matches, unknown_column, unknown_table};
use super::{Binder, refuse_any};
use crate::error::{Error, Result};
use crate::sql::syntax;
use crate::types::Identifier;

impl Binder<'_> {
    pub(super) fn star(
        &self,
        table: &[Identifier],
        options: ast::WildcardAdditionalOptions,
        scope: Scope,
    ) -> Result<Vec<Item>> {
        let ast::WildcardAdditionalOptions {
            wildcard_token: _,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        refuse_any(&[(opt_except.is_some(), "* EXCEPT"), (opt_alias.is_some(), "an alias for *")])?;
        let columns = covered(scope.columns, table).into_iter().map(|at| &scope.columns[at]);
        if columns.clone().any(|column| column.is_hidden && column.name == "$1") {
            return Err(Error::invalid(
                "* cannot tell how many fields a stage's files have; name the values, as in $1, $2",
            ));
        }
        let columns = columns.filter(|column| !column.is_hidden);
        let mut items: Vec<_> = columns.map(|column| Item::new(column.name.clone(), column.value.clone())).collect();
        match table {
            _ if !items.is_empty() => {}
            [] => {
                return Err(Error::invalid("* finds no columns; add a FROM clause that has some, or name the values"));
            }
            _ => return Err(unknown_table(table, scope.columns)),
        }
        if let Some(ilike) = opt_ilike {
            let names = StringArray::from_iter_values(items.iter().map(|item| &item.name));
            let matched = arrow::compute::ilike(&names, &Scalar::new(StringArray::from(vec![ilike.pattern])))?;
            items =
                items.into_iter().zip(matched.values()).filter_map(|(item, is_kept)| is_kept.then_some(item)).collect();
        }
        let excluded = match opt_exclude {
            Some(ast::ExcludeSelectItem::Single(name)) => vec![name],
            Some(ast::ExcludeSelectItem::Multiple(names)) => names,
            None => Vec::new(),
        };
        for name in excluded {
            items.remove(position(&items, &syntax::name(&name)?.0)?);
        }
        for replacement in opt_replace.into_iter().flat_map(|replace| replace.items) {
            let at = position(&items, &[syntax::identifier(&replacement.column_name)])?;
            items[at].value = self.clause(replacement.expr, scope)?;
        }
        let renames = match opt_rename {
            Some(ast::RenameSelectItem::Single(rename)) => vec![rename],
            Some(ast::RenameSelectItem::Multiple(renames)) => renames,
            None => Vec::new(),
        };
        let positions = renames.iter().map(|rename| position(&items, &[syntax::identifier(&rename.ident)]));
        for (at, rename) in positions.collect::<Result<Vec<_>>>()?.into_iter().zip(renames) {
            items[at].name = syntax::identifier(&rename.alias).text;
            items[at].is_alias = !items[at].value.expr.is_volatile();
        }
        Ok(items)
    }
}

fn position(items: &[Item], parts: &[Identifier]) -> Result<usize> {
    let names = items.iter().map(|item| item.name.as_str());
    let found = if let [name] = parts { matches(name, names.clone().enumerate()) } else { Vec::new() };
    match found[..] {
        [] => Err(unknown_column(parts, names)),
        [only] => Ok(only),
        _ => Err(ambiguous(parts)),
    }
}
