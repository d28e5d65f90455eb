//! Shoppers with an identity provider's tokens, beside those with the shop's own. Each looks at the board a few
//! times and then orders.

#[path = "../../../tests/api/support/signing_key.rs"]
mod signing_key;

use std::fmt;

use anyhow::Result;
use axum::{Router, routing::get};
use serde_json::json;
use tokio::{net::TcpListener, task::JoinSet};

use self::signing_key::Key;
use super::board::BOARD;
use crate::{
    Bench, load,
    rounds::{self, Measurement},
    shop::{Sale, Shop},
    shoppers::{self, Shoppers},
};

const SHOPPERS: usize = 15_000;
/// So many are in the shop at once: a shopper's next request follows one from each of the others.
const AT_ONCE: usize = 1000;
const ISSUER: &str = "https://id.example";
const AUDIENCE: &str = "doorbuster";

struct Design {
    algorithm: &'static str,
    shoppers: Shoppers,
}

impl fmt::Display for Design {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.algorithm)
    }
}

pub async fn run(bench: &Bench) -> Result<String> {
    let keys = [("RS256", Key::rsa()), ("ES256", Key::elliptic())];
    let published = json!({ "keys": keys.each_ref().map(|(id, key)| key.published_as(id)) }).to_string();
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/", listener.local_addr()?);
    let mut provider = JoinSet::new();
    provider.spawn(axum::serve(listener, Router::new().route("/", get(published))).into_future());
    let settings =
        [("DOORBUSTER_JWKS_URL", &*url), ("DOORBUSTER_JWT_ISSUER", ISSUER), ("DOORBUSTER_JWT_AUDIENCE", AUDIENCE)];

    let mut designs = vec![Design { algorithm: "HS256", shoppers: bench.shoppers.first(SHOPPERS) }];
    let expiry = jsonwebtoken::get_current_timestamp() + 3600;
    for (algorithm, key) in &keys {
        let claims =
            |number| json!({ "sub": format!("shopper-{number}"), "iss": ISSUER, "aud": AUDIENCE, "exp": expiry });
        let tokens = (0..SHOPPERS).map(|number| key.token(algorithm, &claims(number))).collect();
        designs.push(Design { algorithm, shoppers: Shoppers { tokens } });
    }

    let mut tables = Vec::new();
    for (title, requests_each) in [("Tokens, 5 requests a shopper", 5), ("Tokens, 10 requests a shopper", 10)] {
        let comparison = rounds::compare(bench, title, &designs, async |design, stores| {
            // The operator has the shop's own token, which a node that demands an issuer would refuse.
            let good_ids = Shop::start(stores, &[]).await?.open(Sale { goods: 50, units_each: SHOPPERS }).await?;
            let shop = Shop::start(stores, if design.algorithm == "HS256" { &[] } else { &settings }).await?;
            let (boards, orders) =
                (design.shoppers.asking(&json!({ "query": BOARD })), design.shoppers.orders(&good_ids[0]));
            let waves = boards.chunks(AT_ONCE).zip(orders.chunks(AT_ONCE));
            let visits = waves.flat_map(|(boards, orders)| vec![boards; requests_each - 1].into_iter().chain([orders]));
            let requests: Vec<_> = visits.flatten().cloned().collect();
            let expected =
                |response: &[u8]| response.starts_with(br#"{"data":{"board":{"#) || shoppers::is_order(response);
            let stats =
                load::run(shop.process.address, &requests, bench.plan.exactly(requests.len()), expected).await?;
            stores.ensure_orders(SHOPPERS, Default::default()).await?;
            Ok(Measurement::of(stats, &shop.process))
        });
        tables.push(comparison.await?.to_string());
    }
    Ok(tables.join("\n"))
}
