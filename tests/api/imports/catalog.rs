//! Catalogue imports.

use super::*;

const HEADER: &str = "Product ID,Product name,SKU ID,Price,Stock,Seller ID,Seller name,Image URL";

async fn read_sku(fixture: &ImportFixture, id: &str) -> Value {
    let selection = "price stock specs { value } product { id name imageUrl seller { id name } }";
    fixture.shop.operator().read("sku", id, selection).await
}

#[tokio::test]
async fn a_catalog_is_upserted_and_what_it_leaves_out_is_kept() {
    let fixture = ImportFixture::with_skus(&[]).await;
    let first = format!(
        "{HEADER}\nwok,Wok,007,199,50,s1,Iron & Co,https://shop.example/wok.jpg\npan,Pan,7,9.9,0,,,\nwok,Wok,008,299,5,,,"
    );
    let dry = fixture.import("CATALOG", "&dryRun=true", first.clone()).await;
    assert_eq!((get_effect_counts(&dry), read_sku(&fixture, "007").await), ([3, 0, 0], Value::Null));
    assert_outcome(&fixture.import("CATALOG", "", first.clone()).await, "SUCCEEDED", [3, 3, 0, 0]);
    assert_eq!(get_effect_counts(&fixture.import("CATALOG", "", first).await), [0, 0, 3]);

    let with_specs = json!([{ "id": "wok", "name": "Wok", "skus": [{ "id": "007", "price": "1", "stock": 1, "specs": [{ "name": "Size", "value": "L" }] }] }]);
    fixture.shop.service().upsert_products(with_specs).await.accepted();
    let update = fixture.import("CATALOG", "", format!("{HEADER}\nwok,Big wok,007,189.5,40,,,")).await;
    assert_eq!(get_effect_counts(&update), [0, 1, 0]);
    let product = json!({ "id": "wok", "name": "Big wok", "imageUrl": "https://shop.example/wok.jpg", "seller": { "id": "s1", "name": "Iron & Co" } });
    let expected = json!({ "price": "189.50", "stock": 40, "specs": [{ "value": "L" }], "product": product });
    assert_eq!(read_sku(&fixture, "007").await, expected);
    assert_eq!(read_sku(&fixture, "008").await["price"], "299.00");
}

#[tokio::test]
async fn bad_and_contradictory_rows_are_named_and_leave_nothing_behind() {
    let fixture = ImportFixture::with_skus(&[]).await;
    let rows = "p1,One,s1,9.999,5\np2,Two,s2,9,-5\np3,Three,toaster,9,5,new,New seller\np4,Four,s4,9,5,nobody\n\
        p5,Five,s5,9,5\np5,Fünf,s6,9,5\np7,Seven,s7,9,5,,Nameless\np8,Eight,s8,9,5";
    let file = format!("{HEADER}\n{rows}");
    let import = fixture.import("CATALOG", "", file.clone()).await;
    assert_problems(
        &import,
        &[
            ("2 Price INVALID", "9.999"),
            ("3 Stock INVALID", "-5"),
            ("4 SKU ID INVALID", "toaster"),
            ("5 Seller ID NOT_FOUND", "nobody"),
            ("6 Product name INVALID", "row 7"),
            ("7 Product name INVALID", "row 6"),
            ("8 Seller ID INVALID", "empty"),
        ],
    );
    assert_eq!(read_sku(&fixture, "s8").await, Value::Null);

    assert_outcome(&fixture.import("CATALOG", "&skipInvalidRows=true", file).await, "SUCCEEDED", [8, 1, 7, 0]);
    assert_eq!(read_sku(&fixture, "s8").await["price"], "9.00");
    let of_skipped_seller = json!([with(product_input("p9", &["s9"]), json!({ "sellerId": "new" }))]);
    assert_eq!(fixture.shop.service().upsert_products(of_skipped_seller).await.outcome(), "NOT_FOUND");
}

/// Returns `product ID|product name|image URL|price|stock`.
async fn describe_sku(fixture: &ImportFixture, id: &str) -> String {
    let sku = read_sku(fixture, id).await;
    let product = &sku["product"];
    let image_url = product["imageUrl"].as_str().unwrap_or_default();
    format!("{}|{}|{image_url}|{}|{}", product.id(), product["name"].text(), sku["price"].text(), sku["stock"])
}

