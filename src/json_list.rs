//! Cuts the items out of a JSON list as its bytes arrive.
//!
//! A page of 500 nodes can pass 10 MB; this way only one item is ever held. Each item is also decoded alone,
//! so an odd one cannot spoil the others. The JSON is only framed here, and checked by whoever decodes it.

/// The depth inside the list's one array, `items`.
const AMONG_ITEMS: usize = 2;

#[derive(Default)]
pub struct Splitter {
    /// The list without its items.
    envelope: Vec<u8>,
    /// The start of an item that the last chunk left unfinished.
    partial: Vec<u8>,
    depth: usize,
    in_array: bool,
    in_string: bool,
    escaped: bool,
}

impl Splitter {
    pub fn push(&mut self, chunk: &[u8], mut each: impl FnMut(&[u8])) {
        let mut item_start = 0;
        for (at, &byte) in chunk.iter().enumerate() {
            let was_in_array = self.in_array;
            if self.in_string {
                self.in_string = self.escaped || byte != b'"';
                self.escaped = !self.escaped && byte == b'\\';
            } else if byte == b'"' {
                self.in_string = true;
            } else if matches!(byte, b'{' | b'[') {
                if self.depth == AMONG_ITEMS {
                    item_start = at;
                }
                self.depth += 1;
                self.in_array |= self.depth == AMONG_ITEMS && byte == b'[';
            } else if matches!(byte, b'}' | b']') {
                self.depth = self.depth.saturating_sub(1);
                self.in_array &= self.depth >= AMONG_ITEMS;
                if self.in_array && self.depth == AMONG_ITEMS {
                    self.partial.extend_from_slice(&chunk[item_start..=at]);
                    each(&self.partial);
                    self.partial.clear();
                }
            }
            if !(was_in_array && self.in_array) {
                self.envelope.push(byte);
            }
        }
        if self.in_array && self.depth > AMONG_ITEMS {
            self.partial.extend_from_slice(&chunk[item_start..]);
        }
    }

    pub fn envelope(&self) -> &[u8] {
        &self.envelope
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
                splitter.push(chunk, |item| {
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
