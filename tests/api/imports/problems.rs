//! What is damaged or ambiguous is named where the spreadsheet shows it, and never guessed.

use std::io::{Cursor, Write};

use rust_xlsxwriter::{Format, Formula, Workbook};

use super::files::{build_xlsx, build_zip, read_lines, write_rows};
use super::*;

const HEADER: &str = "SKU ID,Hour,Price,Quantity";

#[tokio::test]
async fn every_damaged_cell_of_a_csv_is_reported_at_the_row_that_a_spreadsheet_shows() {
    let fixture = ImportFixture::with_skus(&["a", "b", "c", "d", "e", "f", "g"]).await;
    let file = "sep=,\nTitle\n\nSKU ID,Hour,活动价,Quantity,Notes
a,10,9,5,\"two\nlines\"


b,10:30,1.299,#N/A,
1.23457E+17,10,9,5,
c,10,9,90,5,
d,10,9,5,
,10,$9,2件半,
d,14,9,5,
e,,9,5,
unknown,10,9,5,";
    for line_end in ["\n", "\r\n", "\r"] {
        let import = fixture.schedule(file.replace('\n', line_end)).await;
        assert_outcome(&import, "FAILED", [9, 0, 8, 0]);
        assert_problems(
            &import,
            &[
                ("7 Hour INVALID", "\"10:30\" is not the start of a range"),
                ("7 活动价 INVALID", "\"1.299\" could be 1299 or 1.299"),
                ("7 Quantity INVALID", "\"#N/A\" is a formula's error"),
                ("8 SKU ID INVALID", "\"1.23457E+17\" is an id that a spreadsheet turned into scientific notation"),
                ("9 - INVALID", "more fields than the header"),
                ("10 SKU ID DUPLICATE_SKU", "row 12"),
                ("11 SKU ID INVALID", "empty"),
                ("11 活动价 INVALID", "\"$9\" is not an amount in CNY"),
                ("11 Quantity INVALID", "\"2件半\""),
                ("12 SKU ID DUPLICATE_SKU", "row 10"),
                ("13 Hour INVALID", "empty"),
                ("14 SKU ID NOT_FOUND", "unknown"),
            ],
        );
    }
    assert!(fixture.list_applications().await.is_empty());
}

fn build_damaged_workbook() -> Vec<u8> {
    build_xlsx(|sheet| {
        sheet.merge_range(8, 2, 8, 3, "", &Format::new()).unwrap();
        let rows = json!([
            ["SKU ID", "Hour", "Price", "Quantity"],
            [123456789012345678u64, 10, 9.9, 5],
            ["a", 10, [0.5, "0%"], 5],
            ["b", 10, [45_605, "d.m."], 5],
            ["c", [10.5 / 24.0, "h:mm"], 9.9, 5],
            ["d", 10, 9.9],
            ["e", 10, 9],
            ["f", 10, 9.999, 5],
        ]);
        write_rows(sheet, 2, rows);
        sheet.write(7, 3, Formula::new("=NA()").set_result("#N/A")).unwrap();
    })
}

#[tokio::test]
async fn every_damaged_cell_of_a_workbook_is_reported_and_stays_damaged_in_the_workbook_of_problems() {
    let fixture = ImportFixture::with_skus(&["a", "b", "c", "d", "e", "f"]).await;
    let saved = libreoffice::edit_and_save(&build_damaged_workbook(), "xlsx", &[]);
    for file in [build_damaged_workbook(), saved.read_file("xlsx"), saved.read_file("xls"), saved.read_file("ods")] {
        let import = fixture.schedule(file).await;
        assert_problems(
            &import,
            &[
                ("4 SKU ID INVALID", "more than 15 digits"),
                ("5 Price INVALID", "\"50%\" is a percentage"),
                ("6 Price INVALID", "\"2024-11-09\" is a date"),
                ("7 Hour INVALID", "\"10:30:00\" is not the start of a range"),
                ("8 Quantity INVALID", "\"#N/A\" is a formula's error"),
                ("9 Quantity INVALID", "merged"),
                ("10 Price INVALID", "9.999"),
            ],
        );
        let unrepaired = fixture.schedule(download(import["problemsUrl"].text()).await).await;
        assert_outcome(&unrepaired, "FAILED", [7, 0, 7, 0]);
    }
}

#[tokio::test]
async fn a_formula_that_was_never_calculated_is_not_a_price_of_zero() {
    let fixture = ImportFixture::with_skus(&["a"]).await;
    let file = build_xlsx(|sheet| {
        write_rows(sheet, 0, json!([["SKU ID", "Hour", "Price", "Quantity"], ["a", 10, null, 5]]));
        sheet.write(1, 2, Formula::new("=2000/2")).unwrap();
    });
    assert_problems(&fixture.schedule(file).await, &[("2 Price INVALID", "never calculated")]);
}

