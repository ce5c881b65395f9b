//! What a directory would hold if the process died, or the power failed, at this instant.
//!
//! A file's bytes are safe once the file is synced, and a name's coming or going once its directory is.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const SECTOR_BYTES: usize = 512;

/// Files with their bytes, and directories with none. A parent sorts before what it holds.
#[derive(Default, PartialEq)]
pub struct Image(BTreeMap<PathBuf, Option<Vec<u8>>>);

impl Image {
    pub fn write_to(&self, directory: &Path) -> io::Result<()> {
        self.0.iter().try_for_each(|(path, bytes)| match bytes {
            Some(bytes) => fs::write(directory.join(path), bytes),
            None => fs::create_dir(directory.join(path)),
        })
    }
}

/// How much survives of what was not synced.
pub enum Survival<'a> {
    All,
    Nothing,
    /// Each name and each sector by chance, so that writes are torn and reordered.
    Some(&'a mut fastrand::Rng),
}

impl Survival<'_> {
    /// Decides for the parts of one file or directory. Some lose all, some little and some nothing.
    fn lots(&mut self) -> impl FnMut() -> bool + use<> {
        let (chance, seed) = match self {
            Self::All => (1.0, 0),
            Self::Nothing => (0.0, 0),
            Self::Some(random) => ([0.0, 0.5, 0.95, 1.0, 1.0][random.usize(..5)], random.u64(..)),
        };
        let mut random = fastrand::Rng::with_seed(seed);
        move || random.f64() < chance
    }
}

/// A file or directory, held open so that it outlives its name and its number is not given to another.
#[derive(Clone)]
struct Inode {
    number: u64,
    is_directory: bool,
    file: Arc<File>,
}

type Entries = BTreeMap<OsString, Inode>;

impl Inode {
    fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        Ok(Self { number: metadata.ino(), is_directory: metadata.is_dir(), file: file.into() })
    }

    fn bytes(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.file.metadata()?.len() as usize];
        self.file.read_exact_at(&mut bytes, 0).map(|()| bytes)
    }
}

fn entries(directory: &Path) -> Entries {
    let listed = fs::read_dir(directory).into_iter().flatten().flatten();
    listed.filter_map(|entry| Some((entry.file_name(), Inode::open(&entry.path()).ok()?))).collect()
}

/// Each file and directory as it was when it was last synced.
#[derive(Default)]
pub struct Synced {
    files: HashMap<u64, (Inode, Vec<u8>)>,
    directories: HashMap<u64, Entries>,
}

impl Synced {
    pub fn record(&mut self, path: &Path) -> io::Result<()> {
        let inode = Inode::open(path)?;
        if inode.is_directory {
            self.directories.insert(inode.number, entries(path));
        } else {
            let bytes = inode.bytes()?;
            self.files.insert(inode.number, (inode, bytes));
        }
        Ok(())
    }

    pub fn image(&self, root: &Path, mut survival: Survival<'_>) -> io::Result<Image> {
        let (mut image, mut pending) = (Image::default(), vec![(PathBuf::new(), Inode::open(root)?)]);
        while let Some((path, directory)) = pending.pop() {
            let (old, new) = (self.directories.get(&directory.number), entries(&root.join(&path)));
            let names: BTreeSet<_> = old.into_iter().flatten().chain(&new).map(|(name, _)| name).collect();
            let mut survives = survival.lots();
            for name in names {
                let Some(inode) = (if survives() { new.get(name) } else { old.and_then(|old| old.get(name)) }) else {
                    continue;
                };
                if inode.is_directory {
                    image.0.insert(path.join(name), None);
                    pending.push((path.join(name), inode.clone()));
                } else {
                    image.0.insert(path.join(name), Some(self.bytes(inode, survival.lots())?));
                }
            }
        }
        Ok(image)
    }

    fn bytes(&self, inode: &Inode, mut survives: impl FnMut() -> bool) -> io::Result<Vec<u8>> {
        let mut bytes = self.files.get(&inode.number).map(|(_, bytes)| bytes.clone()).unwrap_or_default();
        let new = inode.bytes()?;
        if survives() {
            bytes.resize(new.len(), 0);
        }
        for (old, new) in bytes.chunks_mut(SECTOR_BYTES).zip(new.chunks(SECTOR_BYTES)) {
            let length = old.len().min(new.len());
            if old[..length] != new[..length] && survives() {
                old[..length].copy_from_slice(&new[..length]);
            }
        }
        Ok(bytes)
    }
}
