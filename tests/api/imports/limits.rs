//! No file exhausts the server.

use super::files::{build_xlsx, replace_entry, write_rows};
use super::*;

const SHEET: &str = "xl/worksheets/sheet1.xml";

fn make_one_row_table() -> Value {
    json!([["SKU ID", "Hour", "Price", "Quantity"], ["a", 10, 9.9, 5]])
}

/// The workbook with `megabytes` of `filler` in its entry, in front of `before`.
fn build_padded_xlsx(entry: &str, before: &str, filler: &str, megabytes: usize) -> Vec<u8> {
    replace_entry(&build_xlsx(|sheet| write_rows(sheet, 0, make_one_row_table())), entry, |xml, out| {
        let (start, end) = xml.split_at(xml.find(before).unwrap());
        let megabyte = filler.repeat((1 << 20) / filler.len());
        for part in [start].into_iter().chain(std::iter::repeat_n(megabyte.as_str(), megabytes)).chain([end]) {
            out.write_all(part.as_bytes()).unwrap();
        }
    })
}

#[tokio::test]
async fn a_file_past_a_limit_is_rejected() {
    let fixture = ImportFixture::with_skus(&[]).await;
    let too_large = post_import(&fixture.shop.operator(), "kind=CATALOG", vec![b'x'; (50 << 20) + 1]).await;
    assert_eq!((too_large.status, too_large.message().contains("50 MB")), (413, true));
    let too_long = format!("SKU ID,Hour{}", "\n,1".repeat(500_001));
    assert_file_rejected(&fixture.schedule(too_long).await, "more than 500000 rows");
}

#[tokio::test]
async fn a_small_archive_that_unpacks_hugely_is_rejected_and_the_server_keeps_running() {
    let fixture = ImportFixture::with_skus(&["a"]).await;
    assert_file_rejected(
        &fixture.schedule(build_padded_xlsx(SHEET, "</sheetData>", " ", 501)).await,
        "unpacks to more than 500 MB",
    );

    let long_text = "x".repeat(32_000);
    let repeated = build_xlsx(|sheet| {
        write_rows(sheet, 0, json!([["SKU ID", "Hour"]]));
        (1..6_000).for_each(|row| write_rows(sheet, row, json!([[long_text, 10]])));
    });
    assert_file_rejected(&fixture.schedule(repeated).await, "more than 150 MB of text");
    assert_outcome(
        &fixture.schedule(build_xlsx(|sheet| write_rows(sheet, 0, make_one_row_table()))).await,
        "SUCCEEDED",
        [1, 1, 0, 0],
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_file_within_the_limits_that_needs_too_much_memory_is_rejected() {
    let fixture = ImportFixture::with_skus(&["a"]).await;
    let one_huge_string = build_padded_xlsx("xl/sharedStrings.xml", "</t>", "x", 300);
    assert_file_rejected(&fixture.schedule(one_huge_string).await, "more than 400 MB of memory");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_cell_at_the_far_corner_is_ignored_or_rejected() {
    let fixture = ImportFixture::with_skus(&["a"]).await;
    let file = build_xlsx(|sheet| {
        write_rows(sheet, 0, make_one_row_table());
        sheet.write(1_048_575, 16_383, "stray").unwrap();
    });
    assert_outcome(&fixture.schedule(file).await, "SUCCEEDED", [1, 1, 0, 0]);

    let near = build_xlsx(|sheet| write_rows(sheet, 0, make_one_row_table()));
    let far = libreoffice::edit_and_save(&near, "xlsx", &[("IV65536", "stray")]);
    for extension in ["xls", "ods"] {
        assert_file_rejected(&fixture.schedule(far.read_file(extension)).await, "stray cells far from the table");
    }
}
