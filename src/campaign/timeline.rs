//! Announces what the clock has brought: ranges' starts and ends, and scheduled prices. Nothing waits
//! for this to open or close. What is due is read from the ranges and SKUs themselves, so it moves
//! and goes with them, and after downtime it is caught up in the order of time.

use sqlx::{FromRow, PgConnection};

use crate::activity::{self, ActivityId, RangeId};
use crate::application::ApplicationId;
use crate::catalog::SkuId;
use crate::event::Outbox;
use crate::platform::clock::Time;
use crate::platform::database::{Lock, column};
use crate::platform::error::Result;
use crate::platform::{Platform, jobs};
use crate::pricing;
use crate::promotion::events::Snapshot;
use crate::promotion::{LotId, lot};

/// Small enough that a purchase which sells a good out never waits long for its SKU's lock.
const GOODS_IN_STEP: i64 = 2_000;
const ALL: i64 = i64::MAX;

/// A range's start, or once that is announced, its end.
#[derive(FromRow, PartialEq)]
struct Edge {
    range_id: RangeId,
    activity_id: ActivityId,
    at: Time,
    is_end: bool,
    /// The last good that has been announced.
    through: i64,
}

/// Takes one step. When nothing more is due, sets the job's alarm and says so.
pub async fn advance(platform: &Platform) -> Result<bool> {
    let mut transaction = platform.database.begin_job().await?;
    Lock::Timeline.take(&mut transaction).await?;
    let edge = next_edge(&mut transaction).await?;
    let price_change = pricing::next_due(&mut transaction).await?;
    let next = edge.iter().map(|edge| edge.at).chain(price_change).min();
    let due = next.filter(|at| *at <= platform.shop.now());
    match (due, edge) {
        (Some(at), Some(edge)) if edge.at == at => {
            activity::lock_all(&mut transaction, &[edge.activity_id]).await?;
            // An edit that held the lock may have moved it.
            if next_edge(&mut transaction).await?.as_ref() == Some(&edge) {
                if edge.is_end { end(&mut transaction, &edge).await? } else { start(&mut transaction, &edge).await? }
            }
        }
        (Some(at), _) => {
            let skus = pricing::due_skus(&mut transaction, at, GOODS_IN_STEP).await?;
            pricing::announce(&mut transaction, &skus, at).await?;
        }
        (None, _) => {
            if let Some(next) = next {
                jobs::schedule_job(&mut transaction, jobs::TIMELINE, platform.shop.clock.real(next)).await?;
            }
        }
    }
    transaction.commit().await?;
    Ok(due.is_some())
}

/// At one instant, ends come before starts.
async fn next_edge(connection: &mut PgConnection) -> Result<Option<Edge>> {
    Ok(sqlx::query_as(
        "SELECT r.id AS range_id, r.activity_id, is_end,
                greatest(CASE WHEN is_end THEN r.ends_at ELSE r.starts_at END, v.released_at) AS at,
                CASE WHEN is_end THEN r.ended_through ELSE r.started_through END AS through
         FROM ranges r
         JOIN activities v ON v.id = r.activity_id AND v.released AND NOT v.deleted
         CROSS JOIN LATERAL (SELECT r.started_through = 9223372036854775807 AS is_end) edge
         WHERE r.ended_through < 9223372036854775807
         ORDER BY at, is_end DESC, r.id LIMIT 1",
    )
    .fetch_optional(connection)
    .await?)
}

async fn start(connection: &mut PgConnection, edge: &Edge) -> Result<()> {
    let goods: Vec<Snapshot> = sqlx::query_as(
        "SELECT * FROM goods WHERE range_id = $1 AND id > $2 AND removed_at IS NULL ORDER BY id LIMIT $3",
    )
    .bind(edge.range_id)
    .bind(edge.through)
    .bind(GOODS_IN_STEP)
    .fetch_all(&mut *connection)
    .await?;
    announce_started(connection, &goods, edge.at).await?;
    mark(connection, "UPDATE ranges SET started_through = $2 WHERE id = $1", edge, &goods).await
}

