//! How a SKU is stored, bought and put together: what availability is decided on.

use std::collections::{HashMap, HashSet};

use async_graphql::{Enum, InputObject, MaybeUndefined, SimpleObject};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection, PgExecutor};

use super::input_path::{ProductField, ProductPath, SkuField};
use super::{ProductInput, SellerId, Sku, SkuId, merged};
use crate::platform::database::{column, distinct};
use crate::platform::error::{Code, Result, RuleViolation};
use crate::platform::text::storable;

pub const MAX_COMPONENTS: usize = 50;
const MAX_BLOCKED_SELLERS: usize = 1_000;

/// How goods are kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Enum, Serialize, sqlx::Type)]
#[sqlx(type_name = "storage_kind", rename_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Storage {
    /// At room temperature.
    #[default]
    Ambient,
    /// In a refrigerator.
    Chilled,
    /// In a freezer.
    Frozen,
}

/// One part of a bundle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, SimpleObject, InputObject)]
#[graphql(input_name = "ComponentInput")]
pub struct Component {
    /// A SKU that is not a bundle. It must exist, or be created by the same call.
    pub sku_id: SkuId,
    /// Its units in one bundle; at least 1.
    pub quantity: i32,
}

/// The attributes that determine a SKU's availability. For operators and the service.
#[derive(Clone, Debug, PartialEq, FromRow, SimpleObject)]
pub struct Supply {
    /// Whether only groups that accept trials replenish it.
    pub trial: bool,
    /// The storage that a seller needs to replenish it.
    pub storage: Storage,
    /// Whether it can be bought from a supplier.
    pub has_supplier: bool,
    /// The sellers that may not carry it, by id.
    pub blocked_seller_ids: Vec<SellerId>,
    /// Empty unless it is a bundle.
    #[sqlx(json)]
    pub components: Vec<Component>,
}

#[derive(Clone, Debug, Default, InputObject)]
pub struct SupplyInput {
    /// Whether only groups that accept trials replenish it; false by default.
    pub trial: MaybeUndefined<bool>,
    /// The storage that a seller needs to replenish it; `AMBIENT` by default.
    pub storage: MaybeUndefined<Storage>,
    /// Whether it can be bought from a supplier; true by default.
    pub has_supplier: MaybeUndefined<bool>,
    /// Up to 1,000 stored sellers that may not carry it. Replaces the stored list.
    pub blocked_seller_ids: MaybeUndefined<Vec<SellerId>>,
    /// Up to 50 parts, which make it a bundle. Replaces the stored list. Bundles do not nest.
    pub components: MaybeUndefined<Vec<Component>>,
}

impl Supply {
    pub fn is_bundle(&self) -> bool {
        !self.components.is_empty()
    }

    pub fn blocks(&self, seller_id: &SellerId) -> bool {
        self.blocked_seller_ids.binary_search(seller_id).is_ok()
    }
}

impl SupplyInput {
    pub(super) fn over(&self, before: Option<&Supply>) -> Supply {
        let blocked = merged(&self.blocked_seller_ids, before.map(|before| before.blocked_seller_ids.clone()));
        Supply {
            trial: merged(&self.trial, before.map(|before| before.trial)).unwrap_or(false),
            storage: merged(&self.storage, before.map(|before| before.storage)).unwrap_or_default(),
            has_supplier: merged(&self.has_supplier, before.map(|before| before.has_supplier)).unwrap_or(true),
            blocked_seller_ids: distinct(blocked.unwrap_or_default()),
            components: merged(&self.components, before.map(|before| before.components.clone())).unwrap_or_default(),
        }
    }

    fn blocked(&self) -> &[SellerId] {
        self.blocked_seller_ids.value().map_or(&[], Vec::as_slice)
    }

    fn parts(&self) -> &[Component] {
        self.components.value().map_or(&[], Vec::as_slice)
    }
}

/// Each of `ids` that is a component, with each bundle that holds it.
pub async fn bundles_with(executor: impl PgExecutor<'_>, ids: &[&SkuId]) -> Result<Vec<(SkuId, SkuId)>> {
    // `OFFSET 0` keeps it to one probe of the index for each id, whatever the statistics say.
    Ok(sqlx::query_as(
        "SELECT part, bundle.id
         FROM unnest($1::text[]) part
         CROSS JOIN LATERAL (
             SELECT id FROM skus
             WHERE components <> '[]' AND components @> jsonb_build_array(jsonb_build_object('sku_id', part))
             OFFSET 0
         ) bundle",
    )
    .bind(ids)
    .fetch_all(executor)
    .await?)
}

/// What the blocked sellers and components of an upsert refer to, as it would leave things.
struct Referents {
    sellers: HashSet<SellerId>,
    /// Whether each known SKU is a bundle.
    bundles: HashMap<SkuId, bool>,
    /// For a SKU, a bundle that holds it and whose components the upsert leaves alone.
    holders: HashMap<SkuId, SkuId>,
}

