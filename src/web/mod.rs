//! The maintainers' pages, rendered here from templates. They hold no script.

mod frame;
mod guard;
mod issues;
mod markdown;
mod pages;
mod playground;
mod response;
mod site;

use std::sync::Arc;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    middleware,
    routing::{get, post},
};

pub use self::site::Site;

/// The pages answer to localhost, to addresses, and to these host names.
pub fn router(site: Site, hosts: &[String]) -> Router {
    let style = async || ([("content-type", "text/css")], include_str!("style.css"));
    Router::new()
        .route("/", get(pages::overview))
        .route("/issues", get(issues::list))
        .route("/issues/{number}", get(issues::one))
        .route("/waiting", get(pages::waiting))
        .route("/retry", post(pages::retry))
        .route("/unexplained", get(pages::unexplained))
        .route("/playground", get(playground::empty).post(playground::run))
        .route("/style.css", get(style))
        .fallback(pages::not_found)
        .layer(DefaultBodyLimit::max(playground::SIZE_LIMIT))
        .with_state(Arc::new(site))
        .layer(middleware::from_fn_with_state(
            Arc::from(hosts),
            guard::guard,
        ))
}
