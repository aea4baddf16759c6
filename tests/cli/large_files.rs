//! A cluster file past 16 MiB is read in pieces, and must give what a small one gives.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Folder, Output};

/// Objects of a kind that podfit passes over, which make any file large.
fn ballast() -> Vec<Value> {
    let secret = |number| {
        json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": format!("filler-{number}")},
            "data": {"text": "]}\"é".to_owned() + &"x".repeat(1 << 19)},
        })
    };
    (0..36).map(secret).collect()
}

/// The example cluster's objects.
fn objects(folder: &Folder) -> Vec<Value> {
    let snapshot = folder.run("snapshot --cluster cluster.yaml").json();
    snapshot["items"].as_array().unwrap().clone()
}

fn list(items: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

fn check(folder: &Folder, cluster: impl AsRef<[u8]>) -> Output {
    folder
        .write("large", cluster)
        .run("check -f bad.yaml -f good.yaml --cluster large")
}

#[test]
fn every_form_gives_what_the_small_file_gives() {
    let folder = Folder::new();
    let (own, expected) = (
        objects(&folder),
        folder.run("check -f bad.yaml -f good.yaml --cluster cluster.yaml"),
    );
    let all = [&own[..2], &ballast(), &own[2..]].concat();
    let documents: Vec<String> = all.iter().map(Value::to_string).collect();
    let yaml = fs::read_to_string(folder.path().join("cluster.yaml")).unwrap();
    for (form, text) in [
        ("one line", list(&all).to_string()),
        (
            "indented, from Windows",
            format!("\u{feff}{:#}\n", list(&all)).replace('\n', "\r\n"),
        ),
        ("two lists", format!("{}\n{}", list(&ballast()), list(&own))),
        (
            "a list and then YAML",
            format!("{}\n---\n{yaml}", list(&ballast())),
        ),
        ("documents", documents.join("\n---\n")),
    ] {
        assert_eq!(check(&folder, text), expected, "{form}");
    }
}

#[test]
fn a_fault_is_shown_at_its_place_in_the_file() {
    let folder = Folder::new();
    let odd = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "odd"}, "spec": {"taints": 7}});
    let all = list(&[ballast(), vec![odd]].concat());
    for text in [format!("{all}"), format!("{all:#}")] {
        let (before, _) = text.split_once("\"taints\"").unwrap();
        let (line, column) = (
            before.split('\n').count(),
            before.rsplit('\n').next().unwrap().chars().count() + 1,
        );
        let output = folder
            .write("large", &text)
            .run("check -f good.yaml --cluster large");
        assert_eq!(output.status, 2, "{output}");
        assert!(
            output.stderr.contains(&format!("large:{line}:{column}")),
            "{line}:{column}: {output}"
        );
    }
}

#[test]
fn a_list_that_is_cut_short_is_refused() {
    let folder = Folder::new();
    let text = list(&[objects(&folder), ballast()].concat()).to_string();
    let output = check(&folder, &text[..text.len() - 100]);
    assert_eq!(output.status, 2, "{output}");
    assert!(
        output.stderr.contains("the list is broken or cut short"),
        "{output}"
    );
}

#[test]
fn what_is_no_item_of_the_list_is_refused_and_never_lost() {
    let folder = Folder::new();
    let (node, text) = (&objects(&folder)[0], list(&ballast()).to_string());
    let (items, end) = text.rsplit_once(']').unwrap();
    for (more, cause) in [
        (format!(", 7 oops {node}"), "expected only a comma"),
        (format!(r#"], "removed": [{node}"#), "expected only a comma"),
        (", 7".to_owned(), "invalid"),
        (
            r#", {"metadata": {"name": "a"}}"#.to_owned(),
            "apiVersion is not set",
        ),
    ] {
        folder.write("dump/large.json", format!("{items}{more}]{end}"));
        let output = folder.run("check -f good.yaml --cluster dump");
        assert!(
            output.status == 2 && output.stderr.contains(cause),
            "{more}: {output}"
        );
    }
}

#[test]
fn a_large_snapshot_of_the_first_release_is_still_known_for_one() {
    let (folder, tests) = (Folder::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests"));
    let old =
        fs::read_to_string(format!("{tests}/cli/old_snapshots/no-default-class.json")).unwrap();
    let ballast: Vec<String> = ballast()
        .iter()
        .map(|object| format!("{object},\n"))
        .collect();
    folder
        .write(
            "large",
            old.replacen('\n', &format!("\n{}", ballast.concat()), 1),
        )
        .write("small", &old);
    let [large, small] =
        ["large", "small"].map(|file| folder.run(&format!("snapshot --cluster {file}")));
    assert!(small.stdout.contains("abridged"), "{small}");
    assert_eq!(large, small);
}
