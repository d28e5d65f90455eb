//! Trusted documents: the manifests that list everything that shoppers and anonymous callers may run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::document::DocumentValidator;

#[derive(Default)]
pub struct TrustedDocuments {
    /// By the manifest's id, and by the hexadecimal SHA-256 of the text.
    texts_by_id: HashMap<String, Arc<str>>,
    texts: HashSet<Arc<str>>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected an object that maps ids to documents, or an Apollo persisted query manifest with `operations`"
)]
enum Manifest {
    Apollo {
        operations: Vec<ApolloOperation>,
    },
    /// The format of Relay and GraphQL Code Generator.
    Map(BTreeMap<String, String>),
}

#[derive(Deserialize)]
struct ApolloOperation {
    id: String,
    body: String,
}

impl TrustedDocuments {
    /// Returns `None` if there is no manifest. Fails if any document is invalid.
    pub fn load_manifests(paths: &[PathBuf], validator: &DocumentValidator) -> anyhow::Result<Option<Self>> {
        let mut documents = Self::default();
        for path in paths {
            documents
                .add_manifest(path, validator)
                .with_context(|| format!("cannot use {} in DOORBUSTER_TRUSTED_DOCUMENTS", path.display()))?;
        }
        Ok((!paths.is_empty()).then_some(documents))
    }

    fn add_manifest(&mut self, path: &Path, validator: &DocumentValidator) -> anyhow::Result<()> {
        let entries: Vec<_> = match serde_json::from_slice(&std::fs::read(path)?)? {
            Manifest::Apollo { operations } => operations.into_iter().map(|entry| (entry.id, entry.body)).collect(),
            Manifest::Map(texts_by_id) => texts_by_id.into_iter().collect(),
        };
        for (id, text) in entries {
            validator.check(&text).map_err(|errors| {
                let messages: Vec<_> = errors.into_iter().map(|error| error.message).collect();
                anyhow!("the document {id:?} is invalid; correct or remove it: {}", messages.join(" "))
            })?;
            let text = Arc::<str>::from(text);
            for id in [id, hex::encode(Sha256::digest(&*text))] {
                let existing_text = self.texts_by_id.entry(id.clone()).or_insert_with(|| text.clone());
                ensure!(*existing_text == text, "the id {id:?} names two different documents; give each its own id");
            }
            self.texts.insert(text);
        }
        Ok(())
    }

    pub fn get_text(&self, id: &str) -> Option<Arc<str>> {
        self.texts_by_id.get(id).or_else(|| self.texts_by_id.get(id.strip_prefix("sha256:")?)).cloned()
    }

    pub fn contains_text(&self, text: &str) -> bool {
        self.texts.contains(text)
    }
}
