//! Writes products and their SKUs. `campaign` carries the change on to the goods.

use std::collections::{HashMap, HashSet};

use async_graphql::{InputObject, MaybeUndefined};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::input_path::{ProductField, ProductPath, SkuField};
use super::{Product, ProductId, Seller, SellerId, Sku, SkuId, Spec, SupplyInput, merged, supply};
use crate::platform::database::{Lock, column};
use crate::platform::error::{Code, Problems, Result, RuleViolation, valid};
use crate::platform::money::{Currency, Exact};
use crate::platform::text::{self, storable};

pub const MAX_SPECS: usize = 20;

/// A product to create or change. An optional field left out keeps its value; null clears it.
#[derive(Clone, Debug, InputObject)]
pub struct ProductInput {
    /// The host shop's id, kept as text; 1 to 255 characters.
    pub id: ProductId,
    /// 1 to 500 characters.
    pub name: String,
    /// Up to 2,000 characters.
    pub image_url: MaybeUndefined<String>,
    /// An existing seller. A product without a seller belongs to the host shop itself.
    pub seller_id: MaybeUndefined<SellerId>,
    /// The SKUs to create or update. Omitted SKUs are unchanged.
    pub skus: Vec<SkuInput>,
}

/// A SKU to create or change. An optional field left out keeps its value; null restores its default.
#[derive(Clone, Debug, InputObject)]
pub struct SkuInput {
    /// The host shop's id, kept as text. A SKU never moves to another product.
    pub id: SkuId,
    /// The catalogue price, with no more decimals than the currency has.
    pub price: Exact,
    /// Units on hand, including those set aside for sales or held, and excluding those of confirmed orders. Every upsert
    /// counts as a new stock count, even with the same number.
    pub stock: i32,
    /// Up to 20.
    pub specs: MaybeUndefined<Vec<Spec>>,
    /// Whether it is on the shelf outside a sale; true by default.
    pub listed: MaybeUndefined<bool>,
    /// Whether it is permanently withdrawn from sale; false by default.
    pub discontinued: MaybeUndefined<bool>,
    #[graphql(flatten)]
    pub supply: SupplyInput,
}

pub struct Upserted {
    /// The SKUs that it created or changed, each with what it was before.
    pub skus: Vec<(Option<Sku>, Sku)>,
    /// The SKUs that it left as they were.
    pub unchanged_skus: Vec<SkuId>,
    /// The products that passed from the platform to a seller, or back.
    pub handed_over: Vec<ProductId>,
}

/// What the catalogue holds of the things that an upsert names.
pub struct Stored {
    pub sellers: HashMap<SellerId, Seller>,
    pub products: HashMap<ProductId, Product>,
    pub skus: HashMap<SkuId, Sku>,
}

/// Why an upsert would be refused, if at all. Writes nothing.
pub async fn check_products(
    connection: &mut PgConnection,
    currency: Currency,
    input: &[ProductInput],
) -> Result<(Stored, Vec<RuleViolation<ProductPath>>)> {
    let stored = load(connection, input).await?;
    let mut violations = find_violations(input, &stored, currency);
    violations.extend(supply::check(connection, input).await?);
    Ok((stored, violations))
}

pub async fn upsert_products(
    connection: &mut PgConnection,
    currency: Currency,
    input: &[ProductInput],
) -> Result<Upserted> {
    Lock::Catalog.take(connection).await?;
    let (mut stored, violations) = check_products(connection, currency, input).await?;
    Problems::from_iter(violations).finish()?;

    let mut products = Vec::new();
    let mut skus = Vec::new();
    let mut unchanged_skus = Vec::new();
    let mut handed_over = Vec::new();
    for item in input {
        let before = stored.products.remove(&item.id);
        let product = Product {
            id: item.id.clone(),
            name: item.name.trim().into(),
            image_url: merged(&item.image_url, before.as_ref().and_then(|before| before.image_url.clone())),
            seller_id: merged(&item.seller_id, before.as_ref().and_then(|before| before.seller_id.clone())),
        };
        if before.as_ref().is_some_and(|before| before.seller_id.is_some() != product.seller_id.is_some()) {
            handed_over.push(item.id.clone());
        }
        if before.as_ref() != Some(&product) {
            products.push(product);
        }
        for sku in &item.skus {
            let before = stored.skus.remove(&sku.id);
            let after = Sku {
                id: sku.id.clone(),
                product_id: item.id.clone(),
                specs: merged(&sku.specs, before.as_ref().map(|before| before.specs.clone())).unwrap_or_default(),
                price: valid("input", currency.price(sku.price.0))?,
                stock: sku.stock,
                listed: merged(&sku.listed, before.as_ref().map(|before| before.listed)).unwrap_or(true),
                discontinued: merged(&sku.discontinued, before.as_ref().map(|before| before.discontinued))
                    .unwrap_or(false),
                supply: sku.supply.over(before.as_ref().map(|before| &before.supply)),
            };
            if before.as_ref() != Some(&after) {
                skus.push((before, after));
            } else {
                unchanged_skus.push(after.id);
            }
        }
    }
    store(connection, &products, &skus).await?;
    supply::store(connection, &skus).await?;
    Ok(Upserted { skus, unchanged_skus, handed_over })
}

