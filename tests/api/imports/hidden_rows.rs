//! Rows that are hidden, filtered out or struck through stop an import until an option decides.

use rust_xlsxwriter::{ConditionalFormatFormula, FilterCondition, Format};

use super::files::{build_xlsx, write_rows};
use super::xlsb::build_xlsb;
use super::*;

const SKUS: [&str; 5] = ["visible", "hidden", "struck", "filtered", "partly"];

fn make_rows() -> Value {
    json!([
        ["SKU ID", "Hour", "Price", "Quantity", "Original price"],
        ["visible", 10, 9, 5, 99],
        ["hidden", 10, 9, 5, 99],
        ["struck", 10, 9, 5, 99],
        ["filtered", 14, 9, 5, 99],
        ["partly", 10, 9, 5, 99],
    ])
}

fn build_workbook() -> Vec<u8> {
    let struck = Format::new().set_font_strikethrough();
    build_xlsx(|sheet| {
        write_rows(sheet, 0, make_rows());
        // A struck-through comparison price does not remove its row.
        sheet.write_with_format(1, 4, 99, &struck).unwrap();
        sheet.set_row_hidden(2).unwrap();
        sheet.write_with_format(3, 0, "struck", &struck).unwrap();
        sheet.autofilter(0, 0, 5, 4).unwrap().filter_column(1, &FilterCondition::new().add_list_filter(10)).unwrap();
        sheet.write_rich_string(5, 0, &[(&Format::new(), "part"), (&struck, "ly")]).unwrap();
    })
}

#[tokio::test]
async fn rows_removed_from_view_are_named_until_they_are_skipped_or_included() {
    let fixture = ImportFixture::with_skus(&SKUS).await;
    let mut files = libreoffice::convert_to_all_formats(build_workbook());
    files.push(("xlsb", build_xlsb(&make_rows(), &[2, 4], &[3, 5])));
    let (hidden, struck) = ("hidden or filtered out. Pass --hidden-rows skip", "struck through");
    for (format, file) in files {
        println!("{format}");
        let import = fixture.schedule(file).await;
        assert_outcome(&import, "FAILED", [5, 0, 4, 0]);
        assert_problems(
            &import,
            &[("3 - INVALID", hidden), ("4 - INVALID", struck), ("5 - INVALID", hidden), ("6 - INVALID", struck)],
        );
    }

    let skipping = fixture.import("SCHEDULE", "&hiddenRows=SKIP", build_workbook()).await;
    assert_outcome(&skipping, "SUCCEEDED", [5, 1, 0, 4]);
    assert_eq!(fixture.list_applications().await, ["visible APPROVED 10 9.00 5 1"]);
    assert_eq!(fixture.shop.operator().read("import", &skipping.id(), "hiddenRows").await["hiddenRows"], "SKIP");
    assert_outcome(
        &fixture.import("SCHEDULE", "&hiddenRows=INCLUDE", build_workbook()).await,
        "SUCCEEDED",
        [5, 5, 0, 0],
    );
}

#[tokio::test]
async fn a_skipped_row_does_not_conflict_with_the_visible_row_that_replaces_it() {
    let fixture = ImportFixture::with_skus(&[]).await;
    let file = build_xlsx(|sheet| {
        let header = ["Product ID", "Product name", "SKU ID", "Price", "Stock"];
        write_rows(sheet, 0, json!([header, ["p", "Old name", "s", 99, 5], ["p", "New name", "s", 89, 5]]));
        sheet.set_row_hidden(1).unwrap();
    });
    assert_outcome(&fixture.import("CATALOG", "&hiddenRows=SKIP", file).await, "SUCCEEDED", [2, 1, 0, 1]);
    assert_eq!(fixture.shop.operator().read("sku", "s", "price").await["price"], "89.00");
}

#[tokio::test]
async fn a_conditional_strikethrough_stops_the_import_unless_all_rows_are_included() {
    let fixture = ImportFixture::with_skus(&SKUS).await;
    let build_with_rule = |format: Format| {
        build_xlsx(|sheet| {
            write_rows(sheet, 0, make_rows());
            let rule = ConditionalFormatFormula::new().set_rule("=$B2=14").set_format(format);
            sheet.add_conditional_format(1, 0, 5, 4, &rule).unwrap();
        })
    };
    for (format, file) in libreoffice::convert_to_all_formats(build_with_rule(Format::new().set_bold())) {
        assert_eq!(fixture.import("SCHEDULE", "&dryRun=true", file).await["status"], "SUCCEEDED", "{format}");
    }
    let striking = build_with_rule(Format::new().set_font_strikethrough());
    for (format, file) in libreoffice::convert_to_all_formats(striking.clone()) {
        println!("{format}");
        assert_file_rejected(&fixture.import("SCHEDULE", "&hiddenRows=SKIP", file).await, "conditional format");
    }
    assert_outcome(&fixture.import("SCHEDULE", "&hiddenRows=INCLUDE", striking).await, "SUCCEEDED", [5, 5, 0, 0]);
}

#[tokio::test]
async fn a_merged_strikethrough_marks_all_its_rows_and_they_stay_marked_in_the_workbook_of_problems() {
    let fixture = ImportFixture::with_skus(&["a", "b", "c"]).await;
    let file = build_xlsx(|sheet| {
        write_rows(
            sheet,
            0,
            json!([["SKU ID", "Hour", "Price", "Quantity"], ["a", null, 9, 5], ["b", null, 9, 5], ["c", 10, 9, 5]]),
        );
        sheet.merge_range(1, 1, 2, 1, "14", &Format::new().set_font_strikethrough()).unwrap();
    });
    let expected = [("2 - INVALID", "struck through"), ("3 - INVALID", "struck through")];
    let import = fixture.schedule(file).await;
    assert_problems(&import, &expected);
    assert_problems(&fixture.schedule(download(import["problemsUrl"].text()).await).await, &expected);
}
