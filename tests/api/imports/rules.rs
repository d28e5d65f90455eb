//! What nominations and schedules do to an activity.

use super::*;

const NOMINATIONS: &str = "SKU ID,Price,Quantity,Limit,Tags,Hour\na,9.90,5,2,hot,\nb,19.90,6,,,14";
const HEADER: &str = "SKU ID,Hour,Price,Quantity,Limit,Tags";

#[tokio::test]
async fn a_schedule_approves_nominations_and_its_empty_cells_keep_their_values() {
    let fixture = ImportFixture::with_skus(&["a", "b", "c"]).await;
    fixture.nominate(NOMINATIONS).await;
    assert_eq!(fixture.list_applications().await, ["a PENDING null 9.90 5 2 hot", "b PENDING 14 19.90 6 1"]);

    let import = fixture.schedule(format!("{HEADER}\na,10,,,,\nb,10,18,,3,new\nc,14,0,1,,")).await;
    assert_eq!(get_effect_counts(&import), [1, 2, 0]);
    let goods = ["a APPROVED 10 9.90 5 2 hot", "b APPROVED 10 18.00 6 3 new", "c APPROVED 14 0.00 1 1"];
    assert_eq!(fixture.list_applications().await, goods);
}

#[tokio::test]
async fn a_nomination_without_an_hour_cannot_be_approved_by_the_mutation() {
    let fixture = ImportFixture::with_skus(&["a"]).await;
    fixture.nominate("SKU ID,Price,Quantity\na,9.90,5").await;
    let operator = fixture.shop.operator();
    let pending = operator.applications(&fixture.activity, None).await.ids();
    assert_eq!(operator.approve(&pending).await.outcome(), "INVALID");
}

#[tokio::test]
async fn the_same_file_twice_changes_nothing() {
    let fixture = ImportFixture::with_skus(&["a", "b"]).await;
    let state = async || fixture.shop.operator().applications(&fixture.activity, None).await;
    for (kind, file) in [("NOMINATIONS", NOMINATIONS), ("SCHEDULE", "SKU ID,Hour\na,10\nb,14")] {
        fixture.import(kind, "", file).await;
        let before = state().await;
        let again = fixture.import(kind, "", file).await;
        assert_outcome(&again, "SUCCEEDED", [2, 2, 0, 0]);
        assert_eq!((get_effect_counts(&again), state().await), ([0, 0, 2], before));
    }
    assert_eq!(get_effect_counts(&fixture.nominate(NOMINATIONS).await), [0, 0, 2]);
    for format in ["XLSX", "CSV"] {
        assert_eq!(get_effect_counts(&fixture.schedule(fixture.export(format).await).await), [0, 0, 2]);
    }
}

#[tokio::test]
async fn rows_meet_the_rules_of_the_mutations() {
    let fixture = ImportFixture::with_skus(&["a", "b", "c", "d", "e", "f", "g"]).await;
    let operator = fixture.shop.operator();
    let entered = operator.apply(&fixture.activity, json!([application_input("g")])).await.accepted();
    operator.reject(&entered.ids(), "Too dear").await.accepted();

    let rows = "a,10,2000.01,5\nb,10,-1,5\nc,10,9,10001\nd,10,9,5,0\ne,11,9,5\nf,10\ng,10,9,5\n\
        kettle-red,10,9,5,1\nkettle-blue,10,9,5,2";
    assert_problems(
        &fixture.schedule(format!("{HEADER}\n{rows}")).await,
        &[
            ("2 Price INVALID", "2000.01"),
            ("3 Price INVALID", "-1"),
            ("4 Quantity INVALID", "10001"),
            ("5 Limit INVALID", "0"),
            ("6 Hour INVALID", "11"),
            ("7 SKU ID NOT_FOUND", "not nominated"),
            ("8 SKU ID ALREADY_REJECTED", "rejected"),
            ("9 Limit INVALID", "All its SKUs share it"),
            ("10 Limit INVALID", "All its SKUs share it"),
        ],
    );
}

#[tokio::test]
async fn a_products_limit_changes_only_for_all_its_skus_at_once() {
    let fixture = ImportFixture::with_skus(&[]).await;
    fixture.schedule(format!("{HEADER}\nkettle-red,10,9,5,2\nkettle-blue,10,9,5,2")).await;
    let one = fixture.schedule(format!("{HEADER}\nkettle-red,10,,,3")).await;
    assert_problems(&one, &[("2 Limit INVALID", "All its SKUs share it")]);
    let one_of_two = format!("{HEADER}\nkettle-red,10,,,3\nkettle-blue,10,5000,,3");
    assert_outcome(&fixture.import("SCHEDULE", "&skipInvalidRows=true", one_of_two).await, "SUCCEEDED", [2, 0, 2, 0]);

    fixture.schedule(format!("{HEADER}\nkettle-red,10,,,3\nkettle-blue,10,,,3")).await;
    assert_eq!(
        fixture.list_applications().await,
        ["kettle-blue APPROVED 10 9.00 5 3", "kettle-red APPROVED 10 9.00 5 3"]
    );
}

