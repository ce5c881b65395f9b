//! Functions that build, search and rearrange arrays. Given a VARIANT that is no array, they give NULL.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, StringArray};
use parquet::variant::Variant;

use super::order::sort_key;
use super::{ARRAY, Values};
use crate::error::Result;
use crate::sql::convert::{OnError, convert_variants};
use crate::sql::functions::call::Call;
use crate::sql::functions::scalar::{BOOLEAN, Function, INT, TEXT, function};
use crate::types::variant::Datum;

pub(super) const FUNCTIONS: &[Function] = &[
    function("ARRAY_CONSTRUCT|ARRAY_CONSTRUCT_COMPACT([value, ...])", ARRAY, construct).seeing_nulls(),
    function("ARRAY_SIZE(array)", INT, size),
    function("ARRAY_CONTAINS(value, array)", BOOLEAN, contains).seeing_nulls(),
    function("ARRAY_POSITION(value, array)", INT, position).seeing_nulls(),
    function("ARRAYS_OVERLAP(array, other)", BOOLEAN, overlap),
    function("ARRAY_APPEND|ARRAY_PREPEND(array, value)", ARRAY, add).seeing_nulls(),
    function("ARRAY_CAT(array, other)", ARRAY, concatenate),
    function("ARRAY_SLICE(array, from, to)", ARRAY, slice),
    function("ARRAY_COMPACT(array)", ARRAY, compact),
    function("ARRAY_DISTINCT(array)", ARRAY, distinct),
    function("ARRAY_SORT(array [, ascending, nulls_first])", ARRAY, sort),
    function("ARRAY_TO_STRING(array, separator)", TEXT, join),
];

pub(super) const SPLIT: Function = function("SPLIT(text, separator)", ARRAY, split);

impl Values {
    fn items(&self, row: usize) -> Result<Option<Vec<Datum<'_>>>> {
        Ok(if let Datum::Array(items) = self.datum(row)? { Some(items) } else { None })
    }
}

fn is_null(item: &Datum<'_>) -> bool {
    matches!(item, Datum::Null | Datum::Undefined)
}

/// Builds a result by changing the elements of each of `arrays`.
fn edit<'a>(
    call: &Call,
    arrays: &'a Values,
    mut change: impl FnMut(usize, &mut Vec<Datum<'a>>) -> Result<()>,
) -> Result<ArrayRef> {
    call.datums(|row| match arrays.items(row)? {
        Some(mut items) => change(row, &mut items).map(|()| Datum::Array(items)),
        None => Ok(Datum::Undefined),
    })
}

fn construct(call: &Call) -> Result<ArrayRef> {
    let (arguments, is_compact) = (call.all_variants(0)?, call.name.ends_with("compact"));
    call.datums(|row| {
        let mut items: Vec<_> = arguments.iter().map(|values| values.datum(row)).collect::<Result<_>>()?;
        items.retain(|item| !is_compact || *item != Datum::Undefined);
        Ok(Datum::Array(items))
    })
}

/// An empty separator splits nothing.
fn split(call: &Call) -> Result<ArrayRef> {
    let (texts, separators) = (call.text(0)?, call.text(1)?);
    call.datums(|row| {
        let (text, separator) = (texts.at(row), separators.at(row));
        let most = if separator.is_empty() { 1 } else { usize::MAX };
        Ok(Datum::Array(text.splitn(most, separator).map(|part| Datum::Text(part.into())).collect()))
    })
}

fn size(call: &Call) -> Result<ArrayRef> {
    let arrays = call.containers(0)?;
    let length = |row| Ok(if let Some(Variant::List(list)) = arrays.at(row) { Some(list.len() as i64) } else { None });
    Ok(Arc::new(call.optional::<_, Int64Array>(length)?))
}

fn find(value: &Datum<'_>, items: &[Datum<'_>]) -> Option<usize> {
    let wanted = sort_key(value);
    items.iter().position(|item| sort_key(item) == wanted)
}

/// Looking for NULL gives TRUE or NULL.
fn contains(call: &Call) -> Result<ArrayRef> {
    let (values, arrays) = (call.variants(0)?, call.containers(1)?);
    Ok(Arc::new(call.optional::<_, BooleanArray>(|row| {
        let value = values.datum(row)?;
        let is_found = arrays.items(row)?.map(|items| find(&value, &items).is_some());
        Ok(is_found.filter(|is_found| *is_found || value != Datum::Undefined))
    })?))
}

