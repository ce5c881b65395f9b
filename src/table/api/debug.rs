//! `Debug` for the public types whose fields are machinery or secrets, so that a type which holds one can derive it.

use std::fmt;

use crate::table::{Batches, Changes, Options, Scan, Snapshot, Transaction};

macro_rules! debug_by_name {
    ($($name:ident),*) => {$(
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

debug_by_name!(Batches, Changes, Options, Scan, Snapshot, Transaction);
