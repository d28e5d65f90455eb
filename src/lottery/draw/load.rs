//! Locks and reads the rows that a batch's requests need. No statement depends on another's result, so all of them
//! travel in one round trip.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use quick_cache::sync::Cache;
use sqlx::postgres::PgRow;
use sqlx::types::Json;
use sqlx::{AssertSqlSafe, FromRow, PgExecutor, Row};

use super::account::{Account, AccountKey, Grant};
use super::pool::{PrizePool, Prizes};
use super::request::{LockKey, Request};
use super::state::DrawBatchState;
use super::types::{Draw, DrawId};
use crate::lottery::strategy::{Prize, Stock, StrategyId};
use crate::lottery::{Lottery, LotteryId};
use crate::platform::clock::Time;
use crate::platform::database::literal::{Columns, format_array};
use crate::platform::database::{column, distinct};
use crate::platform::error::{Error, Result};

/// Each strategy's prizes, with the `Stock::version` at which they were read.
pub(super) type PrizeCache = Cache<StrategyId, (i64, Prizes)>;

/// Which row locks a batch waits for. It skips every other row that is locked.
#[derive(Clone, Copy)]
pub(super) enum LockWait {
    None,
    One(LockKey),
    /// For a caller that cannot leave a request out.
    All,
}

/// What a statement of the script returns.
#[derive(Clone, Copy)]
enum ResultKind {
    Nothing,
    Prizes,
    Stocks,
    Lotteries,
    ActiveLotteries,
    Trees,
    Accounts,
    Draws,
}

/// An account to load, and the idempotency key of a draw to look up in it.
type AccountLookup<'a> = (&'a AccountKey, Option<&'a String>);

pub(super) struct BatchLoader<'a> {
    prize_cache: &'a PrizeCache,
    /// Kept here, since the cache may evict an entry while the script runs.
    cached_prizes: HashMap<StrategyId, (i64, Prizes)>,
    lookups: Vec<AccountLookup<'a>>,
    statements: Vec<(ResultKind, String)>,
}

pub(super) struct LoadedBatch {
    pub state: DrawBatchState,
    skipped_strategy_ids: HashSet<StrategyId>,
}

impl LoadedBatch {
    /// Returns a row that `request` needs and that another transaction has locked.
    pub fn find_blocking_key(&self, request: &Request) -> Option<LockKey> {
        let (strategy_id, lottery_id) = request.get_locked_ids();
        if self.skipped_strategy_ids.contains(&strategy_id) {
            return Some(LockKey::Strategy(strategy_id));
        }
        lottery_id.filter(|id| !self.state.lotteries.contains_key(id)).map(LockKey::Lottery)
    }
}

impl<'a> BatchLoader<'a> {
    pub fn new(prize_cache: &'a PrizeCache, requests: &'a [Request], wait: LockWait) -> Self {
        let strategy_ids = distinct(requests.iter().map(|request| request.get_locked_ids().0));
        let lottery_ids = distinct(requests.iter().filter_map(|request| request.get_locked_ids().1));
        let cached_prizes = strategy_ids.iter().filter_map(|id| Some((*id, prize_cache.get(id)?))).collect();
        let (mut lookups, mut revoked_keys, mut award_ids) = (Vec::new(), Vec::new(), Vec::new());
        for request in requests {
            match request {
                Request::Draw { account, idempotency_key, .. } => lookups.push((account, Some(idempotency_key))),
                Request::Grant { account, .. } => lookups.push((account, None)),
                Request::Revoke { account, .. } => {
                    lookups.push((account, None));
                    revoked_keys.push(account);
                }
                Request::UpdateAward { id, .. } | Request::ProcessDueAward(id) => award_ids.push(*id),
            }
        }

        // A `bytea` arrives as text in a script's results, and sqlx reads only the hex format.
        let mut statements = vec![(ResultKind::Nothing, "SET LOCAL bytea_output = hex".to_owned())];
        statements.extend(format_lock_statements(&strategy_ids, &lottery_ids, wait));
        statements.push((ResultKind::Prizes, format_prize_query(&strategy_ids, &cached_prizes)));
        statements.push((ResultKind::ActiveLotteries, format_active_lottery_query(&strategy_ids)));
        if !lookups.is_empty() {
            statements.push((ResultKind::Accounts, format_account_query(&format_lookup_table(&lookups))));
        }
        if !revoked_keys.is_empty() {
            statements.push((ResultKind::Draws, format_earned_draw_query(&revoked_keys)));
        }
        if !award_ids.is_empty() {
            statements.push((ResultKind::Draws, format_award_query(&award_ids)));
        }
        Self { prize_cache, cached_prizes, lookups, statements }
    }

