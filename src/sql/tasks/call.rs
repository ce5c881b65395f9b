//! The run that a task's session is part of, and the functions that ask about it.

use datafusion::common::ScalarValue;
use parking_lot::Mutex;
use serde_json::Value;

use crate::error::{Error, ErrorKind, Result};
use crate::sql::constant::Constant;
use crate::types::Name;
use crate::version::ObjectId;

const MAX_RETURN_VALUE_BYTES: usize = 10_000;

/// Each function, and how it is called.
pub(crate) const FUNCTIONS: &[(&str, &str)] = &[
    ("SYSTEM$CURRENT_USER_TASK_NAME", "()"),
    ("SYSTEM$SET_RETURN_VALUE", "('value')"),
    ("SYSTEM$GET_PREDECESSOR_RETURN_VALUE", "(['task'])"),
    ("SYSTEM$GET_TASK_GRAPH_CONFIG", "(['key'])"),
];

#[derive(Default)]
pub(crate) struct TaskCall {
    pub full_name: String,
    pub config: Option<String>,
    /// The name and return value of each predecessor that ran.
    pub predecessors: Vec<(String, Option<String>)>,
    /// Its own root, and those whose runs are waiting for it.
    pub roots: Vec<ObjectId>,
    pub return_value: Mutex<Option<String>>,
}

/// `None` if the name and the number of arguments fit none of [`FUNCTIONS`].
pub(crate) fn function(call: Option<&TaskCall>, name: &str, arguments: &[Constant]) -> Option<Result<ScalarValue>> {
    let call = call.ok_or_else(|| Error::invalid(format!("{name} works only inside a task; run it with EXECUTE TASK")));
    let answer = match (name, arguments) {
        ("SYSTEM$CURRENT_USER_TASK_NAME", []) => call.map(|call| Some(call.full_name.clone())),
        ("SYSTEM$SET_RETURN_VALUE", [value]) => call.and_then(|call| call.set_return_value(value)),
        ("SYSTEM$GET_PREDECESSOR_RETURN_VALUE", [] | [_]) => call.and_then(|call| call.returned(arguments.first())),
        ("SYSTEM$GET_TASK_GRAPH_CONFIG", []) => call.map(|call| call.config.clone()),
        ("SYSTEM$GET_TASK_GRAPH_CONFIG", [path]) => call.and_then(|call| Ok(call.configured(&path.text()?))),
        ("SYSTEM$TASK_DEPENDENTS_ENABLE", _) => {
            Err(Error::invalid(format!("{name} is a statement of its own; write SELECT {name}('task')")))
        }
        _ => return None,
    };
    Some(answer.map(ScalarValue::Utf8))
}

impl TaskCall {
    fn set_return_value(&self, value: &Constant) -> Result<Option<String>> {
        let text = value.text_or_null()?;
        if text.as_ref().is_some_and(|text| text.len() > MAX_RETURN_VALUE_BYTES) {
            let message = format!("a task's return value has at most {MAX_RETURN_VALUE_BYTES} bytes; use a table");
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        self.return_value.lock().clone_from(&text);
        Ok(text)
    }

    fn returned(&self, wanted: Option<&Constant>) -> Result<Option<String>> {
        let names = self.predecessors.iter().map(|(name, _)| name.as_str());
        let position = match wanted {
            Some(wanted) => Name::parse(&wanted.text()?)?.0.last().and_then(|name| name.find(names.clone())),
            None => Some(0).filter(|_| self.predecessors.len() == 1),
        };
        let found = position.and_then(|position| self.predecessors.get(position));
        found.map(|(_, value)| value.clone()).ok_or_else(|| {
            Error::invalid(format!(
                "SYSTEM$GET_PREDECESSOR_RETURN_VALUE needs one of the predecessors that ran before {}; name one of [{}]",
                self.full_name,
                names.collect::<Vec<_>>().join(", ")
            ))
        })
    }

    /// The value at a path such as `a.b`.
    fn configured(&self, path: &str) -> Option<String> {
        let config: Value = serde_json::from_str(self.config.as_ref()?).ok()?;
        match path.split('.').try_fold(&config, |value, key| value.get(key))? {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        }
    }
}
