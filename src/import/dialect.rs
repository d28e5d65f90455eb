//! The product exports of other shop systems that import as a catalog: how to recognize them, and their headers.

use serde::{Deserialize, Serialize};

use super::column::{Column, ImportKind};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Dialect {
    #[default]
    Standard,
    Shopify,
    WooCommerce,
}

impl Dialect {
    /// `keys` are a row's headers, as `normalize::to_key` writes them.
    pub fn detect(kind: ImportKind, keys: &[&str]) -> Self {
        let has_columns = |dialect: Self, columns: &[Column]| {
            columns.iter().all(|column| dialect.get_header_keys(*column).iter().any(|key| keys.contains(key)))
        };
        let has_shopify_key = keys.contains(&"variantprice") || keys.contains(&"urlhandle");
        let has_woocommerce_key =
            has_columns(Self::WooCommerce, &[Column::Parent]) || has_columns(Self::WooCommerce, &[Column::InStock]);
        if kind != ImportKind::Catalog || has_columns(Self::Standard, &[Column::ProductId]) {
            Self::Standard
        } else if has_shopify_key && has_columns(Self::Shopify, &[Column::ProductId, Column::ProductName]) {
            Self::Shopify
        } else if has_woocommerce_key
            && has_columns(Self::WooCommerce, &[Column::ProductId, Column::ProductType, Column::ListPrice])
        {
            Self::WooCommerce
        } else {
            Self::Standard
        }
    }

    /// The columns that the dialect has in addition to those of the import's kind.
    pub fn get_extra_columns(self) -> &'static [Column] {
        if self == Self::WooCommerce { &[Column::ProductType, Column::Parent, Column::InStock] } else { &[] }
    }

    pub fn get_header_keys(self, column: Column) -> &'static [&'static str] {
        match (self, column) {
            (Self::Shopify, Column::ProductId) => &["handle", "urlhandle"],
            (Self::Shopify, Column::ProductName) => &["title"],
            (Self::Shopify, Column::SkuId) => &["variantsku", "sku"],
            (Self::Shopify, Column::ListPrice) => &["variantprice", "price"],
            (Self::Shopify, Column::Stock) => &["variantinventoryqty", "inventoryquantity", "stock"],
            (Self::Shopify, Column::ImageUrl) => &["imagesrc", "productimageurl"],
            (Self::WooCommerce, Column::ProductId) => &["id"],
            (Self::WooCommerce, Column::ListPrice) => &["regularprice", "常规售价", "原价"],
            (Self::WooCommerce, Column::ImageUrl) => &["images"],
            (Self::WooCommerce, Column::ProductType) => &["type", "类型"],
            (Self::WooCommerce, Column::Parent) => &["parent", "父级", "上层"],
            (Self::WooCommerce, Column::InStock) => &["instock", "有货", "有库存"],
            _ => column.get_header_keys(),
        }
    }
}
