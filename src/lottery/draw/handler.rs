//! One group commit of draws, in two round trips: lock and load, then write and commit.

use std::sync::Arc;

use super::load::{BatchLoader, LockWait, PrizeCache};
use super::request::{LockKey, Request, Response};
use super::write::format_write_script;
use crate::platform::Platform;
use crate::platform::batcher::{BatchHandler, Outcome};
use crate::platform::database::{BatchConnection, column};
use crate::platform::error::{Error, Result};

const PRIZE_CACHE_CAPACITY: usize = 200;

pub(super) struct DrawBatchHandler {
    pub platform: Arc<Platform>,
    pub prize_cache: PrizeCache,
}

impl DrawBatchHandler {
    pub fn new(platform: Arc<Platform>) -> Self {
        Self { platform, prize_cache: PrizeCache::new(PRIZE_CACHE_CAPACITY) }
    }
}

impl BatchHandler for DrawBatchHandler {
    type Request = Request;
    type Response = Result<Response>;
    const NAME: &'static str = "lottery";

    async fn run_batch(
        &self,
        connection: &mut BatchConnection,
        requests: &[Request],
        wait_key: Option<i64>,
    ) -> Result<Vec<Outcome<Self::Response>>> {
        let wait = wait_key.map_or(LockWait::None, |key| LockWait::One(LockKey::from_queue_key(key)));
        let loader = BatchLoader::new(&self.prize_cache, requests, wait);
        let rows = connection.begin_with(wait_key, &loader.format_script()).await?;
        let mut batch = loader.decode_results(rows, self.platform.shop.now())?;

        let blocking_keys = column(requests, |request| batch.find_blocking_key(request));
        let unblocked = requests.iter().zip(&blocking_keys).filter(|(_, key)| key.is_none());
        let results = batch.state.apply_requests(unblocked.map(|(request, _)| request))?;

        if batch.state.has_changes() || results.iter().any(Result::is_ok) {
            connection.commit_with(&format_write_script(&batch.state)?).await?;
        } else {
            connection.roll_back().await?;
        }
        let mut results = results.into_iter();
        let to_outcome = |blocking_key: Option<LockKey>| match blocking_key {
            Some(key) => Ok(Outcome::Blocked(key.to_queue_key())),
            None => results.next().map(Outcome::Completed).ok_or_else(|| Error::internal("a request has no result")),
        };
        blocking_keys.into_iter().map(to_outcome).collect()
    }
}
