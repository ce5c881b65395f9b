//! Restates calls in the syntax tree, as calls of functions that exist and with Snowflake's defaults.
//!
//! A restated call keeps its clauses, such as DISTINCT and OVER, so the binder still honours or refuses each.

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CeilFloorKind, DateTimeField, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArgumentList, FunctionArguments, Ident, NullTreatment, ObjectName, TrimWhereField, UnaryOperator, Value,
    WindowFrame, WindowFrameBound, WindowFrameUnits, WindowType,
};

use super::date_part::Part;
use super::gather::{SORTED_ARRAY_AGG, SORTED_LISTAGG};
use super::number::ANY_SCALE;
use super::shape::Usage;
use crate::error::{Error, Result};
use crate::sql::error::excerpt;

/// The calls that are DataFusion's own functions, or are restated here in terms of others.
const USAGES: &[&str] = &[
    "MOD|DIV0NULL(dividend, divisor)",
    "ZEROIFNULL|NULLIFZERO(number)",
    "MIN|MAX|ANY_VALUE|MEDIAN|STDDEV|STDDEV_SAMP|STDDEV_POP|VARIANCE|VAR_SAMP|VAR_POP(value)",
    "COUNT_IF|BOOLAND_AGG|BOOLOR_AGG(condition)",
    "LISTAGG(text [, delimiter])",
    "ARRAY_AGG|ARRAYAGG(value)",
    "OBJECT_AGG(key, value)",
    "HASH_AGG(value [, ...])",
    "ROW_NUMBER|RANK|DENSE_RANK|PERCENT_RANK|CUME_DIST()",
    "NTILE(buckets)",
    "LAG|LEAD(value [, offset, default])",
    "FIRST_VALUE|LAST_VALUE(value)",
    "NTH_VALUE(value, n)",
];

const ROUNDING: [&str; 5] = ["ROUND", "FLOOR", "CEIL", "TRUNC", "TRUNCATE"];

/// Whether calls of this name, in upper case, are given their meaning here.
pub(crate) fn is_restated(name: &str) -> bool {
    USAGES.iter().any(|usage| Usage(usage).names().any(|known| known == name))
}

/// Restates one expression, if it is a call that needs it. Its children have been restated already.
pub(crate) fn rewrite_call(expr: &mut Expr) -> Result<()> {
    if let Some(plain) = plain_call(expr)? {
        *expr = plain;
    }
    let Expr::Function(function) = expr else { return Ok(()) };
    let name = match function.name.0.as_slice() {
        [name] => name.as_ident().map(|name| name.value.to_uppercase()).unwrap_or_default(),
        _ => return Ok(()),
    };
    check(&name, function)?;
    check_row_count(&name, function)?;
    let restated = restate_scalar(&name, function)
        .or_else(|| restate_aggregate(&name, function))
        .or_else(|| restate_window(&name, function));
    if let Some(restated) = restated {
        *expr = restated;
    }
    Ok(())
}

fn take(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, Expr::value(Value::Null))
}

fn text(value: impl ToString) -> Expr {
    Expr::value(Value::SingleQuotedString(value.to_string()))
}

fn number(value: u8) -> Expr {
    Expr::value(Value::Number(value.to_string(), false))
}

fn call(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    call_with(
        name,
        arguments.into_iter().map(|argument| FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))).collect(),
    )
}

