//! The statements that store what a batch decided: draws, counters, grants and events.

use foldhash::HashMap;

use super::account::{AccountKey, Grant};
use super::events::build_outbox;
use super::pool::PrizePool;
use super::state::DrawBatchState;
use super::types::{Draw, DrawId};
use crate::lottery::Lottery;
use crate::platform::database::literal::{Columns, format_array, format_time};
use crate::platform::error::Result;

/// Returns one script, which is empty if `state` has no changes.
pub(super) fn format_write_script(state: &DrawBatchState) -> Result<String> {
    let mut statements = Vec::new();
    if !state.get_new_draws().is_empty() {
        statements.push(format_draw_insert(state));
    }
    let changed_draws: Vec<&Draw> = state.list_changed_draws().collect();
    if !changed_draws.is_empty() {
        statements.push(format_draw_update(&changed_draws)?);
    }
    if !state.grant_changes.is_empty() {
        statements.push(format_grant_upsert(&state.grant_changes));
    }
    if !state.stock_changes.is_empty() {
        statements.push(format_stock_change_insert(state));
    }
    statements.extend(state.changed_lottery_ids.iter().map(|id| format_lottery_update(&state.lotteries[id])));
    statements.extend(state.pools.values().filter(|pool| pool.stock != pool.loaded_stock).map(format_stock_update));
    let outbox = build_outbox(state)?;
    let (shard_keys, counts, bodies) = outbox.columns()?;
    if !bodies.is_empty() {
        statements.push(format!(
            "INSERT INTO events (occurred_at, lot_id, count, body) SELECT {}, * FROM unnest({}, {}, {})",
            format_time(Some(state.now)),
            format_array(shard_keys),
            format_array(counts),
            format_array(bodies),
        ));
    }
    Ok(statements.join(";"))
}

/// The key of each draw, and the columns that both an insert and an update write.
fn build_award_columns<'a>(draws: &'a [&'a Draw]) -> Columns<'a, &'a Draw> {
    DrawId::to_columns(draws, |draw| draw.id)
        .with("refunded", |draw| draw.refunded)
        .with("award_status", |draw| draw.award_status)
        .with("code_number", |draw| draw.code_number)
        .with("requests", |draw| draw.delivery_attempts)
        .with("due_at", |draw| draw.due_at)
}

fn format_draw_insert(state: &DrawBatchState) -> String {
    const COLUMNS: &str = "strategy_id, lottery_id, number, refunded, award_status, code_number, requests, due_at, \
                           shopper_id, idempotency_key, earned, prizes_out, prize_number";
    let draws = Vec::from_iter(state.get_new_draws());
    let input = build_award_columns(&draws)
        .with("shopper_id", |draw| &draw.shopper_id.0)
        .with("idempotency_key", |draw| &draw.idempotency_key)
        .with("earned", |draw| draw.earned)
        .with("prizes_out", |draw| &draw.prizes_out)
        .with("prize_number", |draw| draw.prize_number);
    let (now, input) = (format_time(Some(state.now)), input.to_table());
    format!("INSERT INTO draws (created_at, {COLUMNS}) SELECT {now}, {COLUMNS} FROM {input}")
}

fn format_draw_update(draws: &[&Draw]) -> Result<String> {
    let addresses = draws.iter().map(|draw| draw.address.as_ref().map(serde_json::to_string).transpose());
    let mut addresses = addresses.collect::<Result<Vec<_>, _>>()?.into_iter();
    let input = build_award_columns(draws)
        .with("address", |_| addresses.next().flatten())
        .with("reference", |draw| draw.reference.as_ref());
    Ok(format!(
        "UPDATE draws d
         SET refunded = input.refunded, award_status = input.award_status, code_number = input.code_number,
             requests = input.requests, due_at = input.due_at, address = input.address::jsonb,
             reference = input.reference
         FROM {} WHERE (d.strategy_id, d.lottery_id, d.number) = (input.strategy_id, input.lottery_id, input.number)",
        input.to_table()
    ))
}

fn format_grant_upsert(changes: &[(AccountKey, Grant)]) -> String {
    const COLUMNS: &str = "strategy_id, lottery_id, shopper_id, source, granted_at, count, revoked";
    // One statement cannot change a row twice, so only the last change of each grant is written.
    let latest: HashMap<_, _> = changes.iter().map(|(key, grant)| ((key, &grant.source), (key, grant))).collect();
    let latest = Vec::from_iter(latest.into_values());
    let input = AccountKey::to_columns(&latest, |(key, _)| key)
        .with("source", |(_, grant)| &grant.source)
        .with("granted_at", |(_, grant)| grant.granted_at)
        .with("count", |(_, grant)| grant.count)
        .with("revoked", |(_, grant)| grant.revoked);
    format!(
        "INSERT INTO draw_grants ({COLUMNS}) SELECT {COLUMNS} FROM {}
         ON CONFLICT (shopper_id, strategy_id, lottery_id, source) DO UPDATE SET revoked = excluded.revoked",
        input.to_table()
    )
}

fn format_stock_change_insert(state: &DrawBatchState) -> String {
    const COLUMNS: &str = "lottery_id, after_draw, prize_number, units, draw_lottery_id, draw_number";
    let input = Columns::new(&state.stock_changes)
        .with("lottery_id", |change| change.lottery_id.0)
        .with("after_draw", |change| change.after_draw)
        .with("units", |change| change.units)
        .with("prize_number", |change| state.draws[change.draw_index].prize_number)
        .with("draw_lottery_id", |change| state.draws[change.draw_index].id.lottery_id.0)
        .with("draw_number", |change| state.draws[change.draw_index].id.number);
    format!(
        "INSERT INTO prize_changes (kind, {COLUMNS})
         SELECT CASE WHEN units > 0 THEN 'returned' ELSE 'won_elsewhere' END::prize_change_kind, {COLUMNS} FROM {}",
        input.to_table()
    )
}

fn format_lottery_update(Lottery { id, draw_count, refunded_draw_count, .. }: &Lottery) -> String {
    format!(
        "UPDATE lotteries SET draw_count = {draw_count}, refunded_draw_count = {refunded_draw_count} WHERE id = {id}"
    )
}

fn format_stock_update(PrizePool { stock, loaded_stock, .. }: &PrizePool) -> String {
    let mut assignments = format!("direct_draws = {}", stock.direct_draws);
    // An array may be long, so one that is unchanged is not written again.
    for (name, values, loaded_values) in [
        ("remaining", &stock.remaining, &loaded_stock.remaining),
        ("codes_given", &stock.codes_given, &loaded_stock.codes_given),
    ] {
        if values != loaded_values {
            assignments += &format!(", {name} = {}", format_array(values));
        }
    }
    format!("UPDATE strategies SET {assignments} WHERE id = {}", stock.id)
}
