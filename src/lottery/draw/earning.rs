//! Grants a draw per paid order, and revokes it on a refund. Both run in the order's transaction, so the draw exists
//! when the confirmation is acknowledged, and its award is revoked when the refund is.

use foldhash::HashMap;
use futures_util::future::BoxFuture;
use sqlx::{FromRow, PgConnection};

use super::account::{AccountKey, Grant, GrantSource};
use super::handler::DrawBatchHandler;
use super::load::{BatchLoader, LockWait};
use super::request::Request;
use super::state::DrawBatchState;
use super::write::format_write_script;
use crate::lottery::LotteryId;
use crate::lottery::strategy::StrategyId;
use crate::order::{Order, PaymentListener, Payments};
use crate::platform::clock::Time;
use crate::platform::database::{column, run_script};
use crate::platform::error::Result;
use crate::promotion::LotId;

impl PaymentListener for DrawBatchHandler {
    fn on_payment<'a>(&'a self, connection: &'a mut PgConnection, payments: Payments<'a>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            // Confirmations come first, since one batch may both confirm and refund an order.
            grant_for_orders(connection, &payments.confirmed, payments.at).await?;
            let revocations = find_revocations(connection, &payments.refunded, payments.at).await?;
            if revocations.is_empty() {
                return Ok(());
            }
            // The wait is bounded by the order batch's lock timeout, after which the batcher sets its lot aside.
            let loader = BatchLoader::new(&self.prize_cache, &revocations, LockWait::All);
            let rows = run_script(connection, loader.format_script()).await?;
            let mut state = loader.decode_results(rows, self.platform.shop.now())?.state;
            state.apply_requests(&revocations)?.into_iter().try_for_each(|result| result.map(drop))?;
            write_changes(connection, &state).await
        })
    }
}

async fn write_changes(connection: &mut PgConnection, state: &DrawBatchState) -> Result<()> {
    if state.has_changes() {
        run_script(connection, format_write_script(state)?).await?;
    }
    Ok(())
}

/// Takes no lock, so a confirmation never waits for draws: a new grant cannot invalidate a concurrent decision.
async fn grant_for_orders(connection: &mut PgConnection, orders: &[&Order], now: Time) -> Result<()> {
    let mut paid_orders: HashMap<LotId, Vec<&Order>> = HashMap::default();
    for order in orders.iter().filter(|order| !order.unit_price.amount().is_zero()) {
        paid_orders.entry(order.id.lot_id).or_default().push(order);
    }
    if paid_orders.is_empty() {
        return Ok(());
    }
    let earning_lotteries: Vec<(LotId, StrategyId, LotteryId)> = sqlx::query_as(
        "SELECT lots.id, l.strategy_id, l.id
         FROM lotteries l JOIN lots ON lots.activity_id = coalesce(l.earning_activity_id, lots.activity_id)
         WHERE NOT l.finished AND l.ends_at > $1 AND l.starts_at <= $1 AND l.earned_by_orders
           AND l.status IN ('approved', 'running', 'reopened') AND lots.id = ANY($2)",
    )
    .bind(now)
    .bind(column(paid_orders.keys(), |lot_id| lot_id))
    .fetch_all(&mut *connection)
    .await?;
    let mut state = DrawBatchState::new(now);
    for (lot_id, strategy_id, lottery_id) in earning_lotteries {
        for order in &paid_orders[&lot_id] {
            let key = AccountKey { strategy_id, lottery_id, shopper_id: order.shopper_id.clone() };
            let source = GrantSource::Order.format_source(order.id);
            state.grant_changes.push((key, Grant { source, granted_at: now, count: 1, revoked: false }));
        }
    }
    write_changes(connection, &state).await
}

/// The lock on an order's lot guarantees that its confirmation, and so its grants, are visible.
async fn find_revocations(connection: &mut PgConnection, orders: &[&Order], refunded_at: Time) -> Result<Vec<Request>> {
    #[derive(FromRow)]
    struct GrantKey {
        #[sqlx(flatten)]
        account: AccountKey,
        source: String,
    }
    if orders.is_empty() {
        return Ok(Vec::new());
    }
    let keys: Vec<GrantKey> = sqlx::query_as(
        "SELECT strategy_id, lottery_id, shopper_id, source
         FROM unnest($1::text[], $2::text[]) r (shopper_id, source) JOIN draw_grants USING (shopper_id, source)",
    )
    .bind(column(orders, |order| &order.shopper_id))
    .bind(column(orders, |order| GrantSource::Order.format_source(order.id)))
    .fetch_all(connection)
    .await?;
    Ok(keys.into_iter().map(|GrantKey { account, source }| Request::Revoke { account, source, refunded_at }).collect())
}
