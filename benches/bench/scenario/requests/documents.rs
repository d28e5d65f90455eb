//! The rows of the `requests` scenario. To time another document, add an entry to `ROWS`.
//!
//! A document may declare these variables, which differ by shopper: `$goodId: ID!`, `$skuId: ID!`, `$rangeId: ID!`,
//! `$lines: [CartLineInput!]!` and `$input: OrderPlaceInput!`.

use crate::{scenario::board::BOARD, shoppers::ORDER_PLACE};

pub struct Row {
    /// What `--only` matches.
    pub key: &'static str,
    pub description: &'static str,
    pub query: &'static str,
    /// Text that every response must contain.
    pub expected_text: &'static str,
    pub mode: Mode,
    /// The key of the row that this one is compared with, and the target ratio if there is one.
    pub reference: Option<(&'static str, Option<f64>)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Query,
    /// Served by the JSON-in-Redis baseline.
    BaselineQuery,
    /// Each request has its own `extensions`.
    UniqueQuery,
    /// Each request has its own comment in the document.
    UniqueDocument,
    /// Each request accepts gzip, and each response must use it.
    CompressedQuery,
    /// The host upserts a product that is not on sale 20 times a second.
    QueryDuringUpserts,
    /// Each request is a new shopper's order for one hot good.
    Order,
}

const REDIS_BOARD: &str = "redis-board";
const PLAIN_ORDERS: &str = "plain-orders";
const LAST_BOARD_GOOD: &str = "kettle no. 50";
const PERSONAL_BOARD: &str = "query Board { shop { now } board { name ranges { hour promotionGoods(first: 50) { \
    nodes { id name imageUrl price originalPrice remaining waitlistPosition } } } } }";
const PUBLIC_PAGE: &str = "query Good($goodId: ID!) { promotionGood(id: $goodId) { id name imageUrl price \
    originalPrice remaining seller { id name } range { id startsAt endsAt } sku { id currentPrice } } }";

pub const ROWS: &[Row] = &[
    Row {
        key: REDIS_BOARD,
        description: "The 50-good board as JSON in Redis",
        query: BOARD,
        expected_text: LAST_BOARD_GOOD,
        mode: Mode::BaselineQuery,
        reference: None,
    },
    Row {
        key: "clock-board",
        description: "A 50-good board with `shop { now }`",
        query: "query Board { shop { now } board { name ranges { hour promotionGoods(first: 50) { \
            nodes { id name imageUrl price originalPrice remaining } } } } }",
        expected_text: LAST_BOARD_GOOD,
        mode: Mode::Query,
        reference: Some((REDIS_BOARD, Some(4.0))),
    },
    Row {
        key: "personal-board",
        description: "The same with `waitlistPosition` on each good",
        query: PERSONAL_BOARD,
        expected_text: LAST_BOARD_GOOD,
        mode: Mode::Query,
        reference: Some((REDIS_BOARD, Some(3.0))),
    },
    Row {
        key: "unique-board",
        description: "A board whose request bytes never repeat",
        query: BOARD,
        expected_text: LAST_BOARD_GOOD,
        mode: Mode::UniqueQuery,
        reference: Some((REDIS_BOARD, Some(0.8))),
    },
    Row {
        key: PLAIN_ORDERS,
        description: "Plain orders on one hot good",
        query: ORDER_PLACE,
        expected_text: r#""status":"RESERVED""#,
        mode: Mode::Order,
        reference: None,
    },
    Row {
        key: "apollo-orders",
        description: "`orderPlace` that selects the order's good",
        query: "mutation Buy($input: OrderPlaceInput!) { orderPlace(input: $input) { \
            order { id status promotionGood { id name remaining } } userErrors { code } } }",
        expected_text: r#""remaining":"#,
        mode: Mode::Order,
        reference: Some((PLAIN_ORDERS, Some(0.8))),
    },
    Row {
        key: "personal-page",
        description: "One good's page, with seller, range and `waitlistPosition`",
        query: "query Good($goodId: ID!) { promotionGood(id: $goodId) { id name imageUrl price originalPrice \
            remaining waitlistPosition seller { id name } range { id startsAt endsAt } } }",
        expected_text: "Foundry no.",
        mode: Mode::Query,
        reference: Some((PLAIN_ORDERS, Some(1.0))),
    },
    Row {
        key: "order-list",
        description: "`orders(first: 10)` with each order's good",
        query: "query Orders { orders(first: 10) { nodes { id status total expiresAt promotionGood { id name } } } }",
        expected_text: "kettle no.",
        mode: Mode::Query,
        reference: Some((PLAIN_ORDERS, Some(1.0))),
    },
    Row {
        key: "cart-quote",
        description: "A shopper's 5-line `cartQuote`",
        query: "query Quote($lines: [CartLineInput!]!) { cartQuote(lines: $lines) { \
            total lines { skuId unitPrice total promotionGood { id } notice { code } } } }",
        expected_text: r#""unitPrice":"9.90""#,
        mode: Mode::Query,
        reference: Some((PLAIN_ORDERS, Some(0.7))),
    },
    Row {
        key: "quiet-pages",
        description: "Public detail pages",
        query: PUBLIC_PAGE,
        expected_text: "Foundry no.",
        mode: Mode::Query,
        reference: None,
    },
    Row {
        key: "upsert-pages",
        description: "The same while the host upserts other products 20 times a second",
        query: PUBLIC_PAGE,
        expected_text: "Foundry no.",
        mode: Mode::QueryDuringUpserts,
        reference: Some(("quiet-pages", Some(0.9))),
    },
    Row {
        key: "gzip-board",
        description: "The personal board, gzipped",
        query: PERSONAL_BOARD,
        expected_text: "",
        mode: Mode::CompressedQuery,
        reference: Some((REDIS_BOARD, None)),
    },
    Row {
        key: "more-apollo-board",
        description: "A board with fragments, `__typename`, `status`, `waitlistLength` and both personal fields",
        query: "query Board { board { __typename id ranges { __typename id promotionGoods(first: 50) { __typename \
            edges { __typename cursor node { ...Tile } } pageInfo { __typename hasNextPage endCursor } } } } } \
            fragment Tile on PromotionGood { __typename id name price status waitlistLength waitlistPosition \
            shopperAllowance }",
        expected_text: LAST_BOARD_GOOD,
        mode: Mode::Query,
        reference: Some((REDIS_BOARD, None)),
    },
    Row {
        key: "more-home",
        description: "A board beside the shopper's open holds",
        query: "query Home { shop { now } board { ranges { promotionGoods(first: 50) { nodes { id name price } } } } \
            orders(status: RESERVED) { nodes { id expiresAt } } }",
        expected_text: LAST_BOARD_GOOD,
        mode: Mode::Query,
        reference: Some((REDIS_BOARD, None)),
    },
    Row {
        key: "more-in-stock",
        description: "A filtered board with allowances",
        query: "query InStock { board { ranges { promotionGoods(first: 40, inStock: true) { \
            nodes { id name price shopperAllowance seller { name } } } } } }",
        expected_text: LAST_BOARD_GOOD,
        mode: Mode::Query,
        reference: Some((REDIS_BOARD, None)),
    },
    Row {
        key: "more-unique-text",
        description: "A board whose document never repeats",
        query: BOARD,
        expected_text: LAST_BOARD_GOOD,
        mode: Mode::UniqueDocument,
        reference: Some((REDIS_BOARD, None)),
    },
    Row {
        key: "more-product",
        description: "A product page by SKU, with the lowest price and the allowance",
        query: "query Product($skuId: ID!) { sku(id: $skuId) { id currentPrice onShelf specs { name value } \
            product { name seller { name } } promotionGood { id status price lowestPrice30Days shopperAllowance } } }",
        expected_text: "Foundry no.",
        mode: Mode::Query,
        reference: Some((PLAIN_ORDERS, None)),
    },
    Row {
        key: "more-good-orders",
        description: "A good's page with the shopper's orders of it",
        query: "query Good($goodId: ID!) { promotionGood(id: $goodId) { id name remaining } \
            orders(promotionGoodId: $goodId) { nodes { id status } } }",
        expected_text: "kettle no.",
        mode: Mode::Query,
        reference: Some((PLAIN_ORDERS, None)),
    },
    Row {
        key: "more-history",
        description: "An order history with each good's SKU, product and seller",
        query: "query History { orders { edges { cursor node { id status total createdAt promotionGood { name \
            imageUrl sku { product { name seller { name } } } } } } pageInfo { hasNextPage } } }",
        expected_text: "Foundry no.",
        mode: Mode::Query,
        reference: Some((PLAIN_ORDERS, None)),
    },
    Row {
        key: "more-cart",
        description: "A cart with each line's good, price and allowance",
        query: "query Cart($lines: [CartLineInput!]!) { shop { now currency } cartQuote(lines: $lines) { total \
            lines { skuId total promotionGood { name imageUrl originalPrice shopperAllowance range { endsAt } } } } }",
        expected_text: "kettle no.",
        mode: Mode::Query,
        reference: Some((PLAIN_ORDERS, None)),
    },
    Row {
        key: "more-calendar",
        description: "The calendar of activities, with their sellers",
        query: "query Calendar { activities(first: 7) { nodes { name day status ranges { hour } \
            sellers(first: 5) { nodes { name } } } } }",
        expected_text: "Foundry no.",
        mode: Mode::Query,
        reference: Some((PLAIN_ORDERS, None)),
    },
    Row {
        key: "more-lotteries",
        description: "The list of lotteries, beside the clock",
        query: "query Lotteries { shop { now } lotteries { nodes { id name status } } }",
        expected_text: "lotteries",
        mode: Mode::Query,
        reference: Some((PLAIN_ORDERS, None)),
    },
];
