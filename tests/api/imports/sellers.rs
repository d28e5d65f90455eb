//! Sellers' uploads of their own nominations.

use super::*;

const HEADER: &str = "SKU ID,Hour,Price,Quantity";

#[tokio::test]
async fn a_seller_nominates_only_its_own_skus_and_reads_only_its_own_imports() {
    let mut fixture = ImportFixture::with_skus(&[]).await;
    let (acme, zenith) = (fixture.shop.seller("acme"), fixture.shop.seller("zenith"));
    let query = format!("kind=NOMINATIONS&activityId={}", fixture.activity);
    let import_rows = async |options: &str, rows: &str| {
        let reply = post_import(&acme, &format!("{query}{options}"), format!("{HEADER}\n{rows}")).await;
        wait_for_import(&fixture.shop, &reply.body.id()).await
    };
    zenith.apply(&fixture.activity, json!([application_input("lamp")])).await.accepted();

    let first =
        import_rows("&skipInvalidRows=true", "toaster,10,9.90,5\nlamp,10,1,1\nvoucher,10,1,1\nunknown,10,1,1").await;
    let second = import_rows("", "toaster,14,8.00,5\nkettle-red,10,7.00,2").await;

    let expected = ["3 SKU ID NOT_FOUND", "4 SKU ID NOT_FOUND", "5 SKU ID NOT_FOUND"];
    assert_problems(&first, &expected.map(|location| (location, "There is no SKU")));
    assert_eq!(get_effect_counts(&second), [1, 1, 0]);
    let expected = ["kettle-red PENDING 10 7.00 2 1", "lamp PENDING 10 9.90 5 1", "toaster PENDING 14 8.00 5 1"];
    assert_eq!(fixture.list_applications().await, expected);
    let schedule = fixture.schedule(format!("{HEADER}\ntoaster,14,8.00,5")).await;
    assert_outcome(&schedule, "SUCCEEDED", [1, 0, 0, 1]);

    let list_imports =
        async |client: &Client| client.execute_query("{ imports { nodes { id } } }", json!({})).await.ids();
    assert_eq!(list_imports(&acme).await, [second.id(), first.id()]);
    assert_eq!(list_imports(&zenith).await, [""; 0]);
    assert_eq!(acme.read("import", &first.id(), "sellerId").await["sellerId"], "acme");
    assert_eq!(acme.read("import", &schedule.id(), "id").await, Value::Null);
    assert_eq!(zenith.read("import", &first.id(), "id").await, Value::Null);
    let subscription = format!("subscription {{ importProgress(id: {}) {{ id }} }}", first.id());
    assert_eq!(zenith.socket().await.send(&subscription, json!({})).await.code(), "BAD_REQUEST");

    assert_eq!(post_import(&acme, "kind=CATALOG", HEADER).await.status, 403);
    assert_eq!(post_import(&acme, &query, vec![b'a'; (5 << 20) + 1]).await.status, 413);
    let draft = fixture.shop.operator().draft_activity(activity_input("2031-11-20")).await.accepted().id();
    assert_eq!(post_import(&acme, &format!("kind=NOMINATIONS&activityId={draft}"), HEADER).await.status, 404);
    fixture.shop.execute_sql("UPDATE imports SET finished_at = NULL WHERE seller_id = 'acme'").await;
    assert_eq!(post_import(&acme, &query, HEADER).await.status, 429);
    fixture.shop.travel_to(at(TODAY, DEADLINE)).await;
    assert!(post_import(&zenith, &query, HEADER).await.message().contains("closed at"));
}
