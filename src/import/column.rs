//! The kinds of import, their columns, and the header names that select each column.

use serde::{Deserialize, Serialize};

use self::Column::*;

/// The kind of data in a file, which determines the effect of importing it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, async_graphql::Enum, clap::ValueEnum, sqlx::Type,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[sqlx(type_name = "import_kind", rename_all = "snake_case")]
pub enum ImportKind {
    /// Products and SKUs, upserted into the catalogue.
    Catalog,
    /// Suppliers' offers, entered as pending applications.
    Nominations,
    /// The range of each SKU, by its name or start time. Importing approves the SKU into that range.
    Schedule,
}

/// `imports.header` and `imports.read_options` store the variants by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Column {
    ProductId,
    ProductName,
    SkuId,
    ListPrice,
    Stock,
    SellerId,
    SellerName,
    ImageUrl,
    Price,
    Quantity,
    Limit,
    Tags,
    /// A range, by its name or its start time.
    Hour,
    Status,
    /// This column and the next two exist only in WooCommerce's export.
    ProductType,
    Parent,
    InStock,
}

impl ImportKind {
    pub fn get_required_columns(self) -> &'static [Column] {
        match self {
            Self::Catalog => &[ProductId, ProductName, SkuId, ListPrice, Stock],
            Self::Nominations => &[SkuId, Price, Quantity],
            Self::Schedule => &[SkuId, Hour],
        }
    }

    /// The required columns, then the optional ones.
    pub fn list_columns(self) -> impl Iterator<Item = Column> {
        let optional: &[Column] = match self {
            Self::Catalog => &[SellerId, SellerName, ImageUrl],
            Self::Nominations => &[Limit, Tags, Hour, Status],
            Self::Schedule => &[Price, Quantity, Limit, Tags, Status],
        };
        self.get_required_columns().iter().chain(optional).copied()
    }
}

impl Column {
    /// The header in templates and exports.
    pub fn get_title(self) -> &'static str {
        match self {
            ProductId => "Product ID",
            ProductName => "Product name",
            SkuId => "SKU ID",
            ListPrice | Price => "Price",
            Stock => "Stock",
            SellerId => "Seller ID",
            SellerName => "Seller name",
            ImageUrl => "Image URL",
            Quantity => "Quantity",
            Limit => "Limit",
            Tags => "Tags",
            Hour => "Hour",
            Status => "Status",
            ProductType => "Type",
            Parent => "Parent",
            InStock => "In stock",
        }
    }

    /// The column's name in the `column` parameter: `sku_id`.
    pub fn get_option_name(self) -> String {
        self.get_title().to_lowercase().replace(' ', "_")
    }

    /// The headers that mean this column, as `normalize::to_key` writes them.
    #[rustfmt::skip]
    pub fn get_header_keys(self) -> &'static [&'static str] {
        match self {
            ProductId => &["productid", "商品编号", "商品id"],
            ProductName => &["productname", "商品名称"],
            SkuId => &["skuid", "sku编号"],
            ListPrice => &["price", "价格"],
            Stock => &["stock", "库存"],
            SellerId => &["sellerid", "商家编号", "商家id", "卖家编号", "卖家id"],
            SellerName => &["sellername", "商家名称", "卖家名称"],
            ImageUrl => &["imageurl", "图片地址", "图片链接", "图片网址", "图片连结"],
            Price => &[
                "price", "saleprice", "flashprice", "flashsaleprice", "promotionprice", "promotionalprice", "promoprice",
                "specialprice", "dealprice", "offerprice", "discountprice", "discountedprice", "campaignprice",
                "活动价", "活动价格", "秒杀价", "秒杀价格", "促销价", "促销价格", "特价", "优惠价", "抢购价", "折后价",
            ],
            Quantity => &[
                "quantity", "salequantity", "saleqty", "promoquantity", "promoqty", "dealquantity", "flashquantity",
                "活动数量", "活动库存", "秒杀数量", "秒杀库存", "促销数量",
            ],
            Limit => &[
                "limit", "limitpershopper", "limitpercustomer", "limitperuser", "limitperperson", "purchaselimit",
                "maxpercustomer", "maxpershopper", "maxperuser", "maxperperson",
                "限购", "限购数量", "限购数", "每人限购", "每人限购数量", "单人限购", "每人限量",
            ],
            Tags => &["tags", "标签"],
            Hour => &["hour", "场次"],
            Status => &["status", "审核状态"],
            ProductType | Parent | InStock => &[],
        }
    }

    /// Less specific headers, which apply only if the file has none of [`Self::get_header_keys`].
    pub fn get_fallback_keys(self) -> &'static [&'static str] {
        match self {
            ProductId => &["产品编号", "产品id", "spuid", "spu"],
            ProductName => &["name", "名称", "产品名称", "品名"],
            SkuId => &["sku", "skucode", "sku编码"],
            ListPrice => &["originalprice", "listprice", "regularprice", "售价", "原价"],
            Stock => &["库存数量", "库存量", "stockquantity", "inventory", "quantity", "qty"],
            ImageUrl => &["image", "图片"],
            Price => &["价格"],
            Quantity => &["qty", "数量"],
            Tags => &["tag"],
            Hour => &["starthour", "range", "rangename", "starttime", "startsat", "时段", "场次名称"],
            Status => &["状态"],
            SellerId | SellerName | Limit | ProductType | Parent | InStock => &[],
        }
    }

    /// Whether the column holds prices or counts.
    pub fn is_amount(self) -> bool {
        matches!(self, ListPrice | Stock | Price | Quantity | Limit)
    }

    pub fn is_numeric(self) -> bool {
        self.is_amount() || self == Hour
    }

    pub fn is_id(self) -> bool {
        matches!(self, ProductId | SkuId | SellerId)
    }
}
