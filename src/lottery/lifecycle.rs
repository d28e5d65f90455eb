//! Moves lotteries through their states, for operators and for the clock.

use serde_json::json;
use sqlx::PgConnection;

use super::proof::{Odds, Seed};
use super::{Lottery, LotteryAction, LotteryId, LotteryStatus, strategy};
use crate::event::{Outbox, audit};
use crate::platform::caller::{Caller, Role};
use crate::platform::clock::Time;
use crate::platform::error::{Result, valid};
use crate::platform::shop::Shop;
use crate::platform::{Platform, text};

pub async fn transition(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    id: LotteryId,
    action: LotteryAction,
    reason: Option<&str>,
) -> Result<Lottery> {
    let mut lottery = super::lock(connection, id).await?;
    let now = shop.now();
    lottery.stored_status = lottery.status_after(action, now).map_err(|rule| lottery.status_at(now).refuse(rule))?;
    let refused = action == LotteryAction::Refuse;
    let reason = match reason.filter(|reason| !reason.trim().is_empty()) {
        None if !refused => None,
        reason => Some(valid("reason", text::reason(reason.unwrap_or_default()))?),
    };
    lottery.refusal_reason = reason.filter(|_| refused).map(String::from);
    if action == LotteryAction::Approve {
        commit_to_odds(connection, &mut lottery).await?;
    }
    let step = match action {
        LotteryAction::Submit => "lottery.submitted",
        LotteryAction::Withdraw => "lottery.withdrawn",
        LotteryAction::Approve => "lottery.approved",
        LotteryAction::Refuse => "lottery.refused",
        LotteryAction::Close => "lottery.closed",
        LotteryAction::Reopen => "lottery.reopened",
    };
    store_step(connection, &lottery, actor, now, step, reason).await?;
    Ok(lottery)
}

async fn commit_to_odds(connection: &mut PgConnection, lottery: &mut Lottery) -> Result<()> {
    // An update of the strategy either ends before this, or sees the approval.
    let stock = strategy::lock(connection, lottery.strategy_id).await?;
    let odds = Odds::of(stock.mode, &strategy::prizes_of(&mut *connection, &[stock.id]).await?);
    odds.store(connection, lottery.id).await?;
    strategy::record_opening(connection, lottery.id, stock.id).await?;
    let seed = Seed::random();
    lottery.seed_hash = Some(seed.hash(lottery.id, &odds));
    lottery.secret_seed = Some(seed);
    Ok(())
}

/// Starts and finishes the lotteries whose time has come. Returns whether it changed any.
pub async fn process_due_lotteries(platform: &Platform) -> Result<bool> {
    let due: Vec<LotteryId> = sqlx::query_scalar(
        "SELECT id FROM lotteries
         WHERE NOT finished AND (ends_at <= $1 OR starts_at <= $1 AND status IN ('approved', 'reopened'))
         ORDER BY ends_at LIMIT 100",
    )
    .bind(platform.shop.now())
    .fetch_all(&platform.database.jobs)
    .await?;
    let clock = Caller::new("clock", Role::Service);
    let mut changed_any = false;
    for id in due {
        let mut transaction = platform.database.begin_job().await?;
        // A lottery that stays locked for the job's short lock timeout is left for the next run.
        let mut lottery = match super::lock(&mut transaction, id).await {
            Err(error) if error.is_lock_timeout() => continue,
            result => result?,
        };
        let now = platform.shop.now();
        let step = if now >= lottery.ends_at && !lottery.finished {
            lottery.finished = true;
            "lottery.finished"
        } else if lottery.status_at(now) == LotteryStatus::Running && lottery.stored_status != LotteryStatus::Running {
            "lottery.started"
        } else {
            continue;
        };
        lottery.stored_status = lottery.status_at(now);
        store_step(&mut transaction, &lottery, &clock, now, step, None).await?;
        platform.commit(transaction).await?;
        changed_any = true;
    }
    Ok(changed_any)
}

async fn store_step(
    connection: &mut PgConnection,
    lottery: &Lottery,
    actor: &Caller,
    now: Time,
    step: &str,
    reason: Option<&str>,
) -> Result<()> {
    sqlx::query(
        "UPDATE lotteries SET status = $2, refusal_reason = $3, seed = $4, seed_hash = $5, finished = $6 WHERE id = $1",
    )
    .bind(lottery.id)
    .bind(lottery.stored_status)
    .bind(&lottery.refusal_reason)
    .bind(lottery.secret_seed)
    .bind(&lottery.seed_hash)
    .bind(lottery.finished)
    .execute(&mut *connection)
    .await?;
    // A draft is no business of the host's.
    if lottery.was_approved() {
        let mut outbox = Outbox::new(now);
        outbox.add(step, &json!({ "lotteryId": lottery.id, "seedHash": lottery.seed_hash }))?;
        outbox.store(connection).await?;
    }
    audit::record(connection, actor, now, step, &[lottery.id], json!({ "reason": reason })).await
}
