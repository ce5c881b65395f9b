//! Spoils one file of a database at a time. Every answer must stay right, or become an error that names the damage.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use firndb::arrow::array::{AsArray, RecordBatch};
use firndb::arrow::datatypes::Int64Type;
use firndb::{
    At, ChangeKind, ClusterKey, Database, ErrorKind, Merge, ObjectKind, Options, Result, Scan, SearchMethod,
    StreamSpec, Version, col,
};

use crate::support::*;

const CATALOG: &str = "firndb.catalog";

fn noisy(ids: std::ops::Range<i64>) -> Vec<(i64, i64)> {
    ids.map(|id| (id, id.wrapping_mul(0x2545_f491_4f6c_dd1d).rotate_left(id as u32))).collect()
}

/// The files that a killed process left, and the table that each data file was written for.
struct Original {
    files: BTreeMap<PathBuf, Vec<u8>>,
    owners: BTreeMap<PathBuf, &'static str>,
    versions: Vec<Version>,
    options: Options,
}

impl Original {
    fn build() -> Result<Self> {
        let directory = tempfile::tempdir().unwrap();
        let (root, options) = (directory.path(), Options::default().clock(TestDb::new().clock).threads(1));
        let keys = || files_below(root).into_iter().map(|path| path.strip_prefix(root).unwrap().to_owned());
        let mut owners = BTreeMap::new();
        let mut claim =
            |table| keys().filter(|key| key.starts_with("data")).for_each(|key| _ = owners.entry(key).or_insert(table));

        Database::open_with(root, &options)?.create_table("big", &spec())?.append(rows(&noisy(0..9_000)))?;
        let db = Database::open_with(root, &options.clone().tiny_thresholds())?;
        db.table("big")?.add_search_optimization(SearchMethod::Equality, "v")?;
        claim("BIG");

        let busy = db.create_table("busy", &spec().max_partition_rows(40))?;
        busy.add_search_optimization(SearchMethod::Equality, "v")?;
        busy.append(rows(&noisy(0..160)))?;
        let mut versions = vec![busy.version()?];
        for id in 160..168 {
            busy.append(rows(&noisy(id..id + 1)))?;
        }
        busy.create_stream("busy_changes", &StreamSpec::default())?;
        busy.create_tag("early", At::Now, None)?;
        busy.delete(&col("id").eq(7))?;
        busy.clone_as("busy_clone", At::Now)?.update(&col("id").eq(50), &[("v", 0.into())])?;
        versions.push(busy.version()?);
        busy.merge(rows(&[(90, 1), (500, 2)]), &Merge::upsert(["id"]))?;
        busy.create_stream("busy_initial", &StreamSpec::default().show_initial_rows())?;
        claim("BUSY");

        let sorted = db.create_table("sorted", &spec().max_partition_rows(20).cluster_by(ClusterKey::linear(["v"])))?;
        for first in [0, 20, 40] {
            sorted.append(rows(&noisy(first..first + 20)))?;
        }
        claim("SORTED");

        // What came before is now in the catalog's own file, and what follows only in its log.
        drop((busy, sorted, db));
        let db = Database::open_with(root, &options)?;
        let inline = db.create_table("inline", &spec())?;
        (0..3).try_for_each(|id| inline.append(rows(&noisy(id..id + 1))).map(drop))?;
        #[cfg(feature = "sql")]
        through_sql(&db, "BUSY")?;
        let files = keys().map(|key| (key.clone(), fs::read(root.join(key)).unwrap())).collect();
        Ok(Self { files, owners, versions, options })
    }

