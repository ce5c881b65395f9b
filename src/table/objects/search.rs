//! Adding and dropping search optimization. Neither rewrites a partition or adds to a table's log.

use std::collections::BTreeSet;

use crate::catalog::{Definition, Lineage, SearchDefinition, SearchTarget};
use crate::error::{Error, ErrorKind, Result};
use crate::partition::IndexBuilder;
use crate::store::{BlobSink, Pipeline};
use crate::table::{At, Statement};
use crate::types::{Column, Identifier, SearchMethod, find_column};
use crate::version::ObjectId;

/// Some of a table's indexes, as ADD and DROP name them. Only DROP leaves out the method, or gives an id.
pub(crate) enum SearchChoice {
    /// Without a column, all that the method suits.
    Method(SearchMethod, Option<Identifier>),
    Column(Identifier),
    Id(u64),
}

impl Statement<'_> {
    /// With no choices, equality on every column, present and future. `table` must be locked.
    pub fn add_search_optimization(&mut self, table: &Lineage, choices: &[SearchChoice]) -> Result<()> {
        let search = self.alter_search(table, |search, columns| {
            if choices.is_empty() {
                search.covers_new_columns = true;
                columns.iter().for_each(|column| search.add(column, SearchMethod::Equality));
            }
            choices.iter().try_for_each(|choice| add(search, columns, choice))
        })?;
        // A vacuum that is under way could delete a dropped index that is found here and so not built again.
        self.lock(ObjectId::ROOT, "the vacuum")?;
        self.build_missing_indexes(table, &search.targets).map_err(|error| error.within(table))
    }

    /// With no choices, all of it. `table` must be locked.
    pub fn drop_search_optimization(&mut self, table: &Lineage, choices: &[SearchChoice]) -> Result<()> {
        let remove_all = |search: &mut SearchDefinition, columns: &[Column]| {
            let mut chosen = Vec::new();
            for choice in choices {
                chosen.extend(choose(search, columns, choice)?);
            }
            search.targets.retain(|target| !choices.is_empty() && !chosen.contains(target));
            search.covers_new_columns &= !search.targets.is_empty();
            Ok(())
        };
        self.alter_search(table, remove_all).map(drop)
    }

    fn alter_search(
        &mut self,
        table: &Lineage,
        change: impl FnOnce(&mut SearchDefinition, &[Column]) -> Result<()>,
    ) -> Result<SearchDefinition> {
        let mut definition = table.table_definition()?.clone();
        change(&mut definition.search, &definition.columns).map_err(|error| error.within(table))?;
        let search = definition.search.clone();
        self.alter(table, |object| object.definition = Definition::Table(definition)).map(|()| search)
    }

    /// For the present rows of the table, and of its branches and tags.
    fn build_missing_indexes(&self, table: &Lineage, targets: &[SearchTarget]) -> Result<()> {
        let mut partitions = BTreeSet::new();
        for rows in
            self.directory(|directory| directory.descendants(table))?.iter().chain([table]).filter(|it| !it.is_hidden())
        {
            partitions.extend(self.snapshot(rows, &At::Now)?.partitions()?.iter().map(|partition| partition.id));
        }
        let missing = self.directory(|directory| {
            let keys = partitions.iter().flat_map(|partition| targets.iter().map(|target| target.key(*partition)));
            keys.filter_map(|key| {
                directory.reader.index_blob(key).map(|blob| blob.is_none().then_some(key)).transpose()
            })
            .collect::<Result<Vec<_>>>()
        })?;
        let blame = |error: Error| error.within(table);
        let mut building = Pipeline::new(&self.engine().workers);
        for key in missing {
            let (engine, staging, monitor) = (self.engine().clone(), self.staging().clone(), self.monitor.clone());
            building.submit(true, move || {
                let file = engine.partitions.file(key.partition)?;
                if !file.stores(key.column) {
                    return Ok(());
                }
                staging.put_index(key, IndexBuilder::of_file(&file, key.column, key.method, &monitor)?.finish().into())
            });
            if building.len() > 2 * self.engine().workers.threads() {
                building.pop().transpose().map_err(blame)?;
            }
        }
        std::iter::from_fn(|| building.pop()).collect::<Result<()>>().map_err(blame)
    }
}

fn add(search: &mut SearchDefinition, columns: &[Column], choice: &SearchChoice) -> Result<()> {
    let SearchChoice::Method(method, name) = choice else {
        return Err(Error::invalid("a search method is needed; write EQUALITY(column) or SUBSTRING(column)"));
    };
    let named = match name {
        Some(name) => std::slice::from_ref(&columns[find_column(columns, name)?]),
        None => columns,
    };
    if !named.iter().any(|column| method.suits(column.column_type)) {
        let cause = match named {
            [only] => format!("column {only}, which is {}", only.column_type),
            _ => "any of its columns".to_owned(),
        };
        let remedy = if *method == SearchMethod::Substring { "a string column" } else { "a column of another type" };
        return Err(Error::invalid(format!("{method} cannot index {cause}; choose {remedy}")));
    }
    named.iter().for_each(|column| search.add(column, *method));
    Ok(())
}

fn choose(search: &SearchDefinition, columns: &[Column], choice: &SearchChoice) -> Result<Vec<SearchTarget>> {
    let (method, name, id) = match choice {
        SearchChoice::Method(method, name) => (Some(*method), name.as_ref(), None),
        SearchChoice::Column(name) => (None, Some(name), None),
        SearchChoice::Id(id) => (None, None, Some(*id)),
    };
    let column = name.map(|name| find_column(columns, name).map(|position| &columns[position])).transpose()?;
    let is_chosen = |target: &SearchTarget| {
        method.is_none_or(|method| method == target.method)
            && column.is_none_or(|column| column.id == target.column)
            && id.is_none_or(|id| id == u64::from(target.id))
    };
    let chosen: Vec<SearchTarget> = search.targets.iter().copied().filter(is_chosen).collect();
    if chosen.is_empty() {
        let method = method.map(|method| format!(" by {method}"));
        let parts = [method, column.map(|column| format!(" on {column}")), id.map(|id| format!(" with the id {id}"))];
        let what: String = parts.into_iter().flatten().collect();
        let message = format!("it has no search optimization{what}; DESCRIBE SEARCH OPTIMIZATION lists what it has");
        return Err(Error::new(ErrorKind::NotFound, message));
    }
    Ok(chosen)
}
