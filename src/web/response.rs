//! A rendered page, or the reason why there is none.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};

pub type PageResult = Result<Html<String>, PageError>;

pub fn render(page: &impl Template) -> PageResult {
    Ok(Html(page.render()?))
}

pub struct PageError(anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for PageError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        let text = format!("This page cannot be shown now: {:#}\n", self.0);
        (StatusCode::SERVICE_UNAVAILABLE, text).into_response()
    }
}