fn call_with(name: &str, args: Vec<FunctionArg>) -> Expr {
    Expr::Function(Function {
        name: ObjectName::from(Ident::new(name)),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

fn is_plain(argument: &FunctionArg) -> bool {
    matches!(argument, FunctionArg::Unnamed(FunctionArgExpr::Expr(_)))
}

/// Moves out the arguments, which [`check`] has found to be plain expressions.
fn take_arguments(function: &mut Function) -> Vec<Expr> {
    let FunctionArguments::List(list) = &mut function.args else { return Vec::new() };
    let plain =
        |argument| if let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = argument { Some(expr) } else { None };
    list.args.drain(..).filter_map(plain).collect()
}

fn argument(function: &mut Function, index: usize) -> Option<&mut Expr> {
    let FunctionArguments::List(list) = &mut function.args else { return None };
    if let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = list.args.get_mut(index)? { Some(expr) } else { None }
}

/// Another function with the same clauses.
fn like(function: &Function, name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let mut function = Function { name: ObjectName::from(Ident::new(name)), ..function.clone() };
    if let FunctionArguments::List(list) = &mut function.args {
        list.args =
            arguments.into_iter().map(|argument| FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))).collect();
    }
    Expr::Function(function)
}

/// Turns the calls that have a grammar of their own into ordinary ones.
fn plain_call(expr: &mut Expr) -> Result<Option<Expr>> {
    let rounding = |name, expr: &mut Expr, field: &CeilFloorKind| match field {
        CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) => Ok(call(name, [take(expr)])),
        CeilFloorKind::Scale(scale) => Ok(call(name, [take(expr), Expr::Value(scale.clone())])),
        CeilFloorKind::DateTimeField(_) => {
            Err(Error::unsupported(format!("{name}(… TO part) is not supported; use DATE_TRUNC")))
        }
    };
    Ok(Some(match expr {
        Expr::Floor { expr, field } => rounding("FLOOR", expr, field)?,
        Expr::Ceil { expr, field } => rounding("CEIL", expr, field)?,
        Expr::Extract { field: DateTimeField::Custom(part), expr, .. } => {
            call("DATE_PART", [text(&part.value), take(expr)])
        }
        Expr::Extract { field, expr, .. } => call("DATE_PART", [text(field), take(expr)]),
        Expr::Array(array) => call("ARRAY_CONSTRUCT", array.elem.drain(..)),
        Expr::Dictionary(fields) => {
            if let Some(field) = fields.iter().find(|field| field.key.quote_style != Some('\'')) {
                return Err(Error::invalid(format!("the key {} is no string; put it in single quotes", field.key)));
            }
            call("OBJECT_CONSTRUCT", fields.drain(..).flat_map(|field| [text(field.key.value), *field.value]))
        }
        Expr::Position { expr, r#in } => call("POSITION", [take(expr), take(r#in)]),
        Expr::Substring { expr, substring_from, substring_for, .. } => {
            let start = substring_from.as_deref_mut().map(take).or(substring_for.is_some().then(|| number(1)));
            call("SUBSTR", [take(expr)].into_iter().chain(start).chain(substring_for.as_deref_mut().map(take)))
        }
        Expr::Trim { expr, trim_where, trim_what, trim_characters } => {
            let name = match trim_where {
                Some(TrimWhereField::Leading) => "LTRIM",
                Some(TrimWhereField::Trailing) => "RTRIM",
                _ => "TRIM",
            };
            let characters = trim_what.as_deref_mut().into_iter().chain(trim_characters.iter_mut().flatten());
            call(name, [take(expr)].into_iter().chain(characters.map(take)))
        }
        Expr::RLike { negated, expr, pattern, .. } => {
            let matches = call("RLIKE", [take(expr), take(pattern)]);
            if *negated { Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(matches) } } else { matches }
        }
        _ => return Ok(None),
    }))
}

/// Refuses what would be lost in restating a call.
fn check(name: &str, function: &Function) -> Result<()> {
    let refuse = |what: &str, remedy: &str| Err(Error::unsupported(format!("{what} is not supported; {remedy}")));
    let (arguments, clauses) = match &function.args {
        FunctionArguments::List(list) => (&list.args[..], &list.clauses[..]),
        _ => (&[][..], &[][..]),
    };
    let usage = USAGES.iter().map(|usage| Usage(usage)).find(|usage| usage.names().any(|known| known == name));
    match name {
        "ARRAY_AGG" | "ARRAYAGG" if !clauses.is_empty() && !function.within_group.is_empty() => {
            refuse("a second order in ARRAY_AGG", "use only WITHIN GROUP")
        }
        "LISTAGG" if !clauses.is_empty() => refuse("a clause among the arguments of LISTAGG", "use WITHIN GROUP"),
        _ if (usage.is_some() || ROUNDING.contains(&name)) && name != "HASH_AGG" && !arguments.iter().all(is_plain) => {
            refuse(&format!("* or a named argument in {name}"), "list the values in order")
        }
        "MOD" if has_clauses(function) => refuse("a clause on MOD", "remove it"),
        _ => usage.map_or(Ok(()), |usage| usage.check(name, arguments.len())),
    }
}

