//! `doorbuster token`: signs a token as the host shop would.

use anyhow::{Result, ensure};
use clap::Args;
use reqwest::Url;

use crate::platform::caller::{Attributes, Role};
use crate::server::authentication::{self, Claims};

#[derive(Args)]
pub struct Arguments {
    /// What the bearer may do
    #[arg(long, value_enum, default_value_t = Role::Shopper)]
    role: Role,

    /// Who the bearer is; the role's name by default
    #[arg(long, visible_alias = "sub")]
    subject: Option<String>,

    /// The seller that a seller's token stands for
    #[arg(long, required_if_eq("role", "seller"))]
    seller_id: Option<String>,

    /// A shopper's attributes, for audience trees: '{"age": 30}'
    #[arg(long, value_parser = |json: &str| serde_json::from_str::<Attributes>(json))]
    attributes: Option<Attributes>,

    /// Seconds until the token expires
    #[arg(long, default_value_t = 3_600)]
    expires_in: u64,

    /// Print a sign-in link for the console instead of the bare token
    #[arg(long)]
    console_link: bool,

    /// The server's address, for --console-link
    #[arg(long, env = "DOORBUSTER_PUBLIC_URL", default_value = "http://127.0.0.1:8000")]
    public_url: Url,

    /// The secret that the server checks tokens with
    #[arg(long, env = "DOORBUSTER_JWT_SECRET", hide_env_values = true)]
    jwt_secret: String,

    /// The `iss` that the server asks for, if any
    #[arg(long, env = "DOORBUSTER_JWT_ISSUER")]
    jwt_issuer: Option<String>,

    /// The `aud` that the server asks for, if any
    #[arg(long, env = "DOORBUSTER_JWT_AUDIENCE")]
    jwt_audience: Option<String>,
}

pub fn run(arguments: Arguments) -> Result<String> {
    let role = arguments.role;
    ensure!(
        !arguments.console_link || matches!(role, Role::Operator | Role::Seller),
        "--console-link needs --role operator or --role seller; the role is {role}"
    );
    let subject = arguments.subject.unwrap_or_else(|| role.to_string());
    let claims = Claims::new(subject, role, arguments.seller_id, arguments.expires_in);
    let claims = Claims { attributes: arguments.attributes, ..claims };
    let token = authentication::sign(
        &arguments.jwt_secret,
        &Claims { iss: arguments.jwt_issuer, aud: arguments.jwt_audience, ..claims },
    )?;
    Ok(if arguments.console_link { format_console_link(arguments.public_url.as_str(), &token) } else { token })
}

/// The token is in the fragment, which a browser sends to no server or proxy.
pub fn format_console_link(server_url: &str, token: &str) -> String {
    format!("{}/console#token={token}", server_url.trim_end_matches('/'))
}
