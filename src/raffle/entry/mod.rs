//! Entries and withdrawals. They are batched by raffle: `batch` locks, loads and writes, and `state` decides.

mod batch;
mod state;

use std::sync::Arc;

use sqlx::PgConnection;

use self::batch::EntryBatchHandler;
pub use self::state::{EntryAction, EntryRequest};
use super::model::{Raffle, RaffleEntry};
use crate::platform::Platform;
use crate::platform::batcher::Batcher;
use crate::platform::caller::ShopperId;
use crate::platform::error::{Result, valid};
use crate::platform::text;

pub struct EntryService {
    platform: Arc<Platform>,
    batcher: Batcher<EntryBatchHandler>,
}

impl EntryService {
    pub fn start(platform: Arc<Platform>) -> Self {
        let handler = Arc::new(EntryBatchHandler { clock: platform.shop.clock });
        Self { batcher: Batcher::start(handler, &platform), platform }
    }

    /// Returns the shopper's entry as committed, or `None` after a withdrawal. `raffle` may be a snapshot.
    pub async fn submit(&self, raffle: &Raffle, request: EntryRequest) -> Result<Option<RaffleEntry>> {
        valid("shopperId", text::check_id(&request.shopper_id.0))?;
        // Late requests stop here, so they cannot keep the raffle's lock from the step that freezes the list.
        raffle.require_open(self.platform.shop.now())?;
        self.batcher.submit(raffle.range_id.0, request).await?
    }
}

/// Unlinks the shopper's entries from the person. They keep their ids and ranks, so every raffle still verifies, and
/// they are not appended to a waitlist. Call it before locking lots or removing the shopper from waitlists.
pub async fn erase_shopper(connection: &mut PgConnection, id: &ShopperId, replacement_id: &ShopperId) -> Result<()> {
    // Waits for a step that may be appending this shopper to a waitlist.
    sqlx::query(
        "SELECT FROM raffles WHERE range_id = ANY(ARRAY(SELECT range_id FROM raffle_entries WHERE shopper_id = $1))
         ORDER BY range_id FOR NO KEY UPDATE",
    )
    .bind(id)
    .execute(&mut *connection)
    .await?;
    let update = sqlx::query(
        "UPDATE raffle_entries SET shopper_id = $2, salt = NULL, identity_hash = NULL WHERE shopper_id = $1",
    );
    update.bind(id).bind(replacement_id).execute(connection).await?;
    Ok(())
}
