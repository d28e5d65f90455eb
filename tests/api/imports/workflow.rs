//! The operator's whole path, through a real spreadsheet program.

use std::fs;

use calamine::Data;

use super::files::{read_cells, read_lines};
use super::*;

const CATALOG: &str = "Product ID,Product name,SKU ID,Price,Stock
shoe,\"=SUM(1,2)\",007,199.00,50
shoe,\"=SUM(1,2)\",7,199.00,50
wok,炒锅,123456789012345678,1999.00,20";
const NOMINATIONS: &str = "SKU编号,活动价,活动数量,限购,标签
007,¥99.90,10件,2,爆款、new
7,89.90,10,2,
123456789012345678,\"1,299.00\",5,,";
/// Hours for two of the three rows, and a new price by formula.
const TYPED: [(&str, &str); 3] = [("B2", "10:00"), ("B4", "14"), ("C4", "=1299-0.1")];
const SCHEDULED: [&str; 3] =
    ["007 APPROVED 10 99.90 10 2 爆款+new", "123456789012345678 APPROVED 14 1298.90 5 1", "7 PENDING null 89.90 10 2"];

async fn assert_limit_and_price_are_in_force(fixture: &mut ImportFixture) {
    let good = fixture.find_good("007").await;
    fixture.shop.travel_to(at(TOMORROW, "10:00:01")).await;
    let shopper = fixture.shop.shopper("ann");
    assert_eq!(shopper.buy(&good, 2).await.accepted()["total"], "199.80");
    assert_eq!(shopper.buy(&good, 1).await.outcome(), "LIMIT_REACHED");
}

#[tokio::test]
async fn nominations_are_exported_edited_scheduled_and_bought_over_http() {
    let mut fixture = ImportFixture::with_skus(&[]).await;
    assert_outcome(&fixture.import("CATALOG", "", CATALOG).await, "SUCCEEDED", [3, 3, 0, 0]);
    assert_outcome(&fixture.nominate(NOMINATIONS).await, "SUCCEEDED", [3, 3, 0, 0]);

    let export = fixture.export("XLSX").await;
    let lines = read_lines(&export);
    assert_eq!(lines[0], "SKU ID|Hour|Price|Quantity|Limit|Tags|Status|Product name|Specs|Seller name|Original price");
    assert_eq!(lines[1], "007||99.9|10|2|爆款, new|pending|=SUM(1,2)|||199");
    let from_xlsx = libreoffice::edit_and_save(&export, "xlsx", &TYPED);
    let from_csv = libreoffice::edit_and_save(&fixture.export("CSV").await, "csv", &TYPED);
    assert_eq!(read_cells(&from_xlsx.read_file("xlsx"))[1][7], Data::String("=SUM(1,2)".into()));
    assert_eq!(read_cells(&from_csv.read_file("xlsx"))[1][7], Data::String("'=SUM(1,2)".into()));

    for saved in [from_xlsx, from_csv] {
        for extension in ["xlsx", "xls", "ods", "csv"] {
            fixture.reset().await;
            fixture.nominate(NOMINATIONS).await;
            assert_outcome(&fixture.schedule(saved.read_file(extension)).await, "SUCCEEDED", [3, 2, 0, 1]);
            assert_eq!(fixture.list_applications().await, SCHEDULED, "{extension}");
        }
    }
    assert_limit_and_price_are_in_force(&mut fixture).await;
}

/// Whether the command succeeded, and all that it printed.
fn run_cli(shop: &Shop, arguments: &[&str]) -> (bool, String) {
    let output = shop.command(arguments).env("DOORBUSTER_URL", shop.node().url("")).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[tokio::test]
async fn nominations_are_exported_edited_scheduled_and_bought_with_the_cli() {
    let mut fixture = ImportFixture::with_skus(&[]).await;
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("sheet.xlsx");
    let (path, activity) = (file.to_str().unwrap(), fixture.activity.as_str());
    let succeed = |arguments: &[&str]| {
        let (succeeded, printed) = run_cli(&fixture.shop, arguments);
        assert!(succeeded, "{printed}");
        printed
    };

    fs::write(path, CATALOG).unwrap();
    succeed(&["import", "catalog", path]);
    fs::write(path, NOMINATIONS).unwrap();
    succeed(&["import", "nominations", path, "--activity", activity]);
    succeed(&["export", path, "--activity", activity, "--force"]);
    fs::write(path, libreoffice::edit_and_save(&fs::read(path).unwrap(), "xlsx", &TYPED).read_file("xlsx")).unwrap();
    let dry_run_output = succeed(&["import", "schedule", path, "--activity", activity, "--dry-run"]);
    assert!(
        dry_run_output.contains("price 1299.00 → 1298.90") && dry_run_output.contains("Nothing was changed"),
        "{dry_run_output}"
    );
    let report = succeed(&["import", "schedule", path, "--activity", activity]);
    assert!(report.contains("3 rows read: 2 applied, 0 invalid, 1 skipped"), "{report}");

    assert_eq!(fixture.list_applications().await, SCHEDULED);
    assert_limit_and_price_are_in_force(&mut fixture).await;
}

#[tokio::test]
async fn the_cli_fails_with_a_table_of_problems_and_overwrites_no_file() {
    let fixture = ImportFixture::with_skus(&["a"]).await;
    let directory = tempfile::tempdir().unwrap();
    let [file, problems] = ["sheet.csv", "problems.xlsx"].map(|name| directory.path().join(name).display().to_string());
    let content = "SKU ID,Hour,Price,Quantity\na,10:30,\u{1b}[2J,5";
    fs::write(&file, content).unwrap();

    let import = ["import", "schedule", &file, "--activity", &fixture.activity, "--problems", &problems];
    let (succeeded, printed) = run_cli(&fixture.shop, &import);
    assert!(
        !succeeded && printed.contains("\"10:30\" is not the start of a range") && !printed.contains('\u{1b}'),
        "{printed}"
    );
    assert_eq!(read_lines(&fs::read(&problems).unwrap()).len(), 2);

    let (succeeded, printed) = run_cli(&fixture.shop, &["export", &file, "--template", "schedule"]);
    assert!(!succeeded && printed.contains("--force"), "{printed}");
    assert_eq!(fs::read_to_string(&file).unwrap(), content);
    assert!(run_cli(&fixture.shop, &["export", &file, "--template", "schedule", "--force"]).0);
    assert!(fs::read_to_string(&file).unwrap().contains("\"SKU ID\",\"Hour\",\"Price\""));
}

#[tokio::test]
async fn the_cli_passes_the_read_options_and_prints_the_encoding() {
    let fixture = ImportFixture::with_skus(&["a"]).await;
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("sheet.csv").display().to_string();
    let content = "SKU ID,Hour,A&B = price,Quantity,Max weight,Tags\na,10,9,5,3,żółty";
    fs::write(&file, encoding_rs::WINDOWS_1250.encode(content).0).unwrap();

    let import = ["import", "schedule", &file, "--activity", &fixture.activity];
    let (succeeded, printed) = run_cli(&fixture.shop, &import);
    assert!(!succeeded && printed.contains("--ignore-column"), "{printed}");
    let options = [
        "--column",
        "A&B = price=price",
        "--ignore-column",
        "Max weight",
        "--encoding",
        "cp1250",
        "--hidden-rows",
        "skip",
    ];
    let (succeeded, printed) = run_cli(&fixture.shop, &[&import[..], &options].concat());
    assert!(succeeded && printed.contains("Encoding: windows-1250."), "{printed}");
    assert_eq!(fixture.list_applications().await, ["a APPROVED 10 9.00 5 1 żółty"]);
}
