//! File formats under COPY: what is read, what is refused, and that what is written loads back.

mod binary;
mod csv;
mod json;
mod packing;
mod public_files;
mod round_trip;

use firndb::Result;

use crate::files::Folder;

/// A folder whose directory `in` is the stage `s`.
fn staged() -> Folder {
    let mut folder = Folder::new();
    std::fs::create_dir(folder.directory.path().join("in")).unwrap();
    folder.lines("CREATE STAGE s URL = 'file://$DIR/in/'").unwrap();
    folder
}

impl Folder {
    /// Loads the bytes into a new table `t`, and returns its rows. `options` follows `FILE_FORMAT =`.
    fn load(&mut self, columns: &str, bytes: impl AsRef<[u8]>, options: &str) -> Result<Vec<String>> {
        self.copy(columns, bytes, options)?;
        self.rows("SELECT * FROM t")
    }

    fn copy(&mut self, columns: &str, bytes: impl AsRef<[u8]>, options: &str) -> Result<Vec<String>> {
        self.write("in/data", bytes);
        self.lines(&format!("CREATE OR REPLACE TABLE t ({columns})"))?;
        self.lines(&format!("COPY INTO t FROM @s/data FILE_FORMAT = {options}"))
    }

    /// The line, character and text of each row that the last load rejected.
    fn rejected(&mut self) -> Vec<String> {
        self.rows("SELECT line, character, rejected_record FROM TABLE(VALIDATE(t, JOB_ID => '_last'))").unwrap()
    }
}