/// DataFusion gives a meaning of its own to NULL, and to a row before the first.
fn check_row_count(name: &str, function: &mut Function) -> Result<()> {
    let (index, least, rule) = match name {
        "LAG" | "LEAD" => (1, i64::MIN, "the offset must be a whole number"),
        "NTH_VALUE" => (1, 1, "the row must be a whole number from 1"),
        "NTILE" => (0, 1, "the buckets must be a whole number from 1"),
        _ => return Ok(()),
    };
    match argument(function, index).map(|count| count.to_string()) {
        Some(count) if !count.starts_with(['$', ':']) && !count.parse().is_ok_and(|count: i64| count >= least) => {
            Err(Error::invalid(format!("{name}: {rule}, not {}; write it as a literal", excerpt(&count, 80))))
        }
        _ => Ok(()),
    }
}

fn has_clauses(function: &Function) -> bool {
    let Function { parameters, args, filter, null_treatment, over, within_group, .. } = function;
    matches!(args, FunctionArguments::List(list) if list.duplicate_treatment.is_some() || !list.clauses.is_empty())
        || *parameters != FunctionArguments::None
        || filter.is_some()
        || null_treatment.is_some()
        || over.is_some()
        || !within_group.is_empty()
}

fn is_literal(expr: &Expr) -> bool {
    match expr {
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => is_literal(expr),
        _ => matches!(expr, Expr::Value(literal) if matches!(literal.value, Value::Number(..))),
    }
}

/// Gives a date part one spelling, so that GROUP BY recognises a call however the part was written.
fn spell_part(part: &mut Expr) {
    let written = match part {
        Expr::Identifier(word) => Some(word.value.clone()),
        Expr::Value(literal) => literal.clone().into_string(),
        _ => None,
    };
    if let Some(written) = written {
        *part = text(Part::named(&written).map_or(written.as_str(), |known| known.name()));
    }
}

fn restate_scalar(name: &str, function: &mut Function) -> Option<Expr> {
    let part = match name {
        "DATEADD" | "TIMEADD" | "TIMESTAMPADD" | "DATEDIFF" | "TIMEDIFF" | "TIMESTAMPDIFF" | "DATE_TRUNC"
        | "DATE_PART" => argument(function, 0),
        "LAST_DAY" => argument(function, 1),
        _ => None,
    };
    part.into_iter().for_each(spell_part);
    let (name, arguments) = match name {
        _ if ROUNDING.contains(&name) => match argument(function, 1)? {
            Expr::Value(part)
                if name == "TRUNC" && part.clone().into_string().is_some_and(|part| Part::named(&part).is_ok()) =>
            {
                ("DATE_TRUNC".to_owned(), take_arguments(function).into_iter().rev().collect())
            }
            scale if is_literal(scale) => return None,
            _ => (format!("{name}{ANY_SCALE}"), take_arguments(function)),
        },
        "ZEROIFNULL" | "NULLIFZERO" => {
            let name = if name == "ZEROIFNULL" { "IFNULL" } else { "NULLIF" };
            (name.to_owned(), take_arguments(function).into_iter().chain([number(0)]).collect())
        }
        "DIV0NULL" => {
            let [dividend, divisor] = take_arguments(function).try_into().ok()?;
            ("DIV0".to_owned(), vec![dividend, call("IFNULL", [divisor, number(0)])])
        }
        "MOD" => {
            let [left, right] = <[Expr; 2]>::try_from(take_arguments(function)).ok()?.map(Box::new);
            return Some(Expr::BinaryOp { left, op: BinaryOperator::Modulo, right });
        }
        _ => return None,
    };
    Some(like(function, &name, arguments))
}

