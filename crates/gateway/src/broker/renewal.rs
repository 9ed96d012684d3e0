//! OAuth's refresh grant (RFC 6749, section 6): the one request with a real value in its body, and
//! the one response that brings new ones.

use belljar_event::Refusal;
use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::{HeaderMap, Method};
use http_body_util::{BodyExt, Limited};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};

use super::{Errand, Usage, credentials};
use crate::pipeline::{Body, Request, Response, failure, whole};
use crate::stop::Stop;

const MAX_BODY: usize = 256 * 1024;
const REFRESH_TOKEN: &str = "refresh_token";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Access,
    Refresh,
    Identity,
}

impl Errand<'_> {
    /// Returns whether the request now has a real refresh token.
    pub(super) async fn renew(&self, request: &mut Request) -> Result<bool, Stop> {
        let usage = Usage::Renewal(request.uri().path().to_owned());
        let is_endpoint = || self.vault.loans().iter().any(|loan| loan.usage == usage);
        if request.method() != Method::POST || !self.is_private() || !is_endpoint() {
            return Ok(false);
        }
        let body = read(request.body_mut()).await?;
        let json = serde_json::from_slice::<Map<String, Value>>(&body).ok();
        let text = String::from_utf8_lossy(&body);
        let token = match &json {
            Some(fields) => fields.get(REFRESH_TOKEN).and_then(Value::as_str).map(String::from),
            None => credentials::parameters(&text).find(|it| it.0 == REFRESH_TOKEN).map(|it| it.1),
        };
        if token.as_deref().is_some_and(|token| !self.is_own(token)) {
            return Err(Refusal::ForeignCredential(format!("the field {REFRESH_TOKEN}")).into());
        }
        let loans = self.loans_behind(&token.unwrap_or_default());
        let Some(loan) = loans.iter().find(|loan| loan.usage == usage) else {
            *request.body_mut() = whole(body);
            return Ok(false);
        };
        let swapped = match json {
            Some(mut fields) => {
                fields.insert(REFRESH_TOKEN.to_owned(), loan.real.as_str().into());
                Value::Object(fields).to_string()
            }
            None => {
                let real = format!(
                    "{REFRESH_TOKEN}={}",
                    utf8_percent_encode(&loan.real, NON_ALPHANUMERIC)
                );
                let others =
                    text.split('&').filter(|it| it.split('=').next() != Some(REFRESH_TOKEN));
                others.chain([real.as_str()]).collect::<Vec<_>>().join("&")
            }
        };
        *request.body_mut() = sized(request.headers_mut(), swapped);
        self.note_use(loan);
        Ok(true)
    }

    /// What cannot be understood is not passed on, since it may hold new tokens.
    pub(super) async fn conceal_renewed(&self, mut response: Response) -> Result<Response, Stop> {
        if response.status().is_client_error() || response.status().is_server_error() {
            return Ok(response);
        }
        let mut fields: Map<String, Value> =
            serde_json::from_slice(&read(response.body_mut()).await?).map_err(|_| {
                Stop::Failed("its answer to a renewal is not a JSON object".to_owned())
            })?;
        for (name, kind) in [
            ("access_token", Token::Access),
            (REFRESH_TOKEN, Token::Refresh),
            ("id_token", Token::Identity),
        ] {
            if let Some(Value::String(token)) = fields.get_mut(name)
                && self.vault.behind(token).is_empty()
            {
                *token =
                    (self.exchange.context().supervisor.renewed(kind, token)).map_err(|error| {
                        Stop::Failed(format!("the new login cannot be kept: {error}"))
                    })?;
            }
        }
        *response.body_mut() = sized(response.headers_mut(), Value::Object(fields).to_string());
        Ok(response)
    }
}

async fn read(body: &mut Body) -> Result<Bytes, Stop> {
    let collected = Limited::new(body, MAX_BODY).collect().await;
    Ok(collected.map_err(|error| failure(&*error))?.to_bytes())
}

fn sized(headers: &mut HeaderMap, text: String) -> Body {
    headers.insert(CONTENT_LENGTH, text.len().into());
    whole(text)
}
