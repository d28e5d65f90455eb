//! The trait that makes a type loadable by key, and helpers for implementing it.

use std::collections::HashMap;
use std::fmt::Debug;
use std::hash::Hash;
use std::time::Instant;

use crate::app::App;
use crate::platform::clock::Time;
use crate::platform::error::Result;
use crate::platform::invalidation::KeySet;

/// Enough for a full page in every range of a day.
pub const MAX_BATCH_SIZE: usize = 2_500;

/// What a request shares with others when it loads a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    /// Nothing: keys are batched within the request.
    None,
    /// The statement. Nothing is cached, so the value reflects every write that preceded the request.
    Batch,
    /// The value, for `CACHE_TTL` at most.
    Snapshot,
}

pub trait Load: Clone + Send + Sync + 'static {
    type Key: Clone + Debug + Eq + Hash + Send + Sync + 'static;

    const SHARING: Sharing = Sharing::None;

    /// Leaves out the keys that name nothing.
    fn load(app: &App, keys: &[Self::Key]) -> impl Future<Output = Result<HashMap<Self::Key, Self>>> + Send;

    /// Must be false for a key that is unbounded in size, or could make a batch fail or run long. Such a key is loaded
    /// as with `Sharing::None`.
    fn is_shareable(_key: &Self::Key) -> bool {
        true
    }

    /// Returns the keys whose invalidation drops a snapshot. An invalidation of `KeySet::All` always does.
    fn get_cache_keys(_key: &Self::Key, _value: Option<&Self>) -> KeySet {
        KeySet::All
    }

    /// Returns the instant of the business clock at which the value changes without any write.
    fn get_valid_until(&self) -> Option<Time> {
        None
    }

    /// Returns a snapshot's weight in its cache.
    fn get_row_count(&self) -> usize {
        1
    }

    /// Returns an updated copy of a snapshot, if its stock has changed since `read_at`.
    fn apply_recent_stock(&self, _app: &App, _read_at: Instant) -> Option<Self> {
        None
    }
}

pub fn by_key<Key: Eq + Hash, T>(rows: Vec<T>, key: impl Fn(&T) -> Key) -> HashMap<Key, T> {
    rows.into_iter().map(|row| (key(&row), row)).collect()
}

pub fn grouped<Key: Eq + Hash, T>(pairs: impl IntoIterator<Item = (Key, T)>) -> HashMap<Key, Vec<T>> {
    let mut groups: HashMap<Key, Vec<T>> = HashMap::new();
    for (key, item) in pairs {
        groups.entry(key).or_default().push(item);
    }
    groups
}

/// Loads lists that are keyed by a parent and a field's arguments, with one read per distinct
/// arguments. `read` gives each item with its parent.
pub async fn lists<Parent, Arguments, T, Read>(
    keys: &[(Parent, Arguments)],
    read: impl Fn(Vec<Parent>, Arguments) -> Read,
) -> Result<HashMap<(Parent, Arguments), Vec<T>>>
where
    Parent: Clone + Eq + Hash,
    Arguments: Clone + Eq + Hash,
    Read: Future<Output = Result<Vec<(Parent, T)>>>,
{
    let mut lists = HashMap::new();
    for (arguments, parents) in grouped(keys.iter().cloned().map(|(parent, arguments)| (arguments, parent))) {
        let items = grouped(read(parents, arguments.clone()).await?);
        lists.extend(items.into_iter().map(|(parent, items)| ((parent, arguments.clone()), items)));
    }
    Ok(lists)
}
