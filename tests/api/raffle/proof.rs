//! The sources of randomness, and `doorbuster verify`.

use chrono::TimeDelta;
use sha2::{Digest, Sha256};

use super::beacon::{LocalBeacon, RelayMode, format_chain, sign_round};
use super::*;

#[tokio::test]
async fn a_raffle_waits_for_its_round_and_nobody_orders_meanwhile() {
    let mut shop = Shop::prepare().await;
    let beacon = LocalBeacon::start(&mut shop, RelayMode::Late).await;
    shop.add_node().await;
    let sale = RaffleSale::set_up(&shop, 1).await;
    let (good, outsider) = (&sale.hat, shop.shopper("outsider"));
    let announced = shop.visitor().get_raffle(&sale.range).await;
    let delay = announced["beacon"]["roundAt"].instant() - at(TODAY, CLOSES_AT);
    assert!((TimeDelta::seconds(30)..TimeDelta::seconds(33)).contains(&delay), "{announced}");
    assert_eq!([&announced["source"], &announced["seedHash"]], [&json!("DRAND"), &Value::Null]);
    enter_shoppers(&shop, "shopper", 3, good).await;

    shop.travel_to(at(TODAY, STARTS_AT)).await;
    for mode in [RelayMode::Late, RelayMode::WrongRound] {
        beacon.set_mode(mode);
        beacon.wait_for_retry().await;
        assert_eq!(shop.visitor().get_raffle(&sale.range).await["status"], "CLOSED");
        assert_eq!(outsider.buy(good, 1).await.outcome(), "NOT_STARTED");
        assert_eq!(outsider.join_waitlist(good).await.outcome(), "NOT_STARTED");
        assert_eq!(outsider.read("promotionGood", good, "status").await["status"], "UPCOMING");
    }
    beacon.set_mode(RelayMode::Correct);
    sale.wait_until_drawn(&shop).await;

    wait_until([0, 1, 0], async || shop.visitor().stock(good).await).await;
    wait_until("OK", async || outsider.buy(&sale.sizes[0], 1).await.outcome()).await;
    let options = ["--beacon-chain", &format_chain(), "--beacon-round", announced["beacon"]["round"].text()];
    let (passed, output) = sale.run_verify(&shop, &options).await;
    assert!(passed && output.contains("Source: DRAND") && output.contains("after that round"), "{output}");
    let (passed, output) = sale.run_verify(&shop, &[]).await;
    assert!(!passed && output.contains("only if you trust that chain"), "{output}");
}

#[tokio::test]
async fn verify_fails_on_an_added_dropped_or_reordered_entry_and_on_a_wrong_signature() {
    let chain = format_chain();
    let mut shop = Shop::open_with(&[("DOORBUSTER_BEACON_CHAIN", &chain)]).await;
    let (sale, service) = (RaffleSale::set_up(&shop, 1).await, shop.service());
    let entries = enter_shoppers(&shop, "shopper", 130, &sale.hat).await;
    let round: u64 = service.get_raffle(&sale.range).await["beacon"]["round"].text().parse().unwrap();
    assert_eq!(service.submit_round(&sale.range, &sign_round(round)).await.problems(), ["WRONG_STATUS rangeId"]);
    shop.travel_to(at(TODAY, CLOSES_AT)).await;
    let closed = shop.await_events("raffle.closed", 1).await.remove(0);
    for signature in [sign_round(round - 1), "00".repeat(48), "no".into()] {
        assert_eq!(service.submit_round(&sale.range, &signature).await.problems(), ["INVALID signature"]);
    }
    for _ in 0..2 {
        service.submit_round(&sale.range, &sign_round(round)).await.accepted();
    }
    sale.wait_until_drawn(&shop).await;
    shop.wait_until_sql("SELECT phase = 'queued' FROM raffles").await;
    let options = ["--beacon-chain", &chain, "--entry-list-hash", closed["entryListHash"].text()];
    let (passed, output) = sale.run_verify(&shop, &[&options[..], &["--entry", &entries[7].id()]].concat()).await;
    let rank = &shop.shopper("shopper-7").get_entry(&sale.hat).await["rank"];
    assert!(passed && output.contains("all 130 ranks") && output.contains(&format!("has rank {rank} ")), "{output}");
    let (passed, output) = sale.run_verify(&shop, &[&options[..], &["--entry", &"ab".repeat(16)]].concat()).await;
    assert!(!passed && output.contains("is not in the list"), "{output}");

    let swap_entries =
        "UPDATE raffle_entries e SET id = other.id FROM raffle_entries other WHERE e.number + other.number = 3";
    let swap_ranks = "UPDATE raffle_rank_pages SET ranks[2] = ranks[3], ranks[3] = ranks[2]";
    let set_signature = |round| format!("UPDATE raffles SET beacon_signature = decode('{}', 'hex')", sign_round(round));
    for (change, undo, expected_message) in [
        (
            "INSERT INTO raffle_entries (range_id, lot_id, good_id, number, id, shopper_id)
             SELECT range_id, lot_id, good_id, 131, decode(md5('friend'), 'hex'), 'friend' FROM raffle_entries LIMIT 1;
             UPDATE raffles SET last_entry = 131, entry_count = 131",
            "DELETE FROM raffle_entries WHERE number = 131; UPDATE raffles SET entry_count = 130",
            "the entries hash to",
        ),
        (
            "UPDATE raffle_entries SET range_id = -range_id WHERE number = 50; UPDATE raffles SET entry_count = 129",
            "UPDATE raffle_entries SET range_id = -range_id WHERE number = 50; UPDATE raffles SET entry_count = 130",
            "the entries hash to",
        ),
        (swap_entries, swap_entries, "the entries hash to"),
        (swap_ranks, swap_ranks, "but the randomness gives rank"),
        (&set_signature(round + 1), &set_signature(round), "the beacon signature is not that of round"),
    ] {
        shop.execute_sql(change).await;
        let fails_as_expected = async || {
            let (passed, output) = sale.run_verify(&shop, &options).await;
            if !passed && output.contains(expected_message) { expected_message.to_owned() } else { output }
        };
        wait_until(expected_message, fails_as_expected).await;
        shop.execute_sql(undo).await;
        wait_until(true, async || sale.run_verify(&shop, &options).await.0).await;
    }
}