fn restate_aggregate(name: &str, function: &mut Function) -> Option<Expr> {
    let is_tuple = matches!(&function.args, FunctionArguments::List(list) if list.args.len() > 1 && list.args.iter().all(is_plain));
    let mut through = |aggregate, scalar| {
        let prepared = call(scalar, take_arguments(function));
        like(function, aggregate, [prepared])
    };
    Some(match name {
        "COUNT" if is_tuple => through("COUNT", "COUNT$OF"),
        "MEDIAN" => through("MEDIAN", "MEDIAN$OF"),
        "STDDEV" | "STDDEV_SAMP" => through("STDDEV", "TO_DOUBLE"),
        "STDDEV_POP" | "VAR_POP" => through(name, "TO_DOUBLE"),
        "VARIANCE" | "VAR_SAMP" => through("VAR", "TO_DOUBLE"),
        "BOOLAND_AGG" => through("MIN", "TO_BOOLEAN"),
        "BOOLOR_AGG" => through("MAX", "TO_BOOLEAN"),
        // A sum ignores the order of rows, yet counts repeated ones.
        "HASH_AGG" => {
            let FunctionArguments::List(list) = &mut function.args else { return None };
            let of_row = call_with("HASH", std::mem::take(&mut list.args));
            call("HASH", [like(function, "SUM", [of_row])])
        }
        "ARRAY_AGG" | "ARRAYAGG" => {
            let value = call("TO_VARIANT", take_arguments(function));
            let keys = take_sort_keys(function);
            like(function, SORTED_ARRAY_AGG, [value].into_iter().chain(keys))
        }
        "OBJECT_AGG" => {
            let [key, value] = take_arguments(function).try_into().ok()?;
            like(function, name, [call("TO_VARCHAR", [key]), call("TO_VARIANT", [value])])
        }
        "COUNT_IF" => {
            let condition = call("TO_BOOLEAN", take_arguments(function));
            like(function, "COUNT", [call("NULLIF", [condition, Expr::value(Value::Boolean(false))])])
        }
        "LISTAGG" => {
            let mut arguments: Vec<_> =
                take_arguments(function).into_iter().map(|value| call("TO_VARCHAR", [value])).collect();
            arguments.resize(2, text(""));
            arguments.extend(take_sort_keys(function));
            like(function, SORTED_LISTAGG, arguments)
        }
        _ => return None,
    })
}

/// Moves out an aggregate's order: for each key its value, whether it descends and whether NULLs come first.
fn take_sort_keys(function: &mut Function) -> Vec<Expr> {
    let mut keys = std::mem::take(&mut function.within_group);
    if let FunctionArguments::List(list) = &mut function.args
        && let ([FunctionArgumentClause::OrderBy(inner)], []) = (&mut list.clauses[..], &keys[..])
    {
        keys = std::mem::take(inner);
        list.clauses.clear();
    }
    let arguments = keys.into_iter().flat_map(|key| {
        let descending = key.options.asc == Some(false);
        let flags = [descending, key.options.nulls_first.unwrap_or(descending)];
        [key.expr].into_iter().chain(flags.map(|flag| Expr::value(Value::Boolean(flag))))
    });
    arguments.collect()
}

fn ignores_nulls(function: &Function) -> bool {
    let clause = FunctionArgumentClause::IgnoreOrRespectNulls(NullTreatment::IgnoreNulls);
    function.null_treatment == Some(NullTreatment::IgnoreNulls)
        || matches!(&function.args, FunctionArguments::List(list) if list.clauses.contains(&clause))
}

fn restate_window(name: &str, function: &mut Function) -> Option<Expr> {
    match (name, &mut function.over) {
        ("FIRST_VALUE" | "LAST_VALUE" | "NTH_VALUE", Some(WindowType::WindowSpec(window))) => {
            window.window_frame.get_or_insert(WindowFrame {
                units: WindowFrameUnits::Rows,
                start_bound: WindowFrameBound::Preceding(None),
                end_bound: Some(WindowFrameBound::Following(None)),
            });
            None
        }
        // DataFusion takes only a constant default, and would cut it to the value's type.
        ("LAG" | "LEAD", _) => {
            argument(function, 2)?;
            let [value, offset, default] = take_arguments(function).try_into().ok()?;
            let shifted = like(function, name, [value, offset.clone()]);
            if ignores_nulls(function) {
                return Some(call("NVL", [shifted, default]));
            }
            Some(call("NVL2", [like(function, name, [number(1), offset]), shifted, default]))
        }
        _ => None,
    }
}
