//! Stands between this program and the C library's calls that write and sync.
//!
//! The linker binds both the standard library and SQLite to these definitions, so a [`Device`] sees what is really
//! written and synced, whatever the engine believes. Calls on files that no device holds pass straight through.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::LazyLock;

use super::device::{Call, Device, Verdict};

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn __errno_location() -> *mut c_int;
}

const RTLD_NEXT: *mut c_void = -1isize as *mut c_void;

/// Defines a C function which asks the device first. `$length` is the argument that a short write reduces.
macro_rules! interpose {
    ($call:ident: $name:ident($($argument:ident: $type:ty),*) -> $result:ty $(, $length:ident)?) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(descriptor: c_int $(, $argument: $type)*) -> $result {
            type Function = unsafe extern "C" fn(c_int $(, $type)*) -> $result;
            static REAL: LazyLock<Function> = LazyLock::new(|| {
                let name = CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()).unwrap();
                // SAFETY: the C library's function of this name has this signature.
                unsafe { std::mem::transmute::<*mut c_void, Function>(dlsym(RTLD_NEXT, name.as_ptr())) }
            });
            let verdict = Device::judge_call(Call::$call, descriptor);
            $(let $length = if verdict == Verdict::Halve { $length.div_ceil(2) } else { $length };)?
            match verdict {
                // SAFETY: the arguments are the caller's own, with a length that is no greater.
                Verdict::Proceed | Verdict::Halve => unsafe { REAL(descriptor $(, $argument)*) },
                Verdict::Done => 0,
                Verdict::Fail(code) => {
                    // SAFETY: each thread has an `errno` for as long as it lives.
                    unsafe { *__errno_location() = code };
                    -1
                }
            }
        }
    };
}

interpose!(Write: write(bytes: *const c_void, length: usize) -> isize, length);
interpose!(Write: pwrite(bytes: *const c_void, length: usize, offset: i64) -> isize, length);
interpose!(Write: pwrite64(bytes: *const c_void, length: usize, offset: i64) -> isize, length);
interpose!(Truncate: ftruncate(size: i64) -> c_int);
interpose!(Truncate: ftruncate64(size: i64) -> c_int);
interpose!(Sync: fsync() -> c_int);
interpose!(Sync: fdatasync() -> c_int);
