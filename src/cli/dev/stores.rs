//! The demo's chain of stores: two shops and a depot, which differ in what they can keep and have in stock.

use anyhow::Result;
use serde_json::json;

use crate::cli::client::Client;

/// After the catalogue, some of whose SKUs the stores carry too.
pub async fn open_chain(operator: &Client) -> Result<()> {
    let store = |id, name, storage| json!({ "id": id, "name": name, "type": "SELF_OPERATED", "storage": storage });
    let stores = json!([
        store("airport", "Airport kiosk", &["AMBIENT"][..]),
        store("downtown", "Downtown store", &["AMBIENT", "CHILLED"]),
        store("depot", "North depot", &["AMBIENT", "CHILLED", "FROZEN"]),
    ]);
    operator.bulk("sellersUpsert", "SellerInput", stores).await?;

    let breakfast = json!([{ "skuId": "milk", "quantity": 2 }, { "skuId": "muesli", "quantity": 1 }]);
    let skus = [
        ("Muesli", json!({ "id": "muesli", "price": "4.50", "stock": 900 })),
        ("Whole milk", json!({ "id": "milk", "price": "1.20", "stock": 900, "storage": "CHILLED" })),
        ("Ice cream", json!({ "id": "ice-cream", "price": "5.90", "stock": 90, "storage": "FROZEN", "trial": true })),
        ("Breakfast box", json!({ "id": "breakfast", "price": "6.50", "stock": 0, "components": breakfast })),
    ];
    let products = skus.iter().map(|(name, sku)| json!({ "id": sku["id"], "name": name, "skus": [sku] }));
    operator.upsert_products(products.collect()).await?;

    let group = |id, name, trials, sellers| {
        json!({
            "id": id, "name": name, "type": "SELF_OPERATED", "active": true,
            "acceptsTrials": trials, "sellerIds": sellers,
        })
    };
    let groups = json!([
        group("chain", "All stores", false, &["airport", "downtown", "depot"][..]),
        group("flagships", "Flagships", true, &["downtown", "depot"]),
    ]);
    operator.bulk("sellerGroupsUpsert", "SellerGroupInput", groups).await?;
    operator.assort("chain", json!(["muesli", "milk", "ice-cream", "breakfast", "headphones-black"])).await?;
    operator.assort("flagships", json!(["ice-cream", "grinder-black", "lamp-black"])).await?;

    let counts = [
        ("airport", "muesli", 12),
        ("downtown", "muesli", 40),
        ("downtown", "milk", 60),
        ("depot", "milk", 1),
        ("depot", "ice-cream", 90),
    ];
    let counts = counts.iter().map(|(store, sku, stock)| json!({ "sellerId": store, "skuId": sku, "stock": stock }));
    operator.bulk("sellerStocksSet", "SellerStockInput", counts.collect()).await
}