#[tokio::test]
async fn a_good_can_be_corrected_until_its_range_starts() {
    let mut fixture = ImportFixture::with_skus(&["a"]).await;
    fixture.schedule(format!("{HEADER}\na,14,9.90,5,1,hot")).await;
    let good = fixture.find_good("a").await;
    assert_eq!(fixture.shop.shopper("ann").buy(&good, 1).await.outcome(), "NOT_STARTED");

    let correction = format!("{HEADER}\na,10,99,8,3,new");
    assert_eq!(get_effect_counts(&fixture.schedule(correction.clone()).await), [0, 1, 0]);
    assert_eq!(fixture.list_applications().await, ["a APPROVED 10 99.00 8 3 new"]);
    let stale = fixture.nominate("SKU ID,Price,Quantity\na,9.90,5").await;
    assert_problems(&stale, &[("2 SKU ID WRONG_STATUS", "approved")]);

    fixture.shop.travel_to(at(TOMORROW, "10:00:01")).await;
    assert_eq!(fixture.shop.shopper("ann").buy(&good, 3).await.accepted()["total"], "297.00");
    assert_eq!(get_effect_counts(&fixture.schedule(correction).await), [0, 0, 1]);
    let late = fixture.schedule(format!("{HEADER}\na,14,1,,,")).await;
    assert_problems(&late, &[("2 SKU ID ACTIVITY_STARTED", "started")]);
    assert_eq!(fixture.shop.visitor().stock(&good).await, [5, 3, 0]);
    let check = fixture.shop.command(&["check"]).output().unwrap();
    assert!(check.status.success(), "{check:?}");
}

#[tokio::test]
async fn importing_an_export_decides_nothing_by_accident() {
    let fixture = ImportFixture::with_skus(&["a"]).await;
    let (acme, activity) = (fixture.shop.seller("acme"), &fixture.activity);
    let apply = async |sku| acme.apply(activity, json!([application_input(sku)])).await.accepted().ids();
    fixture.shop.operator().reject(&apply("kettle-red").await, "No").await.accepted();
    acme.withdraw(&apply("toaster").await).await.accepted();
    apply("toaster").await;
    fixture.nominate("SKU ID,Price,Quantity\na,9.90,5").await;
    let before = fixture.list_applications().await;

    for format in ["XLSX", "CSV"] {
        assert_outcome(&fixture.schedule(fixture.export(format).await).await, "SUCCEEDED", [4, 0, 0, 4]);
    }
    assert_outcome(&fixture.schedule("SKU ID,Hour\ntoaster,14").await, "SUCCEEDED", [1, 0, 0, 1]);
    let typo = fixture.schedule("SKU ID,Hour,Status\ntoaster,14,aproved").await;
    assert_problems(&typo, &[("2 Status INVALID", "\"aproved\"")]);
    let takeover = fixture.nominate("SKU ID,Price,Quantity\ntoaster,1,5").await;
    assert_problems(&takeover, &[("2 SKU ID DUPLICATE_SKU", "seller")]);
    assert_eq!(fixture.list_applications().await, before);

    assert_outcome(&fixture.schedule("SKU ID,Hour,Status\ntoaster,14,Approved").await, "SUCCEEDED", [1, 1, 0, 0]);
    assert!(fixture.list_applications().await.contains(&"toaster APPROVED 14 9.90 5 1".to_owned()));
}

#[tokio::test]
async fn a_dry_run_reports_the_same_says_what_would_change_and_writes_nothing() {
    let fixture = ImportFixture::with_skus(&["a", "b", "c"]).await;
    fixture.nominate(NOMINATIONS).await;
    let before = fixture.list_applications().await;
    let file = format!("{HEADER}\na,10,8,,,\nb,9,,,,\nc,14,1,1,,");

    assert_outcome(&fixture.import("SCHEDULE", "&dryRun=true", file.clone()).await, "FAILED", [3, 0, 1, 0]);
    let dry = fixture.import("SCHEDULE", "&dryRun=true&skipInvalidRows=true", file.clone()).await;
    assert_outcome(&dry, "SUCCEEDED", [3, 0, 1, 0]);
    let changes =
        fixture.shop.operator().read("import", &dry.id(), "changes { nodes { row skuId description } }").await;
    let expected = json!([
        { "row": 2, "skuId": "a", "description": "approve; hour none → 10; price 9.90 → 8.00" },
        { "row": 4, "skuId": "c", "description": "enter and approve; hour 14; price 1.00; quantity 1; limit 1" },
    ]);
    assert_eq!(changes["changes"]["nodes"], expected);
    assert_eq!(fixture.list_applications().await, before);

    let real = fixture.import("SCHEDULE", "&skipInvalidRows=true", file).await;
    assert_eq!((get_effect_counts(&real), &real["problems"]), (get_effect_counts(&dry), &dry["problems"]));
}