    pub fn format_script(&self) -> String {
        column(&self.statements, |(_, statement)| statement.as_str()).join(";")
    }

    /// `results` are those of the script. Read `now` after it has run, since a lock wait may outlast a lottery or a hold.
    pub fn decode_results(mut self, results: Vec<Vec<PgRow>>, now: Time) -> Result<LoadedBatch> {
        let (mut state, mut skipped_strategy_ids) = (DrawBatchState::new(now), HashSet::default());
        let (mut stocks, mut prizes) = (Vec::new(), HashMap::<StrategyId, Vec<Arc<Prize>>>::default());
        let rows =
            self.statements.iter().zip(&results).flat_map(|((kind, _), rows)| rows.iter().map(|row| (*kind, row)));
        for (kind, row) in rows {
            match kind {
                ResultKind::Nothing => {}
                ResultKind::Stocks if row.try_get::<Option<StrategyId>, _>("id")?.is_none() => {
                    skipped_strategy_ids.insert(row.try_get("existing_id")?);
                }
                ResultKind::Stocks => stocks.push(Stock::from_row(row)?),
                ResultKind::Lotteries => {
                    let lottery = Lottery::from_row(row)?;
                    state.lotteries.insert(lottery.id, lottery);
                }
                ResultKind::ActiveLotteries => state.active_lotteries.push(FromRow::from_row(row)?),
                ResultKind::Trees => state.trees.push(FromRow::from_row(row)?),
                ResultKind::Prizes => {
                    let prize = Prize::from_row(row)?;
                    prizes.entry(prize.id.strategy_id).or_default().push(Arc::new(prize));
                }
                ResultKind::Accounts | ResultKind::Draws => self.insert_shopper_row(kind, row, &mut state)?,
            }
        }
        for stock in stocks {
            let prizes = match self.cached_prizes.remove(&stock.id) {
                Some((version, cached)) if version == stock.version => cached,
                _ => {
                    let mut loaded = prizes.remove(&stock.id).unwrap_or_default();
                    loaded.sort_unstable_by_key(|prize| prize.id);
                    let loaded = Prizes::from(loaded);
                    self.prize_cache.insert(stock.id, (stock.version, loaded.clone()));
                    loaded
                }
            };
            state.pools.insert(stock.id, PrizePool::new(stock, prizes)?);
        }
        Ok(LoadedBatch { state, skipped_strategy_ids })
    }

    fn insert_shopper_row(&self, kind: ResultKind, row: &PgRow, state: &mut DrawBatchState) -> Result<()> {
        let shopper_id = if let ResultKind::Accounts = kind {
            let (index, account) = decode_account(row)?;
            let (key, _) = self.lookups.get(index).ok_or_else(|| Error::internal(format!("no lookup {index}")))?;
            state.accounts.insert((*key).clone(), account);
            key.shopper_id.clone()
        } else {
            row.try_get("shopper_id")?
        };
        if row.try_get("is_flagged")? {
            state.flagged_shoppers.insert(shopper_id);
        }
        if row.try_get::<Option<i32>, _>("number")?.is_some() {
            state.insert_loaded_draw(Draw::from_row(row)?);
        }
        Ok(())
    }
}

