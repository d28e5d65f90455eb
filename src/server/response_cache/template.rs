//! A serialized response with slots, and the conditions under which it may be reused.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use async_graphql::{Name, Response, ServerError, Value};
use bytes::Bytes;

use super::gzip::CompressedTemplate;
use crate::graphql::{CacheRecord, CacheScope, Placeholder, SlotGroup};
use crate::platform::clock::Time;
use crate::platform::invalidation::{CacheVersion, KeySet, Validity};
use crate::server::encoding::{COMPRESS_PRIVATE_FROM, CachedResponse, Reply, is_retryable};
use crate::server::errors::add_error_codes;

/// An estimate that covers a slot, its `SlotField` and its compressed segment.
const BYTES_PER_SLOT: usize = 160;

/// Each slot adds about 25 bytes to a compressed template, which shorter segments would not make up for.
const MIN_SEGMENT_BYTES: usize = 64;

/// The result of executing one root field while recording.
pub struct RootField {
    response: Response,
    scope: CacheScope,
    valid_until: Time,
    validity: Validity,
    slot_groups: Vec<Arc<dyn SlotGroup>>,
}

impl RootField {
    pub fn new(response: Response, record: CacheRecord) -> Self {
        let CacheRecord { scope, valid_until, validity, slot_groups } = record;
        Self { response, scope, valid_until, validity, slot_groups: slot_groups.into_iter().map(Arc::from).collect() }
    }

    pub fn is_private(&self) -> bool {
        self.scope == CacheScope::Private
    }

    /// Returns `None` if an error in the field has nulled the whole response.
    fn get_value(&self) -> Option<&Value> {
        let Value::Object(data) = &self.response.data else { return None };
        data.values().next()
    }
}

/// What supplies the values of slots.
pub enum SlotSource {
    Fields(Arc<dyn SlotGroup>),
    /// A root field that read the caller, by its index in the operation. Its whole value is one slot.
    PrivateRootField(usize),
}

struct SlotPosition {
    /// In `Template::text`.
    offset: usize,
    source_index: usize,
    value_index: usize,
}

pub struct Template {
    text: Bytes,
    slots: Vec<SlotPosition>,
    pub sources: Vec<SlotSource>,
    pub validity: Validity,
    /// By the business clock.
    pub valid_until: Time,
    is_retryable: bool,
    is_shared: bool,
    /// Set if `text` is a complete response that any cache may keep.
    public_response: Option<Arc<CachedResponse>>,
    /// Computed for the first request that accepts gzip.
    compressed: OnceLock<Option<CompressedTemplate>>,
    /// How many request bodies have been registered as keys of this template.
    pub alias_count: AtomicUsize,
}

#[derive(Default)]
struct Writer {
    text: Vec<u8>,
    slots: Vec<SlotPosition>,
    sources: Vec<SlotSource>,
}

impl Writer {
    /// A GraphQL name needs no escaping.
    fn write_key(&mut self, index: usize, key: &Name) {
        self.text.extend_from_slice(if index == 0 { b"\"" } else { b",\"" });
        self.text.extend_from_slice(key.as_bytes());
        self.text.extend_from_slice(b"\":");
    }

    /// `group_index` counts from the next source to be added.
    fn write_slot(&mut self, Placeholder { group_index, slot_index }: Placeholder) {
        let source_index = self.sources.len() + group_index;
        self.slots.push(SlotPosition { offset: self.text.len(), source_index, value_index: slot_index });
    }

    fn write_value(&mut self, value: &Value) {
        match value {
            Value::Object(fields) => {
                self.text.push(b'{');
                for (index, (key, field)) in fields.iter().enumerate() {
                    self.write_key(index, key);
                    self.write_value(field);
                }
                self.text.push(b'}');
            }
            Value::List(items) => {
                self.text.push(b'[');
                for (index, item) in items.iter().enumerate() {
                    self.text.extend((index > 0).then_some(b','));
                    self.write_value(item);
                }
                self.text.push(b']');
            }
            _ => match Placeholder::from_value(value) {
                Some(placeholder) => self.write_slot(placeholder),
                None => write_json(&mut self.text, value),
            },
        }
    }

    /// A root field that is `None` becomes a slot.
    fn write_data<'a>(&mut self, keys: impl Iterator<Item = &'a Name>, root_fields: &[Option<&RootField>]) {
        if root_fields.iter().flatten().any(|field| field.get_value().is_none()) {
            return self.text.extend_from_slice(b"null");
        }
        self.text.push(b'{');
        for (index, (key, field)) in keys.zip(root_fields).enumerate() {
            self.write_key(index, key);
            if let Some(field) = field {
                self.write_value(field.get_value().unwrap_or(&Value::Null));
                self.sources.extend(field.slot_groups.iter().cloned().map(SlotSource::Fields));
            } else {
                self.write_slot(Placeholder { group_index: 0, slot_index: 0 });
                self.sources.push(SlotSource::PrivateRootField(index));
            }
        }
        self.text.push(b'}');
    }
}

fn write_json(text: &mut Vec<u8>, value: &impl serde::Serialize) {
    // Values and errors always serialize, and a `Vec` accepts every write.
    let _ = serde_json::to_writer(text, value);
}