#[tokio::test]
async fn without_a_beacon_the_seed_is_committed_at_the_release_and_public_data_names_no_shopper() {
    let mut shop = Shop::open().await;
    let sale = RaffleSale::set_up(&shop, 1).await;
    let announced = shop.operator().get_raffle(&sale.range).await;
    assert_eq!([&announced["source"], &announced["seed"]], [&json!("COMMITTED_SEED"), &Value::Null]);
    let entry = enter_shoppers(&shop, "shopper", 4, &sale.hat).await.remove(0);
    assert_eq!(entry.id(), hex::encode(Sha256::digest(format!("{}\nshopper-0\n", entry["salt"].text())))[..32]);
    let (passed, output) = sale.run_verify(&shop, &[]).await;
    assert!(!passed && output.contains("has not been drawn"), "{output}");

    // A beacon that is configured later does not replace the committed source.
    shop.set("DOORBUSTER_BEACON_CHAIN", &format_chain());
    shop.travel_to(at(TODAY, STARTS_AT)).await;
    sale.wait_until_drawn(&shop).await;

    let (passed, output) = sale.run_verify(&shop, &["--seed-hash", announced["seedHash"].text()]).await;
    assert!(passed && output.contains("COMMITTED_SEED") && output.contains("The shop knew the seed"), "{output}");
    let (passed, output) = sale.run_verify(&shop, &["--seed-hash", &"00".repeat(32)]).await;
    assert!(!passed && output.contains("the seed hashes to"), "{output}");
    let query = "query($id: ID!) { raffle(rangeId: $id) { entries { nodes { shopperId } } } }";
    assert_eq!(shop.shopper("shopper-0").send(query, json!({ "id": sale.range })).await.code(), "FORBIDDEN");
}

#[tokio::test]
async fn erased_shoppers_leave_no_trace_and_get_no_hold_and_the_raffle_still_verifies() {
    let mut shop = Shop::open().await;
    let (sale, service) = (RaffleSale::set_up(&shop, 3).await, shop.service());
    enter_shoppers(&shop, "shopper", 2, &sale.hat).await;
    let entry =
        shop.bearer_of(token(json!({ "sub": "ann", "identity": "card" }))).enter_raffle(&sale.hat).await.accepted();
    service.erase_shopper("ann").await.accepted();
    shop.travel_to(at(TODAY, STARTS_AT)).await;
    wait_until([1, 2, 0], async || shop.visitor().stock(&sale.hat).await).await;
    service.erase_shopper("shopper-0").await.accepted();

    let (passed, output) = sale.run_verify(&shop, &["--entry", &entry.id()]).await;

    assert!(passed && output.contains("all 3 ranks") && output.contains("2 entries got a hold"), "{output}");
    assert!(output.contains("and got no hold"), "{output}");
    let linked = "SELECT shopper_id FROM raffle_entries
                  WHERE salt IS NOT NULL OR identity_hash IS NOT NULL OR shopper_id NOT LIKE 'erased-%'";
    let linked: Vec<String> = sqlx::query_scalar(linked).fetch_all(&mut shop.sql().await).await.unwrap();
    assert_eq!(linked, ["shopper-1"]);
    shop.assert_counters_agree();
}
