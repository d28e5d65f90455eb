//! The WebSocket subprotocols.

use crate::support::*;

const CURRENCY_QUERY: &str = "{ shop { currency } }";

fn build_operation_message(message_type: &str, id: &str, query: &str, variables: Value) -> Value {
    json!({ "type": message_type, "id": id, "payload": { "query": query, "variables": variables } })
}

/// Returns the type of the next message that is not a legacy keep-alive.
async fn read_message_type(socket: &mut Socket) -> String {
    loop {
        let message = socket.read().await.unwrap();
        if message["type"] != "ka" {
            return message["type"].text().into();
        }
    }
}

#[tokio::test]
async fn a_result_is_followed_by_complete_and_a_rejection_is_one_error_message() {
    let shop = Shop::open().await;
    let mut socket = shop.visitor().socket().await;
    let id = "a \"quoted\" id";

    for (query, expected_code) in
        [("{ unknown }", "BAD_REQUEST"), ("subscription { myOrders { id } }", "UNAUTHENTICATED")]
    {
        socket.write(build_operation_message("subscribe", id, query, json!({}))).await;
        let message = socket.read().await.unwrap();
        assert_eq!([&message["type"], &message["id"]], ["error", id]);
        assert_eq!(message["payload"][0]["extensions"]["code"], expected_code);
    }
    socket.write(build_operation_message("subscribe", id, CURRENCY_QUERY, Value::Null)).await;

    let payload = json!({ "data": { "shop": { "currency": "CNY" } } });
    assert_eq!(socket.read().await, Ok(json!({ "type": "next", "id": id, "payload": payload })));
    assert_eq!(socket.read().await, Ok(json!({ "type": "complete", "id": id })));
    socket.write(json!({ "type": "ping", "payload": { "sequence": 1 } })).await;
    assert_eq!(socket.read().await, Ok(json!({ "type": "pong" })));
}

#[tokio::test]
async fn a_completed_subscription_sends_nothing_more_and_its_id_can_be_used_again() {
    let shop = Shop::open().await;
    let sale = Sale::of(5).set_up(&shop).await;
    let mut socket = shop.visitor().watch_stock(&sale.range).await;
    let mut other_socket = shop.visitor().watch_stock(&sale.range).await;
    tokio::join!(socket.next(), other_socket.next());

    socket.write(json!({ "type": "complete", "id": "1" })).await;
    socket.write(json!({ "type": "ping" })).await;
    assert_eq!(socket.read().await, Ok(json!({ "type": "pong" })));
    shop.shopper("ann").buy(&sale.good, 1).await.accepted();
    other_socket.next().await;

    socket.write(build_operation_message("subscribe", "1", CURRENCY_QUERY, json!({}))).await;
    assert_eq!(socket.next().await, json!({ "currency": "CNY" }));
}

#[tokio::test]
async fn a_protocol_violation_closes_the_socket_with_its_code() {
    let shop = Shop::open().await;
    let ann = shop.shopper("ann");
    let build_message = |message_type| build_operation_message(message_type, "1", CURRENCY_QUERY, json!({}));
    let mut subscribed_socket = ann.socket().await;
    subscribed_socket.start("subscription { myOrders { id } }", json!({})).await;

    for (socket, message, expected_code) in [
        (Some(ann.socket().await), json!({ "type": "unknown" }), 4400),
        (Some(ann.socket().await), json!({ "type": "subscribe", "id": "1" }), 4400),
        (Some(ann.socket().await), build_message("start"), 4400),
        (None, build_message("subscribe"), 4401),
        (Some(subscribed_socket), build_message("subscribe"), 4409),
        (Some(ann.socket().await), json!({ "type": "connection_init" }), 4429),
    ] {
        let mut socket = match socket {
            Some(socket) => socket,
            None => ann.silent_socket().await,
        };
        socket.write(&message).await;
        assert_eq!(socket.read().await, Err(expected_code), "{message}");
    }
}

#[tokio::test]
async fn the_messages_are_those_of_the_negotiated_subprotocol() {
    let shop = Shop::open().await;
    let visitor = shop.visitor();
    assert!(visitor.connect_socket("mqtt").await.err().unwrap().to_string().contains("400"));

    for (offer, expected_protocol, request_type, expected_type) in [
        ("graphql-ws", "graphql-ws", "start", "data"),
        ("graphql-ws, graphql-transport-ws", "graphql-ws", "start", "data"),
        ("mqtt, graphql-transport-ws, graphql-ws", "graphql-transport-ws", "subscribe", "next"),
    ] {
        let (mut socket, protocol) = visitor.connect_socket(offer).await.unwrap();
        assert_eq!(protocol, expected_protocol);
        socket.write(json!({ "type": "connection_init" })).await;
        socket.write(build_operation_message(request_type, "1", CURRENCY_QUERY, json!({}))).await;
        for expected_type in ["connection_ack", expected_type, "complete"] {
            assert_eq!(read_message_type(&mut socket).await, expected_type, "{offer}");
        }
    }
}

#[tokio::test]
async fn the_legacy_subprotocol_sends_keep_alives_and_reports_an_invalid_token() {
    let shop = Shop::open().await;
    let open_socket = async |token: String| {
        let (mut socket, _) = shop.visitor().connect_socket("graphql-ws").await.unwrap();
        let payload = json!({ "headers": { "Authorization": format!("Bearer {token}") } });
        socket.write(json!({ "type": "connection_init", "payload": payload })).await;
        socket
    };

    let mut socket = open_socket("garbage".into()).await;
    let message = socket.read().await.unwrap();
    assert_eq!([&message["type"], &message["payload"]["extensions"]["code"]], ["connection_error", "UNAUTHENTICATED"]);
    assert_eq!(socket.read().await, Err(4403));

    // The second keep-alive comes after 10 s, and Flutter's client disconnects after 30 s without one.
    let mut socket = open_socket(token(json!({ "sub": "ann" }))).await;
    for expected_type in ["connection_ack", "ka", "ka"] {
        assert_eq!(socket.read().await.unwrap()["type"], expected_type);
    }
}
