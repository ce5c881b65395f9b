//! Chooses the overload of a procedure or function that a call means, and pairs arguments with parameters.

use arrow::datatypes::DataType;

use super::convert::check_convertible;
use crate::catalog::{Lineage, Routine, signatures, type_family};
use crate::error::{Error, Result};
use crate::types::{ColumnType, Identifier};

/// An argument, with its name if it was written as `name => value`.
pub(super) type Argument<T> = (Option<Identifier>, T);

/// Also returns the argument for each parameter, or `None` where it takes its default.
pub(super) fn choose<T>(
    overloads: Vec<Lineage>,
    arguments: Vec<Argument<T>>,
    type_of: impl Fn(&T) -> DataType,
) -> Result<(Lineage, Vec<Option<T>>)> {
    let callee = overloads.first().map(Lineage::to_string).unwrap_or_default();
    if arguments.windows(2).any(|pair| pair[0].0.is_some() && pair[1].0.is_none()) {
        return Err(Error::invalid(format!("{callee}: an argument without a name follows a named one; name it too")));
    }
    let typed = |data_type: DataType| ColumnType::from_arrow(&data_type).filter(|_| !data_type.is_null());
    let given: Vec<_> = arguments.iter().map(|(name, value)| (name.clone(), typed(type_of(value)))).collect();
    let mut fitting: Vec<_> =
        overloads.iter().filter_map(|overload| Some((overload, fit(overload.object.routine()?, &given)?))).collect();
    let least = fitting.iter().map(|(_, fit)| fit.distance).min();
    fitting.retain(|(_, fit)| Some(fit.distance) == least);
    match &fitting[..] {
        [(overload, fit)] => {
            let mut values: Vec<_> = arguments.into_iter().map(|(_, value)| Some(value)).collect();
            Ok(((*overload).clone(), fit.sources.iter().map(|source| values[(*source)?].take()).collect()))
        }
        [] => Err(Error::invalid(format!(
            "invalid argument types for {callee}: ({}); it takes {}",
            spell(&given),
            overloads
                .iter()
                .filter_map(|overload| overload.object.routine())
                .map(usage)
                .collect::<Vec<_>>()
                .join(" or ")
        ))),
        _ => Err(Error::invalid(format!(
            "the call of {callee} with ({}) could mean {}; cast or name its arguments",
            spell(&given),
            signatures(fitting.iter().map(|(overload, _)| *overload))
        ))),
    }
}

/// The parameters, as they were declared.
pub(super) fn usage(routine: &Routine) -> String {
    let parameters = routine.parameters.iter().map(|parameter| {
        let default = parameter.default.as_ref().map(|default| format!(" DEFAULT {default}")).unwrap_or_default();
        format!("{} {}{default}", parameter.name, type_family(parameter.column_type))
    });
    format!("({})", parameters.collect::<Vec<_>>().join(", "))
}

fn spell(given: &[Argument<Option<ColumnType>>]) -> String {
    let arguments = given.iter().map(|(name, column_type)| {
        let name = name.as_ref().map(|name| format!("{} => ", name.text)).unwrap_or_default();
        name + &column_type.map_or_else(|| "NULL".to_owned(), type_family)
    });
    arguments.collect::<Vec<_>>().join(", ")
}

struct Fit {
    /// The position of each parameter's argument.
    sources: Vec<Option<usize>>,
    /// How far the arguments must be converted, then how many defaults are needed.
    distance: (u32, usize),
}

fn fit(routine: &Routine, given: &[Argument<Option<ColumnType>>]) -> Option<Fit> {
    let parameters = &routine.parameters;
    let (mut sources, mut conversions) = (vec![None; parameters.len()], 0);
    for (position, (name, column_type)) in given.iter().enumerate() {
        let names = parameters.iter().map(|parameter| parameter.name.as_str());
        let at = name.as_ref().map_or(Some(position), |name| name.find(names))?;
        if sources.get_mut(at)?.replace(position).is_some() {
            return None;
        }
        conversions += column_type.map_or(Some(0), |from| distance(from, parameters[at].column_type))?;
    }
    let is_complete = parameters.iter().zip(&sources).all(|(own, source)| source.is_some() || own.default.is_some());
    is_complete.then(|| Fit { sources, distance: (conversions, parameters.len() - given.len()) })
}

fn distance(from: ColumnType, to: ColumnType) -> Option<u32> {
    use ColumnType::*;
    check_convertible(from, to).ok()?;
    Some(match (from, to) {
        _ if type_family(from) == type_family(to) => 0,
        (Int | Number { .. } | Float, Int | Number { .. } | Float) => 1,
        (Date | Timestamp { .. } | TimestampLtz { .. } | TimestampTz { .. }, Timestamp { .. }) => 1,
        (Date | Timestamp { .. } | TimestampLtz { .. } | TimestampTz { .. }, TimestampLtz { .. }) => 2,
        (Date | Timestamp { .. } | TimestampLtz { .. }, TimestampTz { .. }) => 3,
        (Object | Array, Variant) => 1,
        (_, Varchar { .. }) => 4,
        _ => 5,
    })
}
