//! Resolves a request's document from its text, its id in a manifest of trusted documents, or the hash of an automatic
//! persisted query. Every transport passes through here, so this is where the manifest is enforced.

use std::sync::Arc;

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::trusted::TrustedDocuments;
use crate::platform::caller::Caller;
use crate::platform::error::Error;
use crate::server::errors::{RequestError, server_error};

const CACHE_BYTES: u64 = 16 << 20;
const MAX_CACHED_BYTES: usize = 64 << 10;

type Hash = [u8; 32];

pub struct DocumentStore {
    trusted: Option<TrustedDocuments>,
    automatic: Cache<Hash, Arc<str>, ByLength>,
}

/// The parameters of a request that identify its document.
pub struct DocumentSource<'a> {
    /// Empty if the request has none.
    pub query: &'a str,
    pub document_id: Option<&'a str>,
    pub persisted_query: Option<&'a PersistedQuery>,
}

/// A request's `extensions.persistedQuery`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PersistedQuery {
    version: u32,
    sha256_hash: String,
}

#[derive(Clone)]
struct ByLength;

impl Weighter<Hash, Arc<str>> for ByLength {
    fn weight(&self, _: &Hash, text: &Arc<str>) -> u64 {
        text.len() as u64 + 128
    }
}

impl DocumentStore {
    pub(super) fn new(trusted: Option<TrustedDocuments>) -> Self {
        Self { trusted, automatic: Cache::with_weighter(1_000, CACHE_BYTES, ByLength) }
    }

    /// Returns the stored text to run, or `None` to run `source.query`.
    pub fn resolve_document(
        &self,
        source: DocumentSource<'_>,
        caller: Option<&Caller>,
    ) -> Result<Option<Arc<str>>, RequestError> {
        let DocumentSource { query, document_id, persisted_query } = source;
        let allowlist = self.trusted.as_ref().filter(|_| !caller.is_some_and(Caller::is_staff));
        if !query.is_empty() {
            return match (allowlist, persisted_query) {
                (Some(trusted), _) if !trusted.contains_text(query) => Err(reject_untrusted("The `query`")),
                (None, Some(persisted_query)) => self.insert_automatic(persisted_query, query).map(|()| None),
                _ => Ok(None),
            };
        }
        let Some(id) = document_id.or(persisted_query.map(|reference| reference.sha256_hash.as_str())) else {
            return Err(RequestError::Malformed("The request has no `query` and no `documentId`.".into()));
        };
        match (self.trusted.as_ref().and_then(|trusted| trusted.get_text(id)), persisted_query) {
            (Some(text), _) => Ok(Some(text)),
            (None, _) if allowlist.is_some() => Err(reject_untrusted(&format!("The document \"{id:.100}\""))),
            (None, Some(persisted_query)) => {
                self.automatic.get(&persisted_query.parse_hash()?).map(Some).ok_or(RequestError::PersistedQueryNotFound)
            }
            (None, None) => Err(RequestError::Malformed(format!(
                "The documentId \"{id:.100}\" is in no manifest of DOORBUSTER_TRUSTED_DOCUMENTS. Send the `query`."
            ))),
        }
    }

    fn insert_automatic(&self, persisted_query: &PersistedQuery, query: &str) -> Result<(), RequestError> {
        let hash = persisted_query.parse_hash()?;
        // Without this check, one client could choose what another one runs.
        if Sha256::digest(query)[..] != hash {
            return Err(RequestError::Malformed("The `sha256Hash` is not the SHA-256 of the `query`.".into()));
        }
        if query.len() <= MAX_CACHED_BYTES {
            self.automatic.insert(hash, query.into());
        }
        Ok(())
    }
}

impl PersistedQuery {
    fn parse_hash(&self) -> Result<Hash, RequestError> {
        let mut hash = Hash::default();
        if self.version != 1 || hex::decode_to_slice(&self.sha256_hash, &mut hash).is_err() {
            let message = "A `persistedQuery` must have `version` 1 and a `sha256Hash` of 64 hexadecimal digits.";
            return Err(RequestError::Malformed(message.into()));
        }
        Ok(hash)
    }
}

fn reject_untrusted(subject: &str) -> RequestError {
    let message = format!(
        "{subject} is not a trusted document. Shoppers and anonymous callers may run only the documents in \
         DOORBUSTER_TRUSTED_DOCUMENTS; add it to a manifest there."
    );
    RequestError::Invalid(vec![server_error(Error::Forbidden(message))])
}
