//! `doorbuster dev`: a demo shop on a private Postgres and Redis, with no settings needed.

mod crowd;
mod demo;
mod demo_lottery;
mod demo_raffle;
mod demo_sales;
mod stores;

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, FromArgMatches, ValueEnum};

use super::client::Client;
use super::token::format_console_link;
use crate::local::{DataDirectory, Postgres, Redis};
use crate::platform::caller::Role;
use crate::platform::config::Config;
use crate::server::Pages;
use crate::server::Server;
use crate::server::authentication::{self, Claims};

const TOKEN_SECONDS: u64 = 365 * 24 * 3600;

#[derive(Args)]
pub struct Arguments {
    /// Address to serve on. Whoever reaches it gets every role's token from the playground
    #[arg(long, default_value = "127.0.0.1:8000")]
    listen: SocketAddr,

    /// Where the demo shop keeps its data; an empty directory gives a new shop
    #[arg(long, default_value = ".doorbuster", value_name = "DIRECTORY")]
    data: PathBuf,

    /// Send simulated shoppers to every running sale, so that the console's charts move
    #[arg(long)]
    crowd: bool,

    #[command(flatten)]
    pages: Pages,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    tokio::task::spawn_blocking(move || {
        let secret = DataDirectory::open(&arguments.data.join("tokens"))?.password()?;
        let postgres = Postgres::start(&arguments.data)?;
        let redis = Redis::start(&arguments.data)?;
        let config = build_config(arguments.listen, &postgres, &redis, &secret)?;
        // The server's tasks end with a runtime of their own, before their stores go away.
        let runtime = tokio::runtime::Runtime::new()?;
        runtime.block_on(serve(config, &arguments, &secret))
    })
    .await?
}

async fn serve(config: Config, arguments: &Arguments, secret: &str) -> Result<()> {
    let roles = Role::value_variants().iter();
    let tokens: Vec<_> = roles.map(|&role| Ok((role, sign_token(secret, role)?))).collect::<Result<_>>()?;
    let server = Server::start(config, arguments.pages.build_routes(&tokens)?).await?;

    let operator = Client::new(server.address(), sign_token(secret, Role::Operator)?)?;
    demo::fill_catalogue(&operator).await?;
    stores::open_chain(&operator).await?;
    let sale = demo::DailySale::open(&operator).await;
    let service = Client::new(server.address(), sign_token(secret, Role::Service)?)?;
    print_addresses(server.address(), &tokens);
    tokio::select! {
        stopped = server.run_until_signal() => stopped,
        never = sale.keep_open() => never,
        never = crowd::run(&operator, &service), if arguments.crowd => never,
    }
}

fn sign_token(secret: &str, role: Role) -> Result<String> {
    let seller_id = (role == Role::Seller).then(|| demo::SELLER_ID.to_owned());
    let claims = Claims::new(format!("demo-{role}"), role, seller_id, TOKEN_SECONDS);
    authentication::sign(secret, &claims)
}

/// The demo's own stores and tokens; `serve`'s other settings come from the environment as usual.
fn build_config(listen: SocketAddr, postgres: &Postgres, redis: &Redis, secret: &str) -> Result<Config> {
    let settings = Config::augment_args(clap::Command::new("dev")).mut_args(|setting| {
        let is_token_setting = setting.get_id().as_str().starts_with("jw");
        if is_token_setting { setting.env(None) } else { setting }
    });
    // Any offset marks the database as one for rehearsals.
    let settings = settings.mut_arg("clock_offset", |offset| offset.default_value("0"));
    let matches = settings.try_get_matches_from([
        "dev",
        &format!("--listen={listen}"),
        &format!("--database-url={}", postgres.url()),
        &format!("--redis-url={}", redis.url()),
        &format!("--jwt-secret={secret}"),
        "--drain-seconds=0",
        "--time-zone=UTC",
        "--currency=USD",
    ])?;
    Ok(Config::from_arg_matches(&matches)?)
}

fn print_addresses(address: SocketAddr, tokens: &[(Role, String)]) {
    let token_lines: String =
        (tokens.iter()).map(|(role, token)| format!("  {:<10}  {token}\n", role.to_string())).collect();
    let link_lines: String = (tokens.iter().rev())
        .filter(|(role, _)| matches!(role, Role::Operator | Role::Seller))
        .map(|(role, token)| {
            let link = format_console_link(&format!("http://{address}"), token);
            format!("  {:<16}  {link}\n", format!("{role}-console"))
        })
        .collect();
    println!(
        "\nA token for each role, to send as `Authorization: Bearer`:\n\n{token_lines}\n\
         The demo shop is open. These links sign in to the console:\n\n{link_lines}\n\
         The playground's tabs walk through a sale in GraphQL:\n\n  \
         playground  http://{address}/graphiql\n  \
         API         http://{address}/graphql\n\n\
         Ctrl-C stops it."
    );
    if !address.ip().is_loopback() {
        eprintln!("Warning: whoever can reach {address} gets these tokens from the playground.");
    }
}
