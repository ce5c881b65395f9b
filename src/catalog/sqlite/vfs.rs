//! A layer between SQLite and its files that stamps every page written and verifies every page read.
//!
//! It wraps whichever VFS is SQLite's default. Its `unsafe` code all rests on SQLite's
//! contract with a VFS: a file's methods get the `szOsFile` bytes that `xOpen` filled, and buffers of the stated size.

#![allow(unsafe_code, reason = "SQLite's file layer is a C interface")]

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ffi::{CString, c_char, c_int, c_void};

use parking_lot::Mutex;
use rusqlite::Connection;
use rusqlite::ffi::{self, sqlite3_file, sqlite3_io_methods, sqlite3_vfs};

use super::page::{self, Condition, PAGE_BYTES, Page, TRAILER_BYTES};

/// The extended code of an error that says that a page is missing or fails its checksum.
pub(super) const DAMAGED_PAGE: c_int = ffi::SQLITE_IOERR_DATA;
const FILE_HEADER_BYTES: usize = 100;
const FRAME_HEADER_BYTES: usize = 24;

/// Where a page was read from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub is_in_log: bool,
    pub offset: i64,
}

impl Place {
    fn seed(self) -> u64 {
        if self.is_in_log { u64::MAX } else { self.offset as u64 }
    }
}

thread_local!(static MENDED: RefCell<Option<BTreeSet<Place>>> = const { RefCell::new(None) });

/// Also returns the pages in which a bit had to be mended for `work`.
pub(super) fn noting_mended<T>(work: impl FnOnce() -> T) -> (T, BTreeSet<Place>) {
    MENDED.set(Some(BTreeSet::new()));
    (work(), MENDED.take().unwrap_or_default())
}

thread_local!(static IS_CREATING: Cell<bool> = const { Cell::new(false) });

/// SQLite makes room for a new table by moving a page, and then reads the place that the page has left. In a
/// catalog's first transaction that place has never been written, which is no damage.
pub(super) fn creating_tables<T>(work: impl FnOnce() -> T) -> T {
    IS_CREATING.set(true);
    let outcome = work();
    IS_CREATING.set(false);
    outcome
}

/// SQLite's own file layer takes less than 128 KiB at once.
const MAX_GATHERED_BYTES: usize = 64 << 10;
/// A log that has outgrown one such step grows by whole steps, up to more than it holds between two checkpoints.
const GROWTH_BYTES: i64 = 256 << 10;
const MAX_BYTES_AHEAD: i64 = 2 << 20;

/// Bytes that are still to be written to the log, and their offset.
type Gathered = (Vec<u8>, i64);

thread_local!(static GATHERED: RefCell<Option<Gathered>> = const { RefCell::new(None) });

/// Makes one write of the two that SQLite gives the log for each page. `commit` must be one that syncs the log, for
/// SQLite shows it to readers only after that. What a failed one leaves unwritten is dropped.
pub(super) fn gathering_until_sync<T>(commit: impl FnOnce() -> T) -> T {
    GATHERED.set(Some((Vec::with_capacity(MAX_GATHERED_BYTES / 2), 0)));
    let outcome = commit();
    GATHERED.set(None);
    outcome
}

#[repr(C)]
struct Vfs {
    base: sqlite3_vfs,
    inner: *mut sqlite3_vfs,
}

/// The wrapped VFS's own file follows it in memory.
#[repr(C, align(8))]
struct File {
    base: sqlite3_file,
    is_log: bool,
    /// How far the log was last seen to reach. Only a hint, as others lengthen and empty it too.
    room: i64,
}

/// The name to open a catalog with.
pub(super) fn name() -> rusqlite::Result<CString> {
    static REGISTERING: Mutex<()> = Mutex::new(());
    let _alone = REGISTERING.lock();
    // SAFETY: a registered VFS lives for ever, and so do ours and its name, which are leaked.
    unsafe {
        let inner = ffi::sqlite3_vfs_find(std::ptr::null());
        let default = inner.as_ref().ok_or_else(|| failure(ffi::SQLITE_CANTOPEN))?;
        let name = CString::new(format!("firndb-{inner:p}"))?;
        if ffi::sqlite3_vfs_find(name.as_ptr()).is_null() {
            let base = sqlite3_vfs {
                szOsFile: default.szOsFile + size_of::<File>() as c_int,
                zName: name.clone().into_raw(),
                xOpen: Some(open),
                ..*default
            };
            ffi::sqlite3_vfs_register(Box::into_raw(Box::new(Vfs { base, inner })).cast(), 0);
        }
        Ok(name)
    }
}

/// Makes room for the checksums, should this connection be the one to write a new file's first page.
pub(super) fn reserve_trailers(connection: &Connection) -> rusqlite::Result<()> {
    connection.pragma_update(None, "page_size", PAGE_BYTES as i64)?;
    let (operation, mut bytes) = (ffi::SQLITE_FCNTL_RESERVE_BYTES, TRAILER_BYTES as c_int);
    // SAFETY: the connection is open, and this operation takes a pointer to an integer.
    let code =
        unsafe { ffi::sqlite3_file_control(connection.handle(), c"main".as_ptr(), operation, (&raw mut bytes).cast()) };
    if code == ffi::SQLITE_OK { Ok(()) } else { Err(failure(code)) }
}