/// For goods approved into a range whose announcements have gone past them. The caller holds their
/// activities' locks, so each good is announced here or by `start`, and never by both.
pub(super) async fn start_latecomers(
    connection: &mut PgConnection,
    approved: &[ApplicationId],
    now: Time,
) -> Result<()> {
    let goods: Vec<Snapshot> = sqlx::query_as(
        "SELECT g.* FROM ranges r JOIN goods g ON g.range_id = r.id AND g.id <= r.started_through
         WHERE r.started_through > 0 AND r.ended_through < 9223372036854775807 AND g.id = ANY($1)
         ORDER BY g.id",
    )
    .bind(approved)
    .fetch_all(&mut *connection)
    .await?;
    announce_started(connection, &goods, now).await
}

async fn announce_started(connection: &mut PgConnection, goods: &[Snapshot], at: Time) -> Result<()> {
    let mut outbox = Outbox::new(at);
    goods.iter().try_for_each(|good| outbox.add("promotion_good.started", good))?;
    outbox.store(connection).await?;
    let skus = skus_of(connection, goods).await?;
    pricing::announce(connection, &skus, at).await
}

/// A good that still has holds is settled by the batch that closes the last of them.
async fn end(connection: &mut PgConnection, edge: &Edge) -> Result<()> {
    let next: Vec<(LotId, i64)> = sqlx::query_as(
        "SELECT lot_id, id FROM goods WHERE range_id = $1 AND id > $2 AND removed_at IS NULL ORDER BY id LIMIT $3",
    )
    .bind(edge.range_id)
    .bind(edge.through)
    .bind(GOODS_IN_STEP)
    .fetch_all(&mut *connection)
    .await?;
    let (lots, ids): (Vec<LotId>, Vec<i64>) = next.into_iter().unzip();
    lot::lock_for_change(connection, &lots).await?;
    let goods: Vec<Snapshot> = sqlx::query_as(
        "WITH ending (lot_id, id) AS (
             SELECT * FROM unnest($1::bigint[], $2::bigint[])
         ), dismissed AS (
             DELETE FROM waitlist w USING ending WHERE (w.lot_id, w.good_id) = (ending.lot_id, ending.id)
         ), forgotten AS (
             DELETE FROM waitlist_departures d USING ending WHERE (d.lot_id, d.good_id) = (ending.lot_id, ending.id)
         ), ended AS (
             UPDATE goods g
             SET waiting = 0, version = g.version + sign(g.waiting)::integer,
                 phase = CASE reserved WHEN 0 THEN 'settled'::good_phase ELSE 'ended' END
             FROM ending WHERE (g.lot_id, g.id) = (ending.lot_id, ending.id)
             RETURNING g.*
         )
         SELECT * FROM ended ORDER BY id",
    )
    .bind(lots)
    .bind(ids)
    .fetch_all(&mut *connection)
    .await?;

    let mut outbox = Outbox::new(edge.at);
    goods.iter().try_for_each(|good| outbox.add("promotion_good.ended", good))?;
    goods
        .iter()
        .filter(|good| good.reserved == 0)
        .try_for_each(|good| outbox.add("promotion_good.settled", &good.settled()))?;
    outbox.store(connection).await?;
    let skus = skus_of(connection, &goods).await?;
    pricing::invalidate(connection, &skus).await?;
    pricing::announce(connection, &skus, edge.at).await?;
    mark(connection, "UPDATE ranges SET ended_through = $2 WHERE id = $1", edge, &goods).await
}

async fn skus_of(connection: &mut PgConnection, goods: &[Snapshot]) -> Result<Vec<SkuId>> {
    pricing::with_hidden_siblings(connection, column(goods, |good| good.sku_id.clone())).await
}

async fn mark(
    connection: &mut PgConnection,
    statement: &'static str,
    edge: &Edge,
    announced: &[Snapshot],
) -> Result<()> {
    let through = announced.get(GOODS_IN_STEP as usize - 1).map_or(ALL, |last| last.id.0);
    sqlx::query(statement).bind(edge.range_id).bind(through).execute(connection).await?;
    Ok(())
}
