//! Texts that go in as they are read, and come out sorted. Past a size they wait in a temporary file.

use std::{
    collections::BTreeMap,
    io::{self, BufWriter, Read, Seek, SeekFrom, Write},
};

use tempfile::SpooledTempFile;

pub struct Spool<K> {
    texts: BufWriter<SpooledTempFile>,
    /// The offset and the length of each key's text.
    places: BTreeMap<K, (u64, usize)>,
    end: u64,
}

impl<K: Ord> Spool<K> {
    pub fn new(most_in_memory: usize) -> Self {
        Self {
            texts: BufWriter::new(SpooledTempFile::new(most_in_memory)),
            places: BTreeMap::new(),
            end: 0,
        }
    }

    /// Of two texts with one key, the later counts.
    pub fn insert(&mut self, key: K, text: &str) -> io::Result<()> {
        self.places.insert(key, (self.end, text.len()));
        self.end += text.len() as u64;
        self.texts.write_all(text.as_bytes())
    }

    pub fn into_sorted(self) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>>> {
        let mut texts = self.texts.into_inner()?;
        Ok(self.places.into_values().map(move |(offset, length)| {
            let mut text = vec![0; length];
            texts.seek(SeekFrom::Start(offset))?;
            texts.read_exact(&mut text)?;
            Ok(text)
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_come_out_sorted_from_memory_and_from_a_file() {
        for most_in_memory in [1, 1000] {
            let mut spool = Spool::new(most_in_memory);
            for (key, text) in [(2, "old"), (3, "last"), (1, "first"), (2, "second")] {
                spool.insert(key, text).unwrap();
            }
            let texts: Vec<_> = spool.into_sorted().unwrap().map(Result::unwrap).collect();
            assert_eq!(texts.join(&b' '), b"first second last");
        }
    }
}