#[tokio::test]
async fn a_file_that_cannot_be_trusted_as_a_whole_is_rejected_with_the_cause() {
    let fixture = ImportFixture::with_skus(&["a"]).await;
    let mut encrypted = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    encrypted.create_stream("EncryptedPackage").unwrap().write_all(&[7; 64]).unwrap();
    let mut two_tables = Workbook::new();
    for name in ["Monday", "Final"] {
        write_rows(two_tables.add_worksheet().set_name(name).unwrap(), 0, json!([["SKU ID", "Hour"], ["a", 10]]));
    }
    let web_page = "<html><body><table><tr><td>SKU ID</td><td>Hour</td></tr></table></body></html>";
    let xml =
        "<?xml version=\"1.0\"?>\n<Workbook xmlns=\"urn:schemas-microsoft-com:office:spreadsheet\"><Table/></Workbook>";
    let files: Vec<(Vec<u8>, &str)> = vec![
        (
            web_page.into(),
            "a web page (HTML), not xlsx, xls, ods or CSV. Open it in a spreadsheet program and save it as xlsx",
        ),
        (xml.into(), "an XML document"),
        ("%PDF-1.7\n".into(), "a PDF document"),
        (build_zip(&[("Index/Document.iwa", b"")]), "Apple Numbers file, not xlsx, xls, ods or CSV. Export it as xlsx"),
        (build_zip(&[("schedule.csv", HEADER.as_bytes())]), "a zip archive"),
        (format!("{HEADER},\"Notes\na,10,9,5,27\"\nb,10,9,5,").into(), "in the header, row 1"),
        ("SKU ID,Hour,活动价/分,Quantity\na,10,990,5".into(), "\"活动价/分\""),
        ("SKU ID,Hour,Price EUR,Quantity\na,10,9,5".into(), "\"Price EUR\""),
        ("SKU ID,Hour,Price,Sale price (incl. VAT)\na,10,90,9".into(), "\"Sale price (incl. VAT)\""),
        (
            "Plan\nSKU ID,When,Cost\na,10,9".into(),
            "Missing column: Hour. The headers found are \"SKU ID\", \"When\", \"Cost\"",
        ),
        (format!("{HEADER},活动价\na,10,9,5,8").into(), "could be Price: \"Price\" and \"活动价\""),
        ("SKU ID,Hour,Price (cents),Quantity\na,10,990,5".into(), "\"Price (cents)\""),
        ("SKU ID,Hour,Price (USD),Quantity\na,10,9,5".into(), "\"Price (USD)\""),
        (format!("{HEADER},Notes\na,10,9,5,\"5 inch\nb,10,9,5,").into(), "Row 2 opens a quotation mark"),
        (encrypted.into_inner().into_inner(), "password-protected"),
        (two_tables.save_to_buffer().unwrap(), "\"Monday\" and \"Final\""),
        (build_damaged_workbook()[..2_000].to_vec(), "damaged"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR".to_vec(), "not xlsx, xls or ods"),
        ("\n\n".into(), "empty"),
    ];
    for (file, cause) in files {
        assert_file_rejected(&fixture.schedule(file).await, cause);
    }
}

#[tokio::test]
async fn skipping_invalid_rows_applies_the_rest_and_the_workbook_of_problems_imports_once_fixed() {
    let fixture = ImportFixture::with_skus(&["a", "007", "c"]).await;
    let file = format!("{HEADER},Buyer\na,10,9.90,5,Li\n007,10:30,9.90,5,=Wang\nc,14,9.90,5,Li");
    let import = fixture.import("SCHEDULE", "&skipInvalidRows=true", file).await;
    assert_outcome(&import, "SUCCEEDED", [3, 2, 1, 0]);
    assert_eq!(import["ignoredColumns"], json!(["Buyer"]));
    assert_eq!(fixture.list_applications().await.len(), 2);

    let workbook = download(import["problemsUrl"].text()).await;
    let lines = read_lines(&workbook);
    assert_eq!(lines[0], "SKU ID|Hour|Price|Quantity|Buyer|Original row|Problem");
    assert!(lines.len() == 2 && lines[1].starts_with("007|10:30|9.90|5|=Wang|3|Hour: \"10:30\" is not"), "{lines:?}");

    let again =
        fixture.schedule(libreoffice::edit_and_save(&workbook, "xlsx", &[("B2", "10")]).read_file("xlsx")).await;
    assert_outcome(&again, "SUCCEEDED", [1, 1, 0, 0]);
    assert_eq!(again["problemsUrl"], Value::Null);
    assert_eq!(fixture.list_applications().await[0], "007 APPROVED 10 9.90 5 1");
}

#[tokio::test]
async fn problems_page_in_the_order_of_the_file() {
    let fixture = ImportFixture::with_skus(&[]).await;
    let rows: String = (0..130).map(|row| format!("\nsku-{row},25,x,5")).collect();
    let import = fixture.schedule(format!("{HEADER}{rows}")).await;
    let query = format!(
        "query($id: ID!, $after: String) {{ import(id: $id) {{ problems(first: 99, after: $after) {{ nodes {{ row }} {PAGE_INFO} }} }} }}"
    );
    let problems = fixture.shop.operator().all_pages(&query, json!({ "id": import.id() }), "/problems").await;
    let rows: Vec<_> = problems.iter().map(|problem| problem["row"].number()).collect();
    assert_eq!(rows, (2..132).flat_map(|row| [row, row]).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_quoted_field_that_spans_rows_is_a_problem_but_a_note_of_several_lines_is_not() {
    let fixture = ImportFixture::with_skus(&["a", "b", "c", "d"]).await;
    for (rows, location, line_count) in [
        ("a,10,9,5,Li\nb,10,9,5,\"\nc,10,9,5,\"\nd,10,9,5,Wu", "3 - INVALID", 2),
        ("a,10,9,5,\"big\nb,10\nc,10,9,5\nd,10,9,5,27\"", "2 - INVALID", 4),
        ("a,10,9,5,\n,,,,\"see below\nb,10,9,5,27\"", "3 - INVALID", 2),
    ] {
        for file in
            [format!("{HEADER},Notes\n{rows}"), format!("{HEADER},Notes\r{rows}").replace(',', ";").replace('\n', "\r")]
        {
            let expected = format!("{line_count} lines that look like rows");
            assert_problems(&fixture.schedule(file).await, &[(location, &expected)]);
        }
    }
    let two_marks = fixture.schedule("SKU ID,Hour,Note,Supplier,Price,Quantity,Limit\nb,10,\",\",99,5,2").await;
    assert_problems(&two_marks, &[("2 - INVALID", "enclose a separator")]);
    let prose = fixture.schedule(format!("{HEADER},Notes\nc,10,9.90,5,\"Ships Monday\nBox of 6, 500 ml\"")).await;
    assert_outcome(&prose, "SUCCEEDED", [1, 1, 0, 0]);
    let two_tags = fixture.schedule("SKU ID,Price,Quantity,Tags,Hour\nd,9,5,\"hot\nnew\",10").await;
    assert_outcome(&two_tags, "SUCCEEDED", [1, 1, 0, 0]);
    let notes = format!("{HEADER},Notes\na,10,9,5,\"Sizes:\nsmall, medium, large\n\"\nb,10,9,5,27\" screen");
    assert_outcome(&fixture.schedule(notes).await, "SUCCEEDED", [2, 2, 0, 0]);
}

#[tokio::test]
async fn a_totals_row_is_skipped_and_counted_unless_its_label_is_a_sku() {
    let fixture = ImportFixture::with_skus(&["a", "b", "Sum"]).await;
    let file = format!("No.,{HEADER}\n1,a,10,9,5\n,Acme Total,,,5\n2,Sum,10,9,5\n合計：,,,,10\n,TOTAL,20,18,10");
    assert_outcome(&fixture.schedule(file).await, "SUCCEEDED", [5, 2, 0, 3]);
    assert_eq!(fixture.list_applications().await, ["Sum APPROVED 10 9.00 5 1", "a APPROVED 10 9.00 5 1"]);
    let unlabeled = fixture.schedule(format!("{HEADER}\nb,10,9,5\n,10,9,5")).await;
    assert_problems(&unlabeled, &[("3 SKU ID INVALID", "If it is a totals row")]);

    let catalog = "Product ID,Product name,SKU ID,Price,Stock\ntotal,Total,oil-1l,9,5\nTotal (1 item),,,9,5";
    assert_outcome(&fixture.import("CATALOG", "", catalog).await, "SUCCEEDED", [2, 1, 0, 1]);
    let category =
        "Category,Product ID,Product name,SKU ID,Price,Stock\nTotal,1001,Oil,100101,9,5\nTotal,1001,,100102,9,5";
    assert_outcome(&fixture.import("CATALOG", "", category).await, "SUCCEEDED", [2, 2, 0, 0]);
}

#[tokio::test]
async fn a_problem_row_stored_by_an_earlier_release_still_downloads() {
    let fixture = ImportFixture::with_skus(&[]).await;
    let import = fixture.schedule(format!("{HEADER}\nunknown,10,9,5")).await;
    // Row 2, four cells: the text `a`, an empty cell, 1.5 with the sign `$`, the percentage 0.5; no extra fields.
    let cells =
        [&[2, 4, 1, 1, b'a', 0, 4][..], &1.5f64.to_le_bytes(), &[1, b'$', 3], &0.5f64.to_le_bytes(), &[0]].concat();
    sqlx::query("UPDATE import_problems SET cells = $1")
        .bind(cells)
        .execute(&mut fixture.shop.sql().await)
        .await
        .unwrap();

    let lines = read_lines(&download(import["problemsUrl"].text()).await);
    assert!(lines[1].starts_with("a||1.5 $|0.5|2|"), "{lines:?}");
}