#[tokio::test]
async fn a_shopify_export_imports_with_its_variants_under_one_product() {
    let fixture = ImportFixture::with_skus(&[]).await;
    let rows = "teapot,Teapot,\"<p>Cast iron,\nenameled</p>\",'001,4,45.00,60.00,20.00,https://shop.example/1.jpg\n\
        teapot,,,tp-large,2,55.00,,,https://shop.example/2.jpg\nteapot,,,,,,,,https://shop.example/3.jpg\ncup,Cup,,cup-1,0,8.00,,,";
    for header in [
        "Handle,Title,Body (HTML),Variant SKU,Variant Inventory Qty,Variant Price,Variant Compare At Price,Price / International,Image Src",
        "URL handle,Title,Description,SKU,Inventory quantity,Price,Compare-at price,Cost per item,Product image URL",
    ] {
        assert_outcome(&fixture.import("CATALOG", "", format!("{header}\n{rows}")).await, "SUCCEEDED", [4, 3, 0, 1]);
        assert_eq!(describe_sku(&fixture, "001").await, "teapot|Teapot|https://shop.example/1.jpg|45.00|4");
        assert_eq!(describe_sku(&fixture, "tp-large").await, "teapot|Teapot|https://shop.example/1.jpg|55.00|2");
        assert_eq!(describe_sku(&fixture, "cup-1").await, "cup|Cup||8.00|0");
    }
}

#[tokio::test]
async fn a_woocommerce_export_imports_with_its_variations_under_their_parent() {
    let fixture = ImportFixture::with_skus(&[]).await;
    let header = "ID,Type,SKU,Name,In stock?,Stock,Low stock amount,Sale price,Regular price,Images,Parent";
    let rows = "31,variation,sock-s,Sock - S,1,7,2,,5,https://shop.example/s.jpg,sock\n\
        30,variable,sock,Sock,1,,,,,\"https://shop.example/1.jpg, https://shop.example/2.jpg\",\n\
        40,\"simple, virtual\",cap,Cap,1,9,,12,15,,\n32,variation,sock-m,Sock - M,0,,,,6,,id:30";
    let import = fixture.import("CATALOG", "", format!("{header}\n{rows}")).await;
    assert_outcome(&import, "SUCCEEDED", [4, 3, 0, 1]);
    assert_eq!(import["ignoredColumns"], json!(["Low stock amount", "Sale price"]));
    assert_eq!(describe_sku(&fixture, "sock-s").await, "30|Sock|https://shop.example/1.jpg|5.00|7");
    assert_eq!(describe_sku(&fixture, "sock-m").await, "30|Sock|https://shop.example/1.jpg|6.00|0");
    assert_eq!(describe_sku(&fixture, "cap").await, "40|Cap||15.00|9");

    let similar =
        "ID,Product ID,Product name,Type,SKU ID,Price,Regular price,Stock,Parent\n1,pot,Pot,steel,pot-1,9,20,5,";
    fixture.import("CATALOG", "", similar).await;
    assert_eq!(describe_sku(&fixture, "pot-1").await, "pot|Pot||9.00|5");

    let incomplete = format!("{header}\n50,simple,hat,Hat,1,,,,9,,\n33,variation,sock-l,Sock - L,1,1,,,6,,sock");
    let expected = [("2 Stock INVALID", "does not track"), ("3 Parent INVALID", "not a variable product in this file")];
    assert_problems(&fixture.import("CATALOG", "", incomplete).await, &expected);
}

#[tokio::test]
async fn one_row_of_a_product_must_give_its_name() {
    let fixture = ImportFixture::with_skus(&[]).await;
    let import = fixture
        .import("CATALOG", "&skipInvalidRows=true", format!("{HEADER}\np,,s1,9,5\nq,,s2,9,5\np,Pan,s3,9,5"))
        .await;
    assert_problems(&import, &[("3 Product name INVALID", "no other row gives the name")]);
    assert_eq!(describe_sku(&fixture, "s1").await, "p|Pan||9.00|5");
}
