//! The steps from a raffle's close to its holds. Each is one transaction under the raffle's lock, and any node can take
//! the next, so a node that dies leaves nothing half done.

use serde_json::{Value, json};
use sqlx::PgConnection;

use super::model::{Phase, Raffle};
use super::{ranking, read};
use crate::activity::RangeId;
use crate::event::Outbox;
use crate::order;
use crate::platform::Platform;
use crate::platform::clock::Time;
use crate::platform::error::Result;

/// About 16,000 entrants, so that the first holds do not wait for the whole waitlist.
const PAGES_PER_STEP: i32 = 64;

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Freeze,
    Rank([u8; 32]),
    Queue,
    Start,
}

pub(super) fn find_due_step(raffle: &Raffle, now: Time) -> Option<Step> {
    match raffle.phase {
        _ if raffle.is_deleted => None,
        Phase::Open => (now >= raffle.entries_close_at).then_some(Step::Freeze),
        Phase::Closed => raffle.get_randomness().map(Step::Rank),
        _ if raffle.has_ended(now) => None,
        Phase::Drawn => Some(Step::Queue),
        Phase::Queued => (now >= raffle.starts_at).then_some(Step::Start),
        Phase::Started | Phase::Finished => None,
    }
}

/// Takes one step of each raffle that has one due. Returns whether it took any.
pub async fn advance_raffles(platform: &Platform) -> Result<bool> {
    let now = platform.shop.now();
    let (mut has_progress, mut last_error) = (false, None);
    for raffle in read::list_closed_raffles(&platform.database.jobs, now).await? {
        if find_due_step(&raffle, now).is_some() {
            // A raffle that fails must not hold up the others.
            match run_due_step(platform, raffle.range_id).await {
                Ok(has_run) => has_progress |= has_run,
                Err(error) => last_error = Some(error),
            }
        }
    }
    last_error.filter(|_| !has_progress).map_or(Ok(has_progress), Err)
}

async fn run_due_step(platform: &Platform, id: RangeId) -> Result<bool> {
    let mut transaction = platform.database.begin_job().await?;
    let Some(raffle) = read::try_lock_raffle(&mut transaction, id).await? else { return Ok(false) };
    let now = platform.shop.now();
    match find_due_step(&raffle, now) {
        None => return Ok(false),
        Some(Step::Freeze) => freeze_list(&mut transaction, platform, &raffle).await?,
        Some(Step::Rank(randomness)) => rank_list(&mut transaction, &raffle, &randomness, now).await?,
        Some(Step::Queue) => queue_entrants(&mut transaction, &raffle, now).await?,
        Some(Step::Start) => {
            order::schedule_waitlist_allocation(&mut transaction, id, now).await?;
            set_phase(&mut transaction, id, Phase::Started).await?;
        }
    }
    platform.commit_without_invalidation(transaction).await.map(|()| true)
}

async fn freeze_list(connection: &mut PgConnection, platform: &Platform, raffle: &Raffle) -> Result<()> {
    let hash = ranking::hash_entry_list(connection, raffle, None).await?;
    let now = platform.shop.now();
    let update =
        sqlx::query("UPDATE raffles SET phase = 'closed', entry_list_hash = $2, frozen_at = $3 WHERE range_id = $1");
    update.bind(raffle.range_id).bind(&hash).bind(now).execute(&mut *connection).await?;
    let data = json!({ "rangeId": raffle.range_id, "entryCount": raffle.entry_count, "entryListHash": hash });
    emit_event(connection, "raffle.closed", data, now).await
}

async fn rank_list(connection: &mut PgConnection, raffle: &Raffle, randomness: &[u8; 32], now: Time) -> Result<()> {
    // The transaction is idle while the node sorts.
    sqlx::query("SET LOCAL idle_in_transaction_session_timeout = '60s'").execute(&mut *connection).await?;
    ranking::rank_entries(connection, raffle, randomness).await?;
    let update = sqlx::query("UPDATE raffles SET phase = 'drawn', drawn_at = $2 WHERE range_id = $1");
    update.bind(raffle.range_id).bind(now).execute(&mut *connection).await?;
    let data =
        json!({ "rangeId": raffle.range_id, "source": raffle.get_source(), "randomness": hex::encode(randomness) });
    emit_event(connection, "raffle.drawn", data, now).await
}

/// Appends the next entrants to their waitlists. After the last of them, other shoppers may order and join.
async fn queue_entrants(connection: &mut PgConnection, raffle: &Raffle, now: Time) -> Result<()> {
    let id = raffle.range_id;
    let pages = ranking::load_queue_pages(connection, raffle, PAGES_PER_STEP).await?;
    let page_count = pages.len() as i32;
    if page_count == 0 {
        order::schedule_waitlist_allocation(connection, id, now).await?;
        let update = sqlx::query("UPDATE ranges SET are_entrants_queued = true WHERE id = $1");
        update.bind(id).execute(&mut *connection).await?;
        return set_phase(connection, id, Phase::Queued).await;
    }
    let entries: Vec<_> = (pages.into_iter())
        .flat_map(|(good_id, shopper_ids)| shopper_ids.into_iter().map(move |shopper_id| (good_id, shopper_id)))
        .collect();
    order::append_to_waitlists(connection, id, &entries, now).await?;
    let update = sqlx::query("UPDATE raffles SET queued_page_count = queued_page_count + $2 WHERE range_id = $1");
    update.bind(id).bind(page_count).execute(connection).await?;
    Ok(())
}

pub(super) async fn set_phase(connection: &mut PgConnection, id: RangeId, phase: Phase) -> Result<()> {
    sqlx::query("UPDATE raffles SET phase = $2 WHERE range_id = $1").bind(id).bind(phase).execute(connection).await?;
    Ok(())
}

async fn emit_event(connection: &mut PgConnection, event_type: &str, data: Value, now: Time) -> Result<()> {
    let mut outbox = Outbox::new(now);
    outbox.add(event_type, &data)?;
    outbox.store(connection).await
}
