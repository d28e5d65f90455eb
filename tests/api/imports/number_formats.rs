//! A cell is read as its number format displays it, in every workbook format.

use rust_xlsxwriter::Note;

use super::files::{build_xlsx, write_rows};
use super::xlsb::build_xlsb;
use super::*;

/// Every data cell has a comment, which OpenDocument stores inside the cell.
fn build_in_all_formats(rows: Value) -> Vec<(&'static str, Vec<u8>)> {
    let xlsx = build_xlsx(|sheet| {
        write_rows(sheet, 0, rows.clone());
        for (row, column) in (1..rows.items().len() as u32).flat_map(|row| [(row, 0), (row, 2)]) {
            sheet.insert_note(row, column, &Note::new("42")).unwrap();
        }
    });
    let mut files = libreoffice::convert_to_all_formats(xlsx);
    files.push(("xlsb", build_xlsb(&rows, &[], &[])));
    files
}

#[tokio::test]
async fn ids_are_what_the_cell_displays_and_prices_keep_their_stored_precision() {
    let mut fixture = ImportFixture::with_skus(&["17", "0017", "KT-0017", "12-345", "No.17"]).await;
    let accounting = "_ \"¥\"* #,##0.00_ ;_ \"¥\"* \\-#,##0.00_ ;_ \"¥\"* \"-\"??_ ;_ @_ ";
    for (format, file) in build_in_all_formats(json!([
        ["SKU ID", "Hour", "Price", "Quantity"],
        [[17, "0000"], [10, "0\"点\""], [1299.5, accounting], [1200, "#,##0"]],
        [[17, "\"KT-\"0000"], [14, "0.00"], [9.95, "0"], [5, "0\" pcs\""]],
        [[12345, "00\\-000"], [2, "0\" PM\""], [9.9, "[$CNY]\\ 0.00"], 5],
        [[17, "\"No.\"General"], 10, [9.9, "0.0\"元\""], 5],
    ])) {
        let import = fixture.schedule(file).await;
        let expected = [
            "0017 APPROVED 10 1299.50 1200 1",
            "12-345 APPROVED 14 9.90 5 1",
            "KT-0017 APPROVED 14 9.95 5 1",
            "No.17 APPROVED 10 9.90 5 1",
        ];
        assert_eq!(fixture.list_applications().await, expected, "{format}: {import}");
        fixture.reset().await;
    }
}

#[tokio::test]
async fn a_number_that_displays_as_another_currency_unit_or_amount_is_a_problem() {
    let fixture = ImportFixture::with_skus(&["a", "b", "c", "d", "e", "f", "g", "h", "1001"]).await;
    for (format, file) in build_in_all_formats(json!([
        ["SKU ID", "Hour", "Price", "Quantity"],
        ["a", 10, [1.5, "[$$-409]0.00"], 5],
        ["b", 10, [1.5, "\"SEK \"0.00"], 5],
        ["c", 10, [7.5, "0.0\"折\""], 5],
        ["d", 10, [0.25, "0%"], 5],
        ["e", 10, [2000, "0,"], 5],
        ["f", 10, [9.999, "¥0.00"], 5],
        ["g", 10, 9, [2, "0\" dozen\""]],
        ["h", 10, 9, [2.6, "0"]],
        [[1001, "#,##0"], 10, 9, 5],
    ])) {
        println!("{format}");
        let import = fixture.schedule(file).await;
        assert_problems(
            &import,
            &[
                ("2 Price INVALID", "\"$1.50\" is not an amount in CNY"),
                ("3 Price INVALID", "\"SEK 1.50\" is not an amount in CNY"),
                ("4 Price INVALID", "\"7.5折\" is not an amount in CNY"),
                ("5 Price INVALID", "\"25%\" is a percentage"),
                ("6 Price INVALID", "number format displays 2000"),
                ("7 Price INVALID", "9.999 has more decimals"),
                ("8 Quantity INVALID", "\"2 dozen\" is not a whole number"),
                ("9 Quantity INVALID", "stores 2.6"),
                ("10 SKU ID INVALID", "\"1,001\" is how the cell's number format displays 1001"),
            ],
        );
        // The workbook of problems displays row 6's price as the 2000 that it stores, which is valid.
        let uncorrected =
            fixture.import("SCHEDULE", "&dryRun=true", download(import["problemsUrl"].text()).await).await;
        assert_outcome(&uncorrected, "FAILED", [9, 0, 8, 0]);
    }
}

#[tokio::test]
async fn a_number_format_that_cannot_be_read_is_a_problem() {
    let fixture = ImportFixture::with_skus(&["a"]).await;
    let rows = json!([["SKU ID", "Hour", "Price", "Quantity"], ["a", 10, [9, "0\"unclosed"], 5]]);
    let import = fixture.schedule(build_xlsx(|sheet| write_rows(sheet, 0, rows))).await;
    assert_problems(&import, &[("2 Price INVALID", "number format that cannot be read")]);
}