    fn copy(&self) -> tempfile::TempDir {
        let directory = tempfile::tempdir().unwrap();
        for (key, bytes) in &self.files {
            let path = directory.path().join(key);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
        directory
    }

    /// Every question, with the table that it is about.
    fn ask(&self, db: &Database) -> Vec<(&'static str, Result<String>)> {
        let mut answers = Vec::new();
        let scan = |table| Ok::<_, firndb::Error>(db.table(table)?.snapshot()?.scan());
        for table in ["BIG", "BUSY", "BUSY_CLONE", "SORTED", "INLINE"] {
            answers.push((table, scan(table).and_then(digest)));
            answers.push((table, scan(table).and_then(|scan| digest(scan.filter(col("v").eq(noisy(2..3)[0].1))))));
        }
        let busy = || db.table("busy");
        for at in self.versions.iter().copied().map(At::from).chain([At::Tag("early".into())]) {
            answers.push(("BUSY", (|| digest(busy()?.at(at.clone())?.scan()))()));
            answers.push(("BUSY", (|| digest(busy()?.changes(at, At::Now, ChangeKind::Net)?.scan()))()));
        }
        for stream in ["busy_changes", "busy_initial"] {
            answers.push(("BUSY", (|| digest(db.stream(stream)?.peek()?.scan()))()));
        }
        let merged = || {
            let (busy, mut rolled_back) = (busy()?, db.begin()?);
            rolled_back.merge(&busy, rows(&[(1, 1), (130, 1), (163, 1)]), &Merge::upsert(["id"]))?;
            rolled_back.delete(&busy, &col("id").lt(80))?;
            digest(rolled_back.snapshot(&busy)?.scan())
        };
        answers.push(("BUSY", merged()));
        // The first is in the result cache, and the second is not.
        #[cfg(feature = "sql")]
        answers.extend(["BUSY", "BUSY_CLONE"].map(|table| (table, through_sql(db, table))));
        answers
    }
}

fn digest(scan: Scan) -> Result<String> {
    digest_of(scan.columns(["id", "v"]).run()?)
}

/// The same for the same rows in any order.
fn digest_of(batches: impl Iterator<Item = Result<RecordBatch>>) -> Result<String> {
    let (mut count, mut sum) = (0, 0_i64);
    for batch in batches {
        let batch = batch?;
        let [ids, values] = [0, 1].map(|column| batch.column(column).as_primitive::<Int64Type>().values());
        count += ids.len();
        sum = ids.iter().zip(values).fold(sum, |sum, (id, v)| sum.wrapping_add((2 * id + 1).wrapping_mul(v ^ id)));
    }
    Ok(format!("{count} rows, {sum:x}"))
}

#[cfg(feature = "sql")]
fn through_sql(db: &Database, table: &str) -> Result<String> {
    digest_of(firndb::Session::new(db)?.execute(&format!("SELECT id, v FROM {table}"))?)
}

#[derive(Clone, Copy, Debug)]
enum Damage {
    Flip { bit: usize },
    Scribble { at: usize },
    Truncate { to: usize },
    Remove,
}

impl Damage {
    /// In place, so that whoever has the file open sees it.
    fn inflict(self, path: &Path) {
        use std::os::unix::fs::FileExt;
        let (file, bytes) = (fs::File::options().write(true).open(path).unwrap(), fs::read(path).unwrap());
        match self {
            Self::Flip { bit } => file.write_all_at(&[bytes[bit / 8] ^ 1 << (bit % 8)], bit as u64 / 8),
            Self::Scribble { at } => file.write_all_at(&[!bytes[at]], at as u64),
            Self::Truncate { to } => file.set_len(to as u64),
            Self::Remove => fs::remove_file(path),
        }
        .unwrap();
    }
}

/// Returns whether any question met an error.
fn survive(original: &Original, right: &[String], key: &Path, damage: Damage, is_open: bool) -> bool {
    let (directory, case) = (original.copy(), format!("{damage:?} of {} (open: {is_open})", key.display()));
    let (path, owner) = (directory.path().join(key), original.owners.get(key).copied());
    let open = || Database::open_with(&directory, &original.options);
    let may_lose_catalog = key.to_str().is_some_and(|name| match damage {
        Damage::Flip { .. } => name == format!("{CATALOG}-wal"),
        _ => name == CATALOG || name == format!("{CATALOG}-wal"),
    });
    let has_failed = std::cell::Cell::new(false);
    let excuse = |table: &str, error: firndb::Error| {
        let message = error.to_string();
        let is_named = match owner {
            Some(owner) => {
                table.starts_with(owner) && message.contains(table) && message.contains(key.to_str().unwrap())
            }
            None => may_lose_catalog && message.contains(CATALOG),
        };
        assert!(is_named && error.kind() == ErrorKind::Corrupt, "{case}, asking of {table}: {message}");
        has_failed.set(true);
    };
    let compare = |db: &Database| {
        for ((table, answer), right) in original.ask(db).into_iter().zip(right) {
            answer.map_or_else(|error| excuse(table, error), |answer| assert_eq!(answer, *right, "{case}: {table}"));
        }
    };
    let work = |db: Database| {
        compare(&db);
        let tables = db.objects(ObjectKind::Table).map(|tables| assert_eq!(tables.len(), 5, "{case}"));
        tables.unwrap_or_else(|error| excuse("", error));
        db.table("sorted")
            .and_then(|table| table.recluster())
            .map(drop)
            .unwrap_or_else(|error| excuse("SORTED", error));
        let others = || {
            db.create_table("new", &spec().retention_days(0).failsafe_days(0))?.append(rows(&noisy(0..2)))?;
            db.drop_object(ObjectKind::Table, "new")?;
            db.drop_object(ObjectKind::Table, owner.unwrap_or("inline"))?;
            db.undrop(ObjectKind::Table, owner.unwrap_or("inline"))
        };
        let is_done = others().map_err(|error| excuse("", error)).is_ok();
        db.vacuum().map(drop).unwrap_or_else(|error| excuse("", error));
        is_done
    };

    let early = is_open.then(|| open().unwrap());
    // Footers and a connection are then in memory, and most pages are not.
    early.iter().for_each(|db| _ = db.table("big").unwrap().snapshot().unwrap().scan().filter(col("id").eq(1)).count());
    damage.inflict(&path);
    let is_done = early.map_or_else(open, Ok).map(work).map_err(|error| excuse("", error));
    if owner.is_some() {
        // The vacuum must have left all that the damaged file names.
        fs::write(&path, &original.files[key]).unwrap();
        let answers: Vec<_> = original.ask(&open().unwrap()).into_iter().map(|(_, answer)| answer.unwrap()).collect();
        assert_eq!(answers, right, "{case}");
    } else if is_done != Ok(false) {
        open().map_or_else(|error| excuse("", error), |db| compare(&db));
    }
    has_failed.get()
}

fn kind_of(key: &Path) -> String {
    let name = if key.starts_with("data") { key.extension() } else { key.iter().next() };
    name.unwrap().to_string_lossy().into_owned()
}

#[test]
fn damage_to_any_file_gives_the_right_answer_or_names_it() -> Result<()> {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (original, seed) = (Original::build()?, setting("FIRNDB_SEED", 0));
    let sound = original.copy();
    let answers = original.ask(&Database::open_with(&sound, &original.options)?);
    let right: Vec<String> = answers.into_iter().map(|(_, answer)| answer).collect::<Result<_>>()?;
    let mut by_kind: BTreeMap<String, Vec<&PathBuf>> = BTreeMap::new();
    for key in original.files.keys().filter(|key| !key.starts_with("leases")) {
        by_kind.entry(kind_of(key)).or_default().push(key);
    }
    for kind in ["parquet", "manifest", "index", "pack", CATALOG, "firndb.catalog-wal", "firndb.acknowledged"] {
        assert!(by_kind.contains_key(kind), "the database has no {kind} file");
    }
    let (kinds, mut counts) = (by_kind.iter().collect::<Vec<_>>(), BTreeMap::<_, [u32; 2]>::new());
    for case in seed..seed + setting("FIRNDB_DAMAGES", 4 * kinds.len()) {
        let (mut random, (kind, keys)) = (fastrand::Rng::with_seed(case as u64), kinds[case % kinds.len()]);
        let key = keys[random.usize(..keys.len())];
        let at = random.usize(..original.files[key].len());
        let damage = match case / kinds.len() % 8 {
            1 | 5 => Damage::Truncate { to: if random.u8(..4) == 0 { at % 3 } else { at } },
            2 => Damage::Remove,
            3 | 6 => Damage::Scribble { at },
            _ => Damage::Flip { bit: 8 * at + random.usize(..8) },
        };
        // While a database is open, that file is the memory that its processes share.
        let is_open = random.bool() && !kind.ends_with("-shm");
        counts.entry(kind).or_default()[usize::from(survive(&original, &right, key, damage, is_open))] += 1;
    }
    println!("[right answers, named errors]: {counts:?}");
    Ok(())
}

#[test]
fn a_flipped_bit_in_every_page_of_the_catalog_changes_no_answer_and_a_backup_is_rid_of_it() -> Result<()> {
    let (original, mut random) = (Original::build()?, fastrand::Rng::with_seed(0));
    let (sound, spoilt) = (original.copy(), original.copy());
    for page in 0..original.files[Path::new(CATALOG)].len() / 4096 {
        Damage::Flip { bit: 8 * 4096 * page + random.usize(..8 * 4096) }.inflict(&spoilt.path().join(CATALOG));
    }
    let answers = |directory| -> Result<Vec<String>> {
        original
            .ask(&Database::open_with(directory, &original.options)?)
            .into_iter()
            .map(|(_, answer)| answer)
            .collect()
    };
    assert_eq!(answers(&spoilt)?, answers(&sound)?);

    let (db, backup) = (Database::open_with(&spoilt, &original.options)?, tempfile::tempdir().unwrap());
    let problems = db.check()?.problems;
    assert!(!problems.is_empty() && problems.iter().all(|it| it.message.contains("flipped bit")), "{problems:?}");
    db.backup(&backup)?;
    assert!(Database::open_with(&backup, &original.options)?.check()?.is_sound());
    assert_eq!(answers(&backup)?, answers(&sound)?);
    Ok(())
}

/// A write-ahead log without its last `bytes`, nor the zeros that may follow them.
fn cut_short(log: &[u8], bytes: usize) -> &[u8] {
    const HEADER: usize = 32;
    const FRAME: usize = 24 + 4096;
    let frames = log[HEADER..].chunks_exact(FRAME).take_while(|frame| frame[..4] != [0; 4]).count();
    &log[..HEADER + frames * FRAME - bytes]
}

#[test]
fn lost_commits_are_refused_until_their_loss_is_accepted() -> Result<()> {
    let original = Original::build()?;
    let (directory, log) = (original.copy(), Path::new("firndb.catalog-wal"));
    let cut = cut_short(&original.files[log], 1);
    fs::write(directory.path().join(log), cut).unwrap();
    let open = || Database::open_with(&directory, &original.options);
    fails(open(), ErrorKind::Corrupt, &["lost commits", "firndb.catalog-wal", "delete firndb.acknowledged"]);
    assert!(fs::read(directory.path().join(log)).unwrap() == cut, "the refusal changed the log");
    fs::remove_file(directory.path().join("firndb.acknowledged")).unwrap();
    assert_eq!(read(&open()?.table("inline")?), noisy(0..2));
    Ok(())
}

#[test]
fn a_log_that_is_cut_under_its_last_user_leaves_no_mixture_of_old_and_new() -> Result<()> {
    let directory = tempfile::tempdir().unwrap();
    Database::open(&directory)?.create_table("t", &spec())?.append(rows(&noisy(0..2)))?;
    let db = Database::open(&directory)?;
    db.rename(ObjectKind::Table, "t", "u")?;
    let log = directory.path().join("firndb.catalog-wal");
    Damage::Truncate { to: log.metadata().unwrap().len() as usize - 4096 }.inflict(&log);
    drop(db);
    fails(Database::open(&directory), ErrorKind::Corrupt, &["lost commits"]);
    Ok(())
}

#[test]
fn a_commit_that_was_torn_in_its_last_checksums_is_undone() -> Result<()> {
    let original = Original::build()?;
    let (directory, log) = (original.copy(), Path::new("firndb.catalog-wal"));
    let torn = [cut_short(&original.files[log], 16), &[0; 16]].concat();
    fs::write(directory.path().join(log), torn).unwrap();
    // It would not have been acknowledged.
    fs::remove_file(directory.path().join("firndb.acknowledged")).unwrap();
    let db = Database::open_with(&directory, &original.options)?;
    assert_eq!(read(&db.table("inline")?), noisy(0..2));
    assert!(db.check()?.is_sound());
    Ok(())
}
