//! Cluster files: plain Kubernetes objects, as `podfit snapshot` or `kubectl get -o` prints them.

use std::path::Path;

use super::{
    Fault, Item, dump,
    folder::files_at,
    item::{self, Found},
    limit,
    pieces::Pieces,
    schema,
};
use crate::core::{
    cluster::Record,
    custom::CustomKinds,
    object::{Kind, Object},
    schema::{Decoder, Dialect, Unknown, decode},
};

/// Visits the objects of the kinds that podfit reads, in a file or a folder, each with its JSON. Returns any warnings.
///
/// One fault fails the whole reading, because a node left out could mean a wrong denial.
pub fn read_objects(
    path: &Path,
    custom: &CustomKinds,
    mut each: impl FnMut(Object, &str),
) -> Result<Vec<Fault>, Fault> {
    let mut name = path.display().to_string();
    if [".gz", ".tgz", ".tar", ".zip"]
        .iter()
        .any(|ending| name.ends_with(ending))
        && !path.is_dir()
    {
        let hint = "unpack it, and give the folder".to_owned();
        return Err(Fault::in_file(&name, "it is an archive").hint(hint));
    }
    let (mut warnings, mut is_empty) = (Vec::from_iter(dump::gaps(path)), true);
    for file in files_at(path) {
        let file = file?;
        let pieces = Pieces::open(&file)?;
        let is_large = pieces.is_large();
        let mut is_abridged = begins_as_first_release(pieces.beginning());
        if file == path {
            pieces.name().clone_into(&mut name);
        }
        let mut visit = |found: Found| {
            is_empty = false;
            let (stated, item) = found?;
            if let Some(kind) = schema::kind_of(&stated, &item)? {
                let object = placed(read(kind, &item)?, &item)?;
                if !is_large || !(kind == Kind::Pod || kind.is_workload()) {
                    warnings.extend(misspelt_field(kind, &item)?);
                }
                each(object, item.json());
            } else if let Some(kind) = custom.find(&stated.api_version, &stated.kind) {
                let object = kind.read(&stated.api_version, item.value()?);
                each(placed(object, &item)?, item.json());
            }
            Ok(())
        };
        pieces.for_each(&mut |piece| {
            is_abridged = is_abridged && !has_later_field(&piece.text);
            if file == path {
                item::for_each(piece, &mut visit)
            } else {
                dump::for_each(&file, piece, &mut visit)
            }
        })?;
        if is_abridged {
            let record = Record {
                is_abridged,
                ..Record::default()
            };
            each(record.to_object(), "{}");
        }
    }
    if is_empty {
        let hint = "write a cluster file with `podfit snapshot > cluster.json`".to_owned();
        return Err(Fault::in_file(&name, "it holds no Kubernetes object").hint(hint));
    }
    warnings.truncate(limit::ERRORS_IN_A_FILE);
    Ok(warnings)
}

/// Finds a field that is one slip from one that podfit reads, since a verdict without it would be wrong.
///
/// That is an error in an object that was typed. In one from an API server it is a warning: the field may be a new one.
fn misspelt_field(kind: Kind, item: &Item) -> Result<Option<Fault>, Fault> {
    let Ok(value) = item.value() else {
        return Ok(None);
    };
    let (_, unknown) = decode(&value, Dialect::Manifest, |decoder| {
        Object::read(kind, decoder)
    });
    for Unknown {
        field,
        key,
        allowed,
    } in unknown
    {
        let is_near = |known: &&&str| {
            key.len().abs_diff(known.len()) <= 1
                && (key.eq_ignore_ascii_case(known) || strsim::osa_distance(key, known) == 1)
        };
        let Some(meant) = allowed.iter().find(is_near) else {
            continue;
        };
        let cause = format!("{}: unknown field", field.name);
        let fault = Fault::at(item.key_place(field.pointer.as_str()), cause);
        let fault = fault.hint(format!("did you mean {meant}?"));
        return if item.has("/metadata/uid") {
            Ok(Some(fault))
        } else {
            Err(fault)
        };
    }
    Ok(None)
}

fn read(kind: Kind, item: &Item) -> Result<Object, Fault> {
    // Straight from the text is fast. Only a tree can take `2.0` for 2, or name the field at fault.
    Object::from_json(kind, item.json()).or_else(|_| {
        Object::read(kind, Decoder::lenient(&item.value()?)).map_err(|error| error.in_item(item))
    })
}

/// Requires a name, and gives the object the namespace that it would have in a cluster.
fn placed(mut object: Object, item: &Item) -> Result<Object, Fault> {
    let kind = object.kind();
    let meta = object.meta_mut();
    if meta.name.is_empty() {
        return Err(Fault::at(
            item.place("/metadata/name"),
            "metadata.name is not set",
        ));
    }
    if !kind.is_namespaced() {
        meta.namespace = "".into();
    } else if meta.namespace.is_empty() {
        meta.namespace = "default".into();
    }
    Ok(object)
}

/// podfit 0.1.0 began a snapshot with exactly this line.
fn begins_as_first_release(text: &[u8]) -> bool {
    const FIRST_LINE: &[u8] = br#"{"apiVersion":"v1","kind":"List","items":["#;
    matches!(text.strip_prefix(FIRST_LINE), Some([b'\r' | b'\n', ..]))
}

/// Whether the text has a field that podfit 0.1.0 never wrote.
fn has_later_field(text: &str) -> bool {
    let fields = [
        r#""provisioner":"#,
        r#""accessModes":"#,
        r#""devices":"#,
        r#""uid":"#,
    ];
    fields.iter().any(|field| text.contains(field))
}
