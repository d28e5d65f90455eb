//! Dataloaders that batch and memoize within one request. Each is created when it is first used.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

use dataloader::BatchFn;
use dataloader::cached::Loader;
use parking_lot::Mutex;

use super::source::{Load, MAX_BATCH_SIZE};
use crate::app::App;
use crate::platform::error::{Error, Result};

struct Source(Arc<App>);

type LoadResult<T> = Result<Option<Arc<T>>>;

impl<T: Load> BatchFn<T::Key, LoadResult<T>> for Source {
    async fn load(&mut self, keys: &[T::Key]) -> HashMap<T::Key, LoadResult<T>> {
        let mut values = T::load(&self.0, keys).await;
        let mut take_value =
            |key| values.as_mut().map(|values| values.remove(key).map(Arc::new)).map_err(|error| error.clone());
        keys.iter().map(|key| (key.clone(), take_value(key))).collect()
    }
}

#[derive(Default)]
pub struct RequestLoaders(Mutex<foldhash::HashMap<TypeId, Box<dyn Any + Send>>>);

impl RequestLoaders {
    pub async fn load<T: Load>(&self, app: &Arc<App>, key: T::Key) -> LoadResult<T> {
        type LoaderOf<T> = Loader<<T as Load>::Key, LoadResult<T>, Source>;
        let create = || Box::new(LoaderOf::<T>::new(Source(app.clone())).with_max_batch_size(MAX_BATCH_SIZE)) as _;
        let loader = self.0.lock().entry(TypeId::of::<T>()).or_insert_with(create).downcast_ref().cloned();
        let loader: LoaderOf<T> = loader.ok_or_else(|| Error::internal("a loader has the wrong type"))?;
        // Tokio's cooperative budget would suspend part of a page, and split its batch.
        let load = tokio::task::unconstrained(loader.try_load(key));
        // The key is missing only if the sibling field that ran the batch was dropped after an error.
        load.await.map_err(|error| Error::unavailable(error.to_string()))?
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}