fn failure(code: c_int) -> rusqlite::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(code), None)
}

fn wrapped(file: *mut sqlite3_file) -> *mut sqlite3_file {
    file.cast::<File>().wrapping_add(1).cast()
}

/// Calls a method of the wrapped file, or gives `$absent` if it has no such method.
macro_rules! call {
    ($file:ident.$method:ident($($argument:expr),*) or $absent:expr) => {
        // SAFETY: `open` gives a file our methods only once the wrapped one has its own.
        unsafe { (*(*wrapped($file)).pMethods).$method.map_or($absent, |method| method(wrapped($file), $($argument),*)) }
    };
}

macro_rules! forward {
    ($method:ident($($argument:ident: $type:ty),*)) => {{
        unsafe extern "C" fn forwarded(file: *mut sqlite3_file, $($argument: $type),*) -> c_int {
            match flush(file) {
                ffi::SQLITE_OK => call!(file.$method($($argument),*) or ffi::SQLITE_IOERR),
                failure => failure,
            }
        }
        Some(forwarded)
    }};
}

/// Version 2 has no memory mapping, which would bypass `read`.
static METHODS: sqlite3_io_methods = sqlite3_io_methods {
    iVersion: 2,
    xRead: Some(read),
    xWrite: Some(write),
    xDeviceCharacteristics: Some(characteristics),
    xShmBarrier: Some(barrier),
    xClose: forward!(xClose()),
    xTruncate: forward!(xTruncate(size: i64)),
    xSync: forward!(xSync(flags: c_int)),
    xFileSize: forward!(xFileSize(size: *mut i64)),
    xLock: forward!(xLock(level: c_int)),
    xUnlock: forward!(xUnlock(level: c_int)),
    xCheckReservedLock: forward!(xCheckReservedLock(is_held: *mut c_int)),
    xFileControl: forward!(xFileControl(operation: c_int, argument: *mut c_void)),
    xSectorSize: forward!(xSectorSize()),
    xShmMap: forward!(xShmMap(region: c_int, size: c_int, extends: c_int, mapped: *mut *mut c_void)),
    xShmLock: forward!(xShmLock(offset: c_int, count: c_int, flags: c_int)),
    xShmUnmap: forward!(xShmUnmap(deletes: c_int)),
    xFetch: None,
    xUnfetch: None,
};

unsafe extern "C" fn open(
    vfs: *mut sqlite3_vfs,
    path: *const c_char,
    file: *mut sqlite3_file,
    flags: c_int,
    granted: *mut c_int,
) -> c_int {
    // SAFETY: `vfs` is the one that `name` made, so `file` has room for a `File` and the wrapped file.
    unsafe {
        let inner = (*vfs.cast::<Vfs>()).inner;
        let Some(open) = (*inner).xOpen else { return ffi::SQLITE_CANTOPEN };
        if flags & (ffi::SQLITE_OPEN_MAIN_DB | ffi::SQLITE_OPEN_WAL) == 0 {
            return open(inner, path, file, flags, granted);
        }
        (*wrapped(file)).pMethods = std::ptr::null();
        let code = open(inner, path, wrapped(file), flags, granted);
        let methods = if (*wrapped(file)).pMethods.is_null() { std::ptr::null() } else { &raw const METHODS };
        let is_log = flags & ffi::SQLITE_OPEN_WAL != 0;
        file.cast::<File>().write(File { base: sqlite3_file { pMethods: methods }, is_log, room: GROWTH_BYTES });
        code
    }
}

unsafe extern "C" fn read(file: *mut sqlite3_file, buffer: *mut c_void, length: c_int, offset: i64) -> c_int {
    let code = match flush(file) {
        ffi::SQLITE_OK => call!(file.xRead(buffer, length, offset) or ffi::SQLITE_IOERR),
        failure => return failure,
    };
    let is_unwritten = code == ffi::SQLITE_IOERR_SHORT_READ && IS_CREATING.get();
    if ![ffi::SQLITE_OK, ffi::SQLITE_IOERR_SHORT_READ].contains(&code) || is_unwritten {
        return code;
    }
    // SAFETY: the read has filled the buffer, with zeros if it was short.
    let (is_in_log, bytes) = (is_log(file), unsafe { std::slice::from_raw_parts_mut(buffer.cast(), length as usize) });
    if let Ok(page) = <&mut Page>::try_from(&mut *bytes) {
        return if verify(page, Place { is_in_log, offset }) { ffi::SQLITE_OK } else { DAMAGED_PAGE };
    }
    if is_in_log {
        // Recovery reads whole frames, and ends the log at the first that fails SQLite's checksum. That is blind to
        // the trailer, so a frame torn just there must be made to fail it.
        if let Some(page) = bytes.last_chunk_mut()
            && !verify(page, Place { is_in_log, offset: offset + FRAME_HEADER_BYTES as i64 })
        {
            page[PAGE_BYTES - 1] ^= 0x55;
        }
        return code;
    }
    let within_header = offset as usize..offset as usize + bytes.len();
    if within_header.end > FILE_HEADER_BYTES {
        return DAMAGED_PAGE;
    }
    // The header is read under no lock, so it may be torn. SQLite reads the whole page before it trusts it.
    let mut first = [0; PAGE_BYTES];
    let whole = call!(file.xRead(first.as_mut_ptr().cast(), PAGE_BYTES as c_int, 0) or ffi::SQLITE_IOERR);
    if whole == ffi::SQLITE_OK && verify(&mut first, Place { is_in_log, offset: 0 }) {
        bytes.copy_from_slice(&first[within_header]);
    }
    code
}

