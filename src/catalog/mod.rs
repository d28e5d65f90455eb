//! The host shop's sellers, products and SKUs, as it tells them to us.

mod input_path;
mod products;
mod sellers;
mod supply;

use async_graphql::{InputObject, MaybeUndefined, SimpleObject};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgExecutor};

pub use self::input_path::{ProductField, ProductPath, SkuField};
pub use self::products::{MAX_SPECS, ProductInput, SkuInput, Stored, Upserted, check_products, upsert_products};
pub use self::sellers::{PremisesInput, SellerInput, SellerType, check_sellers, upsert_sellers};
pub use self::supply::{Component, MAX_COMPONENTS, Storage, Supply, SupplyInput, bundles_with};
pub use crate::platform::caller::SellerId;
use crate::platform::error::Result;
use crate::platform::money::Money;
use crate::platform::page::Page;

crate::host_id!(ProductId);
crate::host_id!(SkuId);

/// A third party on the marketplace, or one of the retailer's own stores.
#[derive(Clone, Debug, PartialEq, FromRow, SimpleObject)]
#[graphql(complex)]
pub struct Seller {
    /// The host shop's id.
    pub id: SellerId,
    /// The name that shoppers see.
    pub name: String,
    /// Whether it is the retailer's own store or a third party.
    #[graphql(name = "type")]
    #[sqlx(rename = "type")]
    pub seller_type: SellerType,
    #[graphql(skip)]
    pub storage: Vec<Storage>,
}

/// A product of the host shop. Shoppers order its SKUs.
#[derive(Clone, Debug, PartialEq, FromRow, SimpleObject)]
#[graphql(complex)]
pub struct Product {
    /// The host shop's id.
    pub id: ProductId,
    /// The name that shoppers see.
    pub name: String,
    /// The URL of its image.
    pub image_url: Option<String>,
    #[graphql(skip)]
    pub seller_id: Option<SellerId>,
}

/// One variant of a product.
#[derive(Clone, Debug, PartialEq, FromRow, SimpleObject)]
#[graphql(complex)]
pub struct Sku {
    /// The host shop's id.
    pub id: SkuId,
    #[graphql(skip)]
    pub product_id: ProductId,
    /// The attributes that distinguish it from the product's other SKUs.
    #[sqlx(json)]
    pub specs: Vec<Spec>,
    /// The catalogue price.
    pub price: Money,
    #[graphql(skip)]
    pub stock: i32,
    /// Whether the host shop has it on the shelf outside a sale.
    pub listed: bool,
    /// Whether it is permanently withdrawn from sale.
    pub discontinued: bool,
    #[graphql(skip)]
    #[sqlx(flatten)]
    pub supply: Supply,
}

/// One attribute of a SKU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, SimpleObject, InputObject)]
#[graphql(input_name = "SpecInput")]
pub struct Spec {
    /// Such as "Colour"; 1 to 100 characters.
    pub name: String,
    /// Such as "Red"; 1 to 200 characters.
    pub value: String,
}

/// What an optional field of an input leaves of the stored `value`.
fn merged<T: Clone>(given: &MaybeUndefined<T>, mut value: Option<T>) -> Option<T> {
    given.clone().update_to(&mut value);
    value
}

pub fn no_seller(id: &SellerId) -> String {
    format!("There is no seller {id}. Upsert it first.")
}

pub fn no_sku(id: &SkuId) -> String {
    format!("There is no SKU {id}. Upsert it first.")
}

pub async fn sellers(executor: impl PgExecutor<'_>, ids: &[SellerId]) -> Result<Vec<Seller>> {
    Ok(sqlx::query_as("SELECT * FROM sellers WHERE id = ANY($1)").bind(ids).fetch_all(executor).await?)
}

pub async fn products(executor: impl PgExecutor<'_>, ids: &[ProductId]) -> Result<Vec<Product>> {
    Ok(sqlx::query_as("SELECT * FROM products WHERE id = ANY($1)").bind(ids).fetch_all(executor).await?)
}

pub async fn list_sku_ids(executor: impl PgExecutor<'_>, product_ids: &[&ProductId]) -> Result<Vec<SkuId>> {
    Ok(sqlx::query_scalar("SELECT id FROM skus WHERE product_id = ANY($1)")
        .bind(product_ids)
        .fetch_all(executor)
        .await?)
}

pub async fn skus(executor: impl PgExecutor<'_>, ids: &[SkuId]) -> Result<Vec<Sku>> {
    Ok(sqlx::query_as("SELECT * FROM skus WHERE id = ANY($1)").bind(ids).fetch_all(executor).await?)
}

/// The product of each SKU, in the order of `ids`.
pub async fn products_of_skus(executor: impl PgExecutor<'_>, ids: &[&str]) -> Result<Vec<Option<String>>> {
    Ok(sqlx::query_scalar(
        "SELECT ARRAY(SELECT (SELECT product_id FROM skus WHERE id = requested) FROM unnest($1::text[]) requested)",
    )
    .bind(ids)
    .fetch_one(executor)
    .await?)
}

pub async fn list_sellers(executor: impl PgExecutor<'_>, page: &Page<SellerId>) -> Result<Vec<Seller>> {
    Ok(sqlx::query_as("SELECT * FROM sellers WHERE id > coalesce($1, '') ORDER BY id LIMIT $2")
        .bind(&page.after)
        .bind(page.limit())
        .fetch_all(executor)
        .await?)
}

/// SKUs in the order of their products, so that a seller's list can follow an index.
pub async fn list_skus(
    executor: impl PgExecutor<'_>,
    seller_id: Option<&SellerId>,
    product_id: Option<&ProductId>,
    page: &Page<(ProductId, SkuId)>,
) -> Result<Vec<Sku>> {
    let (after_product, after_sku) = page.after.clone().unzip();
    Ok(sqlx::query_as(
        "SELECT s.*
         FROM products p
         CROSS JOIN LATERAL (
             SELECT * FROM skus
             WHERE product_id = p.id AND (p.id IS DISTINCT FROM $3 OR id > $4)
             ORDER BY id LIMIT $5
         ) s
         WHERE ($1::text IS NULL OR p.seller_id = $1) AND ($2::text IS NULL OR p.id = $2) AND p.id >= coalesce($3, '')
         ORDER BY p.id, s.id LIMIT $5",
    )
    .bind(seller_id)
    .bind(product_id)
    .bind(after_product)
    .bind(after_sku)
    .bind(page.limit())
    .fetch_all(executor)
    .await?)
}