impl Template {
    /// `keys` are the response keys of `root_fields`, of which each `None` becomes a slot. `version` was taken before
    /// any of them was executed.
    pub fn new<'a>(
        keys: impl Iterator<Item = &'a Name>,
        root_fields: &[Option<&RootField>],
        version: CacheVersion,
    ) -> Self {
        let (mut validity, mut valid_until, mut scope) = (Validity::new(version), Time::MAX_UTC, CacheScope::Public);
        let mut errors: Vec<ServerError> = Vec::new();
        for field in root_fields.iter().flatten() {
            validity.add_dependency(&field.validity);
            (valid_until, scope) = (valid_until.min(field.valid_until), scope.max(field.scope));
            errors.extend_from_slice(&field.response.errors);
        }
        validity.keys.remove_duplicates();

        let mut writer = Writer { text: Vec::with_capacity(1_024), ..Writer::default() };
        writer.text.extend_from_slice(br#"{"data":"#);
        writer.write_data(keys, root_fields);
        let errors = add_error_codes(errors);
        if !errors.is_empty() {
            writer.text.extend_from_slice(br#","errors":"#);
            write_json(&mut writer.text, &errors);
            // A failure serves the requests that have waited for it, and no later one.
            (validity.expires_at, validity.keys) = (Instant::now(), KeySet::All);
        }
        writer.text.push(b'}');

        let Writer { text, slots, sources } = writer;
        let text = Bytes::from(text);
        let is_public = scope == CacheScope::Public && sources.is_empty() && errors.is_empty();
        Self {
            public_response: is_public.then(|| Arc::new(CachedResponse::new(text.clone(), valid_until))),
            is_retryable: is_retryable(&errors),
            is_shared: scope != CacheScope::Private,
            compressed: OnceLock::new(),
            alias_count: AtomicUsize::new(0),
            text,
            slots,
            sources,
            validity,
            valid_until,
        }
    }

    /// Includes the spare capacity of `text`, which also covers a compressed copy.
    pub fn estimate_memory_bytes(&self) -> usize {
        1_024 + 2 * self.text.len() + BYTES_PER_SLOT * self.slots.len()
    }

    /// `values` holds the values of each of `self.sources`.
    pub fn render_reply(&self, values: &[Vec<Value>], accepts_gzip: bool) -> Reply {
        if let Some(response) = &self.public_response {
            return Reply::Public(response.clone());
        }
        let mut buffer = Vec::with_capacity(8 * self.slots.len());
        let slot_texts = self.serialize_slots(values, &mut buffer);
        if self.is_retryable {
            Reply::RetryLater(self.render_text(&slot_texts))
        } else if accepts_gzip && let Some(body) = self.render_gzip(&slot_texts) {
            Reply::PrivateGzip(body)
        } else {
            Reply::Private(self.render_text(&slot_texts))
        }
    }

    pub fn has_private_root_field(&self) -> bool {
        self.sources.iter().any(|source| matches!(source, SlotSource::PrivateRootField(_)))
    }

    /// Returns the JSON of each slot, as a slice of `buffer`.
    fn serialize_slots<'a>(&self, values: &[Vec<Value>], buffer: &'a mut Vec<u8>) -> Vec<&'a [u8]> {
        let mut ranges = Vec::with_capacity(self.slots.len());
        for slot in &self.slots {
            let start = buffer.len();
            write_json(buffer, &values.get(slot.source_index).and_then(|values| values.get(slot.value_index)));
            ranges.push(start..buffer.len());
        }
        ranges.into_iter().map(|range| &buffer[range]).collect()
    }

    /// Yields the text before each slot, and then the text after the last.
    fn iter_segments(&self) -> impl Iterator<Item = &[u8]> {
        let offsets = self.slots.iter().map(|slot| slot.offset);
        let starts = std::iter::once(0).chain(offsets.clone());
        starts.zip(offsets.chain([self.text.len()])).map(|(start, end)| &self.text[start..end])
    }

    fn render_text(&self, slot_texts: &[&[u8]]) -> Bytes {
        if self.slots.is_empty() {
            return self.text.clone();
        }
        let mut body = Vec::with_capacity(self.text.len() + slot_texts.iter().map(|text| text.len()).sum::<usize>());
        for (index, segment) in self.iter_segments().enumerate() {
            body.extend_from_slice(segment);
            body.extend_from_slice(slot_texts.get(index).copied().unwrap_or_default());
        }
        body.into()
    }

    /// Returns `None` if the encoding stage should decide on compression instead.
    fn render_gzip(&self, slot_texts: &[&[u8]]) -> Option<Bytes> {
        let is_worthwhile = self.text.len() >= COMPRESS_PRIVATE_FROM.max(MIN_SEGMENT_BYTES * self.slots.len());
        if !is_worthwhile || !self.is_shared || self.has_private_root_field() {
            return None;
        }
        let compressed = self.compressed.get_or_init(|| CompressedTemplate::new(self.iter_segments(), slot_texts));
        compressed.as_ref()?.render(self.iter_segments(), slot_texts).map(Bytes::from)
    }
}
