//! Stores templates by operation and variables, and indexes them by the bytes of the requests that use them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use tokio::sync::Mutex;

use super::template::Template;
use crate::server::validation::ValidatedRequest;

const TEMPLATE_CACHE_BYTES: u64 = 32 << 20;
const ALIAS_CACHE_BYTES: u64 = 8 << 20;
const ENTRY_OVERHEAD_BYTES: usize = 320;
/// Requests whose bytes never repeat would otherwise each add an alias.
const MAX_ALIASES_PER_TEMPLATE: usize = 16;
pub const MAX_REQUEST_BYTES: usize = 16 << 10;

pub struct ResponseCache {
    entries: Cache<OperationKey, Entry, ByteWeighter>,
    /// Lets a repeated request skip parsing and validation.
    aliases: Cache<Bytes, Weak<Template>, ByteWeighter>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct OperationKey {
    operation_id: u64,
    variables_json: Bytes,
    /// Staff have entries of their own, since `CacheScope::NonStaff` results must not serve them.
    is_staff: bool,
}

impl OperationKey {
    pub fn new(validated: &ValidatedRequest, is_staff: bool) -> Self {
        let variables_json = crate::server::encoding::json(&validated.variables);
        Self { operation_id: validated.operation_id, variables_json, is_staff }
    }
}

#[derive(Clone, Default)]
pub struct Entry {
    pub coalescing: Arc<Coalescing>,
    pub template: Option<Arc<Template>>,
}

#[derive(Default)]
pub struct Coalescing {
    /// Held while the template is built, so that concurrent requests wait for one execution.
    pub build_lock: Mutex<()>,
    /// Every root field read the caller in the last execution, so the next is not worth waiting for.
    pub is_private: AtomicBool,
}

#[derive(Clone)]
struct ByteWeighter;

impl Weighter<OperationKey, Entry> for ByteWeighter {
    fn weight(&self, key: &OperationKey, entry: &Entry) -> u64 {
        let template_bytes = entry.template.as_ref().map_or(0, |template| template.estimate_memory_bytes());
        (2 * (ENTRY_OVERHEAD_BYTES + key.variables_json.len()) + template_bytes) as u64
    }
}

impl Weighter<Bytes, Weak<Template>> for ByteWeighter {
    fn weight(&self, request_bytes: &Bytes, _: &Weak<Template>) -> u64 {
        (ENTRY_OVERHEAD_BYTES + request_bytes.len()) as u64
    }
}

impl Default for ResponseCache {
    fn default() -> Self {
        Self {
            entries: Cache::with_weighter(10_000, TEMPLATE_CACHE_BYTES, ByteWeighter),
            aliases: Cache::with_weighter(10_000, ALIAS_CACHE_BYTES, ByteWeighter),
        }
    }
}

impl ResponseCache {
    pub(super) fn get_by_request_bytes(&self, request_bytes: &[u8]) -> Option<Arc<Template>> {
        self.aliases.get(request_bytes)?.upgrade()
    }

    pub(super) fn add_alias(&self, request_bytes: &[u8], template: &Arc<Template>) {
        if template.alias_count.fetch_add(1, Ordering::Relaxed) < MAX_ALIASES_PER_TEMPLATE {
            self.aliases.insert(Bytes::copy_from_slice(request_bytes), Arc::downgrade(template));
        }
    }

    pub(super) fn get_or_create_entry(&self, key: &OperationKey) -> Entry {
        self.entries.get_or_insert_with(key, || Ok::<_, ()>(Entry::default())).unwrap_or_default()
    }

    pub(super) fn get_template(&self, key: &OperationKey) -> Option<Arc<Template>> {
        self.entries.peek(key)?.template
    }

    pub(super) fn insert_entry(&self, key: OperationKey, entry: Entry) {
        self.entries.insert(key, entry);
    }
}