#[tokio::test]
async fn an_export_that_a_withdrawal_has_outdated_does_not_put_the_sku_on_sale() {
    let fixture = ImportFixture::with_skus(&[]).await;
    let acme = fixture.shop.seller("acme");
    let applied = acme.apply(&fixture.activity, json!([application_input("toaster")])).await.accepted();
    let export = fixture.export("XLSX").await;
    acme.withdraw(&applied.ids()).await.accepted();
    assert_problems(&fixture.schedule(export).await, &[("2 SKU ID WRONG_STATUS", "withdrawn")]);
}

#[tokio::test]
async fn tags_that_contain_a_separator_survive_an_export() {
    let fixture = ImportFixture::with_skus(&[]).await;
    let tags = json!({ "tags": ["buy 1, get 1", "5\" \\ wide"] });
    let input = json!([with(application_input("toaster"), tags)]);
    fixture.shop.operator().apply(&fixture.activity, input).await.accepted();
    fixture.schedule(fixture.export("CSV").await).await;
    assert_eq!(fixture.list_applications().await, ["toaster APPROVED 10 9.90 5 1 buy 1, get 1+5\" \\ wide"]);
}

#[tokio::test]
async fn events_are_emitted_for_approvals_corrections_and_the_import_itself() {
    let fixture = ImportFixture::with_skus(&["a"]).await;
    fixture.import("SCHEDULE", "&dryRun=true", format!("{HEADER}\na,10,9,5")).await;
    for row in ["a,10,9,5", "a,10,8,7", "a,11"] {
        fixture.schedule(format!("{HEADER}\n{row}")).await;
    }
    let read_events = async || {
        let events =
            fixture.shop.service().execute_query("{ events(first: 100) { nodes { type data } } }", json!({})).await;
        let events = events.items().iter().filter(|event| !event["type"].text().starts_with("sku."));
        let describe = |event: &Value| {
            let data = &event["data"];
            format!("{} {} {} {}", event["type"].text(), data["price"], data["by"], data["rowsApplied"])
        };
        events.map(describe).collect::<Vec<_>>()
    };
    let expected = [
        "application.approved \"9.00\" null null",
        "import.succeeded null null 1",
        "promotion_good.adjusted \"8.00\" 2 null",
        "import.succeeded null null 1",
        "import.failed null null 0",
    ];
    wait_until(expected, read_events).await;
}

#[tokio::test]
async fn a_good_that_a_schedule_moves_leaves_the_live_stock_of_its_old_range() {
    let fixture = ImportFixture::with_skus(&["a", "b"]).await;
    fixture.schedule("SKU ID,Hour,Price,Quantity\na,10,9.90,5\nb,10,9.90,5").await;
    let visitor = fixture.shop.visitor();
    let range = visitor.activity(&fixture.activity).await["ranges"][0].id();
    let mut watching = visitor.watch_stock(&range).await;
    assert_eq!(watching.next().await["goods"].items().len(), 2);

    fixture.schedule("SKU ID,Hour\nb,14").await;

    let staying = fixture.find_good("a").await;
    wait_until([staying], async || visitor.watch_stock(&range).await.next().await["goods"].ids()).await;
}

#[tokio::test]
async fn a_closed_row_whose_application_is_still_open_is_a_problem() {
    let fixture = ImportFixture::with_skus(&["a", "b", "c"]).await;
    fixture.nominate(NOMINATIONS).await;
    fixture.schedule("SKU ID,Hour\na,10").await;
    let before = fixture.list_applications().await;

    let closed = "SKU ID,Hour,Price,Quantity,Status\na,10,9,5,withdrawn\nb,,9,5,rejected\nc,10,9,5,withdrawn";
    for kind in ["SCHEDULE", "NOMINATIONS"] {
        let import = fixture.import(kind, "", closed).await;
        assert_outcome(&import, "FAILED", [3, 0, 2, 1]);
        let expected =
            [("2 Status WRONG_STATUS", "promotionGoodPause"), ("3 Status WRONG_STATUS", "applicationsReject")];
        assert_problems(&import, &expected);
    }
    let appended = fixture.schedule("SKU ID,Hour,Status\na,10,approved\na,10,withdrawn").await;
    assert_problems(&appended, &[("3 Status WRONG_STATUS", "approved")]);
    assert_problems(&fixture.schedule("SKU ID,Hour,Status\na,,approved").await, &[("2 Hour INVALID", "empty")]);
    let unknown = fixture.nominate("SKU ID,Price,Quantity,Status\nc,9,5,cancelled").await;
    assert_problems(&unknown, &[("2 Status INVALID", "\"cancelled\"")]);
    assert_eq!(fixture.list_applications().await, before);
}
