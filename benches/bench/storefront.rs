//! The fixture of the read scenarios: 1,000 goods of 20 sellers, and shoppers who have orders and a waitlist entry.
//! Goods are identified by their number, from 1; the first 50 are on the board.

use anyhow::Result;
use doorbuster::cli::client::id_of;
use memchr::memmem;
use serde_json::{Value, json};

use crate::{
    Bench, load,
    shop::{self, ACTIVITY_NAME, Sale, Shop},
    shoppers,
    stack::Stores,
};

pub const SALE: Sale = Sale { goods: 1_000, units_each: 1_000_000 };
pub const BOARD_SIZE: usize = 50;
/// The first goods of the board are sold out and have waitlists.
pub const SOLD_OUT_COUNT: usize = 10;
/// The first tokens of the crowd belong to shoppers with a history.
pub const SHOPPER_COUNT: usize = 10_000;
const ORDERS_PER_SHOPPER: usize = 3;
const SELLER_COUNT: usize = 20;
const CART_LINE_COUNT: usize = 5;

/// Returns the id and name of a good's seller.
pub fn get_seller(good_number: usize) -> (String, String) {
    let number = good_number % SELLER_COUNT;
    (format!("seller-{number}"), format!("Foundry no. {number}"))
}

pub fn get_waitlisted_good(shopper_index: usize) -> usize {
    1 + shopper_index % SOLD_OUT_COUNT
}

/// Returns the goods that a shopper has already ordered, none of which is on the board.
pub fn get_ordered_goods(shopper_index: usize) -> impl Iterator<Item = usize> {
    (0..ORDERS_PER_SHOPPER).map(move |order| get_off_board_good(shopper_index + order * 101))
}

fn get_off_board_good(seed: usize) -> usize {
    BOARD_SIZE + 1 + seed % (SALE.goods - BOARD_SIZE)
}

/// Builds a cart whose first line is `good_number`, and whose second is a good that the shopper holds.
pub fn build_cart_lines(shopper_index: usize, good_number: usize) -> Value {
    let others = (0..CART_LINE_COUNT - 1).map(|line| get_off_board_good(shopper_index + line * 37));
    let numbers = std::iter::once(good_number).chain(others);
    numbers.map(|number| json!({ "skuId": format!("sku-{number}"), "quantity": 1 })).collect()
}

pub fn build_request(token: &str, query: &str, variables: Value) -> Vec<u8> {
    load::post(token, &json!({ "query": query, "variables": variables }).to_string())
}

/// Returns whether a response body contains `expected_text` and no GraphQL error.
pub fn is_success(body: &[u8], expected_text: &str) -> bool {
    memmem::find(body, expected_text.as_bytes()).is_some() && memmem::find(body, br#""errors":"#).is_none()
}

/// A Doorbuster node with the fixture loaded through its API.
pub struct Storefront {
    pub shop: Shop,
    pub range_id: String,
    pub good_ids: Vec<String>,
}

impl Storefront {
    pub async fn start(bench: &Bench, stores: &Stores) -> Result<Self> {
        let shop = Shop::start(stores, &[]).await?;
        let sellers = (0..SELLER_COUNT).map(get_seller).map(|(id, name)| json!({ "id": id, "name": name }));
        shop.operator.bulk("sellersUpsert", "SellerInput", sellers.collect()).await?;
        let products = (1..=SALE.goods).map(|number| {
            let mut product = shop::build_product_input(number, SALE.units_each);
            product["sellerId"] = get_seller(number).0.into();
            product
        });
        shop.operator.upsert_products(products.collect()).await?;
        let activity = json!({ "name": ACTIVITY_NAME, "day": shop.today, "ranges": [{ "hour": 0 }] });
        let good_ids = shop.put_on_sale(SALE, activity).await?;
        let range_id = id_of(&shop.operator.call("{ board { ranges { id } } }", json!({})).await?["ranges"][0])?;
        let storefront = Self { shop, range_id, good_ids };
        storefront.create_history(bench).await?;
        Ok(storefront)
    }

    pub fn get_good_id(&self, number: usize) -> &str {
        &self.good_ids[number - 1]
    }

    async fn create_history(&self, bench: &Bench) -> Result<()> {
        const ADJUST: &str = "mutation($id: ID!, $by: Int!) { promotionGoodAdjust(id: $id, by: $by, \
            reason: \"Leaves one unit\", idempotencyKey: \"setup\") { userErrors { message } } }";
        const JOIN: &str = "mutation($id: ID!) { waitlistJoin(promotionGoodId: $id) { userErrors { code } } }";
        let build_order = |token: &str, number| {
            let input = json!({ "promotionGoodId": self.get_good_id(number), "idempotencyKey": "history" });
            build_request(token, shoppers::ORDER_PLACE, json!({ "input": input }))
        };
        let (mut orders, mut joins) = (Vec::new(), Vec::new());
        for number in 1..=SOLD_OUT_COUNT {
            let variables = json!({ "id": self.get_good_id(number), "by": 1 - i64::try_from(SALE.units_each)? });
            self.shop.operator.call(ADJUST, variables).await?;
            orders.push(build_order(&shoppers::token("last-buyer", "shopper")?, number));
        }
        for (index, token) in bench.shoppers.tokens[..SHOPPER_COUNT].iter().enumerate() {
            orders.extend(get_ordered_goods(index).map(|number| build_order(token, number)));
            joins.push(build_request(token, JOIN, json!({ "id": self.get_good_id(get_waitlisted_good(index)) })));
        }
        for requests in [orders, joins] {
            let is_accepted = |body: &[u8]| is_success(body, r#""userErrors":[]"#);
            load::run(self.shop.process.address, &requests, bench.plan.exactly(requests.len()), is_accepted).await?;
        }
        Ok(())
    }
}
