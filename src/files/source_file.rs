//! A file's text, and places in it.

use std::{
    cell::{Cell, OnceCell},
    ops::Range,
    path::Path,
    rc::Rc,
};

use super::{Fault, text::TextReader};

/// Minified JSON has a whole file on one line, so an excerpt reaches only this many bytes to each side.
const MARGIN: usize = 100;
const LONGEST_SPAN: usize = 600;
const MOST_LINES: usize = 8;

/// A whole file, or a piece of a large one.
pub struct SourceFile {
    pub name: String,
    /// Every line ends in a bare `\n`.
    pub text: String,
    /// Where the text begins in its file.
    start: Position,
    line_starts: OnceCell<Vec<usize>>,
    /// The last offset asked for, and its column. Counting on from there keeps a file of one long line linear.
    cursor: Cell<(usize, usize)>,
}

/// A stretch of a file. Lines and columns count from 1, columns in characters.
#[derive(Clone, Debug)]
pub struct Place {
    pub file: String,
    /// The Helm template that the stretch was rendered from.
    pub template: Option<String>,
    pub line: usize,
    pub column: usize,
    pub end_line: usize,
    /// The column of the first character past the stretch.
    pub end_column: usize,
    /// The lines that hold the stretch, and its bytes among them.
    pub excerpt: String,
    pub span: Range<usize>,
}

/// A line and a column, which count as in a [`Place`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Position {
    line: usize,
    column: usize,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    pub fn advance(&mut self, text: &[u8]) {
        let mut last_line = text;
        if let Some(end) = memchr::memrchr(b'\n', text) {
            self.line += memchr::memchr_iter(b'\n', text).count();
            (self.column, last_line) = (1, &text[end + 1..]);
        }
        self.column +=
            str::from_utf8(last_line).map_or(last_line.len(), |line| line.chars().count());
    }
}

impl SourceFile {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path, limit: u64) -> Result<Rc<Self>, Fault> {
        let (mut reader, mut text) = (TextReader::open(path, limit)?, Vec::new());
        reader.read(usize::MAX, &mut text)?;
        Ok(Self::new(&reader.name, text, Position::START))
    }

    /// `text` is from a [`TextReader`], and so is UTF-8.
    pub fn new(name: &str, text: Vec<u8>, start: Position) -> Rc<Self> {
        let mut text = String::from_utf8(text).unwrap_or_default();
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        Rc::new(Self {
            name: name.to_owned(),
            text,
            start,
            line_starts: OnceCell::new(),
            cursor: Cell::new((0, 1)),
        })
    }

    /// The place of these bytes, or of their first line where they are too long to show.
    pub fn place(&self, range: Range<usize>) -> Place {
        let text = &self.text;
        let start = text.floor_char_boundary(range.start);
        let mut stretch = text[start..text.floor_char_boundary(range.end).max(start)].trim_end();
        if stretch.len() > LONGEST_SPAN || stretch.lines().nth(MOST_LINES).is_some() {
            stretch = stretch[..stretch.floor_char_boundary(MARGIN)]
                .lines()
                .next()
                .unwrap_or_default();
        }
        let end = start + stretch.len();
        let before = &text[text.floor_char_boundary(start.saturating_sub(MARGIN))..start];
        let after = &text[end..text.floor_char_boundary(end + MARGIN)];
        let (before, after) = (
            before.rsplit('\n').next().unwrap_or(""),
            after.split('\n').next().unwrap_or(""),
        );
        let ((line, column), (end_line, end_column)) =
            (self.line_and_column(start), self.line_and_column(end));
        let (excerpt, span) = (
            [before, stretch, after].concat(),
            before.len()..before.len() + stretch.len(),
        );
        Place {
            file: self.name.clone(),
            template: None,
            line,
            column,
            end_line,
            end_column,
            excerpt,
            span,
        }
    }

    fn line_and_column(&self, offset: usize) -> (usize, usize) {
        let starts = self.line_starts.get_or_init(|| {
            [0].into_iter()
                .chain(memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|end| end + 1))
                .collect()
        });
        let line = starts.partition_point(|start| *start <= offset);
        let characters = |range: Range<usize>| self.text[range].chars().count();
        let column = match self.cursor.get() {
            (last, column) if (starts[line - 1]..=offset).contains(&last) => {
                column + characters(last..offset)
            }
            (last, column) if last > offset && starts.get(line).is_none_or(|next| last < *next) => {
                column - characters(offset..last)
            }
            _ => 1 + characters(starts[line - 1]..offset),
        };
        self.cursor.set((offset, column));
        let indent = if line == 1 { self.start.column - 1 } else { 0 };
        (self.start.line - 1 + line, indent + column)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_in_whatever_order_they_are_asked_for() {
        let source = SourceFile::new("", "aé€b\nxéy\n".into(), Position::START);
        let places = [
            (0, (1, 1)),
            (3, (1, 3)),
            (6, (1, 4)),
            (8, (2, 1)),
            (11, (2, 3)),
            (13, (3, 1)),
        ];
        for (before, _) in places {
            for (offset, expected) in places {
                source.line_and_column(before);
                assert_eq!(source.line_and_column(offset), expected);
            }
        }
    }
}
