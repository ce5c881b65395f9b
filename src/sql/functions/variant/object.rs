//! Functions that build objects and take them apart.

use std::borrow::Cow;

use arrow::array::ArrayRef;
use parquet::variant::Variant;

use super::{ARRAY, OBJECT, Values};
use crate::error::{Error, Result};
use crate::sql::functions::call::{Call, quoted};
use crate::sql::functions::scalar::{Function, function};
use crate::types::ColumnType;
use crate::types::variant::{Datum, Duplicates};

pub(super) const FUNCTIONS: &[Function] = &[
    function("OBJECT_CONSTRUCT|OBJECT_CONSTRUCT_KEEP_NULL([key, value, ...])", OBJECT, construct).seeing_nulls(),
    function("OBJECT_KEYS(object)", ARRAY, keys),
    function("OBJECT_INSERT(object, key, value [, replaces])", OBJECT, insert).seeing_nulls(),
    function("OBJECT_DELETE|OBJECT_PICK(object, key [, ...])", OBJECT, choose).seeing_nulls(),
];

/// `None` for either kind of null.
fn key(datum: Datum<'_>) -> Result<Option<Cow<'_, str>>> {
    match datum {
        Datum::Text(text) => Ok(Some(text)),
        Datum::Null | Datum::Undefined => Ok(None),
        other => {
            Err(Error::invalid(format!("the key {} is no string; cast it to VARCHAR", quoted(&other.to_string()))))
        }
    }
}

fn construct(call: &Call) -> Result<ArrayRef> {
    let arguments = call.all_variants(0)?;
    let (pairs, []) = arguments.as_chunks() else {
        return Err(Error::invalid("the last key has no value; give keys and values in pairs"));
    };
    let keeps_nulls = call.name.ends_with("keep_null");
    call.datums(|row| {
        let mut kept = Vec::with_capacity(pairs.len());
        for [keys, values] in pairs {
            match (key(keys.datum(row)?)?, values.datum(row)?) {
                (Some(key), Datum::Undefined) if keeps_nulls => kept.push((key, Datum::Null)),
                (None, _) | (_, Datum::Undefined) => {}
                (Some(key), value) => kept.push((key, value)),
            }
        }
        Datum::object(kept, Duplicates::Refuse)
    })
}

/// The first argument, which is NULL or an object in each row.
fn objects(call: &Call) -> Result<Values> {
    call.argument(0, ColumnType::Object).map(Values::of)
}

fn keys(call: &Call) -> Result<ArrayRef> {
    let objects = objects(call)?;
    call.datums(|row| {
        let Some(Variant::Object(object)) = objects.at(row) else { return Ok(Datum::Undefined) };
        Ok(Datum::Array(object.iter().map(|(key, _)| Datum::Text(key.into())).collect()))
    })
}

fn insert(call: &Call) -> Result<ArrayRef> {
    let (objects, keys, values) = (objects(call)?, call.variants(1)?, call.variants(2)?);
    let replaces = call.flags_or(3, false)?;
    call.datums(|row| {
        let Datum::Object(mut pairs) = objects.datum(row)? else { return Ok(Datum::Undefined) };
        if let Some(key) = key(keys.datum(row)?)? {
            if replaces(row) {
                pairs.retain(|(own, _)| *own != key);
            }
            pairs.extend(values.at(row).map(Datum::read).transpose()?.map(|value| (key, value)));
        }
        Datum::object(pairs, Duplicates::Refuse)
    })
}

/// Keeps, or drops, the keys that are given singly or in arrays.
fn choose(call: &Call) -> Result<ArrayRef> {
    let (objects, arguments, keeps) = (objects(call)?, call.all_variants(1)?, call.name == "object_pick");
    call.datums(|row| {
        let Datum::Object(mut pairs) = objects.datum(row)? else { return Ok(Datum::Undefined) };
        let mut named = Vec::new();
        for argument in &arguments {
            let items = match argument.datum(row)? {
                Datum::Array(items) => items,
                single => vec![single],
            };
            items.into_iter().try_for_each(|item| key(item).map(|key| named.extend(key)))?;
        }
        named.sort_unstable();
        pairs.retain(|(own, _)| named.binary_search(own).is_ok() == keeps);
        Ok(Datum::Object(pairs))
    })
}
