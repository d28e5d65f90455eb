//! No column that looks like a price, a quantity or a limit is ignored unless an option says so.

use super::files::{build_xlsx, write_rows};
use super::*;

const HEADER: &str = "SKU ID,Hour,Price,Quantity";

#[tokio::test]
async fn known_synonyms_are_read_and_comparison_columns_are_ignored() {
    let mut fixture = ImportFixture::with_skus(&["a"]).await;
    for header in [
        "sku,hour,special_price,qty,Max per customer,Regular price,Stock",
        "SKU编号,场次,促销价,活动库存,每人限购,价格,库存",
        "Goods,,Sale,,每人限购,,\nSKU ID,Hour,Price,Quantity,,Cost,Stock",
        "SKU ID,Hour,Sale,,,Cost,Stock\n,,Price,Quantity,Limit,,",
        "SKU編號,場次,特價,活動數量,限購數量,原價,庫存",
    ] {
        let import = fixture.schedule(format!("{header}\na,10,99,5,3,200,900")).await;
        assert_eq!(fixture.list_applications().await, ["a APPROVED 10 99.00 5 3"], "{import}");
        fixture.reset().await;
    }
}

#[tokio::test]
async fn an_unknown_column_that_may_matter_stops_the_import_if_it_holds_a_value() {
    let fixture = ImportFixture::with_skus(&["a"]).await;
    for (title, value, expected) in [
        ("Black Friday price", "99", "--column \"Black Friday price=price\""),
        ("双11到手价", "99", "=price"),
        ("Promo (CNY)", "99", "=price"),
        ("Deal EUR", "99", "=price"),
        ("Promo retail price", "99", "=price"),
        ("活动零售价", "99", "=price"),
        ("Marketing price", "99", "=price"),
        ("Aktionspreis", "99", "=price"),
        ("Discount", "20%", "=price"),
        ("价格", "99", "=price"),
        ("Units offered", "3", "=quantity"),
        ("Qty", "3", "=quantity"),
        ("Max. per order", "3", "=limit"),
        ("每单限购件数", "3", "=limit"),
        ("Currency", "USD", "not the shop's currency"),
        ("Promo price", "99", "Two columns of row 1 could be Price: \"Price\" and \"Promo price\""),
    ] {
        assert_file_rejected(&fixture.schedule(format!("{HEADER},{title}\na,10,200,5,{value}")).await, expected);
    }
    let uncalculated = build_xlsx(|sheet| {
        write_rows(sheet, 0, json!([["SKU ID", "Hour", "Price", "Quantity", "Member price"], ["a", 10, 200, 5]]));
        sheet.write(1, 4, rust_xlsxwriter::Formula::new("=C2/2")).unwrap();
    });
    assert_file_rejected(&fixture.schedule(uncalculated).await, "\"Member price\"");
    let catalog = "Product ID,Product name,SKU ID,Price,Stock,Sale price\np,Pan,s,200,5,99";
    assert_file_rejected(&fixture.import("CATALOG", "", catalog).await, "\"Sale price\"");

    let harmless = fixture.schedule(format!("{HEADER},Member price,Price notes,Currency\na,10,200,5,,firm,RMB")).await;
    assert_outcome(&harmless, "SUCCEEDED", [1, 1, 0, 0]);
}

#[tokio::test]
async fn columns_are_mapped_and_ignored_by_their_headers() {
    let fixture = ImportFixture::with_skus(&["a"]).await;
    let file = "Article,Hour,Price,11.11 price,Quantity (boxes),Max weight,Limit\na,10,200,99,5,7,2";
    let read_columns = async |import: &Value| {
        let columns = fixture.shop.operator().read("import", &import.id(), "columns { header field }").await;
        let describe =
            |column: &Value| format!("{}={}", column["header"].text(), column["field"].as_str().unwrap_or("-"));
        columns["columns"].as_array().unwrap().iter().map(describe).collect::<Vec<_>>().join(",")
    };

    let unmapped = fixture.schedule(file).await;
    assert_file_rejected(&unmapped, "--column \"HEADER=sku_id\"");
    assert!(read_columns(&unmapped).await.starts_with("Article=-,Hour=hour,"));

    let mappings = "&column=article=sku&column=11.11+price%3Dprice&column=Quantity%20(boxes)=quantity";
    assert_file_rejected(&fixture.import("SCHEDULE", mappings, file).await, "--ignore-column \"Max weight\"");
    let misspelled =
        fixture.import("SCHEDULE", &format!("{mappings}&ignoreColumn=Max+weight&ignoreColumn=Limt"), file).await;
    assert_file_rejected(&misspelled, "the column \"Limt\"");

    let import =
        fixture.import("SCHEDULE", &format!("{mappings}&ignoreColumn=Max+weight&ignoreColumn=Limit"), file).await;
    assert_eq!(fixture.list_applications().await, ["a APPROVED 10 99.00 5 1"], "{import}");
    let expected = "Article=sku_id,Hour=hour,Price=-,11.11 price=price,Quantity (boxes)=quantity,Max weight=-,Limit=-";
    assert_eq!(read_columns(&import).await, expected);
}
