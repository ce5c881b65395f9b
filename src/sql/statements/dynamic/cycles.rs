//! Refuses to commit a definition or a name by which a dynamic table would come to read itself.
//!
//! Names are looked up afresh for each refresh, so replacing or renaming anything can close a cycle.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{ObjectName, Query, Visit, Visitor};

use crate::catalog::{Definition, Directory, Lineage, ObjectKind, RefreshMode};
use crate::error::{Error, Result};
use crate::sql::command::{Alteration, Change, Define, DynamicChange, parse_query, parse_refresh_clause};
use crate::sql::syntax;
use crate::table::Statement;
use crate::types::{Name, display_name};
use crate::version::ObjectId;

/// The error for a path of objects, each of which reads the next, and the last the first.
pub(crate) fn cycle(path: &[Lineage]) -> Error {
    let names: Vec<_> = path.iter().chain(path.first()).map(|step| display_name(&step.object.name)).collect();
    Error::invalid(format!("dynamic tables cannot form a cycle, as in {}; break it", names.join(" reads ")))
}

impl Define {
    pub(in crate::sql::statements) fn may_close_cycle(&self) -> bool {
        let renames = |alteration: &Alteration| matches!(alteration, Alteration::Rename(_) | Alteration::Swap(_));
        match self {
            Self::Create(create) => matches!(create.kind, ObjectKind::View | ObjectKind::Schema | ObjectKind::Database),
            Self::Alter(alter) => renames(&alter.alteration),
            Self::ChangeDynamic(command) => match &command.change {
                DynamicChange::AsTable(alteration) => renames(alteration),
                change => matches!(change, DynamicChange::Undrop),
            },
            other => matches!(other, Self::CreateDynamic(_) | Self::Undrop { .. }),
        }
    }
}

pub(in crate::sql::statements) fn refuse_cycles_at_commit(statement: &mut Statement<'_>) {
    statement.at_commit(|_, directory| {
        let mut cleared = HashSet::new();
        directory.dynamic_tables()?.into_iter().try_for_each(|table| walk(directory, table, &mut cleared))
    });
}

fn walk(directory: Directory<'_>, start: Lineage, cleared: &mut HashSet<ObjectId>) -> Result<()> {
    let (mut path, mut waiting): (Vec<Lineage>, _) = (Vec::new(), vec![vec![start]]);
    while let Some(siblings) = waiting.last_mut() {
        let Some(next) = siblings.pop() else {
            waiting.pop();
            cleared.extend(path.pop().map(|done| done.object.id));
            continue;
        };
        if let Some(start) = path.iter().position(|step| step.object.id == next.object.id) {
            if path[start..].iter().any(|step| step.object.dynamic().is_some()) {
                return Err(cycle(&path[start..]));
            }
        } else if !cleared.contains(&next.object.id) {
            let in_its_schema = Directory { scope: &next.scope(None), ..directory };
            // What a name fails to mean is for a refresh to report.
            let read = |name: &Name| in_its_schema.resolve_any(name, ObjectKind::Table).ok();
            waiting.push(names_read(&next)?.iter().filter_map(read).collect());
            path.push(next);
        }
    }
    Ok(())
}

fn names_read(object: &Lineage) -> Result<Vec<Name>> {
    let mut names = Names::default();
    let _ = match (&object.object.definition, object.object.dynamic()) {
        (Definition::View(view), _) => parse_query(&view.query)?.visit(&mut names),
        (_, Some(dynamic)) if dynamic.mode != RefreshMode::Custom => parse_query(&dynamic.text)?.visit(&mut names),
        (_, Some(dynamic)) => {
            names.local.push("SELF".to_owned());
            match parse_refresh_clause(&dynamic.text)? {
                Change::Insert(insert) => insert.rows.visit(&mut names),
                Change::Merge { source, .. } => source.visit(&mut names),
                _ => ControlFlow::Continue(()),
            }
        }
        _ => ControlFlow::Continue(()),
    };
    let Names { mut read, local } = names;
    read.retain(|name| !matches!(&name.0[..], [only] if local.contains(&only.text)));
    Ok(read)
}

#[derive(Default)]
struct Names {
    read: Vec<Name>,
    /// Given by WITH.
    local: Vec<String>,
}

impl Visitor for Names {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        self.local.extend(query.with.iter().flat_map(|with| &with.cte_tables).map(|cte| cte.alias.name.value.clone()));
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, relation: &ObjectName) -> ControlFlow<()> {
        self.read.extend(syntax::name(relation).ok());
        ControlFlow::Continue(())
    }
}