fn verify(page: &mut Page, place: Place) -> bool {
    let condition = page::verify(page, place.seed());
    if condition == Condition::Mended {
        _ = MENDED.try_with(|mended| mended.borrow_mut().as_mut().map(|mended| mended.insert(place)));
    }
    condition != Condition::Damaged
}

unsafe extern "C" fn write(file: *mut sqlite3_file, buffer: *const c_void, length: c_int, offset: i64) -> c_int {
    // SAFETY: the buffer is as long as SQLite says.
    let bytes: &[u8] = unsafe { std::slice::from_raw_parts(buffer.cast(), length as usize) };
    let Ok(mut page) = Page::try_from(bytes) else { return write_or_gather(file, bytes, offset) };
    page::stamp(&mut page, Place { is_in_log: is_log(file), offset }.seed());
    write_or_gather(file, &page, offset)
}

fn is_log(file: *mut sqlite3_file) -> bool {
    // SAFETY: only our own files have our methods.
    unsafe { (*file.cast::<File>()).is_log }
}

/// `None` unless this is the log and its writes are being gathered.
fn with_gathered(file: *mut sqlite3_file, work: impl FnOnce(&mut Gathered) -> c_int) -> Option<c_int> {
    GATHERED.try_with(|gathered| gathered.borrow_mut().as_mut().filter(|_| is_log(file)).map(work)).ok()?
}

fn write_through(file: *mut sqlite3_file, bytes: &[u8], offset: i64) -> c_int {
    call!(file.xWrite(bytes.as_ptr().cast(), bytes.len() as c_int, offset) or ffi::SQLITE_IOERR)
}

fn write_out(file: *mut sqlite3_file, (bytes, offset): &mut Gathered) -> c_int {
    if bytes.is_empty() {
        return ffi::SQLITE_OK;
    }
    make_room(file, *offset + bytes.len() as i64);
    let code = write_through(file, bytes, *offset);
    bytes.clear();
    code
}

/// Adds zeros to the log, so that the next syncs need not record a new length. Recovery stops at them as it does at
/// stale frames. The caller holds the write lock, so nobody else moves the end meanwhile. A failure only costs time.
fn make_room(file: *mut sqlite3_file, end: i64) {
    // SAFETY: the file is ours, and only the thread that is using its connection touches it.
    let (room, mut size) = (unsafe { &mut (*file.cast::<File>()).room }, 0);
    if end <= *room
        || end > MAX_BYTES_AHEAD
        || call!(file.xFileSize(&raw mut size) or ffi::SQLITE_IOERR) != ffi::SQLITE_OK
    {
        return;
    }
    *room = (end / GROWTH_BYTES + 1) * GROWTH_BYTES;
    let zeros = vec![0; MAX_GATHERED_BYTES];
    while size < *room {
        let piece = &zeros[size as usize % zeros.len()..];
        if write_through(file, piece, size) != ffi::SQLITE_OK {
            return;
        }
        size += piece.len() as i64;
    }
}

fn flush(file: *mut sqlite3_file) -> c_int {
    with_gathered(file, |gathered| write_out(file, gathered)).unwrap_or(ffi::SQLITE_OK)
}

fn write_or_gather(file: *mut sqlite3_file, bytes: &[u8], offset: i64) -> c_int {
    let gather = |gathered: &mut Gathered| {
        let mut code = ffi::SQLITE_OK;
        if gathered.1 + gathered.0.len() as i64 != offset || gathered.0.len() >= MAX_GATHERED_BYTES {
            code = write_out(file, gathered);
        }
        gathered.1 = offset - gathered.0.len() as i64;
        if code == ffi::SQLITE_OK {
            gathered.0.extend_from_slice(bytes);
        }
        code
    };
    with_gathered(file, gather).unwrap_or_else(|| write_through(file, bytes, offset))
}

/// Keeps SQLite from reading or writing part of a page. It assumes safe overwrites by default anyway.
unsafe extern "C" fn characteristics(file: *mut sqlite3_file) -> c_int {
    let inner = call!(file.xDeviceCharacteristics() or 0);
    inner & !ffi::SQLITE_IOCAP_SUBPAGE_READ | ffi::SQLITE_IOCAP_POWERSAFE_OVERWRITE
}

unsafe extern "C" fn barrier(file: *mut sqlite3_file) {
    () = call!(file.xShmBarrier() or ());
}
