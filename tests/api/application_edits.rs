//! Editing and reopening applications, and approving the revision that was reviewed.

use crate::support::*;

const APPLICATIONS: &str =
    "applications { id status rejectReason revision bySeller price quantity limitPerShopper tags range { hour } }";

async fn update_applications(client: &Client, input: Value) -> Value {
    client.mutate("applicationsUpdate", &[("input", "[ApplicationUpdateInput!]!", input)], APPLICATIONS).await
}

async fn reopen_applications(shop: &Shop, ids: &[String]) -> Value {
    shop.operator().mutate("applicationsReopen", &[("ids", "[ID!]!", json!(ids))], APPLICATIONS).await
}

async fn approve_revisions(shop: &Shop, id: &str, revisions: &[i64]) -> Value {
    let arguments = [("ids", "[ID!]!", json!([id])), ("revisions", "[Int!]", json!(revisions))];
    shop.operator().mutate("applicationsApprove", &arguments, "applications { promotionGood { price } }").await
}

#[tokio::test]
async fn a_seller_edits_its_pending_applications_until_the_deadline() {
    let mut shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let (operator, acme) = (shop.operator(), shop.seller("acme"));
    let ids =
        operator.apply(&activity, json!(["kettle-red", "kettle-blue", "toaster", "lamp"].map(application_input))).await;
    let [red, blue, toaster, lamp] = <[String; 4]>::try_from(ids.accepted().ids()).unwrap();
    let before = operator.applications(&activity, None).await;

    for (input, expected) in [
        (json!([{ "id": toaster, "quantity": 3 }, { "id": lamp, "quantity": 3 }]), "NOT_FOUND input.1.id"),
        (json!([{ "id": toaster, "price": "100.01" }]), "INVALID input.0.price"),
        (json!([{ "id": toaster, "quantity": 0 }]), "INVALID input.0.quantity"),
        (json!([{ "id": toaster, "hour": 11 }]), "INVALID input.0.hour"),
        (json!([{ "id": toaster, "rangeId": "999" }]), "INVALID input.0.rangeId"),
        (json!([{ "id": toaster, "tags": [""] }]), "INVALID input.0.tags"),
        (json!([{ "id": red, "limitPerShopper": 2 }]), "INVALID input.0.limitPerShopper"),
        (json!([{ "id": toaster }, { "id": toaster, "quantity": 3 }]), "INVALID input.1.id"),
    ] {
        assert_eq!(update_applications(&acme, input.clone()).await.problems(), [expected], "{input}");
    }
    assert_eq!(operator.applications(&activity, None).await, before);

    let edit = json!([{ "id": toaster, "price": "20.00", "hour": 14, "tags": ["new"] }]);
    let expected = json!([{
        "id": toaster, "status": "PENDING", "rejectReason": null, "revision": 2, "bySeller": true, "price": "20.00",
        "quantity": 5, "limitPerShopper": 1, "tags": ["new"], "range": { "hour": 14 },
    }]);
    for _ in 0..2 {
        assert_eq!(update_applications(&acme, edit.clone()).await.accepted(), expected);
    }
    let filter = [("subjectId", "ID", json!(toaster)), ("actorId", "ID", json!("clerk-of-acme"))];
    let trail = operator.query("auditTrail", &filter, "nodes { detail }").await;
    let prices =
        trail.items().iter().map(|entry| ["old", "new"].map(|side| entry["detail"][side][&toaster]["price"].text()));
    assert_eq!(Vec::from_iter(prices), [[SALE_PRICE, "20.00"]]);
    let limits = json!([{ "id": blue, "limitPerShopper": 2 }, { "id": red, "limitPerShopper": 2 }]);
    assert_eq!(update_applications(&acme, limits).await.accepted().ids(), [&*blue, &*red]);
    let query =
        "query($id: ID!) { applications(activityId: $id, search: \"T\", minDiscountPercent: 90) { nodes { id } } }";
    assert_eq!(acme.execute_query(query, json!({ "id": activity })).await.ids(), [&*red, &*blue]);

    assert_eq!(approve_revisions(&shop, &toaster, &[1]).await.problems(), ["WRONG_STATUS revisions.0"]);
    assert_eq!(approve_revisions(&shop, &toaster, &[]).await.problems(), ["INVALID revisions"]);
    assert_eq!(approve_revisions(&shop, &toaster, &[2]).await.accepted()[0]["promotionGood"]["price"], "20.00");
    assert_eq!(update_applications(&acme, edit).await.problems(), ["WRONG_STATUS input.0.id"]);

    shop.travel_to(at(TODAY, DEADLINE)).await;
    let edit = json!([{ "id": red, "quantity": 3 }]);
    assert_eq!(update_applications(&acme, edit.clone()).await.problems(), ["APPLICATIONS_CLOSED input.0.id"]);
    assert_eq!(update_applications(&operator, edit).await.accepted()[0]["quantity"], 3);
}

#[tokio::test]
async fn an_operator_reopens_a_rejected_application_with_its_products_current_limit() {
    let shop = Shop::open().await;
    let activity = shop.invite_applications().await;
    let (operator, acme) = (shop.operator(), shop.seller("acme"));
    let ids = acme.apply(&activity, json!([application_input("kettle-red")])).await.accepted().ids();
    assert_eq!(reopen_applications(&shop, &ids).await.problems(), ["WRONG_STATUS ids.0"]);
    operator.reject(&ids, "Too expensive").await.accepted();
    let sibling = with(application_input("kettle-blue"), json!({ "limitPerShopper": 3 }));
    acme.apply(&activity, json!([sibling])).await.accepted();
    let edit = json!([{ "id": ids[0], "price": "5.00" }]);
    assert_eq!(update_applications(&acme, edit.clone()).await.problems(), ["WRONG_STATUS input.0.id"]);
    assert_eq!(acme.apply(&activity, json!([application_input("kettle-red")])).await.outcome(), "ALREADY_REJECTED");

    let reopened = reopen_applications(&shop, &ids).await.accepted();

    let values = ["status", "rejectReason", "limitPerShopper"].map(|name| &reopened[0][name]);
    assert_eq!(json!(values), json!(["PENDING", null, 3]));
    assert_eq!(shop.events_of("application.reopened").await[0]["applicationId"], ids[0]);
    update_applications(&acme, edit).await.accepted();
    let approved = operator.approve(&ids).await.accepted();
    assert_eq!(json!([approved[0]["price"], approved[0]["limitPerShopper"]]), json!(["5.00", 3]));
}
