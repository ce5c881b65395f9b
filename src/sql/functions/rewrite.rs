//! Restates calls in the syntax tree, so that DataFusion's planner gives them Snowflake's meaning.

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CastKind, CeilFloorKind, DataType, DateTimeField, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArgumentClause, FunctionArgumentList, FunctionArguments, Ident, NullTreatment, ObjectName, TrimWhereField,
    UnaryOperator, Value, WindowFrame, WindowFrameBound, WindowFrameUnits, WindowType,
};

use super::date_part::Part;
use super::gather::SORTED_LISTAGG;
use super::number::ANY_SCALE;
use super::shape::Usage;
use crate::error::{Error, Result};

/// The calls that are DataFusion's own functions, or are restated here in terms of others.
const RESTATED: &[&str] = &[
    "MOD(dividend, divisor)",
    "ZEROIFNULL|NULLIFZERO(number)",
    "MIN|MAX|ANY_VALUE|MEDIAN|STDDEV|STDDEV_SAMP|STDDEV_POP|VARIANCE|VAR_SAMP|VAR_POP(value)",
    "COUNT_IF|BOOLAND_AGG|BOOLOR_AGG(condition)",
    "LISTAGG(text [, delimiter])",
    "HASH_AGG(value [, ...])",
    "ROW_NUMBER|RANK|DENSE_RANK|PERCENT_RANK|CUME_DIST()",
    "NTILE(buckets)",
    "LAG|LEAD(value [, offset, default])",
    "FIRST_VALUE|LAST_VALUE(value)",
    "NTH_VALUE(value, n)",
];

const NEED_VARIANT: &str = "SPLIT ARRAY_AGG ARRAYAGG PARSE_JSON TRY_PARSE_JSON TO_JSON TO_VARIANT OBJECT_CONSTRUCT \
    ARRAY_CONSTRUCT ARRAY_SIZE ARRAY_CONTAINS GET_PATH TYPEOF FLATTEN";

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
    if let Some(restated) = restate_scalar(&name, function)? {
        *expr = restated;
    } else if let Some(restated) = restate_aggregate(&name, function)? {
        *expr = restated;
    } else if let Some(restated) = restate_window(&name, function)? {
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
    let args = arguments.into_iter().map(|argument| FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))).collect();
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

/// Another function with the same DISTINCT, FILTER and OVER.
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

/// Refuses what DataFusion would ignore or misread.
fn check(name: &str, function: &Function) -> Result<()> {
    let refuse =
        |what: &str, remedy: &str| Err(Error::unsupported(format!("{name} does not support {what}; {remedy}")));
    if NEED_VARIANT.split(' ').any(|known| known == name) {
        let remedy = match name {
            "SPLIT" => "use SPLIT_PART",
            "ARRAY_AGG" | "ARRAYAGG" => "use LISTAGG",
            _ => "keep such values as text",
        };
        return Err(Error::unsupported(format!(
            "{name} is not supported, as VARIANT, OBJECT and ARRAY are not; {remedy}"
        )));
    }
    let (arguments, distinct, clauses) = match &function.args {
        FunctionArguments::List(list) => (&list.args[..], list.duplicate_treatment.is_some(), &list.clauses[..]),
        FunctionArguments::None => (&[][..], false, &[][..]),
        FunctionArguments::Subquery(_) => return refuse("a bare subquery", "put it in parentheses of its own"),
    };
    let usage = RESTATED.iter().map(|usage| Usage(usage)).find(|usage| usage.names().any(|known| known == name));
    let scalar = super::is_scalar(name) || matches!(name, "MOD" | "ZEROIFNULL" | "NULLIFZERO");
    let positional = matches!(name, "LAG" | "LEAD" | "FIRST_VALUE" | "LAST_VALUE" | "NTH_VALUE");
    let ranking = matches!(name, "ROW_NUMBER" | "RANK" | "DENSE_RANK" | "PERCENT_RANK" | "CUME_DIST" | "NTILE");
    let is_null_treatment = |clause: &_| matches!(clause, FunctionArgumentClause::IgnoreOrRespectNulls(_));
    let is_plain = |argument: &_| matches!(argument, FunctionArg::Unnamed(FunctionArgExpr::Expr(_)));
    if (scalar || usage.is_some()) && !arguments.iter().all(is_plain) {
        return refuse("* or named arguments", "list the values in order");
    }
    let unwanted = [
        ("a second list of arguments", function.parameters != FunctionArguments::None),
        ("OVER", scalar && function.over.is_some()),
        ("DISTINCT", (scalar || positional || ranking) && distinct),
        ("FILTER", (scalar || positional || ranking) && function.filter.is_some()),
        ("WITHIN GROUP", name != "LISTAGG" && !function.within_group.is_empty()),
        ("IGNORE NULLS", !positional && (function.null_treatment.is_some() || clauses.iter().any(is_null_treatment))),
        ("ORDER BY, or any other clause, among its arguments", !clauses.iter().all(is_null_treatment)),
    ];
    if let Some((what, _)) = unwanted.iter().find(|(_, found)| *found) {
        return refuse(what, if name == "LISTAGG" { "it takes WITHIN GROUP (ORDER BY …)" } else { "remove it" });
    }
    match &function.over {
        None if positional || ranking => Err(Error::invalid(format!("{name} needs a window; add OVER (ORDER BY …)"))),
        Some(WindowType::WindowSpec(window)) if window.window_name.is_some() => {
            refuse("a window that extends a named one", "write the whole window after OVER")
        }
        _ => usage.map_or(Ok(()), |usage| usage.check(name, arguments.len())),
    }
}

