//! A file's bytes as UTF-8, decoded as kubectl does: with bad bytes replaced, unless a byte-order mark says UTF-16.

use std::{
    fmt::Display,
    fs::File,
    io::{self, Read, Take},
    path::Path,
};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::Fault;

const STDIN: &str = "<stdin>";

pub struct TextReader {
    pub name: String,
    reader: Take<DecodeReaderBytes<Box<dyn Read>, Vec<u8>>>,
    limit: u64,
}

impl TextReader {
    /// Opens a file, or standard input for `-`.
    pub fn open(path: &Path, limit: u64) -> Result<Self, Fault> {
        let (name, bytes): (_, Box<dyn Read>) = if path == "-" {
            (STDIN.to_owned(), Box::new(io::stdin().lock()))
        } else {
            let name = path.display().to_string();
            let file = File::open(path).map_err(|error| unreadable(&name, error))?;
            if file.metadata().is_ok_and(|metadata| metadata.len() > limit) {
                return Err(too_large(&name, limit));
            }
            (name, Box::new(file))
        };
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true);
        let reader = decoder.build(bytes).take(limit + 1);
        Ok(Self {
            name,
            reader,
            limit,
        })
    }

    /// Appends up to `count` bytes to `text`, and says whether more may follow.
    pub fn read(&mut self, count: usize, text: &mut Vec<u8>) -> Result<bool, Fault> {
        let read = (&mut self.reader).take(count as u64).read_to_end(text);
        let read = read.map_err(|error| unreadable(&self.name, error))?;
        if self.reader.limit() == 0 {
            return Err(too_large(&self.name, self.limit));
        }
        Ok(read == count)
    }
}

fn too_large(name: &str, limit: u64) -> Fault {
    unreadable(
        name,
        format_args!("it is larger than the limit of {} MiB", limit >> 20),
    )
}

fn unreadable(name: &str, why: impl Display) -> Fault {
    Fault::in_file(name, format_args!("cannot read it: {why}"))
}