async fn load(connection: &mut PgConnection, input: &[ProductInput]) -> Result<Stored> {
    let seller_ids = storable(input.iter().filter_map(|product| Some(&product.seller_id.value()?.0)));
    let product_ids = storable(input.iter().map(|product| &product.id.0));
    let sku_ids = storable(input.iter().flat_map(|product| &product.skus).map(|sku| &sku.id.0));
    let sellers = super::sellers(&mut *connection, &seller_ids).await?;
    let products = super::products(&mut *connection, &product_ids).await?;
    let skus = super::skus(&mut *connection, &sku_ids).await?;
    Ok(Stored {
        sellers: sellers.into_iter().map(|seller| (seller.id.clone(), seller)).collect(),
        products: products.into_iter().map(|product| (product.id.clone(), product)).collect(),
        skus: skus.into_iter().map(|sku| (sku.id.clone(), sku)).collect(),
    })
}

fn find_violations(input: &[ProductInput], stored: &Stored, currency: Currency) -> Vec<RuleViolation<ProductPath>> {
    let mut violations = Vec::new();
    let (mut seen_products, mut seen_skus) = (HashSet::new(), HashSet::new());
    for (product_index, product) in input.iter().enumerate() {
        let get_path = |field| ProductPath { product_index, field };
        let mut check = |field, result| violations.extend(RuleViolation::from_check(get_path(field), result));
        check(ProductField::Id, text::check_id(&product.id.0));
        if !seen_products.insert(&product.id) {
            check(ProductField::Id, Err(format!("Product {} is listed twice.", product.id)));
        }
        check(ProductField::Name, text::trimmed("A name", &product.name, 1..=500).map(drop));
        if let Some(url) = product.image_url.value() {
            check(ProductField::ImageUrl, text::check("An image URL", url, 0..=2_000));
        }
        if let Some(id) = product.seller_id.value().filter(|id| !stored.sellers.contains_key(id)) {
            violations.push(RuleViolation::new(Code::NotFound, get_path(ProductField::SellerId), super::no_seller(id)));
        }
        for (sku_index, sku) in product.skus.iter().enumerate() {
            let mut check = |field, result| {
                violations.extend(RuleViolation::from_check(get_path(ProductField::Sku { sku_index, field }), result));
            };
            let owner = stored.skus.get(&sku.id).map_or(&product.id, |sku| &sku.product_id);
            check(SkuField::Id, text::check_id(&sku.id.0));
            if !seen_skus.insert(&sku.id) {
                check(SkuField::Id, Err(format!("SKU {} is listed twice.", sku.id)));
            } else if *owner != product.id {
                check(SkuField::Id, Err(format!("SKU {} belongs to product {owner}, and cannot move.", sku.id)));
            }
            check(SkuField::Price, currency.price(sku.price.0).map(drop));
            if sku.stock < 0 {
                check(SkuField::Stock, Err(format!("Stock cannot be negative: {}.", sku.stock)));
            }
            check(SkuField::Specs, sku.specs.value().map_or(Ok(()), |specs| check_specs(specs)));
        }
    }
    violations
}

fn check_specs(specs: &[Spec]) -> Result<(), String> {
    if specs.len() > MAX_SPECS {
        return Err(format!("A SKU has {MAX_SPECS} specs at most, not {}.", specs.len()));
    }
    specs.iter().try_for_each(|spec| {
        text::check("A spec's name", &spec.name, 1..=100)?;
        text::check("A spec's value", &spec.value, 1..=200)
    })
}

async fn store(connection: &mut PgConnection, products: &[Product], skus: &[(Option<Sku>, Sku)]) -> Result<()> {
    sqlx::query(
        "INSERT INTO products (id, name, image_url, seller_id)
         SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[])
         ON CONFLICT (id) DO UPDATE
         SET name = excluded.name, image_url = excluded.image_url, seller_id = excluded.seller_id",
    )
    .bind(column(products, |product| &product.id))
    .bind(column(products, |product| &product.name))
    .bind(column(products, |product| product.image_url.as_ref()))
    .bind(column(products, |product| product.seller_id.as_ref()))
    .execute(&mut *connection)
    .await?;
    sqlx::query(
        "INSERT INTO skus (id, product_id, price, stock, specs, listed, discontinued)
         SELECT * FROM unnest($1::text[], $2::text[], $3::numeric[], $4::integer[], $5::jsonb[], $6::boolean[], $7::boolean[])
         ON CONFLICT (id) DO UPDATE
         SET price = excluded.price, stock = excluded.stock, specs = excluded.specs,
             listed = excluded.listed, discontinued = excluded.discontinued",
    )
    .bind(column(skus, |(_, sku)| &sku.id))
    .bind(column(skus, |(_, sku)| &sku.product_id))
    .bind(column(skus, |(_, sku)| sku.price))
    .bind(column(skus, |(_, sku)| sku.stock))
    .bind(column(skus, |(_, sku)| Json(&sku.specs)))
    .bind(column(skus, |(_, sku)| sku.listed))
    .bind(column(skus, |(_, sku)| sku.discontinued))
    .execute(connection)
    .await?;
    Ok(())
}