impl Referents {
    async fn load(connection: &mut PgConnection, input: &[ProductInput]) -> Result<Self> {
        let skus = || input.iter().flat_map(|product| &product.skus);
        let seller_ids = storable(skus().flat_map(|sku| sku.supply.blocked()).map(|id| &id.0));
        let sellers = super::sellers(&mut *connection, &seller_ids).await?;
        let part_ids = storable(skus().flat_map(|sku| sku.supply.parts()).map(|part| &part.sku_id.0));
        let parts = super::skus(&mut *connection, &part_ids).await?;
        let bundle_ids: Vec<SkuId> = storable(skus().filter(|sku| !sku.supply.parts().is_empty()).map(|sku| &sku.id.0));
        let holders = bundles_with(connection, &column(&bundle_ids, |id| id)).await?;

        let mut bundles: HashMap<_, _> = parts.into_iter().map(|sku| (sku.id, sku.supply.is_bundle())).collect();
        let mut rewritten = HashSet::new();
        for sku in skus() {
            let is_bundle = bundles.entry(sku.id.clone()).or_default();
            if !sku.supply.components.is_undefined() {
                *is_bundle = !sku.supply.parts().is_empty();
                rewritten.insert(&sku.id);
            }
        }
        Ok(Self {
            sellers: sellers.into_iter().map(|seller| seller.id).collect(),
            bundles,
            holders: holders.into_iter().filter(|(_, bundle)| !rewritten.contains(bundle)).collect(),
        })
    }

    fn check_blocked(&self, blocked: &[SellerId], mut report: impl FnMut(Code, SkuField, String)) {
        if blocked.len() > MAX_BLOCKED_SELLERS {
            let message = format!("A SKU blocks {MAX_BLOCKED_SELLERS} sellers at most, not {}.", blocked.len());
            return report(Code::Invalid, SkuField::BlockedSellerIds, message);
        }
        for (index, id) in blocked.iter().enumerate().filter(|(_, id)| !self.sellers.contains(id)) {
            report(Code::NotFound, SkuField::BlockedSellerId(index), super::no_seller(id));
        }
    }

    fn check_parts(&self, bundle: &SkuId, parts: &[Component], mut report: impl FnMut(Code, SkuField, String)) {
        if parts.len() > MAX_COMPONENTS {
            let message = format!("A bundle has {MAX_COMPONENTS} components at most, not {}.", parts.len());
            return report(Code::Invalid, SkuField::Components, message);
        }
        if let Some(holder) = self.holders.get(bundle) {
            let message = format!("SKU {bundle} is a component of {holder}, and bundles do not nest.");
            report(Code::Invalid, SkuField::Components, message);
        }
        for (index, Component { sku_id, quantity }) in parts.iter().enumerate() {
            let id_field = SkuField::ComponentSkuId(index);
            match self.bundles.get(sku_id) {
                None => report(Code::NotFound, id_field, super::no_sku(sku_id)),
                Some(true) => {
                    report(Code::Invalid, id_field, format!("SKU {sku_id} is a bundle, and bundles do not nest."))
                }
                Some(false) if parts[..index].iter().any(|earlier| earlier.sku_id == *sku_id) => {
                    report(Code::Invalid, id_field, format!("SKU {sku_id} is listed twice."))
                }
                Some(false) => {}
            }
            if *quantity < 1 {
                report(
                    Code::Invalid,
                    SkuField::ComponentQuantity(index),
                    format!("A quantity is at least 1, not {quantity}."),
                );
            }
        }
    }
}

pub(super) async fn check(
    connection: &mut PgConnection,
    input: &[ProductInput],
) -> Result<Vec<RuleViolation<ProductPath>>> {
    let mut violations = Vec::new();
    let mut supplies = input.iter().flat_map(|product| &product.skus).map(|sku| &sku.supply);
    if supplies.all(|supply| supply.blocked().is_empty() && supply.parts().is_empty()) {
        return Ok(violations);
    }
    let referents = Referents::load(connection, input).await?;
    for (product_index, product) in input.iter().enumerate() {
        for (sku_index, sku) in product.skus.iter().enumerate() {
            let mut report = |code, field, message: String| {
                let path = ProductPath { product_index, field: ProductField::Sku { sku_index, field } };
                violations.push(RuleViolation::new(code, path, message));
            };
            referents.check_blocked(sku.supply.blocked(), &mut report);
            referents.check_parts(&sku.id, sku.supply.parts(), &mut report);
        }
    }
    Ok(violations)
}

/// A statement of its own, so that SKUs which keep the defaults pay nothing for it.
pub(super) async fn store(connection: &mut PgConnection, skus: &[(Option<Sku>, Sku)]) -> Result<()> {
    let default = SupplyInput::default().over(None);
    let changed: Vec<&Sku> = skus
        .iter()
        .filter(|(before, after)| after.supply != *before.as_ref().map_or(&default, |before| &before.supply))
        .map(|(_, after)| after)
        .collect();
    if changed.is_empty() {
        return Ok(());
    }
    sqlx::query(
        "UPDATE skus
         SET trial = n.trial, storage = n.storage, has_supplier = n.has_supplier, components = n.components,
             blocked_seller_ids = ARRAY(SELECT jsonb_array_elements_text(n.blocked))
         FROM unnest($1::text[], $2::boolean[], $3::storage_kind[], $4::boolean[], $5::jsonb[], $6::jsonb[])
              n (id, trial, storage, has_supplier, blocked, components)
         WHERE skus.id = n.id",
    )
    .bind(column(&changed, |sku| &sku.id))
    .bind(column(&changed, |sku| sku.supply.trial))
    .bind(column(&changed, |sku| sku.supply.storage))
    .bind(column(&changed, |sku| sku.supply.has_supplier))
    .bind(column(&changed, |sku| Json(&sku.supply.blocked_seller_ids)))
    .bind(column(&changed, |sku| Json(&sku.supply.components)))
    .execute(connection)
    .await?;
    Ok(())
}
