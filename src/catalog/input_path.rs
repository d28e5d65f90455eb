//! Typed paths into the input of a product upsert. `Display` gives the path in the GraphQL arguments.

use std::fmt;

/// The location of a value in a list of `ProductInput`s.
#[derive(Clone, Copy, Debug)]
pub struct ProductPath {
    pub product_index: usize,
    pub field: ProductField,
}

#[derive(Clone, Copy, Debug)]
pub enum ProductField {
    Id,
    Name,
    ImageUrl,
    SellerId,
    Sku { sku_index: usize, field: SkuField },
}

#[derive(Clone, Copy, Debug)]
pub enum SkuField {
    Id,
    Price,
    Stock,
    Specs,
    BlockedSellerIds,
    BlockedSellerId(usize),
    Components,
    ComponentSkuId(usize),
    ComponentQuantity(usize),
}

impl fmt::Display for ProductPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "input.{}.", self.product_index)?;
        match self.field {
            ProductField::Id => formatter.write_str("id"),
            ProductField::Name => formatter.write_str("name"),
            ProductField::ImageUrl => formatter.write_str("imageUrl"),
            ProductField::SellerId => formatter.write_str("sellerId"),
            ProductField::Sku { sku_index, field } => write!(formatter, "skus.{sku_index}.{field}"),
        }
    }
}

impl fmt::Display for SkuField {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id => formatter.write_str("id"),
            Self::Price => formatter.write_str("price"),
            Self::Stock => formatter.write_str("stock"),
            Self::Specs => formatter.write_str("specs"),
            Self::BlockedSellerIds => formatter.write_str("blockedSellerIds"),
            Self::BlockedSellerId(index) => write!(formatter, "blockedSellerIds.{index}"),
            Self::Components => formatter.write_str("components"),
            Self::ComponentSkuId(index) => write!(formatter, "components.{index}.skuId"),
            Self::ComponentQuantity(index) => write!(formatter, "components.{index}.quantity"),
        }
    }
}
