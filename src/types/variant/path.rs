//! The way from a value to one inside it.

use parquet::variant::Variant;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Step {
    Key(String),
    Index(usize),
}

/// `None` if a key is missing, an index is past the end or meets `undefined`, or a step meets the wrong container.
pub(crate) fn follow<'a>(value: Variant<'a, 'a>, steps: &[Step]) -> Option<Variant<'a, 'a>> {
    steps.iter().try_fold(value, |value, step| match (value, step) {
        (Variant::Object(object), Step::Key(key)) => object.get(key),
        (Variant::List(list), Step::Index(index)) => list.get(*index).filter(|item| !is_undefined(item)),
        _ => None,
    })
}

pub(crate) fn is_undefined(value: &Variant<'_, '_>) -> bool {
    matches!(value, Variant::Uuid(uuid) if uuid.is_nil())
}
