//! The private Postgres and Redis that `doorbuster dev` runs on.

use std::io::{Read, Write};
use std::net::TcpStream;

use doorbuster::local::{Postgres, Redis};
use sqlx::{Connection, PgConnection};

fn is_listening(port: u16) -> bool {
    TcpStream::connect(("127.0.0.1", port)).is_ok()
}

#[tokio::test]
async fn postgres_is_durable_needs_its_password_and_keeps_its_data() {
    // Only its owner may enter this directory, which matters when Postgres runs as another user.
    let directory =
        tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700)).tempdir().unwrap();
    let postgres = Postgres::start(directory.path()).unwrap();
    let mut connection = PgConnection::connect(&postgres.url()).await.unwrap();
    let keep_settings = "CREATE TABLE kept AS SELECT concat_ws(' ',
        current_setting('fsync'), current_setting('synchronous_commit'), current_setting('server_encoding'))";
    sqlx::raw_sql(keep_settings).execute(&mut connection).await.unwrap();
    let port = postgres.port();
    assert!(PgConnection::connect(&format!("postgres://doorbuster:guess@127.0.0.1:{port}/postgres")).await.is_err());

    drop(postgres);
    assert!(!is_listening(port));

    let postgres = Postgres::start(directory.path()).unwrap();
    let mut connection = PgConnection::connect(&postgres.url()).await.unwrap();
    let kept: String = sqlx::query_scalar("SELECT * FROM kept").fetch_one(&mut connection).await.unwrap();
    assert_eq!(kept, "on on UTF8");
}

#[test]
fn redis_needs_its_password_and_stops_when_dropped_even_if_hung() {
    let directory = tempfile::tempdir().unwrap();
    let mut redis = Redis::start(directory.path()).unwrap();
    let port = redis.port();
    let mut connection = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let mut response = [0; 7];
    connection.write_all(b"PING\r\n").unwrap();
    connection.read_exact(&mut response).unwrap();
    assert_eq!(&response, b"-NOAUTH");

    redis.hang();
    drop(redis);

    assert!(!is_listening(port));
}
