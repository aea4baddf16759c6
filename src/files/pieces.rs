//! Cuts a large cluster file into pieces, each of which reads as a file of its own, so that it is never held whole.
//!
//! A piece is one item of a JSON list, or some YAML documents. What cannot be cut that way is one piece.

use std::{path::Path, rc::Rc};

use memchr::memmem;

use super::{
    Fault, limit,
    source_file::{Position, SourceFile},
    text::TextReader,
};
use crate::json_list::Splitter;

const CHUNK: usize = limit::MIB;

type Visit<'a> = &'a mut dyn FnMut(&Rc<SourceFile>) -> Result<(), Fault>;

pub struct Pieces {
    reader: TextReader,
    /// What has been read, and is in no piece yet.
    ahead: Vec<u8>,
    position: Position,
    is_large: bool,
}

impl Pieces {
    pub fn open(path: &Path) -> Result<Self, Fault> {
        let (mut reader, mut ahead) = (TextReader::open(path, limit::CLUSTER_FILE)?, Vec::new());
        let is_large = reader.read(limit::TYPED_FILE, &mut ahead)?;
        Ok(Self {
            reader,
            ahead,
            position: Position::START,
            is_large,
        })
    }

    pub fn name(&self) -> &str {
        &self.reader.name
    }

    pub fn is_large(&self) -> bool {
        self.is_large
    }

    pub fn beginning(&self) -> &[u8] {
        &self.ahead
    }

    pub fn for_each(mut self, each: Visit) -> Result<(), Fault> {
        let mut has_more = self.is_large;
        while has_more {
            if begins_a_list(&self.ahead) {
                self.visit_items(each)?;
            } else if let Some(end) = end_of_last_separator(&self.ahead) {
                let rest = self.ahead.split_off(end);
                self.visit_ahead(each)?;
                self.ahead = rest;
            }
            // Where nothing can be cut off the text doubles, so that it is searched only a few times.
            has_more = self
                .reader
                .read(CHUNK.max(self.ahead.len()), &mut self.ahead)?;
        }
        self.visit_ahead(each)
    }

    fn visit_ahead(&mut self, each: Visit) -> Result<(), Fault> {
        let (start, text) = (self.position, std::mem::take(&mut self.ahead));
        self.position.advance(&text);
        if start != Position::START && text.trim_ascii().is_empty() {
            return Ok(());
        }
        each(&SourceFile::new(self.name(), text, start))
    }

    /// Visits each item of the list that comes next, and then the list without them.
    fn visit_items(&mut self, each: Visit) -> Result<(), Fault> {
        let (start, mut splitter) = (self.position, Splitter::default());
        let mut is_first = true;
        loop {
            let mut visited = Ok(());
            let rest = splitter.push(&self.ahead, |gap, item| {
                self.position.advance(gap);
                if visited.is_ok() {
                    let piece = SourceFile::new(&self.reader.name, item.into(), self.position);
                    visited = check_item(&piece, is_first || gap.trim_ascii() == b",")
                        .and_then(|()| each(&piece));
                }
                is_first = false;
                self.position.advance(item);
            });
            visited?;
            self.ahead = rest.into();
            if splitter.has_ended() {
                self.position.advance(splitter.closing());
                return each(&SourceFile::new(self.name(), splitter.envelope(), start));
            }
            self.reader.read(CHUNK, &mut self.ahead)?;
            if self.ahead.is_empty() {
                let cause = "invalid JSON: the list is broken or cut short";
                return Err(Fault::in_file(self.name(), cause));
            }
        }
    }
}

/// Finds what the item's own reader cannot see: a fault before it, or a type that only its list could give it.
fn check_item(piece: &SourceFile, follows_on: bool) -> Result<(), Fault> {
    let cause = if !follows_on {
        "invalid JSON: expected only a comma between this item and the last"
    } else if memmem::find(piece.text.as_bytes(), b"\"apiVersion\"").is_none() {
        "apiVersion is not set, so this is no Kubernetes object"
    } else {
        return Ok(());
    };
    Err(Fault::at(piece.place(0..1), cause))
}

/// Whether it begins a JSON list whose items say what they are, as those of kubectl and of a snapshot do.
fn begins_a_list(text: &[u8]) -> bool {
    let beginning = String::from_utf8_lossy(&text[..text.len().min(512)]);
    let beginning: String = beginning.split_whitespace().collect();
    beginning.split_once('[').is_some_and(|(before, after)| {
        before.starts_with("{\"")
            && before.ends_with("\"items\":")
            && after.starts_with("{\"apiVersion\":")
    })
}

fn end_of_last_separator(text: &[u8]) -> Option<usize> {
    let end_of = |line: &str| Some(memmem::rfind(text, line.as_bytes())? + line.len());
    end_of("\n---\n").or_else(|| end_of("\n---\r\n"))
}
