//! Reads manifests, cluster files and pools files as kubectl would.
//!
//! ```text
//! bytes ─► Source ─► documents ─► JSON text ─► Items (lists unpacked) ─► core objects
//! ```
//!
//! YAML becomes JSON first, as it does in kubectl, so everything after that step is written once. Places in the source
//! are worked out only when there is something to report.

mod clouds;
mod cluster;
mod custom_kinds;
mod document;
mod dump;
mod fault;
mod folder;
mod helm;
mod item;
mod manifests;
mod pieces;
mod pools;
mod schema;
mod source_file;
mod text;
mod values;
mod yaml;

pub use self::{
    clouds::{Group, read_groups},
    cluster::read_objects,
    custom_kinds::read_custom_kinds,
    fault::Fault,
    helm::{as_sent, is_test_hook},
    item::Item,
    manifests::{Input, Manifest, Validation},
    pools::read_pools,
    source_file::Place,
    values::Values,
};

/// The limits that docs/cli.md states.
mod limit {
    pub const MIB: usize = 1 << 20;
    pub const MANIFEST_FILE: u64 = 64 << 20;
    pub const CLUSTER_FILE: u64 = 4 << 30;
    /// The API server takes 3 MiB, and indented JSON is larger than what kubectl sends.
    pub const OBJECT: usize = 8 * MIB;
    /// serde_json has the same limit on nesting.
    pub const NESTING: usize = 128;
    /// In a larger cluster file, pods and workloads are not searched for misspelt fields. Nobody typed so many.
    pub const TYPED_FILE: usize = 16 * MIB;
    pub const NESTED_LISTS: usize = 8;
    pub const ERRORS_IN_A_FILE: usize = 100;

    /// How much text the aliases and merge keys of one file may copy.
    pub fn alias_bytes(file_size: usize) -> usize {
        file_size.saturating_mul(10).saturating_add(16 * MIB)
    }
}
