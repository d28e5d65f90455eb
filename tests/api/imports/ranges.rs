//! A range in a spreadsheet, by its name or its start time.

use super::*;

#[tokio::test]
async fn rows_select_ranges_by_name_or_start_time_and_an_export_imports_unchanged() {
    let mut fixture = ImportFixture::with_skus(&["a", "b", "c", "d", "e", "f"]).await;
    let operator = fixture.shop.operator();
    let ranges = json!([
        { "name": "=Members", "startsAt": get_time(2, "10:00") },
        { "startsAt": get_time(2, "10:00") },
        { "startsAt": get_time(2, "10:30") },
        { "startsAt": get_time(3, "10:00") },
        { "name": "Last Call", "startsAt": get_time(3, "20:15") },
    ]);
    let input =
        with(build_channel_input("week", get_time(2, "10:00"), get_time(4, "00:00")), json!({ "ranges": ranges }));
    let activity = operator.announce_activity(input).await.accepted();
    let other = operator
        .draft_activity(build_channel_input("app", get_time(3, "00:00"), get_time(3, "12:00")))
        .await
        .accepted();
    fixture.shop.put_on_sale(&other.id(), json!([build_offer("f", &other["ranges"][0].id())])).await;
    fixture.activity = activity.id();

    let invalid =
        fixture.schedule("SKU ID,Range,Price,Quantity\na,10,9,5\nb,Lunch,9,5\nc,10:45,9,5\nf,10:30,9,5").await;
    assert_problems(
        &invalid,
        &[
            ("2 Range INVALID", "\"10\" is the start of 3 ranges"),
            ("3 Range INVALID", "The ranges are: =Members, 2031-11-13 10:00, 2031-11-13 10:30,"),
            ("4 Range INVALID", "\"10:45\" is not the start of a range"),
            ("5 SKU ID DUPLICATE_SKU", "activity \"app\""),
        ],
    );
    let file = "SKU ID,Start time,Price,Quantity
a,=Members,9,5
b,2031-11-13 10:00,9,5
c,10:30 AM,9,5
d,2031-11-14T02:00:00Z,9,5
e,last call,9,5
f,20:15,9,5";
    assert_outcome(&fixture.schedule(file).await, "SUCCEEDED", [6, 6, 0, 0]);

    let applications = operator.applications(&fixture.activity, None).await;
    let range_ids: Vec<_> = applications.items().iter().map(|application| application["range"].id()).collect();
    assert_eq!(range_ids, [0, 1, 2, 3, 4, 4].map(|index| activity["ranges"][index].id()));
    for format in ["CSV", "XLSX"] {
        let import = fixture.schedule(fixture.export(format).await).await;
        assert_eq!(get_effect_counts(&import), [0, 0, 6], "{import}");
    }
}