fn is_literal(expr: &Expr) -> bool {
    match expr {
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => matches!(**expr, Expr::Value(_)),
        _ => matches!(expr, Expr::Value(_)),
    }
}

fn restate_scalar(name: &str, function: &mut Function) -> Result<Option<Expr>> {
    let part = match name {
        "DATEADD" | "TIMEADD" | "TIMESTAMPADD" | "DATEDIFF" | "TIMEDIFF" | "TIMESTAMPDIFF" | "DATE_TRUNC"
        | "DATE_PART" => argument(function, 0),
        "LAST_DAY" => argument(function, 1),
        _ => None,
    };
    if let Some(part) = part
        && let Expr::Identifier(word) = part
    {
        *part = text(&word.value);
    }
    Ok(Some(match name {
        "ROUND" | "FLOOR" | "CEIL" | "TRUNC" | "TRUNCATE" => match argument(function, 1) {
            Some(Expr::Value(part))
                if name == "TRUNC"
                    && part.value.clone().into_string().is_some_and(|part| Part::named(&part).is_ok()) =>
            {
                call("DATE_TRUNC", take_arguments(function).into_iter().rev())
            }
            Some(scale) if !is_literal(scale) => call(&format!("{name}{ANY_SCALE}"), take_arguments(function)),
            _ => return Ok(None),
        },
        "ZEROIFNULL" => call("IFNULL", take_arguments(function).into_iter().chain([number(0)])),
        "NULLIFZERO" => call("NULLIF", take_arguments(function).into_iter().chain([number(0)])),
        "MOD" => {
            let mut operands =
                take_arguments(function).into_iter().map(|operand| Box::new(Expr::Nested(Box::new(operand))));
            let Some((left, right)) = operands.next().zip(operands.next()) else { return Ok(None) };
            Expr::Nested(Box::new(Expr::BinaryOp { left, op: BinaryOperator::Modulo, right }))
        }
        _ => return Ok(None),
    }))
}

fn restate_aggregate(name: &str, function: &mut Function) -> Result<Option<Expr>> {
    let mut through = |aggregate, scalar| {
        let prepared = call(scalar, take_arguments(function));
        like(function, aggregate, [prepared])
    };
    Ok(Some(match name {
        "MEDIAN" => through("MEDIAN", "MEDIAN$OF"),
        "STDDEV" | "STDDEV_SAMP" => through("STDDEV", "TO_DOUBLE"),
        "STDDEV_POP" | "VAR_POP" => through(name, "TO_DOUBLE"),
        "VARIANCE" | "VAR_SAMP" => through("VAR", "TO_DOUBLE"),
        "BOOLAND_AGG" => through("MIN", "TO_BOOLEAN"),
        "BOOLOR_AGG" => through("MAX", "TO_BOOLEAN"),
        // A sum ignores the order of rows, yet counts repeated ones.
        "HASH_AGG" => call("HASH", [through("SUM", "HASH")]),
        "COUNT_IF" => {
            let condition = call("TO_BOOLEAN", take_arguments(function));
            like(function, "COUNT", [call("NULLIF", [condition, Expr::value(Value::Boolean(false))])])
        }
        "LISTAGG" => {
            let mut arguments: Vec<_> =
                take_arguments(function).into_iter().map(|value| call("TO_VARCHAR", [value])).collect();
            arguments.resize(2, text(""));
            for key in std::mem::take(&mut function.within_group) {
                let descending = key.options.asc == Some(false);
                arguments.push(key.expr);
                let flags = [descending, key.options.nulls_first.unwrap_or(descending)];
                arguments.extend(flags.map(|flag| Expr::value(Value::Boolean(flag))));
            }
            like(function, SORTED_LISTAGG, arguments)
        }
        _ => return Ok(None),
    }))
}

fn ignores_nulls(function: &Function) -> bool {
    let clause = FunctionArgumentClause::IgnoreOrRespectNulls(NullTreatment::IgnoreNulls);
    function.null_treatment == Some(NullTreatment::IgnoreNulls)
        || matches!(&function.args, FunctionArguments::List(list) if list.clauses.contains(&clause))
}

fn restate_window(name: &str, function: &mut Function) -> Result<Option<Expr>> {
    match name {
        // DataFusion counts in UInt64 and Int32.
        "ROW_NUMBER" | "RANK" | "DENSE_RANK" | "NTILE" | "GROUPING" => Ok(Some(Expr::Cast {
            kind: CastKind::Cast,
            expr: Box::new(Expr::Function(function.clone())),
            data_type: DataType::BigInt(None),
            array: false,
            format: None,
        })),
        "FIRST_VALUE" | "LAST_VALUE" | "NTH_VALUE" => {
            let Some(WindowType::WindowSpec(window)) = &mut function.over else {
                return Err(Error::unsupported(format!("{name} does not support a named window; write it after OVER")));
            };
            window.window_frame.get_or_insert(WindowFrame {
                units: WindowFrameUnits::Rows,
                start_bound: WindowFrameBound::Preceding(None),
                end_bound: Some(WindowFrameBound::Following(None)),
            });
            Ok(None)
        }
        // DataFusion takes only a constant default, and would cut it to the value's type.
        "LAG" | "LEAD" if argument(function, 2).is_some() => {
            let Ok([value, offset, default]) = <[Expr; 3]>::try_from(take_arguments(function)) else { return Ok(None) };
            let shifted = like(function, name, [value, offset.clone()]);
            if ignores_nulls(function) {
                return Ok(Some(call("NVL", [shifted, default])));
            }
            Ok(Some(call("NVL2", [like(function, name, [number(1), offset]), shifted, default])))
        }
        _ => Ok(None),
    }
}
