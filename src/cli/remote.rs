//! The flags of the subcommands that work on a running server.

use anyhow::{Context, Result};
use clap::Args;
use reqwest::Url;

use super::client::Client;
use crate::platform::caller::Role;
use crate::server::authentication::{self, Claims};

const TOKEN_SECONDS: u64 = 6 * 3_600;

#[derive(Args)]
#[command(next_help_heading = "Server")]
pub struct Remote {
    /// Where the server is
    #[arg(long, env = "DOORBUSTER_URL", default_value = "http://127.0.0.1:8000")]
    url: Url,

    /// An operator's token
    #[arg(long, env = "DOORBUSTER_TOKEN", hide_env_values = true)]
    token: Option<String>,

    /// The server's secret, to sign the tokens that are not given
    #[arg(long, env = "DOORBUSTER_JWT_SECRET", hide_env_values = true)]
    jwt_secret: Option<String>,

    /// The `iss` that the server asks of those tokens, if any
    #[arg(long, env = "DOORBUSTER_JWT_ISSUER")]
    jwt_issuer: Option<String>,

    /// The `aud` that the server asks of those tokens, if any
    #[arg(long, env = "DOORBUSTER_JWT_AUDIENCE")]
    jwt_audience: Option<String>,
}

impl Remote {
    /// An operator's.
    pub fn client(&self) -> Result<Client> {
        let token = match &self.token {
            Some(token) => token.clone(),
            None => (self.sign("terminal", Role::Operator))
                .context("give an operator's token with --token or DOORBUSTER_TOKEN")??,
        };
        Client::at(&self.url, token)
    }

    /// `None` without the secret.
    pub fn sign(&self, subject: &str, role: Role) -> Option<Result<String>> {
        let claims = Claims::new(subject, role, None, TOKEN_SECONDS);
        let claims = Claims { iss: self.jwt_issuer.clone(), aud: self.jwt_audience.clone(), ..claims };
        Some(authentication::sign(self.jwt_secret.as_ref()?, &claims))
    }
}
