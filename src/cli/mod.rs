//! The command line.

mod check;
pub mod client;
mod dev;
mod distribute;
mod doctor;
pub mod load;
mod logs;
mod otlp;
mod rehearse;
mod remote;
mod spreadsheet;
mod token;
mod verify;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::graphql;
use crate::import::subprocess;
use crate::platform::config::{Config, DatabaseConfig};
use crate::platform::database;
use crate::server::Pages;
use crate::server::Server;

/// A flash-sale and campaign engine: nothing oversold, no answered order lost
#[derive(Parser)]
#[command(name = "doorbuster", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,

    /// How log lines are written; RUST_LOG chooses which
    #[arg(long, env = "DOORBUSTER_LOG_FORMAT", default_value = "text", global = true)]
    log_format: logs::Format,

    /// URL of an OTLP/HTTP collector, to which `serve` and `dev` export spans
    #[arg(long, env = "DOORBUSTER_OTLP_ENDPOINT", hide_env_values = true, global = true)]
    otlp_endpoint: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a demo shop on a private Postgres and Redis; needs no settings
    Dev(dev::Arguments),
    /// Migrate the database, then serve the API and run jobs
    Serve {
        #[command(flatten)]
        config: Box<Config>,
        #[command(flatten)]
        pages: Pages,
    },
    /// Apply pending migrations and restrict the privileges on the tables; `serve` does this too
    Migrate {
        #[command(flatten)]
        config: DatabaseConfig,
        /// The Postgres role that nodes connect as, if it does not own the tables; stored for later migrations
        #[arg(long, env = "DOORBUSTER_RUNTIME_ROLE")]
        runtime_role: Option<String>,
    },
    /// Check Postgres, Redis, the identity provider and the webhook with the settings of `serve`; changes nothing
    Doctor(Box<Config>),
    /// Recompute every counter from the orders, and fail on a difference; safe during a sale
    Check(DatabaseConfig),
    /// Spread orders and stock over the workers of a Citus cluster, by product
    Distribute(DatabaseConfig),
    /// Print a signed token, or a sign-in link for the console
    Token(token::Arguments),
    /// Replay a finished lottery or a drawn raffle from its public data
    Verify(verify::Arguments),
    /// Print the GraphQL schema
    Schema,
    /// Import a catalogue, nominations or a schedule from a spreadsheet
    Import(spreadsheet::import::Arguments),
    /// Save an activity's applications, or a blank template, as a spreadsheet
    Export(spreadsheet::export::Arguments),
    /// Send a crowd at a staging server, then report rates, latency and whether the stock adds up
    Rehearse(rehearse::Arguments),
    #[command(name = subprocess::SUBCOMMAND, hide = true)]
    ReadSpreadsheet,
}

/// Not `async` and never inlined: a future is compiled in the crate that polls it, so the binary would otherwise compile
/// most of the library a second time.
#[inline(never)]
#[tokio::main]
pub async fn run() -> ExitCode {
    match run_command().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run_command() -> anyhow::Result<()> {
    let Cli { command, log_format, otlp_endpoint } = Cli::parse();
    let is_server = matches!(command, Command::Serve { .. } | Command::Dev(_));
    let otlp_endpoint = otlp_endpoint.filter(|endpoint| is_server && !endpoint.is_empty());
    let provider = otlp_endpoint.as_deref().map(otlp::create_provider).transpose()?;
    logs::install_subscriber(log_format, provider.as_ref())?;
    let result = dispatch_command(command).await;
    if let Some(provider) = provider {
        // Exports the queued spans. The exporter logs a failure itself.
        let _ = tokio::task::spawn_blocking(move || provider.shutdown()).await;
    }
    result
}

async fn dispatch_command(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Dev(arguments) => dev::run(arguments).await?,
        Command::Serve { config, pages } => {
            let server = Server::start(Config::clone(&config), pages.build_routes(&[])?).await?;
            println!("listening on http://{}", server.address());
            tokio::spawn(doctor::log_findings(*config, server.get_app().platform.database.jobs.clone()));
            server.run_until_signal().await?;
        }
        Command::Migrate { config, runtime_role } => database::migrate(&config, runtime_role.as_deref()).await?,
        Command::Doctor(config) => doctor::run(&config).await?,
        Command::Check(config) => check::run(&config).await?,
        Command::Distribute(config) => distribute::run(&config).await?,
        Command::Token(arguments) => println!("{}", token::run(arguments)?),
        Command::Import(arguments) => spreadsheet::import::run(arguments).await?,
        Command::Export(arguments) => spreadsheet::export::run(arguments).await?,
        Command::Rehearse(arguments) => rehearse::run(arguments).await?,
        Command::ReadSpreadsheet => subprocess::run_reader()?,
        Command::Verify(arguments) => verify::run(arguments).await?,
        Command::Schema => print!("{}", graphql::builder().finish().sdl()),
    }
    Ok(())
}
