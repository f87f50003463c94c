//! Vectors on disk, so that a text is embedded once.
//!
//! Each model has one append-only file of records. A record is the hash of a text, the text's vector, and a checksum of
//! both. Several processes may append to the file. A damaged record is skipped, which costs only the time to embed its
//! text again.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::model::Model;
use crate::vector::Vector;

/// Raise this with any change to a record, or to how a vector is made from a text.
const FORMAT: u32 = 1;
/// A file that has grown past this size, some 600,000 vectors, is deleted and begun anew.
const MAX_BYTES: u64 = 256 << 20;
const CHECKSUM_BYTES: usize = 8;

/// The hash of a text.
pub(super) type Key = [u8; 16];

pub(super) fn key(text: &str) -> Key {
    hash(text.as_bytes())
}

/// The first `N` bytes of the BLAKE3 hash of `bytes`.
fn hash<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let hash = blake3::hash(bytes);
    std::array::from_fn(|at| hash.as_bytes()[at])
}

pub(super) struct VectorFile {
    path: PathBuf,
    /// The number of dimensions, and so of bytes, in each vector.
    width: usize,
}

impl VectorFile {
    pub fn new(cache: &Path, model: &Model) -> Self {
        Self { path: cache.join(format!("vectors-v{FORMAT}/{}.bin", model.digest)), width: model.width }
    }

    /// Fills in the vector of each key in `wanted` that the file has a record for.
    pub fn read_into(&self, wanted: &mut HashMap<Key, Option<Vector>>) {
        if self.path.metadata().is_ok_and(|metadata| metadata.len() > MAX_BYTES) {
            let _ = fs::remove_file(&self.path);
            return;
        }
        let bytes = fs::read(&self.path).unwrap_or_default();
        let record_bytes = size_of::<Key>() + self.width + CHECKSUM_BYTES;
        let mut offset = 0;
        while let Some(record) = bytes.get(offset..offset + record_bytes) {
            let Some((key, components)) = parse_record(record) else {
                // After a torn write, the next whole record may start at any byte.
                offset += 1;
                continue;
            };
            if let Some(slot) = wanted.get_mut(key) {
                *slot = Some(Vector::new(components.iter().map(|byte| byte.cast_signed()).collect()));
            }
            offset += record_bytes;
        }
    }

    pub fn append(&self, key: &Key, vector: &Vector) -> io::Result<()> {
        let mut record = key.to_vec();
        record.extend(vector.components.iter().map(|component| component.cast_unsigned()));
        let checksum = hash::<CHECKSUM_BYTES>(&record);
        record.extend(checksum);
        if let Some(folder) = self.path.parent() {
            fs::create_dir_all(folder)?;
        }
        File::options().create(true).append(true).open(&self.path)?.write_all(&record)
    }
}

/// Splits a record into its key and the bytes of its vector. Returns `None` if the checksum is wrong.
fn parse_record(record: &[u8]) -> Option<(&Key, &[u8])> {
    let (body, checksum) = record.split_last_chunk::<CHECKSUM_BYTES>()?;
    if hash::<CHECKSUM_BYTES>(body) != *checksum {
        return None;
    }
    body.split_first_chunk()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_record_costs_only_itself() {
        let folder = tempfile::tempdir().unwrap();
        let file = VectorFile { path: folder.path().join("v.bin"), width: 3 };
        let vector = Vector::new([1, -2, 3].into());
        file.append(&key("torn"), &vector).unwrap();
        File::options().write(true).open(&file.path).unwrap().set_len(20).unwrap();
        file.append(&key("whole"), &vector).unwrap();
        let mut wanted = HashMap::from([(key("torn"), None), (key("whole"), None)]);
        file.read_into(&mut wanted);
        assert_eq!(wanted, HashMap::from([(key("torn"), None), (key("whole"), Some(vector))]));
    }
}