fn position(call: &Call) -> Result<ArrayRef> {
    let (values, arrays) = (call.variants(0)?, call.containers(1)?);
    Ok(Arc::new(call.optional::<_, Int64Array>(|row| {
        let value = values.datum(row)?;
        Ok(arrays.items(row)?.and_then(|items| find(&value, &items)).map(|at| at as i64))
    })?))
}

fn overlap(call: &Call) -> Result<ArrayRef> {
    let (arrays, others) = (call.containers(0)?, call.containers(1)?);
    Ok(Arc::new(call.optional::<_, BooleanArray>(|row| {
        Ok(arrays.items(row)?.zip(others.items(row)?).map(|(items, others)| {
            let keys: HashSet<_> = items.iter().map(sort_key).collect();
            others.iter().any(|other| keys.contains(&sort_key(other)))
        }))
    })?))
}

fn add(call: &Call) -> Result<ArrayRef> {
    let (arrays, values, is_last) = (call.containers(0)?, call.variants(1)?, call.name == "array_append");
    edit(call, &arrays, |row, items| {
        values.datum(row).map(|value| items.insert(if is_last { items.len() } else { 0 }, value))
    })
}

fn concatenate(call: &Call) -> Result<ArrayRef> {
    let (arrays, others) = (call.containers(0)?, call.containers(1)?);
    call.datums(|row| {
        let both = arrays.items(row)?.zip(others.items(row)?);
        Ok(both.map_or(Datum::Undefined, |(items, others)| Datum::Array(items.into_iter().chain(others).collect())))
    })
}

/// A negative position counts from the end.
fn slice(call: &Call) -> Result<ArrayRef> {
    let (arrays, from, to) = (call.containers(0)?, call.wholes(1)?, call.wholes(2)?);
    call.datums(|row| {
        let (Some(items), Some(from), Some(to)) = (arrays.items(row)?, from(row), to(row)) else {
            return Ok(Datum::Undefined);
        };
        let length = items.len() as i64;
        let [from, to] = [from, to].map(|at| (if at < 0 { at + length } else { at }).clamp(0, length) as usize);
        Ok(Datum::Array(items.into_iter().take(to).skip(from).collect()))
    })
}

fn compact(call: &Call) -> Result<ArrayRef> {
    edit(call, &call.containers(0)?, |_, items| {
        items.retain(|item| !is_null(item));
        Ok(())
    })
}

fn distinct(call: &Call) -> Result<ArrayRef> {
    edit(call, &call.containers(0)?, |_, items| {
        let mut seen = HashSet::new();
        items.retain(|item| seen.insert(sort_key(item)));
        Ok(())
    })
}

fn sort(call: &Call) -> Result<ArrayRef> {
    let (ascends, nulls_first) = (call.flags_or(1, true)?, call.flags_or(2, false)?);
    edit(call, &call.containers(0)?, |row, items| {
        items.sort_by_cached_key(sort_key);
        if !ascends(row) {
            items.reverse();
        }
        if call.has(2) {
            items.sort_by_key(|item| (*item == Datum::Undefined) != nulls_first(row));
        }
        Ok(())
    })
}

/// Either kind of null is written as nothing.
fn join(call: &Call) -> Result<ArrayRef> {
    let (arrays, separators) = (call.containers(0)?, call.text(1)?);
    let is_array = |row: usize| matches!(arrays.at(row), Some(Variant::List(_)));
    let joined = call.texts(|row, output| {
        let Some(Variant::List(list)) = arrays.at(row) else { return Ok(()) };
        let texts = convert_variants(list.iter().map(Some), call.result, call.zone, OnError::Fail)?;
        texts.as_string::<i32>().iter().enumerate().try_for_each(|(nth, text)| {
            output.push(if nth > 0 { separators.at(row) } else { "" })?;
            output.push(text.unwrap_or_default())
        })
    })?;
    let joined = joined.as_string::<i32>().iter().enumerate();
    Ok(Arc::new(joined.map(|(row, text)| text.filter(|_| is_array(row))).collect::<StringArray>()))
}
