//! The input of `podfit check`: files, folders and standard input.

use std::{collections::BTreeMap, path::PathBuf, rc::Rc};

use clap::ValueEnum;

use super::{
    Fault, Item,
    folder::files_at,
    helm,
    item::{self, Type},
    limit, schema,
    source_file::SourceFile,
};
use crate::core::{
    custom::{self, CustomKinds},
    object::{Kind, Meta, Object, Str},
    schema::Decoder,
};

/// What becomes of a field that Kubernetes does not have, as with kubectl's `--validate`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Validation {
    /// Refuse the object, as kubectl does
    #[default]
    #[value(alias = "true")]
    Strict,
    /// Report the field and judge the object without it
    Warn,
    /// Judge the object without it
    #[value(alias = "false")]
    Ignore,
}

pub struct Manifest {
    pub object: Object,
    pub item: Item,
}

#[derive(Default)]
pub struct Input {
    /// The objects, in the order in which they were read.
    pub manifests: Vec<Manifest>,
    /// For each kind that bears on no verdict, how many objects of it there were.
    pub passed_over: BTreeMap<Str, usize>,
    pub errors: Vec<Fault>,
    pub warnings: Vec<Fault>,
    /// The ServiceAccounts, which bear only on trial pods.
    accounts: Vec<Meta>,
    takes_nodes: bool,
    custom: CustomKinds,
}

impl Input {
    /// Reads all that can be read: a fault costs only the object, document or file that it is in.
    pub fn read(paths: &[PathBuf], validation: Validation, custom: &CustomKinds) -> Self {
        let input = Self {
            custom: custom.clone(),
            ..Self::default()
        };
        input.with_files(paths, validation)
    }

    /// The same, but Nodes are not passed over.
    pub fn read_with_nodes(
        paths: &[PathBuf],
        validation: Validation,
        custom: &CustomKinds,
    ) -> Self {
        let input = Self {
            takes_nodes: true,
            custom: custom.clone(),
            ..Self::default()
        };
        input.with_files(paths, validation)
    }

    /// Whether the input brings this ServiceAccount. One that names no namespace goes wherever it is applied.
    pub fn has_account(&self, namespace: &str, name: &str) -> bool {
        self.accounts.iter().any(|account| {
            account.name == name && (account.namespace.is_empty() || account.namespace == namespace)
        })
    }

    fn with_files(mut self, paths: &[PathBuf], validation: Validation) -> Self {
        for file in paths.iter().flat_map(|path| files_at(path)) {
            match file.and_then(|file| SourceFile::read(&file, limit::MANIFEST_FILE)) {
                Ok(source) => self.add_file(&source, validation),
                Err(fault) => self.errors.push(fault),
            }
        }
        self
    }

    /// Whether there was nothing at all to read, as when the command that should have written it has failed.
    pub fn is_empty(&self) -> bool {
        self.manifests.is_empty() && self.passed_over.is_empty() && self.errors.is_empty()
    }

    fn add_file(&mut self, source: &Rc<SourceFile>, validation: Validation) {
        let most_errors = self.errors.len() + limit::ERRORS_IN_A_FILE;
        let visited = item::for_each(source, &mut |found| {
            let fault = found
                .and_then(|(stated, item)| self.add(&stated, item, validation))
                .err();
            self.errors.extend(fault);
            if self.errors.len() < most_errors {
                return Ok(());
            }
            Err(Fault::in_file(
                &source.name,
                format!("gave up on it after {} errors", limit::ERRORS_IN_A_FILE),
            ))
        });
        self.errors.extend(visited.err());
    }

    fn add(&mut self, stated: &Type, item: Item, validation: Validation) -> Result<(), Fault> {
        if stated.api_version == "v1" && stated.kind == "ServiceAccount" {
            self.accounts
                .extend(serde_json::from_value(item.value()?["metadata"].take()).ok());
        }
        let Some(kind) = schema::kind_of(stated, &item)? else {
            return self.add_custom(stated, item);
        };
        let is_taken = match kind {
            Kind::Node => self.takes_nodes,
            _ => !matches!(kind, Kind::ConfigMap | Kind::Event | Kind::Scale),
        };
        if !is_taken {
            self.pass_over(stated);
            return Ok(());
        }
        let mut value = item.value()?;
        self.warnings
            .extend(helm::read_nulls(kind, &mut value, &item));
        let has_schema = stated.api_version == kind.api_version();
        let (wrong_type, mut unknown) = if has_schema {
            schema::validate(kind, &value, &item)
        } else {
            Default::default()
        };
        unknown.sort_by_key(|fault| fault.place.as_ref().map(|place| place.line));
        let is_refused = validation == Validation::Strict && !unknown.is_empty();
        match validation {
            Validation::Strict => self.errors.extend(unknown),
            Validation::Warn => self.warnings.extend(unknown),
            Validation::Ignore => {}
        }
        if is_refused || wrong_type.is_some() {
            return wrong_type.map_or(Ok(()), Err);
        }
        let object =
            Object::read(kind, Decoder::lenient(&value)).map_err(|error| error.in_item(&item))?;
        self.push(object, item)
    }

    fn add_custom(&mut self, stated: &Type, item: Item) -> Result<(), Fault> {
        if let Some(kind) = self.custom.find(&stated.api_version, &stated.kind) {
            return self.push(kind.read(&stated.api_version, item.value()?), item);
        }
        // Looking at the text first spares most objects from being decoded.
        let may_hold_pods =
            stated.api_version.contains('.') && item.json().contains("\"containers\"");
        let found = may_hold_pods.then(|| custom::with_templates(item.value().ok()?));
        match found.flatten() {
            Some(object) if !object.meta().display_name().is_empty() => {
                self.manifests.push(Manifest { object, item });
            }
            _ => self.pass_over(stated),
        }
        Ok(())
    }

    fn pass_over(&mut self, stated: &Type) {
        *self.passed_over.entry(stated.kind.clone()).or_default() += 1;
    }

    fn push(&mut self, object: Object, item: Item) -> Result<(), Fault> {
        if object.meta().display_name().is_empty() {
            return Err(Fault::at(
                item.place("/metadata/name"),
                "metadata.name is not set",
            ));
        }
        self.manifests.push(Manifest { object, item });
        Ok(())
    }
}
