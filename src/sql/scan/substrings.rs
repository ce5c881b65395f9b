//! Finds the text that a condition's rows must hold, for a search index.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;

use crate::prune::Filter;
use crate::types::Column;

/// Keeps at least the rows for which the condition is true.
pub(super) fn hints(condition: &Expr, columns: &[Column]) -> Filter {
    required(condition, columns).unwrap_or(Filter::ALL)
}

fn required(condition: &Expr, columns: &[Column]) -> Option<Filter> {
    let (tested, texts) = match condition {
        Expr::Like(like) if !like.negated && like.escape_char.is_none_or(|escape| escape == '\\') => {
            (&*like.expr, literal_runs(text(&like.pattern)?, like.case_insensitive))
        }
        Expr::ScalarFunction(call) if ["contains", "startswith", "endswith"].contains(&call.name()) => {
            let [tested, wanted] = &call.args[..] else { return None };
            (tested, vec![text(wanted)?.to_owned()])
        }
        _ => return None,
    };
    let Expr::Column(tested) = tested else { return None };
    let column = columns.iter().find(|column| column.name == tested.name)?;
    Some(Filter::hint_substrings(column, texts.iter().map(String::as_str)))
}

fn text(expr: &Expr) -> Option<&str> {
    if let Expr::Literal(ScalarValue::Utf8(text), _) = expr { text.as_deref() } else { None }
}

/// The text between the wildcards. An index ignores case only in ASCII, so for ILIKE other letters end a run too.
fn literal_runs(pattern: &str, ignores_case: bool) -> Vec<String> {
    let (mut runs, mut run, mut characters) = (Vec::new(), String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        let literal = match character {
            '%' | '_' => None,
            '\\' => characters.next(),
            other => Some(other),
        };
        match literal.filter(|literal| !ignores_case || literal.is_ascii()) {
            Some(literal) => run.push(literal),
            None => runs.push(std::mem::take(&mut run)),
        }
    }
    runs.push(run);
    runs
}
