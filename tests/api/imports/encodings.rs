//! Text files in legacy encodings.

use encoding_rs::{BIG5, EUC_KR, GBK, SHIFT_JIS, UTF_8, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252, WINDOWS_1254};

use super::*;

fn make_catalog(name: &str) -> String {
    format!("Product ID,Product name,SKU ID,Price,Stock\np,{name},s,100,5")
}

async fn read_product_name(fixture: &ImportFixture) -> Value {
    fixture.shop.operator().read("sku", "s", "product { name }").await["product"]["name"].take()
}

#[tokio::test]
async fn the_encoding_of_the_shops_region_is_detected_and_named() {
    for (currency, encoding, name) in [
        ("CNY", GBK, "炒锅"),
        ("JPY", SHIFT_JIS, "鉄のフライパン"),
        ("TWD", BIG5, "鑄鐵平底鍋"),
        ("KRW", EUC_KR, "무쇠 프라이팬"),
        ("CZK", WINDOWS_1250, "Pánev s poklicí žlutá"),
        ("RUB", WINDOWS_1251, "Сковорода"),
        ("TRY", WINDOWS_1254, "Döküm ızgara tavası"),
        ("EUR", WINDOWS_1252, "Große Pfanne"),
    ] {
        let fixture = ImportFixture::with_currency(currency, &[]).await;
        for encoding in [encoding, UTF_8] {
            let import = fixture.import("CATALOG", "", encoding.encode(&make_catalog(name)).0).await;
            assert_eq!((import["encoding"].text(), read_product_name(&fixture).await.text()), (encoding.name(), name));
        }
    }
}

#[tokio::test]
async fn the_encoding_parameter_replaces_detection() {
    let fixture = ImportFixture::with_skus(&[]).await;
    let file = WINDOWS_1251.encode(&make_catalog("Утюг")).0.into_owned();

    assert_file_rejected(
        &fixture.import("CATALOG", "&encoding=utf8", file.clone()).await,
        "not valid UTF-8 text: line 2",
    );
    assert_eq!(fixture.import("CATALOG", "&encoding=cp1251", file).await["encoding"], "windows-1251");
    assert_eq!(read_product_name(&fixture).await, "Утюг");
}
