//! Vectors on disk, so that a text is embedded once.
//!
//! Each model has a file that only grows, of records: the hash of a text, its vector, and a checksum of
//! both. Several processes may add to it. Whatever is damaged is skipped, and costs only time.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::model::{Model, Vector};

/// Raise this with any change to a record, or to how a vector is made from a text.
const FORMAT: u32 = 1;
/// A file that has grown past this is begun anew. It holds some 600,000 vectors.
const MAX_BYTES: u64 = 256 << 20;
const CHECKSUM: usize = 8;

/// The hash of a text.
pub(super) type Key = [u8; 16];

pub(super) fn key(text: &str) -> Key {
    hash(text.as_bytes())
}

fn hash<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let hash = blake3::hash(bytes);
    std::array::from_fn(|at| hash.as_bytes()[at])
}

pub(super) struct Journal {
    path: PathBuf,
    width: usize,
}

impl Journal {
    pub fn new(cache: &Path, model: &Model) -> Self {
        Self { path: cache.join(format!("vectors-v{FORMAT}/{}.bin", model.digest)), width: model.width }
    }

    /// Fills in those of `wanted` that it has.
    pub fn recall(&self, wanted: &mut HashMap<Key, Option<Vector>>) {
        if self.path.metadata().is_ok_and(|it| it.len() > MAX_BYTES) {
            return drop(fs::remove_file(&self.path));
        }
        let bytes = fs::read(&self.path).unwrap_or_default();
        let (mut rest, length) = (&bytes[..], size_of::<Key>() + self.width + CHECKSUM);
        while let Some((body, checksum)) = rest.get(..length).and_then(<[u8]>::split_last_chunk::<CHECKSUM>) {
            let record = body.split_first_chunk().filter(|_| hash(body) == *checksum);
            if let Some((slot, parts)) = record.and_then(|(key, parts): (&Key, _)| Some((wanted.get_mut(key)?, parts)))
            {
                *slot = Some(Vector::new(parts.iter().map(|part| part.cast_signed()).collect()));
            }
            rest = &rest[if record.is_some() { length } else { 1 }..];
        }
    }

    pub fn add(&self, key: &Key, vector: &Vector) -> io::Result<()> {
        let mut record: Vec<u8> =
            key.iter().copied().chain(vector.parts.iter().map(|part| part.cast_unsigned())).collect();
        record.extend(hash::<CHECKSUM>(&record));
        self.path.parent().into_iter().try_for_each(fs::create_dir_all)?;
        File::options().create(true).append(true).open(&self.path)?.write_all(&record)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_record_costs_only_itself() {
        let folder = tempfile::tempdir().unwrap();
        let (journal, vector) =
            (Journal { path: folder.path().join("v.bin"), width: 3 }, Vector::new([1, -2, 3].into()));
        journal.add(&key("torn"), &vector).unwrap();
        File::options().write(true).open(&journal.path).unwrap().set_len(20).unwrap();
        journal.add(&key("whole"), &vector).unwrap();
        let mut wanted = HashMap::from([(key("torn"), None), (key("whole"), None)]);
        journal.recall(&mut wanted);
        assert_eq!(wanted, HashMap::from([(key("torn"), None), (key("whole"), Some(vector))]));
    }
}
