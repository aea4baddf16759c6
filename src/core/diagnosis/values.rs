//! Whether one label value could have been written for another.

use smallvec::SmallVec;
use smol_str::StrExt;

use crate::core::{object::Str, spelling};

/// Words that clouds and tools use for the same thing, without their case and separators.
const SYNONYMS: &[&[&str]] = &[
    &["amd64", "x8664", "x64", "x86"],
    &["arm64", "aarch64", "arm"],
    &["true", "yes", "enabled", "on", "present"],
    &["false", "no", "disabled", "off"],
    &["spot", "preemptible"],
    &["ondemand", "regular"],
];
const NEGATIONS: [&str; 3] = ["no", "non", "not"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    /// The written value is a slip for the other, at this distance.
    Slip(usize),
    /// They are one key apart, but may well be two of a series, as `m5.xlarge` and `c5.xlarge` are.
    Neighbour,
}

pub fn likeness(typed: &str, meant: &str) -> Option<Likeness> {
    if typed.is_empty() || meant.is_empty() || typed.len() > 63 {
        return None;
    }
    let (typed, meant) = (
        typed.to_ascii_lowercase_smolstr(),
        meant.to_ascii_lowercase_smolstr(),
    );
    let (typed_words, meant_words) = (words(&typed), words(&meant));
    let joined = [&typed_words, &meant_words].map(|words| words.iter().copied().collect::<Str>());
    if joined[0] == joined[1] {
        return Some(Likeness::Slip(1));
    }
    let has_both = |group: &&[&str]| joined.iter().all(|word| group.contains(&word.as_str()));
    if SYNONYMS.iter().any(has_both) {
        return Some(Likeness::Slip(2));
    }
    if let Some(distance) = by_words(&typed_words, &meant_words) {
        return Some(Likeness::Slip(distance));
    }
    let distance = spelling::distance(&typed, &meant)?;
    let is_one_key = strsim::osa_distance(&typed, &meant) == 1;
    if serial_marks(&typed) != serial_marks(&meant) {
        return is_one_key.then_some(Likeness::Neighbour);
    }
    // A long shared part says nothing of whether the rest is alike, as in `us-east-1` and `us-west-1`.
    let mut pairs = typed_words.iter().zip(&meant_words);
    let has_other_word = typed_words.len() == meant_words.len()
        && pairs.any(|(typed, meant)| spelling::distance(typed, meant).is_none());
    (is_one_key || !has_other_word).then_some(Likeness::Slip(distance))
}

pub fn words(text: &str) -> SmallVec<[&str; 6]> {
    let words = text.split(['-', '_', '.']);
    words.filter(|word| !word.is_empty()).collect()
}

/// The distance of a value with its words in another order, with words left out or added, or abbreviated.
fn by_words(typed: &[&str], meant: &[&str]) -> Option<usize> {
    let (fewer, more) = if typed.len() <= meant.len() {
        (typed, meant)
    } else {
        (meant, typed)
    };
    let mut extra = more.iter().filter(|word| !fewer.contains(word));
    if fewer.iter().all(|word| more.contains(word)) && fewer.concat().len() >= 2 {
        let is_negated = extra.any(|word| NEGATIONS.contains(word));
        return (!is_negated).then_some(if fewer.len() == more.len() { 3 } else { 5 });
    }
    let mut pairs = typed.iter().zip(meant);
    let is_abbreviated = typed.len() == meant.len()
        && pairs.all(|(a, b)| a == b || abbreviates(a, b) || abbreviates(b, a));
    is_abbreviated.then_some(4)
}

/// Whether `short` is the start of a word, or a few of its consonants, as `prod` and `prd` are of `production`.
fn abbreviates(short: &str, word: &str) -> bool {
    if short.len() < 3 || word.len() < short.len() + 2 || word.contains(char::is_numeric) {
        return false;
    }
    let mut letters = word.chars();
    word.starts_with(short)
        || (!short.contains(['a', 'e', 'i', 'o', 'u'])
            && short.chars().next() == word.chars().next()
            && short
                .chars()
                .all(|letter| letters.any(|next| next == letter)))
}

/// What tells the members of a series apart: the digits, and the letters that stand alone or by a digit.
fn serial_marks(text: &str) -> Vec<u8> {
    let mut marks = Vec::new();
    for word in words(text) {
        let has_digit = word.contains(char::is_numeric);
        let runs = word
            .as_bytes()
            .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        for run in runs {
            if run[0].is_ascii_digit() || run.len() == 1 || (has_digit && run.len() == 2) {
                marks.extend(run);
            }
        }
    }
    marks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_neighbours_and_other_words_are_told_apart() {
        for (typed, meant) in [
            ("payment", "payments"),
            ("ON_DEMAND", "on-demand"),
            ("x86_64", "amd64"),
            ("ledger-prod", "prod-ledger"),
            ("a100", "nvidia-tesla-a100"),
            ("prd-ledger", "production-ledger"),
            ("m5.xlrage", "m5.xlarge"),
            ("us-east1a", "us-east-1a"),
        ] {
            let found = likeness(typed, meant);
            assert!(matches!(found, Some(Likeness::Slip(_))), "{typed}");
        }
        for (typed, meant) in [
            ("c5.xlarge", "m5.xlarge"),
            ("team-c", "team-a"),
            ("pool3", "pool1"),
        ] {
            assert_eq!(likeness(typed, meant), Some(Likeness::Neighbour));
        }
        for (typed, meant) in [
            ("c5n.9xlarge", "m5a.xlarge"),
            ("us-west-1a", "us-east-1a"),
            ("gpu", "non-gpu"),
            ("gpu", "general-purpose"),
            ("amd64", "arm64"),
            ("ä", "payments"),
        ] {
            assert_eq!(likeness(typed, meant), None, "{typed}");
        }
    }
}