fn format_lock_statements(
    strategy_ids: &[StrategyId],
    lottery_ids: &[LotteryId],
    wait: LockWait,
) -> Vec<(ResultKind, String)> {
    let strategies = format_array(strategy_ids.iter().map(|id| id.0));
    let lotteries = format_array(lottery_ids.iter().map(|id| id.0));
    let format_wait = |table: &str, ids: &str| {
        (ResultKind::Nothing, format!("SELECT FROM {table} WHERE id = ANY({ids}) ORDER BY id FOR NO KEY UPDATE"))
    };
    let mut statements = match wait {
        LockWait::None => Vec::new(),
        LockWait::One(LockKey::Strategy(id)) => vec![format_wait("strategies", &format_array([id.0]))],
        LockWait::One(LockKey::Lottery(id)) => vec![format_wait("lotteries", &format_array([id.0]))],
        LockWait::All => vec![format_wait("lotteries", &lotteries), format_wait("strategies", &strategies)],
    };
    // A strategy that is locked elsewhere has a row of nulls, which tells it from one that does not exist.
    let lock_strategies = format!(
        "SELECT existing.id AS existing_id, locked.* FROM strategies existing
         LEFT JOIN LATERAL (SELECT * FROM strategies WHERE id = existing.id FOR NO KEY UPDATE SKIP LOCKED) locked ON true
         WHERE existing.id = ANY({strategies})"
    );
    statements.push((ResultKind::Stocks, lock_strategies));
    if !lottery_ids.is_empty() {
        // Locking a lottery without its strategy would only block the batch that has the strategy.
        let lock_lotteries = format!(
            "SELECT * FROM lotteries
             WHERE id = ANY({lotteries}) AND strategy_id = ANY(ARRAY(
                 SELECT id FROM strategies WHERE id = ANY({strategies}) FOR NO KEY UPDATE SKIP LOCKED))
             FOR NO KEY UPDATE SKIP LOCKED"
        );
        let read_trees = format!(
            "SELECT * FROM audience_trees
             WHERE id = ANY(ARRAY(SELECT audience_tree_id FROM lotteries WHERE id = ANY({lotteries})))"
        );
        statements.extend([(ResultKind::Lotteries, lock_lotteries), (ResultKind::Trees, read_trees)]);
    }
    statements
}

/// Reads the prizes of the strategies whose version is not the cached one.
fn format_prize_query(ids: &[StrategyId], cached: &HashMap<StrategyId, (i64, Prizes)>) -> String {
    let input =
        Columns::new(ids).with("id", |id| id.0).with("version", |id| cached.get(id).map(|(version, _)| *version));
    format!(
        "SELECT * FROM prizes WHERE strategy_id = ANY(ARRAY(
             SELECT id FROM {} JOIN strategies s USING (id) WHERE s.version IS DISTINCT FROM input.version))",
        input.to_table()
    )
}

/// Approvals and draws take the strategy's lock, so the result holds for as long as the batch has that lock.
fn format_active_lottery_query(ids: &[StrategyId]) -> String {
    format!(
        "SELECT strategy_id, id, draw_count FROM lotteries
         WHERE strategy_id = ANY({}) AND seed IS NOT NULL AND NOT finished",
        format_array(ids.iter().map(|id| id.0))
    )
}

/// Matches the rows of `alias` that belong to the account in `input`.
fn format_account_filter(alias: &str) -> String {
    format!(
        "({alias}.shopper_id, {alias}.strategy_id, {alias}.lottery_id) = \
         (input.shopper_id, input.strategy_id, input.lottery_id)"
    )
}

fn format_flag_column(alias: &str) -> String {
    format!("(SELECT true FROM flagged_shoppers f WHERE f.shopper_id = {alias}.shopper_id) IS NOT NULL AS is_flagged")
}

