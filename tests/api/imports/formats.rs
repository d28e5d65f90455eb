//! One schedule, in the formats and notations that people and programs save it in.

use encoding_rs::GBK;
use rust_xlsxwriter::{Format, Formula, Workbook};

use super::files::{build_xlsx, write_rows};
use super::*;

const SKUS: [&str; 3] = ["1001", "007", "A-3"];
const GOODS: [&str; 3] =
    ["007 APPROVED 10 1299.00 1500 1 crème+new", "1001 APPROVED 10 9.90 100 2 hot", "A-3 APPROVED 14 19.90 5 1"];
const CLEAN: &str = "SKU ID,Hour,Price,Quantity,Limit,Tags
1001,10,9.90,100,2,hot
007,10,1299.00,1500,1,\"crème, new\"
A-3,14,19.90,5,,
";
const EUROPEAN: &str = "SKU ID;Hour;Price;Quantity;Limit;Tags
1001;10:00;9,90;100;2;hot
007;10:00:00;1\u{a0}299,00;1.500;1;crème, new
A-3;14 Uhr;¥19,9;5;;
";
const CHINESE: &str = "双十一排期表
制表：李明

序号,SKU编号,活动价（元）,活动数量,限购,场次,标签
1,1001,９．９０,100件,2件,10点,hot
2,007,\"￥1,299.00\",\"1,500\",1,１０：００,crème、new
3,A-3,19.9元,5,,下午2点,
";
const SHUFFLED: &str = "tags, Notes, QUANTITY, sku_id, limit,  price , hour*
hot,\"two
lines\", 100, 1001, 2, 9.9, 10

,,,,,,
crème;new,, 1 500,=\"007\", 1.0, 1299, 10 AM
,, 5, A-3,, 19.90, 2 PM
,only a note
";

fn encode_utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes_of).collect()
}

async fn assert_all_give_the_same_goods(files: Vec<(&str, Vec<u8>)>) {
    let mut fixture = ImportFixture::with_skus(&SKUS).await;
    for (variant, file) in files {
        let import = fixture.schedule(file).await;
        assert_eq!(fixture.list_applications().await, GOODS, "{variant}: {import}");
        assert_outcome(&import, "SUCCEEDED", [3, 3, 0, 0]);
        fixture.reset().await;
    }
}

#[tokio::test]
async fn text_in_any_encoding_dialect_and_notation_gives_the_same_goods() {
    let tabbed = EUROPEAN.replace(';', "\t");
    assert_all_give_the_same_goods(vec![
        ("clean", CLEAN.into()),
        ("byte-order mark and CRLF", format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into()),
        ("CR", CLEAN.trim_end().replace('\n', "\r").into()),
        ("semicolons", EUROPEAN.into()),
        ("sep line", format!("sep=;\r\n{EUROPEAN}").into()),
        ("titles over semicolons", format!("Black Friday, draft 2\nby Li, Wang\n\n{EUROPEAN}").into()),
        ("spaces before quotes", CLEAN.replace(",\"", ", \"").into()),
        (
            "traditional Chinese",
            CHINESE
                .replace("编号,活动价", "編號,活動價")
                .replace("活动数量,限购,场次,标签", "活動數量,每人限購,場次,標籤")
                .replace('点', "點")
                .into(),
        ),
        ("UTF-16LE", encode_utf16(&tabbed, u16::to_le_bytes)),
        ("UTF-16BE", encode_utf16(&tabbed, u16::to_be_bytes)),
        ("Chinese", CHINESE.into()),
        ("GBK", GBK.encode(CHINESE).0.into()),
        ("shuffled", SHUFFLED.into()),
    ])
    .await;
}

/// Notes first, a hidden old version, a title, a header of two levels, merges, formulas and formats.
fn build_complex_workbook() -> Vec<u8> {
    let mut workbook = Workbook::new();
    write_rows(
        workbook.add_worksheet(),
        0,
        json!([["How to fill this in"], ["SKU ID", "from the catalogue"], ["Hour", 10]]),
    );
    write_rows(workbook.add_worksheet().set_hidden(true), 0, json!([["SKU ID", "Hour"], ["A-3", 10]]));
    let sheet = workbook.add_worksheet();
    for (top, left, bottom, right) in [(0, 0, 0, 5), (2, 0, 3, 0), (2, 1, 3, 1), (2, 2, 2, 5), (4, 1, 5, 1)] {
        sheet.merge_range(top, left, bottom, right, "", &Format::new()).unwrap();
    }
    let rows = json!([
        ["Double 11"],
        [],
        ["SKU ID", "Hour", "Terms"],
        [null, null, "Price", "Quantity", "Limit", "Tags"],
        [1001, [10.0 / 24.0, "h:mm"], [9.9, "¥#,##0.00"], "100件", 2, "hot"],
        [[7, "000"], null, null, [1500, "#,##0"], 1, "crème, new"],
        [],
        ["A-3", 14, 19.900000000000002, 5],
    ]);
    write_rows(sheet, 0, rows);
    sheet.write(5, 2, Formula::new("=1300-1").set_result("1299")).unwrap();
    workbook.save_to_buffer().unwrap()
}

#[tokio::test]
async fn a_workbook_in_any_format_gives_the_same_goods() {
    let saved = libreoffice::edit_and_save(&build_complex_workbook(), "xlsx", &[]);
    let all_text = json!([
        ["Hour", "SKU ID", "Price", "Quantity", "Limit", "Tags"],
        ["10点", "1001", "9,90", "100", "2", "hot"],
        ["10:00", "007", "1 299,00", "1 500", "1", "crème\nnew"],
        ["14", "A-3 ", "19,90", "5", " ", null],
    ]);
    assert_all_give_the_same_goods(vec![
        ("xlsx", build_complex_workbook()),
        ("xlsx of text cells", build_xlsx(|sheet| write_rows(sheet, 3, all_text))),
        ("xlsx from LibreOffice", saved.read_file("xlsx")),
        ("xls", saved.read_file("xls")),
        ("ods", saved.read_file("ods")),
    ])
    .await;
}
