//! Cuts the items out of a JSON list as its bytes arrive.
//!
//! A page of 500 nodes can pass 10 MB; this way only one item is ever held. Each item is also decoded alone,
//! so an odd one cannot spoil the others. The JSON is only framed here, and checked by whoever decodes it.

/// The depth inside the list's one array, `items`.
const AMONG_ITEMS: usize = 2;

#[derive(Default)]
pub struct Splitter {
    frame: Frame,
    /// What came before the first item.
    opening: Vec<u8>,
    /// What has come since the last item, and is no part of the next.
    gap: Vec<u8>,
    item: Vec<u8>,
    has_ended: bool,
}

/// Where in the JSON the last byte was.
#[derive(Clone, Copy, Default)]
struct Frame {
    depth: usize,
    in_array: bool,
    in_string: bool,
    escaped: bool,
}

enum Edge {
    ItemStart,
    ItemEnd,
    ListEnd,
}

impl Splitter {
    /// Hands `each` the text since the last item, and the next item. Returns what follows the list, if it has ended.
    pub fn push<'a>(
        &mut self,
        mut chunk: &'a [u8],
        mut each: impl FnMut(&[u8], &[u8]),
    ) -> &'a [u8] {
        while !self.has_ended {
            let Some((at, edge)) = self.frame.next_edge(chunk) else {
                let is_in_item = self.frame.in_array && self.frame.depth > AMONG_ITEMS;
                let text = if is_in_item {
                    &mut self.item
                } else {
                    &mut self.gap
                };
                text.extend_from_slice(chunk);
                return &[];
            };
            let (text, rest) = chunk.split_at(at + 1);
            match edge {
                Edge::ItemStart => {
                    self.gap.extend_from_slice(&text[..at]);
                    self.item.push(text[at]);
                }
                Edge::ItemEnd => {
                    self.item.extend_from_slice(text);
                    each(&self.gap, &self.item);
                    if self.opening.is_empty() {
                        self.opening.clone_from(&self.gap);
                    }
                    self.gap.clear();
                    self.item.clear();
                }
                Edge::ListEnd => {
                    self.gap.extend_from_slice(text);
                    self.has_ended = true;
                }
            }
            chunk = rest;
        }
        chunk
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// What follows the last item.
    pub fn closing(&self) -> &[u8] {
        &self.gap
    }

    /// The list without its items.
    pub fn envelope(&self) -> Vec<u8> {
        [&self.opening[..], &self.gap].concat()
    }
}

impl Frame {
    /// Moves on to the next bracket that begins or ends an item, or ends the list.
    fn next_edge(&mut self, bytes: &[u8]) -> Option<(usize, Edge)> {
        // A copy stays in registers.
        let mut frame = *self;
        let edge = bytes
            .iter()
            .enumerate()
            .find_map(|(at, &byte)| Some((at, frame.step(byte)?)));
        *self = frame;
        edge
    }

    fn step(&mut self, byte: u8) -> Option<Edge> {
        if self.in_string {
            self.in_string = self.escaped || byte != b'"';
            self.escaped = !self.escaped && byte == b'\\';
            return None;
        }
        match byte {
            b'"' => self.in_string = true,
            b'{' | b'[' => {
                self.depth += 1;
                self.in_array |= self.depth == AMONG_ITEMS && byte == b'[';
                if self.in_array && self.depth == AMONG_ITEMS + 1 {
                    return Some(Edge::ItemStart);
                }
            }
            b'}' | b']' => {
                self.depth = self.depth.saturating_sub(1);
                self.in_array &= self.depth >= AMONG_ITEMS;
                if self.in_array && self.depth == AMONG_ITEMS {
                    return Some(Edge::ItemEnd);
                }
                if self.depth == 0 {
                    return Some(Edge::ListEnd);
                }
            }
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_out_whole_however_the_bytes_arrive() {
        let items = [r#"{"a":"}]\"\\","b":[{"c":[]}]}"#, "{}", r#"{"d":"[{"}"#];
        let list = format!(
            r#"{{"kind":"[","items":[{}],"metadata":{{"x":{{"y":[1]}}}}}}"#,
            items.join(" ,\n")
        );
        for size in 1..=list.len() {
            let (mut splitter, mut seen) = (Splitter::default(), Vec::new());
            for chunk in list.as_bytes().chunks(size) {
                splitter.push(chunk, |_, item| {
                    seen.push(String::from_utf8(item.to_vec()).unwrap());
                });
            }
            assert_eq!(seen, items, "in chunks of {size}");
            assert_eq!(
                splitter.envelope(),
                br#"{"kind":"[","items":[],"metadata":{"x":{"y":[1]}}}"#
            );
        }
    }
}
