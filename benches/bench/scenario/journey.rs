//! A shopper's whole visit, with Apollo's `__typename` everywhere: a personal board, a good's page, a quote, an order,
//! its payment by the host, and the list of orders. The rate is completed visits a second.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use doorbuster::cli::load::generate_load;
use serde_json::json;

use super::Design::{self, Doorbuster, Usual};
use crate::{
    Bench,
    baseline::{Baseline, DRAIN_GRACE},
    load::{self, Connection},
    process::Process,
    rounds::{self, Comparison, Measurement},
    shoppers,
    stack::Stores,
    storefront::{self, BOARD_SIZE, SALE, SHOPPER_COUNT, SOLD_OUT_COUNT, Storefront},
};

const BOARD: &str = "query Board { shop { now __typename } board { name ranges { id hour promotionGoods(first: 50) { \
    nodes { id name imageUrl price originalPrice remaining waitlistPosition __typename } __typename } __typename } \
    __typename } }";
const GOOD: &str = "query Good($id: ID!) { promotionGood(id: $id) { id name imageUrl price originalPrice remaining \
    waitlistPosition seller { id name __typename } range { id startsAt endsAt __typename } __typename } }";
const QUOTE: &str = "query Quote($lines: [CartLineInput!]!) { cartQuote(lines: $lines) { total lines { skuId unitPrice \
    total promotionGood { id __typename } notice { code __typename } __typename } __typename } }";
const BUY: &str = "mutation Buy($input: OrderPlaceInput!) { orderPlace(input: $input) { order { id status expiresAt \
    promotionGood { id name remaining __typename } __typename } userErrors { code __typename } __typename } }";
const PAY: &str = "mutation Pay($id: ID!) { orderConfirm(id: $id) { order { id status __typename } \
    userErrors { code __typename } __typename } }";
const ORDERS: &str = "query Orders { orders(first: 10) { nodes { id status total expiresAt \
    promotionGood { id name imageUrl __typename } __typename } __typename } }";

const IN_STOCK_COUNT: usize = BOARD_SIZE - SOLD_OUT_COUNT;
/// How often the same shopper can come back, each time for another good.
const VISITS_PER_SHOPPER: usize = 4;
const ORDER_ID_PLACEHOLDER: &str = "ORDER_ID";

pub async fn run(bench: &Bench) -> Result<Comparison> {
    let designs = [Doorbuster, Usual(Baseline::Storefront)];
    rounds::compare(bench, "A shopper's journey", &designs, async |design, stores| {
        let (server, good_ids) = start_server(bench, design, stores).await?;
        let initial_orders = sqlx::query_scalar("SELECT count(*) FROM orders");
        let initial_order_count: i64 = initial_orders.fetch_one(&mut stores.database().await?).await?;
        let visits: Vec<_> =
            (0..SHOPPER_COUNT * VISITS_PER_SHOPPER).map(|number| Visit::new(bench, &good_ids, number)).collect();
        let host = Host::new()?;
        let mut connections = Connection::open_all(server.address, bench.plan.connections).await?;
        let stats = generate_load(&mut connections, bench.plan.at_most(visits.len()), async |connection, number| {
            visits[number].run(connection, &host).await
        })
        .await?;
        let timeout = if matches!(design, Doorbuster) { Duration::ZERO } else { DRAIN_GRACE };
        stores.ensure_orders(usize::try_from(initial_order_count)? + stats.response_count, timeout).await?;
        Ok(Measurement::of(stats, &server))
    })
    .await
}

/// Returns the server, with the fixture loaded, and the goods' ids.
async fn start_server(bench: &Bench, design: &Design, stores: &Stores) -> Result<(Process, Vec<String>)> {
    match design {
        Doorbuster => {
            let Storefront { shop, good_ids, .. } = Storefront::start(bench, stores).await?;
            Ok((shop.process, good_ids))
        }
        _ => design.open(stores, SALE).await,
    }
}

/// The host shop, which confirms payments with its service token.
struct Host {
    token: String,
    body_template: String,
}

impl Host {
    fn new() -> Result<Self> {
        let body = json!({ "query": PAY, "variables": { "id": ORDER_ID_PLACEHOLDER } });
        Ok(Self { token: shoppers::token("host", "service")?, body_template: body.to_string() })
    }

    fn build_payment(&self, order_id: &str) -> Vec<u8> {
        load::post(&self.token, &self.body_template.replace(ORDER_ID_PLACEHOLDER, order_id))
    }
}

/// One visit's requests, serialized before the timing.
struct Visit {
    board: Vec<u8>,
    good: Vec<u8>,
    quote: Vec<u8>,
    buy: Vec<u8>,
    orders: Vec<u8>,
}

impl Visit {
    fn new(bench: &Bench, good_ids: &[String], number: usize) -> Self {
        let shopper_index = number % SHOPPER_COUNT;
        let good_number = SOLD_OUT_COUNT + 1 + (shopper_index + number / SHOPPER_COUNT) % IN_STOCK_COUNT;
        let good_id = &good_ids[good_number - 1];
        let build =
            |query, variables| storefront::build_request(&bench.shoppers.tokens[shopper_index], query, variables);
        let input = json!({ "promotionGoodId": good_id, "idempotencyKey": format!("cart-{number}") });
        Self {
            board: build(BOARD, json!({})),
            good: build(GOOD, json!({ "id": good_id })),
            quote: build(QUOTE, json!({ "lines": storefront::build_cart_lines(shopper_index, good_number) })),
            buy: build(BUY, json!({ "input": input })),
            orders: build(ORDERS, json!({})),
        }
    }

    async fn run(&self, connection: &mut Connection, host: &Host) -> Result<()> {
        let board = send_request(connection, &self.board, "kettle no. 50").await?;
        ensure!(has_waitlist_position(board), "the board lacks the shopper's waitlist position: {board}");
        send_request(connection, &self.good, "Foundry no.").await?;
        send_request(connection, &self.quote, r#""total":"49.50""#).await?;
        let placed = send_request(connection, &self.buy, r#""status":"RESERVED""#).await?;
        let order_id = placed.split_once(r#""id":""#).and_then(|(_, rest)| rest.split('"').next());
        let order_id = order_id.with_context(|| format!("the response has no order id: {placed}"))?;
        let (payment, paid_order) =
            (host.build_payment(order_id), format!(r#""id":"{order_id}","status":"CONFIRMED""#));
        send_request(connection, &payment, &paid_order).await?;
        send_request(connection, &self.orders, &paid_order).await.map(drop)
    }
}

fn has_waitlist_position(board: &str) -> bool {
    board.split(r#""waitlistPosition":"#).skip(1).take(SOLD_OUT_COUNT).any(|value| !value.starts_with("null"))
}

async fn send_request<'a>(connection: &'a mut Connection, request: &[u8], expected_text: &str) -> Result<&'a str> {
    let (status, body) = connection.send_request(request).await?;
    let text = str::from_utf8(body)?;
    ensure!(storefront::is_success(body, expected_text), "expected {expected_text}, got status {status}: {text}");
    Ok(text)
}