fn format_lookup_table(lookups: &[AccountLookup<'_>]) -> String {
    let mut indexes = 0..;
    AccountKey::to_columns(lookups, |(key, _)| key)
        .with("index", |_| indexes.next().unwrap_or(0_i32))
        .with("idempotency_key", |(_, idempotency_key)| *idempotency_key)
        .to_table()
}

/// Returns a row for each account in `input` that is not empty, with the draw that has its idempotency key, if any.
fn format_account_query(input: &str) -> String {
    let (own_draw, own_grant, is_flagged) =
        (format_account_filter("d"), format_account_filter("g"), format_flag_column("input"));
    // Each `ORDER BY idempotency_key` pins the index by shopper: on an empty table the primary key costs the same.
    // Direct draws have no limit, so they are not counted.
    format!(
        "SELECT input.index, account.*, retried.*
         FROM {input}
         CROSS JOIN LATERAL (
             SELECT (SELECT count(*) FROM (
                         SELECT FROM draws d WHERE {own_draw} AND input.lottery_id <> 0 ORDER BY d.idempotency_key
                     ) own) AS draw_count,
                    (SELECT json_agg(g) FROM draw_grants g WHERE {own_grant}) AS grants,
                    {is_flagged}
             OFFSET 0
         ) account
         LEFT JOIN LATERAL (
             SELECT * FROM draws d
             WHERE {own_draw} AND d.idempotency_key >= input.idempotency_key
               AND (account.draw_count > 0 OR input.lottery_id = 0)
             ORDER BY d.idempotency_key LIMIT 1
         ) retried ON retried.idempotency_key = input.idempotency_key
         WHERE account.draw_count > 0 OR account.grants IS NOT NULL OR account.is_flagged OR retried.number IS NOT NULL"
    )
}

/// Returns the account in a row of `format_account_query`, after its index in the input.
fn decode_account(row: &PgRow) -> Result<(usize, Account)> {
    let mut grants = row.try_get::<Option<Json<Vec<Grant>>>, _>("grants")?.unwrap_or_default().0;
    grants.sort_by_key(|grant| grant.granted_at);
    Ok((row.try_get::<i32, _>("index")? as usize, Account { draw_count: row.try_get("draw_count")?, grants }))
}

fn format_earned_draw_query(keys: &[&AccountKey]) -> String {
    format!(
        "SELECT own.*, {} FROM (SELECT DISTINCT * FROM {}) input
         CROSS JOIN LATERAL (SELECT * FROM draws d WHERE {} AND earned ORDER BY d.idempotency_key) own",
        format_flag_column("own"),
        AccountKey::to_columns(keys, |key| key).to_table(),
        format_account_filter("d"),
    )
}

fn format_award_query(ids: &[DrawId]) -> String {
    let (is_flagged, input) = (format_flag_column("d"), DrawId::to_columns(ids, |id| *id).to_table());
    format!("SELECT d.*, {is_flagged} FROM {input} JOIN draws d USING (strategy_id, lottery_id, number)")
}

/// Reads accounts without a lock. May omit an account that has no draw and no grant.
pub async fn load_accounts(executor: impl PgExecutor<'_>, keys: &[AccountKey]) -> Result<Vec<(AccountKey, Account)>> {
    let input = "unnest($1::bigint[], $2::bigint[], $3::text[], $4::integer[], '{}'::text[])
                 input (strategy_id, lottery_id, shopper_id, index, idempotency_key)";
    let rows = sqlx::query(AssertSqlSafe(format_account_query(input)))
        .bind(column(keys, |key| key.strategy_id))
        .bind(column(keys, |key| key.lottery_id))
        .bind(column(keys, |key| &key.shopper_id))
        .bind(Vec::from_iter(0..keys.len() as i32))
        .fetch_all(executor)
        .await?;
    rows.iter().map(|row| decode_account(row).map(|(index, account)| (keys[index].clone(), account))).collect()
}
