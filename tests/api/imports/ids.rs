//! An id means the same in a file as in the API.

use super::*;

const IDS: [&str; 7] = ["MUG", "MUG ", " 007", "ＸＬ２", "XL2", "cafe\u{301}", "1.5E+3"];

#[tokio::test]
async fn every_id_that_the_api_stores_names_the_same_sku_in_a_file_and_in_an_export() {
    let fixture = ImportFixture::with_skus(&IDS).await;
    let rows: String = (1..).zip(IDS).map(|(price, id)| format!("\n{id},10,{price},5")).collect();
    let import = fixture.schedule(format!("SKU ID,Hour,Price,Quantity{rows}")).await;

    let expected = sorted((1..).zip(IDS).map(|(price, id)| format!("{id} APPROVED 10 {price}.00 5 1")));
    assert_eq!(fixture.list_applications().await, expected, "{import}");
    for format in ["XLSX", "CSV"] {
        assert_eq!(get_effect_counts(&fixture.schedule(fixture.export(format).await).await), [0, 0, 7], "{format}");
    }
}

#[tokio::test]
async fn a_catalog_updates_a_stored_id_with_spaces_and_keeps_full_width_characters() {
    let fixture = ImportFixture::with_skus(&["PAN "]).await;
    let file = "Product ID,Product name,SKU ID,Price,Stock\nproduct-PAN ,Pan,PAN ,99,7\np,Pot, Ｐ１ ,99,7";
    assert_eq!(get_effect_counts(&fixture.import("CATALOG", "", file).await), [1, 1, 0]);
    for (id, stock) in [("PAN ", json!(7)), ("PAN", Value::Null), ("Ｐ１", json!(7)), ("P1", Value::Null)] {
        assert_eq!(fixture.shop.operator().read("sku", id, "stock").await["stock"], stock, "{id:?}");
    }
}

#[tokio::test]
async fn a_full_width_id_does_not_sell_its_half_width_counterpart() {
    let fixture = ImportFixture::with_skus(&["XL2"]).await;
    let import = fixture.schedule("SKU ID,Hour,Price,Quantity\nＸＬ２,10,9,5").await;
    assert_problems(&import, &[("2 SKU ID NOT_FOUND", "other characters than XL2")]);
}
