//! YAML as kubectl reads it.

use serde::de::DeserializeOwned;

use super::schema::Decoder;

pub fn options() -> serde_saphyr::Options {
    // `defaultMode: 0644` is common, and kubectl takes it for octal.
    serde_saphyr::options! {
        legacy_octal_numbers: true,
        with_snippet: false,
        // By default a few hundred bytes of aliases may expand to a million values.
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 2_000 },
    }
}

/// Decodes what a program wrote. It goes by way of a tree, since the YAML decoder takes 40 kB of code for each type.
pub fn decode<T: DeserializeOwned>(text: &str) -> Option<T> {
    let tree = serde_saphyr::from_str_with_options(text, options()).ok()?;
    T::deserialize(Decoder::lenient(&tree)).ok()
}
