//! Creates and updates strategies.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use sqlx::PgConnection;

use super::input::{NewCode, StrategyInput};
use super::{Prize, Stock, Strategy, StrategyId, history};
use crate::event::audit;
use crate::lottery::odds;
use crate::platform::caller::Caller;
use crate::platform::database::column;
use crate::platform::error::{Code, Problems, Result};
use crate::platform::shop::Shop;

/// `root` is the path of `input`.
pub async fn create(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    input: &StrategyInput,
    root: &str,
) -> Result<Strategy> {
    let insert = sqlx::query_as("INSERT INTO strategies (name, mode) VALUES ('', $1) RETURNING *").bind(input.mode);
    let empty = insert.fetch_one(&mut *connection).await?;
    let (strategy, detail) = write(connection, &empty, input, root).await?;
    audit::record(connection, actor, shop.now(), "strategy.created", &[strategy.id], detail).await?;
    Ok(strategy)
}

pub async fn update(
    connection: &mut PgConnection,
    shop: &Shop,
    actor: &Caller,
    id: StrategyId,
    input: &StrategyInput,
) -> Result<Strategy> {
    let stock = super::lock(connection, id).await?;
    let (strategy, detail) = write(connection, &stock, input, "input").await?;
    audit::record(connection, actor, shop.now(), "strategy.updated", &[id], detail).await?;
    Ok(strategy)
}

/// Also gives what the audit trail keeps, which leaves out the codes.
async fn write(
    connection: &mut PgConnection,
    stock: &Stock,
    input: &StrategyInput,
    root: &str,
) -> Result<(Strategy, Value)> {
    let before = super::prizes_of(&mut *connection, &[stock.id]).await?;
    let in_use = "SELECT EXISTS (SELECT FROM lotteries WHERE strategy_id = $1 AND seed IS NOT NULL AND NOT finished)";
    let frozen = sqlx::query_scalar(in_use).bind(stock.id).fetch_one(&mut *connection).await?;
    let plan = input.plan(stock, &before, frozen, root)?;
    store_codes(connection, stock.id, &plan.new_codes, root).await?;
    store_prizes(connection, stock.id, &plan.prizes).await?;
    history::record_adjustments(connection, stock.id, &stock.remaining, &plan.remaining).await?;
    let mut codes_given = stock.codes_given.clone();
    codes_given.resize(plan.prizes.len(), 0);
    let strategy = sqlx::query_as(
        "UPDATE strategies SET name = $2, mode = $3, remaining = $4, codes_given = $5, version = version + 1
         WHERE id = $1 RETURNING id, name, mode",
    )
    .bind(stock.id)
    .bind(input.name.trim())
    .bind(input.mode)
    .bind(&plan.remaining)
    .bind(codes_given)
    .fetch_one(connection)
    .await?;
    let prizes = plan.prizes.iter().filter(|prize| !prize.retired).map(|prize| {
        let probability = odds::probability(prize.millionths);
        json!({ "id": prize.id, "name": prize.name, "probability": probability, "quantity": prize.quantity })
    });
    Ok((strategy, json!({ "mode": input.mode, "prizes": prizes.collect::<Value>() })))
}

/// Rejects every code that any strategy already has, so that no code can go to two winners.
async fn store_codes(connection: &mut PgConnection, id: StrategyId, codes: &[NewCode<'_>], root: &str) -> Result<()> {
    // The `ORDER BY` keeps two transactions with the same codes from deadlocking on the unique index.
    let inserted: Vec<String> = sqlx::query_scalar(
        "INSERT INTO redeem_codes (strategy_id, prize_number, number, code)
         SELECT $1, * FROM unnest($2::integer[], $3::integer[], $4::text[]) n (prize_number, number, code)
         ORDER BY code COLLATE \"C\"
         ON CONFLICT (code) WHERE NOT duplicate DO NOTHING RETURNING code",
    )
    .bind(id)
    .bind(column(codes, |new| new.prize_number))
    .bind(column(codes, |new| new.number))
    .bind(column(codes, |new| new.code))
    .fetch_all(&mut *connection)
    .await?;
    let inserted: HashSet<String> = inserted.into_iter().collect();
    let rejected: Vec<&NewCode<'_>> = codes.iter().filter(|new| !inserted.contains(new.code)).collect();
    if rejected.is_empty() {
        return Ok(());
    }
    let owners = sqlx::query_as("SELECT code, strategy_id FROM redeem_codes WHERE code = ANY($1) AND NOT duplicate");
    let owners = owners.bind(column(&rejected, |new| new.code)).fetch_all(connection).await?;
    let owners: HashMap<String, StrategyId> = owners.into_iter().collect();
    let mut errors = Problems::default();
    for NewCode { code, indexes: (prize_index, code_index), .. } in rejected {
        let message = match owners.get(*code).filter(|&&owner| owner != id) {
            Some(owner) => format!(
                "Strategy {owner} already has the code at index {code_index}. Send other codes, or use that strategy."
            ),
            None => format!("This strategy already has the code at index {code_index}. Send only new codes."),
        };
        errors.add(Code::Invalid, format!("{root}.prizes.{prize_index}.codes.{code_index}"), message);
    }
    errors.finish()
}

async fn store_prizes(connection: &mut PgConnection, id: StrategyId, prizes: &[Prize]) -> Result<()> {
    sqlx::query(
        "INSERT INTO prizes (strategy_id, number, name, kind, millionths, quantity, content, code_count, retired)
         SELECT $1, * FROM unnest($2::integer[], $3::text[], $4::prize_kind[], $5::integer[], $6::integer[],
                                  $7::text[], $8::integer[], $9::boolean[])
         ON CONFLICT (strategy_id, number) DO UPDATE
         SET name = excluded.name, millionths = excluded.millionths, quantity = excluded.quantity,
             content = excluded.content, code_count = excluded.code_count, retired = excluded.retired",
    )
    .bind(id)
    .bind(column(prizes, |prize| prize.id.number))
    .bind(column(prizes, |prize| &prize.name))
    .bind(column(prizes, |prize| prize.kind))
    .bind(column(prizes, |prize| prize.millionths))
    .bind(column(prizes, |prize| prize.quantity))
    .bind(column(prizes, |prize| prize.content.as_ref()))
    .bind(column(prizes, |prize| prize.code_count))
    .bind(column(prizes, |prize| prize.retired))
    .execute(connection)
    .await?;
    Ok(())
}
