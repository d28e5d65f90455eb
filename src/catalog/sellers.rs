//! Writes sellers.

use std::collections::{HashMap, HashSet};

use async_graphql::{Enum, InputObject, MaybeUndefined};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::{Seller, SellerId, Storage, merged};
use crate::platform::database::{Lock, column, distinct};
use crate::platform::error::{Code, Problems, Result};
use crate::platform::text;

/// Whether a seller is the retailer's own store or a third party.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Enum, sqlx::Type)]
#[sqlx(type_name = "seller_type", rename_all = "snake_case")]
pub enum SellerType {
    /// The retailer's own store or warehouse.
    SelfOperated,
    /// A third party.
    #[default]
    Marketplace,
}

/// A seller to create or change. An optional field left out keeps its value; null restores its default.
#[derive(Clone, Debug, InputObject)]
pub struct SellerInput {
    /// The host shop's id, kept as text; 1 to 255 characters.
    pub id: SellerId,
    /// 1 to 200 characters.
    pub name: String,
    #[graphql(flatten)]
    pub premises: PremisesInput,
}

#[derive(Clone, Debug, Default, InputObject)]
pub struct PremisesInput {
    /// `MARKETPLACE` by default.
    #[graphql(name = "type")]
    pub seller_type: MaybeUndefined<SellerType>,
    /// Every kind of storage that it has; only `AMBIENT` by default.
    pub storage: MaybeUndefined<Vec<Storage>>,
}

/// Returns the stored sellers whose type or storage it changed.
pub async fn upsert_sellers(connection: &mut PgConnection, input: &[SellerInput]) -> Result<Vec<SellerId>> {
    check_sellers(input).finish()?;
    Lock::Catalog.take(connection).await?;
    let stored = super::sellers(&mut *connection, &column(input, |seller| seller.id.clone())).await?;
    let stored: HashMap<_, _> = stored.iter().map(|seller| (&seller.id, seller)).collect();

    let (mut changed, mut refitted) = (Vec::new(), Vec::new());
    for SellerInput { id, name, premises } in input {
        let before = stored.get(id).copied();
        let storage = merged(&premises.storage, before.map(|before| before.storage.clone()));
        let after = Seller {
            id: id.clone(),
            name: name.trim().into(),
            seller_type: merged(&premises.seller_type, before.map(|before| before.seller_type)).unwrap_or_default(),
            storage: distinct(storage.unwrap_or_else(|| vec![Storage::default()])),
        };
        if before.is_some_and(|before| before.seller_type != after.seller_type || before.storage != after.storage) {
            refitted.push(id.clone());
        }
        if before != Some(&after) {
            changed.push(after);
        }
    }
    sqlx::query(
        "INSERT INTO sellers (id, name, type, storage)
         SELECT id, name, type, ARRAY(SELECT jsonb_array_elements_text(storage))::storage_kind[]
         FROM unnest($1::text[], $2::text[], $3::seller_type[], $4::jsonb[]) n (id, name, type, storage)
         ON CONFLICT (id) DO UPDATE SET name = excluded.name, type = excluded.type, storage = excluded.storage",
    )
    .bind(column(&changed, |seller| &seller.id))
    .bind(column(&changed, |seller| &seller.name))
    .bind(column(&changed, |seller| seller.seller_type))
    .bind(column(&changed, |seller| Json(&seller.storage)))
    .execute(connection)
    .await?;
    Ok(refitted)
}

pub fn check_sellers(input: &[SellerInput]) -> Problems {
    let mut problems = Problems::default();
    let mut seen = HashSet::new();
    for (index, seller) in input.iter().enumerate() {
        problems.check(format_args!("input.{index}.id"), text::check_id(&seller.id.0));
        problems.check(format_args!("input.{index}.name"), text::trimmed("A name", &seller.name, 1..=200));
        if !seen.insert(&seller.id) {
            problems.add(
                Code::Invalid,
                format_args!("input.{index}.id"),
                format!("Seller {} is listed twice.", seller.id),
            );
        }
    }
    problems
}
